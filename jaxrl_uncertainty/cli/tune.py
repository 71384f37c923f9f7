"""The `tune` command."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

import jaxrl_uncertainty as ju

from . import options
from .run import DEFAULT_AGENTS

Searches = Annotated[
    list[str] | None,
    Option(
        "--search",
        "-s",
        metavar="[AGENT.]NAME=VALUES",
        help="A parameter to search: decay=0..1, learning_rate=log:0.01..1 or num_atoms=12,24,48. "
        "An agent with none gets its usual space.",
    ),
]
Fixed = Annotated[
    list[str] | None, Option("--param", "-p", metavar="[AGENT.]NAME=VALUE", help="A parameter to hold fixed.")
]


def tune(
    env: options.Env = "modified-loop",
    agents: options.Agents = None,
    searches: Searches = None,
    params: Fixed = None,
    env_params: options.EnvParams = None,
    candidates: Annotated[int, Option(help="The most settings to try for each agent.")] = 100,
    seeds: Annotated[int, Option(help="Training runs for each candidate.")] = 128,
    test_seeds: Annotated[int, Option(help="Unseen runs to report on.")] = 1000,
    steps: options.Steps = 4000,
    metric: Annotated[
        str, Option(help="total_reward, regret, optimal_episode_share or late_return.")
    ] = "total_reward",
    method: Annotated[str, Option(help="batched, or optuna for Bayesian optimisation.")] = "batched",
    out: options.Out = None,
) -> None:
    """Search agents' parameters on training seeds, and compare the best with the defaults on unseen ones.

    It writes best.json and trials.csv, and the unseen runs' results.nc, summary.csv and report.png.
    """
    import pandas as pd

    from ..analysis.tables import write_csv
    from ..core.files import replacing
    from ..storage.descriptions import RANDOM_STREAMS, STREAMS, describe
    from ..storage.folders import claim
    from ..storage.merging import merge_results
    from ..storage.netcdf import RESULTS, write_results
    from ..tuning.spaces import check_space, default_space
    from .building import announce_presets, build_env, fixed_settings, settings_by_agent
    from .output import console, destination, main_metrics, report_files, write_report

    ju.setup()
    problem, names = build_env(env, env_params or []), agents or DEFAULT_AGENTS
    fixed = fixed_settings(names, params or [], "use --search to try several values")
    spaces = {}
    for name, given in settings_by_agent(names, searches or []).items():
        space = {parameter: _parse_values(parameter, values) for parameter, values in given.items()}
        spaces[name] = check_space(
            name, problem, space or default_space(name, problem, fixed[name]), fixed[name]
        )
    announce_presets({name: [*fixed[name], *spaces[name]] for name in spaces}, problem)
    effort: dict[str, Any] = {
        "candidates": candidates,
        "seeds": seeds,
        "test_seeds": test_seeds,
        "steps": steps,
    }
    effort |= {"metric": metric, "method": method}

    target = destination(out, "tune", ["best.json", "trials.csv", RESULTS, *report_files(["summary"])])
    configuration = {STREAMS: RANDOM_STREAMS, "env": problem, "search": spaces, "fixed": fixed, **effort}
    with claim(target, describe(configuration)) as folder:
        tunings = {n: ju.tune(n, problem, spaces[n], fixed=fixed[n], progress=True, **effort) for n in spaces}
        with replacing(folder / "best.json") as file:
            file.write(json.dumps({name: tuning.best for name, tuning in tunings.items()}, indent=1).encode())
        trials = pd.concat({name: tuning.trials for name, tuning in tunings.items()}, names=["agent"])
        write_csv(trials.reset_index("agent"), folder / "trials.csv")
        results = merge_results([tuning.results for tuning in tunings.values()])
        write_results(results, folder / RESULTS)
        for name, tuning in tunings.items():
            console.print(f"{name} tuned:", *(f"{key}={value}" for key, value in tuning.best.items()))
        write_report({"summary": ju.summarize(results, main_metrics(results))}, [results], folder)


def _parse_values(parameter: str, values: Sequence[Any]) -> Any:
    """A range from [log:]LOW..HIGH, and otherwise a list. A repeated option gives one value each time."""
    from .building import parse_setting

    if len(values) > 1:
        return list(values)
    if not isinstance(text := values[0], str):
        return list(text) if isinstance(text, tuple | list) else [text]
    low, dots, high = text.removeprefix("log:").partition("..")
    if dots and not (low and high):
        raise ju.InputError(f"write a range as LOW..HIGH or log:LOW..HIGH, not {text!r}")
    parts = [parse_setting(f"{parameter}={part}")[1] for part in ((low, high) if dots else text.split(","))]
    return ju.Range(parts[0], parts[1], log=text.startswith("log:")) if dots else parts

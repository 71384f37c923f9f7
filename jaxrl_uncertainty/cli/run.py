"""The `run` command."""

from pathlib import Path

import jaxrl_uncertainty as ju

from . import options

DEFAULT_ENV = "modified-loop"
DEFAULT_AGENTS = ["bcql", "bql", "catql", "qql"]


def run(
    envs: options.Envs = None,
    agents: options.Agents = None,
    seeds: options.Seeds = 1000,
    steps: options.Steps = 4000,
    params: options.Params = None,
    env_params: options.EnvParams = None,
    sampling: options.Sampling = "online",
    errors: options.Errors = False,
    eval_episodes: options.EvalEpisodes = 0,
    out: options.Out = None,
    save_agents: options.SaveAgents = False,
    coordinator: options.Coordinator = None,
    hosts: options.Hosts = None,
    host: options.Host = None,
) -> None:
    """Run agents over many seeds; print a table, and write results.nc, summary.csv and report.png.

    It saves as it goes. If it stops, the same command resumes it.
    """
    from ..core.files import is_read_only
    from ..sweeps.hosts import join
    from . import output
    from .building import build_agents, build_envs

    ju.setup()
    if coordinator is not None and hosts is not None and host is not None:
        join(coordinator, hosts, host)
    elif (coordinator, hosts, host) != (None, None, None):
        raise ju.InputError("give --coordinator, --hosts and --host together")
    problems = build_envs(envs or [DEFAULT_ENV], env_params or [])
    built = {
        label: build_agents(agents or DEFAULT_AGENTS, params or [], env) for label, env in problems.items()
    }
    first, *others = problems
    files = output.report_files(["summary"]) + ([output.AGENTS_FOLDER] if save_agents else [])
    files += output.aggregate_files(1) if others else []
    results = ju.sweep(
        built if others else built[first],
        problems if others else problems[first],
        seeds,
        steps,
        sampling=sampling,
        diagnostics=output.ERRORS if errors else False,
        final_state=save_agents,
        eval_episodes=eval_episodes,
        progress=True,
        out=output.destination(out, "run", files),
    )
    if host:
        return
    folder = Path(results.encoding["source"]).parent
    tables = {"summary": ju.summarize(results.isel(step=-1), output.main_metrics(results))}
    if is_read_only(folder):
        output.print_report(tables, [results])
        output.console.print(f"Wrote nothing, since {folder} is read-only", soft_wrap=True)
        return
    if save_agents:
        output.write_agents(built, results, folder / output.AGENTS_FOLDER)
    output.write_report(tables, [results], folder)

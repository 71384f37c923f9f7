"""The `run` command."""

from pathlib import Path

import jaxrl_uncertainty as ju

from . import options

DEFAULT_AGENTS = ["bcql"]


def run(
    env: options.Env = "modified-loop",
    agents: options.Agents = None,
    seeds: options.Seeds = 1000,
    steps: options.Steps = 4000,
    params: options.Params = None,
    env_params: options.EnvParams = None,
    out: options.Out = Path("results"),
) -> None:
    """Run agents over many seeds; print a table, and write results.nc, summary.csv and report.png."""
    from .building import build_agents, build_env
    from .output import write_report

    ju.setup()
    problem = build_env(env, env_params or [])
    labelled = build_agents(agents or DEFAULT_AGENTS, params or [], problem)
    out.mkdir(parents=True, exist_ok=True)
    results = ju.sweep(labelled, problem, seeds, steps, progress=True)
    results.to_netcdf(out / "results.nc", engine="h5netcdf")
    write_report(results, out)

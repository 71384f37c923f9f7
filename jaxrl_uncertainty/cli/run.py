"""The `run` command."""

from pathlib import Path

import jaxrl_uncertainty as ju

from . import options

DEFAULT_AGENTS = ["bcql", "bql", "catql", "qql"]


def run(
    env: options.Env = "modified-loop",
    agents: options.Agents = None,
    seeds: options.Seeds = 1000,
    steps: options.Steps = 4000,
    params: options.Params = None,
    env_params: options.EnvParams = None,
    sampling: options.Sampling = "online",
    errors: options.Errors = False,
    out: options.Out = None,
    save_agents: options.SaveAgents = False,
    coordinator: options.Coordinator = None,
    hosts: options.Hosts = None,
    host: options.Host = None,
) -> None:
    """Run agents over many seeds; print a table, and write results.nc, summary.csv and report.png.

    It saves as it goes. If it stops, the same command resumes it.
    """
    from ..sweeps.hosts import join
    from .building import build_agents, build_env
    from .output import (
        AGENTS_FOLDER,
        ERRORS,
        destination,
        main_metrics,
        report_files,
        write_agents,
        write_report,
    )

    ju.setup()
    if coordinator is not None and hosts is not None and host is not None:
        join(coordinator, hosts, host)
    elif (coordinator, hosts, host) != (None, None, None):
        raise ju.InputError("give --coordinator, --hosts and --host together")
    problem = build_env(env, env_params or [])
    labelled = build_agents(agents or DEFAULT_AGENTS, params or [], problem)
    target = destination(out, "run", report_files(["summary"]) + ([AGENTS_FOLDER] if save_agents else []))
    results = ju.sweep(
        labelled,
        problem,
        seeds,
        steps,
        sampling=sampling,
        diagnostics=ERRORS if errors else False,
        final_state=save_agents,
        progress=True,
        out=target,
    )
    if not host:
        folder = Path(results.encoding["source"]).parent
        if save_agents:
            write_agents(labelled, results, folder / AGENTS_FOLDER)
        summary = ju.summarize(results.isel(step=-1), main_metrics(results))
        write_report({"summary": summary}, [results], folder)

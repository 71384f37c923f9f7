"""Many runs at once: agents x environment samples x seeds."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..backend.devices import worker_devices
from ..core import Agent, Environment, InputError, Problem
from ..core.draws import MAX_SEED
from ..core.errors import check_count, check_name
from ..core.labels import named_arrays
from ..core.resources import check_memory
from ..core.shapes import diagnostic_shapes
from ..loops.rollout import check_fit
from ..storage.folders import Destination
from .configuration import describe_sweep
from .jobs import Job
from .recording import Recording, check_length
from .results import Results, bytes_per_run, merge_variables
from .tiling import Layout, group_agents
from .uniform import UniformActions, uniform_states


def sweep(
    agents: Agent | Mapping[str, Agent],
    env: Problem,
    seeds: int | Sequence[int] = 1000,
    steps: int = 4000,
    *,
    env_samples: int | Sequence[int] | None = None,
    sampling: str = "online",
    record_every: int | None = None,
    diagnostics: bool | Collection[str] = False,
    final_state: bool = False,
    out: str | Path | Destination | None = None,
    progress: bool = False,
    devices: Sequence[Any] | None = None,
) -> xr.Dataset:
    """Run every agent on every seed, on all the cores or accelerators present.

    After `jax.distributed.initialize`, each host runs a share, and all of them return the whole.

    Args:
        agents: Labelled agents, for example from `make_grid`.
        env: One environment, or a distribution from which each seed draws its own.
        seeds: A count or a list. Agents with the same seed meet the same environment and random draws.
        steps: The length of each run.
        env_samples: A count or a list, to run every seed in each of these samples instead.
        sampling: "online", or "uniform" to draw each step's state and action uniformly.
        record_every: Steps between the points of each curve. By default there are about 100 points.
        diagnostics: Also record the agents' diagnostics at each point: all of them, or those named.
            They include `bias` and `abs_error`, of the action values against the exact ones.
        final_state: Also keep each array of the agents' final states, as `final_<name>`.
        out: A folder to save to as the sweep goes, and to resume from. It ends up holding results.nc.
        progress: Show a progress bar.
        devices: The JAX devices to use. By default, JAX's `default_device` if set, or all local ones.

    Returns:
        A Dataset over `agent`, `seed` and `step`, which docs/running.md describes.
    """
    labelled = dict(agents) if isinstance(agents, Mapping) else {"agent": agents}
    if not labelled or not all(isinstance(label, str) for label in labelled):
        raise InputError("agents must map one or more text labels to agents")
    for label, agent in labelled.items():
        check_fit(repr(label), agent, env)
    check_name("sampling", sampling, ["online", "uniform"])
    if sampling == "uniform":
        env = uniform_states(env)
        labelled = {label: UniformActions(agent) for label, agent in labelled.items()}
    if env_samples is not None and isinstance(env, Environment):
        raise InputError(f"env_samples needs a distribution over environments; {env.name} is a single one")
    length = check_length(steps, record_every)
    recording = Recording(*length, _check_diagnostics(diagnostics, labelled.values()), final_state)

    members, workers = list(labelled.values()), worker_devices(devices)
    runs_per_agent = count_ids("seeds", seeds) * (
        1 if env_samples is None else count_ids("env_samples", env_samples)
    )
    groups = group_agents(members, env, runs_per_agent, workers)
    variables = merge_variables([recording.variables(members[group.positions[0]]) for group in groups])
    runs = len(members) * runs_per_agent
    in_flight = max(3 * g.tile_runs * bytes_per_run(variables) + g.tile_bytes for g in groups)
    copies = 1 if out is None else 2  # results.nc is built in memory
    check_memory(
        copies * runs * bytes_per_run(variables) + min(runs, len(workers)) * in_flight,
        f"{runs:,} runs",
        "use fewer seeds, a larger record_every, fewer diagnostics or a smaller agent",
    )

    layout = Layout(
        env, list_ids("seeds", seeds), None if env_samples is None else list_ids("env_samples", env_samples)
    )
    results = Results(list(labelled), layout, variables)
    configuration = describe_sweep(labelled, layout, recording)
    dataset = Job(configuration, groups, recording, results, workers, progress).run(out)
    if failed := int((~dataset["finite"]).sum()):
        warnings.warn(
            f'{failed:,} of {runs:,} runs became NaN or infinite; see results["finite"]', stacklevel=2
        )
    return dataset


def count_ids(name: str, ids: Any) -> int:
    if isinstance(ids, range) or np.ndim(ids):
        return check_count(f"the number of {name}", len(ids))
    return check_count(name, ids, high=MAX_SEED + 1)


def list_ids(name: str, ids: Any) -> np.ndarray:
    if np.ndim(ids) == 0:
        return np.arange(int(ids), dtype=np.uint32)
    listed = np.array(
        [check_count(f"each of {name}", x, 0, MAX_SEED) for x in np.asarray(ids).tolist()], np.uint32
    )
    values, counts = np.unique(listed, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"{name} holds {values[counts.argmax()]} twice, which would count one run as two")
    return listed


def _check_diagnostics(names: bool | Collection[str], agents: Collection[Agent]) -> bool | Collection[str]:
    if isinstance(names, bool):
        return names
    names = [names] if isinstance(names, str) else list(names)
    known = {name: None for agent in agents for name, _, _ in named_arrays(diagnostic_shapes(agent))}
    for name in names:
        check_name("diagnostic", name, known)
    return names

"""Many runs at once: agents x environment samples x seeds."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..backend.devices import worker_devices
from ..core import Agent, InputError, Problem
from ..core.draws import MAX_SEED
from ..core.errors import check_count, check_name
from ..core.labels import named_arrays
from ..core.resources import check_memory
from ..core.shapes import diagnostic_shapes
from ..storage.folders import Destination
from .configuration import describe_sweep
from .entrants import Agents, agents_for_each, enter, label_environments
from .evaluation import check_evaluation
from .jobs import Job, Part
from .recording import Recording, check_length
from .reporting import Callback
from .results import Results, bytes_per_run, merge_variables
from .tiling import Layout, group_agents

MAX_EVAL_EPISODES = 1000  # they are played side by side


def sweep(
    agents: Agents | Mapping[str, Agents],
    env: Problem | Mapping[str, Problem] | Sequence[Problem],
    seeds: int | Sequence[int] = 1000,
    steps: int = 4000,
    *,
    env_samples: int | Sequence[int] | None = None,
    sampling: str = "online",
    record_every: int | None = None,
    diagnostics: bool | Collection[str] = False,
    final_state: bool = False,
    eval_episodes: int = 0,
    callback: Callback | None = None,
    out: str | Path | Destination | None = None,
    progress: bool = False,
    devices: Sequence[Any] | None = None,
) -> xr.Dataset:
    """Run every agent on every seed, on all the cores or accelerators present.

    After `jax.distributed.initialize`, each host runs a share, and all of them return the whole. Without
    `out`, the hosts must reach each other by name. CPU and memory limits set by SLURM or Docker are kept.

    Args:
        agents: Labelled agents, for example from `make_grid`, or names to build by default.
            For several environments, it may also map each one's label to its own agents.
        env: One environment, or a distribution from which each seed draws its own. A list of these, or a
            mapping from labels, gives the results a first axis `env`.
        seeds: A count or a list. Agents with the same seed meet the same environment and random draws.
        steps: The length of each run, summed over an agent's `num_envs` environments.
        env_samples: A count or a list, to run every seed in each of these samples instead. Intervals then
            count each sample once, since runs in one environment are not independent.
        sampling: "online", or "uniform" to draw each step's state and action uniformly, as an episode.
        record_every: Steps between the points of each curve. By default there are about 100 points.
        diagnostics: Also record the agents' diagnostics at each point: all of them, or those named.
            Where agents' arrays differ in size, the rest is NaN.
        final_state: Also keep each array of the agents' final states, as `final_<name>`.
        eval_episodes: Greedy episodes to play at each point, without learning, for `greedy_return`. The
            environment needs a time limit or a horizon.
        callback: Called as `callback(run, step, metrics)` when a run reaches a point, with its returns,
            sums and scalar diagnostics that are not NaN. Calls come one at a time, in order for each run, on
            the host that runs it. An error stops the sweep. A resumed sweep reports from its checkpoint on.
        out: A folder to save to as the sweep goes, and to resume from. It ends up holding results.nc.
        progress: Show a progress bar.
        devices: The JAX devices to use. By default, JAX's `default_device` if set, or all local ones.

    Returns:
        A Dataset over `agent`, `seed` and `step`, which docs/files.md describes.

    >>> import jaxrl_uncertainty as ju
    >>> results = ju.sweep(["q"], ju.make_env("chain"), seeds=4, steps=100)
    >>> dict(results["regret"].sizes)
    {'agent': 1, 'seed': 4}
    """
    labels = None
    pairs: list[tuple[Any, Any]] = [(agents, env)]
    if isinstance(env, Mapping | list | tuple):
        envs = label_environments(env)
        labels = list(envs)
        pairs = list(zip(agents_for_each(agents, labels), envs.values(), strict=True))
    entries = [enter(*pair, sampling, env_samples is not None) for pair in pairs]
    members = [list(entry.agents.values()) for entry in entries]
    everyone = [agent for agents in members for agent in agents]
    length = check_length(steps, record_every, everyone)
    episodes = check_count("eval_episodes", eval_episodes, 0, MAX_EVAL_EPISODES)
    recording = Recording(*length, _check_diagnostics(diagnostics, everyone), final_state, episodes)
    if episodes:
        for entry in entries:
            check_evaluation(entry.env, entry.agents, sampling)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of (run, step, metrics), not {callback!r}")

    workers = worker_devices(devices)
    runs_per_agent = count_ids("seeds", seeds) * (
        1 if env_samples is None else count_ids("env_samples", env_samples)
    )
    groups = [group_agents(list(x.agents.values()), x.env, runs_per_agent, workers) for x in entries]
    leaders = [own[group.positions[0]] for own, alike in zip(members, groups, strict=True) for group in alike]
    variables = merge_variables([recording.variables(agent) for agent in leaders])
    runs, run_bytes = len(everyone) * runs_per_agent, bytes_per_run(variables)
    in_flight = max(3 * g.tile_runs * run_bytes + g.tile_bytes for alike in groups for g in alike)
    copies = 1 + (out is not None) + (labels is not None)  # for results.nc, and to stack the environments
    check_memory(
        copies * runs * run_bytes + min(runs, len(workers)) * in_flight,
        f"{runs:,} runs",
        "use fewer seeds, a larger record_every, fewer diagnostics or a smaller agent",
    )

    ids = list_ids("seeds", seeds), None if env_samples is None else list_ids("env_samples", env_samples)
    parts = []
    for entry, alike in zip(entries, groups, strict=True):
        layout = Layout(entry.env, *ids)
        results = Results(list(entry.agents), layout, variables)
        parts.append(Part(describe_sweep(entry.agents, layout, recording), alike, results))
    dataset = Job(parts, labels, recording, workers, progress, callback).run(out)
    if failed := runs - int(dataset["finite"].sum()):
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

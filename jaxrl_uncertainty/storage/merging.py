"""Saved sweeps, joined into one Dataset for each task that they were run on."""

import collections
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..core import InputError
from ..core.resources import check_memory
from .descriptions import describe_ids, difference
from .netcdf import read_results

# Sweeps that differ only in these entries of their configurations can be merged.
MERGEABLE = ("agents", "seeds", "env_samples", "diagnostics", "final_state", "eval_episodes", "merged_from")
AXES = ("agent", "env_sample", "seed", "step")


class Saved(NamedTuple):
    path: Path
    results: xr.Dataset
    configuration: dict[str, Any]

    @property
    def agents(self) -> list[dict[str, Any]]:
        """Each with the label and the folder that it had before any merge."""
        return [
            {"origin": {"label": agent["label"], "path": str(self.path)}} | agent
            for agent in self.configuration["agents"]
            if agent["label"] in self.results.indexes["agent"]
        ]

    @property
    def task(self) -> dict[str, Any]:
        fixed = {key: value for key, value in self.configuration.items() if key not in MERGEABLE}
        return fixed | {"crossed with env_samples": "env_sample" in self.results.dims}


def load_results(*paths: str | Path) -> xr.Dataset:
    """The results in one folder or file, or those of several merged over agents and seeds.

    A run that was saved twice counts once. One that an agent did not make is NaN, and not `finite`.
    Different agents under one label get their folders added to it. Results of other random streams, as
    from 0.3.0 and a later release, are refused: a seed is not the same run in both. So are those of other
    environments, `steps` or `record_every`. A merge keeps the numbers and curves that all have, and drops
    tables such as `q_mean`.

    Args:
        *paths: Output folders, or their results.nc files.

    Returns:
        A Dataset like that of `sweep`.

    >>> import jaxrl_uncertainty as ju
    >>> _ = ju.sweep(["q"], ju.make_env("chain"), seeds=[0, 1], steps=100, out="first")
    >>> _ = ju.sweep(["q"], ju.make_env("chain"), seeds=[2, 3], steps=100, out="second")
    >>> ju.load_results("first", "second")["seed"].values.tolist()
    [0, 1, 2, 3]
    """
    if not paths:
        raise InputError("load_results needs one or more folders or files")
    first, *others = _by_task(paths)
    if others:
        change = difference(first[0].task, others[0][0].task)
        raise InputError(f"{first[0].path} cannot be merged with {others[0][0].path}: {change}")
    return _merge(first)


def load_each_task(paths: Sequence[str | Path]) -> list[xr.Dataset]:
    """Like `load_results`, with a Dataset for each task and run length. No two share an `env`."""
    tasks = _by_task(paths)
    merged = [_merge(sweeps) for sweeps in tasks]
    names = [
        data["env"].values.tolist() if "env" in data.dims else [first.task["env"]["name"]]
        for data, (first, *_) in zip(merged, tasks, strict=True)
    ]
    paths = [first.path for own, (first, *_) in zip(names, tasks, strict=True) for _ in own]
    distinct = iter(_told_apart([name for own in names for name in own], paths))
    return [_renamed(data, [next(distinct) for _ in own]) for data, own in zip(merged, names, strict=True)]


def _renamed(results: xr.Dataset, envs: Sequence[str]) -> xr.Dataset:
    results = results.assign_coords(env=np.array(envs, object)) if "env" in results.dims else results
    return results.assign_attrs(env=", ".join(envs))


def merge_results(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """Like `load_results`, for sweeps of one task that are still in memory."""
    return _merge([Saved(Path(), data, json.loads(data.attrs["configuration"])) for data in datasets])


def _by_task(paths: Sequence[str | Path]) -> list[list[Saved]]:
    loaded = {path: read_results(path) for path in map(Path, paths)}
    sweeps = [Saved(path, data, json.loads(data.attrs["configuration"])) for path, data in loaded.items()]
    return _group(sweeps, lambda sweep: sweep.task)


def _merge(sweeps: Sequence[Saved]) -> xr.Dataset:
    if len(sweeps) == 1:
        return sweeps[0].results
    members = [(sweep, agent) for sweep in sweeps for agent in sweep.agents]
    alike = _group(members, lambda member: _identity(member[1]))
    origins = [same[0][1]["origin"] for same in alike]
    labels = _told_apart([origin["label"] for origin in origins], [origin["path"] for origin in origins])
    merged = _blank([sweep.results for sweep in sweeps], labels)
    for label, same in zip(labels, alike, strict=True):
        for sweep, agent in same:
            part = sweep.results[list(merged)].sel(agent=agent["label"], drop=True)
            for name, values in part.items():
                place = {"agent": label} | {axis: part[axis] for axis in AXES[1:3] if axis in part.dims}
                # What an earlier merge left blank must not replace a run.
                merged[name].loc[place] = values.where(part["finite"], merged[name].loc[place].variable)

    configuration = sweeps[0].configuration | {
        "agents": [same[0][1] | {"label": label} for label, same in zip(labels, alike, strict=True)],
        "seeds": describe_ids(merged["seed"].values),
        "env_samples": describe_ids(merged["env_sample"].values) if "env_sample" in merged.dims else None,
        "merged_from": [
            {"path": str(sweep.path), "versions": json.loads(sweep.results.attrs["versions"])}
            for sweep in sweeps
        ],
    }
    return merged.assign_attrs(sweeps[0].results.attrs, configuration=json.dumps(configuration))


def _blank(datasets: Sequence[xr.Dataset], labels: Sequence[str]) -> xr.Dataset:
    """Room for every run, in the metrics that all the datasets have."""
    first = datasets[0]
    shared = [n for n in first if all(n in data and set(data[n].dims) <= {"env", *AXES} for data in datasets)]
    coords = {"agent": np.array(labels, object)} | (
        {"env": first["env"].values} if "env" in first.dims else {}
    )
    for axis in (axis for axis in AXES[1:] if axis in first.dims):
        coords[axis] = np.unique(np.concatenate([data[axis] for data in datasets]))
    shapes = {name: [len(coords[str(axis)]) for axis in first[name].dims] for name in shared}
    needed = sum(np.prod(shape, dtype=float) * first[name].dtype.itemsize for name, shape in shapes.items())
    check_memory(needed, "the merged results", "merge fewer at once")
    blanks = {
        name: np.zeros(shape, bool)
        if name == "finite"
        else np.full(shape, np.nan, np.result_type(first[name].dtype, np.float32))
        for name, shape in shapes.items()
    }
    return xr.Dataset({name: (first[name].dims, blank) for name, blank in blanks.items()}, coords)


def _identity(agent: dict[str, Any]) -> dict[str, Any]:
    return {"agents": [agent["origin"]["label"], agent["parameters"], agent.get("code")]}


def _group(items: Sequence[Any], identity: Callable[[Any], Any]) -> list[list[Any]]:
    groups: list[list[Any]] = []
    for item in items:
        same = next((group for group in groups if not difference(identity(group[0]), identity(item))), None)
        if same is None:
            groups.append(same := [])
        same.append(item)
    return groups


def _told_apart(names: Sequence[str], paths: Sequence[str | Path]) -> list[str]:
    uses = collections.Counter(names)
    return [name if uses[name] == 1 else f"{name} ({path})" for name, path in zip(names, paths, strict=True)]

"""Gather tiles' results into one labelled Dataset."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from ..core import InputError
from ..core.value_errors import LEVELS
from .recording import Recording, Variable
from .tiling import Layout


def merge_variables(per_group: Sequence[Mapping[str, Variable]]) -> dict[str, Variable]:
    """A layout that holds every agent's results. Where agents differ, the rest is filled with NaN."""
    merged = {}
    for name in dict.fromkeys(name for variables in per_group for name in variables):
        found = [variables[name] for variables in per_group if name in variables]
        if len({variable.axes for variable in found}) > 1:
            raise InputError(f"the agents each have a {name} with different axes; sweep them apart")
        merged[name] = found[0]._replace(dtype=np.result_type(*(variable.dtype for variable in found)))

    sizes: dict[str, int] = {}
    for axes, shape, _ in (variable for variables in per_group for variable in variables.values()):
        sizes |= {axis: max(size, sizes.get(axis, 0)) for axis, size in zip(axes, shape, strict=True)}
    for name, (axes, _, dtype) in merged.items():
        shape = tuple(sizes[axis] for axis in axes)
        padded = any(name not in variables or variables[name].shape != shape for variables in per_group)
        merged[name] = Variable(axes, shape, np.result_type(dtype, np.float32) if padded else dtype)
    return merged


def bytes_per_run(variables: Mapping[str, Variable]) -> int:
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for _, shape, dtype in variables.values())


class Results:
    """Arrays for the whole sweep, filled in one task at a time."""

    def __init__(self, labels: Sequence[str], layout: Layout, variables: Mapping[str, Variable]) -> None:
        self.labels, self.layout, self.variables = labels, layout, variables
        self.num_runs = len(labels) * layout.runs_per_agent
        self.arrays = {
            name: np.full((self.num_runs, *shape), np.nan if np.dtype(dtype).kind == "f" else 0, dtype)
            for name, (_, shape, dtype) in variables.items()
        }

    def add(self, runs: np.ndarray, results: Mapping[str, np.ndarray]) -> None:
        for name, values in results.items():
            region: tuple = (runs, *map(slice, values.shape[1:]))
            self.arrays[name][region] = values

    def dataset(self, recording: Recording) -> xr.Dataset:
        runs = {
            "agent": np.array(self.labels, object),
            "env_sample": self.layout.env_samples,
            "seed": self.layout.seeds,
        }
        coords = {
            axis: labels if axis == "agent" else labels.astype(np.int64)
            for axis, labels in runs.items()
            if labels is not None
        }
        run_shape = [len(labels) for labels in coords.values()]
        data = {
            name: ((*coords, *axes), self.arrays[name].reshape(*run_shape, *shape))
            for name, (axes, shape, _) in self.variables.items()
        }
        levels = {"confidence": np.array(LEVELS)} if "calibration" in data else {}
        return xr.Dataset(data, coords | {"step": recording.points} | levels)


def stack_environments(labels: Sequence[str], datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """Results of one layout along a first axis `env`. A run that was not made is NaN, and not `finite`."""
    agents = np.array(list({label: None for data in datasets for label in data["agent"].values}), object)
    filled = [data.reindex(agent=agents, fill_value={"finite": False}, copy=False) for data in datasets]
    return xr.concat(filled, xr.Variable("env", np.array(labels, object)), data_vars="all", join="exact")

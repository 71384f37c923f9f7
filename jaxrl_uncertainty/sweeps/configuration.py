"""What makes an experiment the one it is, as JSON, for the library's parts and users' own alike."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ..backend.keys import seed_key
from ..core import Agent, Problem
from ..core.shapes import state_shapes
from ..envs import sample_env
from ..loops.rollout import start, step
from ..storage.descriptions import RANDOM_STREAMS, STREAMS, describe, describe_ids, digest
from .recording import Recording
from .tiling import Group, Layout


def describe_sweep(agents: Mapping[str, Agent], layout: Layout, recording: Recording) -> dict[str, Any]:
    """All that decides the results. Devices and tile sizes do not."""
    return {
        STREAMS: RANDOM_STREAMS,
        "env": {"name": layout.env.name, "parameters": describe(layout.env)},
        "agents": [{"label": label, "parameters": describe(agent)} for label, agent in agents.items()],
        "seeds": describe_ids(layout.seeds),
        "env_samples": None if layout.env_samples is None else describe_ids(layout.env_samples),
        "precision": jax.dtypes.canonicalize_dtype(float).name,
        **{field.name: describe(getattr(recording, field.name)) for field in dataclasses.fields(recording)},
    }


def describe_together(labels: Sequence[str], configurations: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The same for several environments. An agent's entries hold a value for each one that it runs in."""
    each = dict(zip(labels, configurations, strict=True))
    agents: dict[str, dict[str, Any]] = {}
    for env, configuration in each.items():
        for agent in configuration["agents"]:
            entries = agents.setdefault(agent["label"], {"label": agent["label"]})
            for key in (key for key in agent if key != "label"):
                entries.setdefault(key, {})[env] = agent[key]
    envs = {"name": ", ".join(labels), "parameters": {env: each[env]["env"] for env in each}}
    return configurations[0] | {"env": envs, "agents": list(agents.values())}


def add_code(
    configuration: dict[str, Any], groups: Sequence[Group], env: Problem, recording: Recording
) -> None:
    """Give each agent a digest of its program, so that edited code is never taken for the saved one.

    The program also holds what parameters cannot show, such as a learning rate in an optimiser's closure.
    """
    for group in groups:
        agent = eqx.combine(jax.tree.map(lambda stacked: stacked[0], group.arrays), group.static)
        code = {"code": _program_digest(_first_step, agent, env, np.uint32(0))}
        if recording.diagnostics:
            code["diagnostics_code"] = _program_digest(type(agent).diagnostics, agent, state_shapes(agent))
        for position in group.positions:
            configuration["agents"][position] |= code


def _first_step(agent: Agent, env: Problem, seed: jax.Array) -> Any:
    sample = sample_env(env, seed)
    return step(agent, sample, start(agent, sample, seed_key(seed)))


def _program_digest(function: Callable, *arguments: Any) -> str:
    """Lowered for a CPU, so that it is the same on any machine with this version of JAX."""
    arrays, static = eqx.partition(
        arguments, lambda x: eqx.is_array(x) or isinstance(x, jax.ShapeDtypeStruct)
    )
    with jax.disable_jit(False):  # debugging a sweep does not make it another experiment
        traced = jax.jit(lambda arrays: function(*eqx.combine(arrays, static))).trace(arrays)
        return digest(traced.lower(lowering_platforms=("cpu",)).as_text().encode())

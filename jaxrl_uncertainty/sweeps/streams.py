"""Several beliefs learning from one stream of experience, measured against the truth."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..agents import BeliefAgent
from ..backend.keys import seed_key
from ..core import Action, Agent, Belief, InputError, Observation, Problem, Spaces, Transition
from ..core.errors import check_count, check_probabilities, check_support
from ..core.interfaces import check_env
from ..core.labels import axis_names, named_arrays
from ..core.resources import check_memory
from ..envs import TabularMDP, sample_env
from ..exact import return_distributions, solve
from ..exploration import Greedy
from ..loops.replay import belief_of
from ..loops.rollout import check_fit, rollout
from ..numerics import wasserstein
from ..numerics.choice import draw_index
from .recording import Recording, check_length
from .replays import Pause, Runs, replay_runs
from .sweep import count_ids, list_ids

BATCH_RUNS = 64


class FixedPolicy(Agent):
    """Acts with set probabilities, and learns nothing."""

    cumulative: Float[ArrayLike, "state action"]
    spaces: Spaces = eqx.field(static=True)

    def init(self, key: PRNGKeyArray) -> tuple:
        return ()

    def act(self, key: PRNGKeyArray, state: tuple, observation: Observation) -> Action:
        return draw_index(key, self.cumulative, observation)

    def update(self, key: PRNGKeyArray, state: tuple, transition: Transition) -> tuple:
        return state


class Distance(NamedTuple):
    return_std: Float[Array, "state action"]
    wasserstein: Float[Array, "state action"]


class Returns(NamedTuple):
    return_points: Float[Array, "state action point"]
    return_probs: Float[Array, "state action point"]


def same_stream(
    agents: Mapping[str, Agent | Belief],
    env: Problem,
    seeds: int | Sequence[int] = 1,
    steps: int = 4000,
    *,
    policy: Agent | Float[ArrayLike, "state action"] | None = None,
    record_every: int | None = None,
    distributions: bool = False,
    true_atoms: int = 201,
) -> xr.Dataset:
    """Let every agent learn from the same transitions, so that only their learning differs.

    Args:
        agents: Labelled agents or beliefs. Their exploration rules play no part.
        env: A tabular environment, or a distribution from which each seed draws its own.
        seeds: A count or a list. Each seed makes one stream.
        steps: The length of each stream.
        policy: Who acts: an agent, or probabilities for each state and action. By default, uniform
            over the available actions.
        record_every: Steps between records. By default there are about 100.
        distributions: Also record `return_points`, `return_probs` and each array of the beliefs' states.
        true_atoms: How many atoms carry the true return distributions. Their projection adds spread at each
            step, so raise it for long horizons.

    Returns:
        `q_mean`, `q_std`, `vpi`, `return_std` and `wasserstein` over `agent`, `seed`, `step`, `state` and
        `action`, with the optimal policy's `true_q`, and its `true_probs` over `true_return`.

    >>> import jaxrl_uncertainty as ju
    >>> env = ju.make_env("bimodal-chain")
    >>> results = ju.same_stream({"catql": ju.make_agent("catql", env)}, env, steps=60, distributions=True)
    >>> results["q_mean"].dims
    ('agent', 'seed', 'step', 'state', 'action')
    """
    check_env(env)
    if not isinstance(agents, Mapping) or not agents:
        raise InputError("agents must map one or more text labels to agents")
    learners = {label: BeliefAgent(belief_of(agent), Greedy()) for label, agent in agents.items()}
    for label, learner in learners.items():
        check_fit(repr(label), learner, env)
    if not isinstance(sample_env(env, 0), TabularMDP):
        raise InputError(f"the true returns need a tabular environment, which {env.name} is not")
    actor, recording = _actor(policy, env), Recording(*check_length(steps, record_every))
    if any(agent.num_envs > 1 for agent in (actor, *learners.values())):
        raise InputError("same_stream shares one stream of experience, so every agent needs num_envs=1")
    low, high = check_support(env.spec.return_range())
    atoms = np.linspace(low, high, check_count("true_atoms", true_atoms, 2, 5000))
    _check_size(learners, atoms, count_ids("seeds", seeds), recording, distributions)

    ids, points = list_ids("seeds", seeds), recording.points
    parts: list[xr.Dataset] = []
    batch_runs = min(len(ids), BATCH_RUNS)
    for first in range(0, len(ids), batch_runs):
        batch = np.resize(ids[first : first + batch_runs], batch_runs)  # a full batch compiles nothing new
        if not parts or not isinstance(env, TabularMDP):
            mdp = sample_env(env, batch)
            true_q = np.broadcast_to(solve(mdp).q_values, (batch_runs, *env.spaces))
            true_probs = np.broadcast_to(return_distributions(mdp, atoms), (*true_q.shape, len(atoms)))
        streams = _streams(actor, env, batch, recording.steps)
        learned = [
            _learn(learner, streams, batch, points, atoms, true_probs, distributions)
            for learner in learners.values()
        ]
        part = xr.concat(learned, "agent", data_vars="all", coords="minimal", compat="override", join="outer")
        part["true_q"] = ("seed", "state", "action"), true_q
        part["true_probs"] = ("seed", "state", "action", "true_return"), true_probs
        parts.append(part.drop_vars("seed"))
    results = xr.concat(parts, "seed").isel(seed=slice(len(ids)))
    coords = {"agent": list(learners), "seed": ids.astype(np.int64), "step": points, "true_return": atoms}
    return results.assign_coords(coords).assign_attrs(env=env.name)


def _actor(policy: Any, env: Problem) -> Agent:
    if isinstance(policy, Agent):
        check_fit("the policy", policy, env)
        return policy
    available = np.ones(env.spaces, bool) if env.spaces.available is None else env.spaces.available
    probs = available / available.sum(1, keepdims=True) if policy is None else policy
    if (probs := check_probabilities("policy", probs)).shape != tuple(env.spaces):
        raise InputError(f"policy must be an agent or have shape {list(env.spaces)}, not {list(probs.shape)}")
    if probs[~available].any():
        state, action = np.argwhere(probs * ~available)[0]
        raise InputError(f"the policy takes action {action} in state {state}, where it is not available")
    return FixedPolicy(probs.cumsum(-1), env.spaces)


def _check_size(
    learners: Mapping[str, BeliefAgent],
    atoms: np.ndarray,
    runs: int,
    recording: Recording,
    distributions: bool,
) -> None:
    shapes = [eqx.filter_eval_shape(_describe_start, one, atoms, distributions) for one in learners.values()]
    spaces = next(iter(learners.values())).spaces
    widest = max(sum(x.size for x in jax.tree.leaves(record)) for record in shapes)
    kept = len(learners) * widest * recording.num_points + math.prod(spaces) * len(atoms)
    numbers = 2 * runs * kept + min(runs, BATCH_RUNS) * len(Transition._fields) * recording.steps
    check_memory(8 * numbers, f"{runs:,} streams", "use fewer seeds or steps, or a larger record_every")


@eqx.filter_jit
def _streams(actor: Agent, env: Problem, seeds: Int[ArrayLike, " run"], steps: int) -> Transition:
    return jax.vmap(lambda seed: rollout(actor, env, seed, steps)[1])(seeds)


def _learn(
    learner: BeliefAgent,
    streams: Transition,
    seeds: Int[np.ndarray, " run"],
    points: Int[np.ndarray, " time"],
    atoms: Float[np.ndarray, " atom"],
    truth: Float[np.ndarray, "run state action atom"],
    distributions: bool,
) -> xr.Dataset:
    """The learner's records at each of `points`, with numbered axes so that agents can be padded alike."""
    records = {}
    for name, axes, x in named_arrays(eqx.filter_eval_shape(_describe_start, learner, atoms, distributions)):
        blank = np.empty((len(seeds), len(points), *x.shape), x.dtype)
        records[name] = ("seed", "step", *axis_names(name, axes, x.ndim)), blank

    def record(pause: Pause) -> None:
        if pause.time in points:
            described = _describe_tile(learner, pause.states, atoms, truth[pause.runs], distributions)
            for name, _, x in named_arrays(described):
                records[name][1][pause.runs, np.searchsorted(points, pause.time)] = x

    steps = np.full(len(seeds), points[-1])
    rows = jax.tree.map(lambda column: np.asarray(column).ravel(), streams)
    replay_runs(learner, rows, Runs(steps.cumsum() - steps, steps, seeds), record, pauses=points)
    dataset = xr.Dataset(records)
    return dataset.assign_coords({axis: np.arange(size) for axis, size in dataset.sizes.items()})


def _describe(learner: BeliefAgent, state: Any, atoms: Array, truth: Array, distributions: bool) -> tuple:
    records: list = [learner.diagnostics(state)]
    if "returns" in learner.belief.offers():
        returns: Any = jax.vmap(lambda observation: learner.belief.returns(state, observation))(
            jnp.arange(len(truth))
        )
        distance = jnp.vectorize(wasserstein, signature="(point),(point),(atom),(atom)->()")
        records += [Distance(returns.std, distance(returns.points, returns.probs, atoms, truth))]
        records += [Returns(returns.points, returns.probs)] * distributions
    return (*records, *[state] * distributions)  # last, so that its names shadow no others


_describe_tile = eqx.filter_jit(eqx.filter_vmap(_describe, in_axes=(None, 0, None, 0, None)))


def _describe_start(learner: BeliefAgent, atoms: Array, distributions: bool) -> tuple:
    truth = jnp.zeros((*learner.spaces, len(atoms)))
    return _describe(learner, learner.init(seed_key(0)), jnp.asarray(atoms), truth, distributions)

"""Learning from transitions, as pure functions. A rollout learns through the same step."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from ..backend.batching import materialise
from ..backend.kernels import as_loop_kernel
from ..backend.keys import seed_key
from ..core import ActionValues, Agent, Belief, InputError, Observation, Transition
from ..core.checks import check_transition, is_possible, void_if_impossible
from ..core.draws import check_seeds, run_keys, step_keys
from ..core.errors import require
from ..core.parallel import check_envs_axis, each_env, env_indices
from ..core.tracing import is_traced

Learner = Agent | Belief


class Learning(NamedTuple):
    key: PRNGKeyArray
    time: Int[Array, ""]
    state: Any


def begin(learner: Learner, key: PRNGKeyArray) -> Learning:
    keys = run_keys(key)
    return Learning(keys.steps, jnp.int32(0), learner.init(keys.init))


def learn(learner: Learner, learning: Learning, transition: Transition) -> Learning:
    key, time, state = learning
    return Learning(key, time + 1, learner.update(step_keys(key, time).update, state, transition))


def replay(
    belief: Learner, transitions: Transition, seed: Int[ArrayLike, ""] = 0
) -> tuple[Any, ActionValues | None]:
    """Learn from recorded transitions, in one `lax.scan` that works under `jit`, `vmap` and `grad`.

    Args:
        belief: A belief or an agent.
        transitions: As from `rollout`: with a first axis of steps, and a second of environments if `num_envs`
            is above 1. An index out of range, or an action that is unavailable, is refused. If it is traced,
            that step teaches nothing and its values are NaN.
        seed: For the learner's random draws. The seed of a rollout gives the state that the rollout did.

    Returns:
        The final state, and the action values just before each step, if the learner has any.

    >>> from jaxrl_uncertainty import make_agent, make_env, rollout
    >>> env = make_env("bimodal-chain")
    >>> agent = make_agent("bcql", env)
    >>> state, values = replay(agent, rollout(agent, env, seed=0, steps=4)[1])
    >>> values.mean.shape
    (4, 1)
    """
    if not isinstance(belief, Learner):
        raise InputError(f"replay needs an agent or a belief, not {type(belief).__name__}")
    rewards = jnp.asarray(transitions.reward)
    if belief.num_envs == 1 and rewards.ndim > 1:
        raise InputError(
            f"rewards of shape {rewards.shape} are more than one stream of experience; give the agent the "
            "num_envs that made them, or use jax.vmap for several runs"
        )
    steps = rewards.size // belief.num_envs
    checked = check_transition(
        belief.spaces, transitions, check_envs_axis(belief.num_envs, transitions, (steps,))
    )
    observation, action, _, successor, terminated, _ = transitions
    needs_guard = is_traced(observation, action, successor, terminated)
    return _replay(belief, checked, check_seed(seed), needs_guard)


def check_seed(seed: Int[ArrayLike, ""]) -> Int[ArrayLike, ""]:
    checked = check_seeds(seed)
    require(checked.ndim == 0, "give one seed; use jax.vmap or sweep for several")
    return checked


def belief_of(agent: Any) -> Belief:
    belief = getattr(agent, "belief", agent)
    if not isinstance(belief, Belief):
        raise InputError(
            f"{type(agent).__name__} holds no belief to replay through; choose an agent such as bcql"
        )
    return belief


@eqx.filter_jit
def _replay(
    learner: Learner, transitions: Transition, seed: Int[ArrayLike, ""], needs_guard: bool
) -> tuple[Any, ActionValues | None]:
    step = functools.partial(_guarded_step if needs_guard else _step, learner)
    whole_run = functools.partial(jax.lax.scan, step, begin(learner, seed_key(seed)), transitions)
    last, values = as_loop_kernel(whole_run) if learner.small_steps else whole_run()
    return last.state, values


def _step(learner: Learner, learning: Learning, transition: Transition) -> tuple[Learning, Any]:
    def look(index: Any, observation: Observation) -> ActionValues | None:
        return learner.action_values(learner.in_env(learning.state, index), observation)

    values = each_env(learner.num_envs, look)(env_indices(learner.num_envs), transition.observation)
    # The update must wait for these reads, or its tables would be copied.
    arrays, transition = materialise((eqx.filter(values, eqx.is_array), transition))
    return learn(learner, learning, transition), eqx.combine(arrays, values)


def _guarded_step(learner: Learner, learning: Learning, transition: Transition) -> tuple[Learning, Any]:
    spaces, count = learner.spaces, learner.num_envs
    possible = each_env(count, functools.partial(is_possible, spaces))(transition).all()
    voided = each_env(count, functools.partial(void_if_impossible, spaces))(transition)
    after, values = _step(learner, learning, voided)
    if not learner.small_steps:
        after = after._replace(state=jax.lax.cond(possible, lambda: after.state, lambda: learning.state))
    numbers, rest = eqx.partition(values, eqx.is_inexact_array)
    return after, eqx.combine(jax.tree.map(lambda x: jnp.where(possible, x, jnp.nan), numbers), rest)

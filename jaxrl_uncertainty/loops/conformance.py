"""The contract that every agent keeps, as a check that users can run on their own."""

from typing import Any

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, PRNGKeyArray
from scipy.stats import binom

from ..backend.keys import seed_key
from ..core import Action, Agent, AnySpaces, Observation, Problem, Transition
from ..core.checks import is_possible
from ..core.draws import ESTIMATE_DRAWS
from ..core.labels import named_arrays
from ..core.parallel import each_env, first_env
from ..envs import sample_env
from .replay import begin, replay
from .rollout import check_fit, rollout, start, step

DRAWS = ESTIMATE_DRAWS // 4  # few enough that an estimated probability is the more exact of the two
FALSE_ALARM = 1e-7  # the chance that one action's count is further out than this by luck


def check_agent(agent: Agent, env: Problem, steps: int = 100, seed: int = 0) -> None:
    """Raise an AssertionError that says what is wrong, unless the agent keeps the library's contract.

    - It runs under `jit` and `vmap`, and an update keeps the structure, shapes and types of its state.
    - Its state stays finite, and it takes only actions that exist and are available.
    - Replaying a rollout under its seed gives the same state.
    - Its values do not depend on the state that follows termination. That needs two states to show.
    - Nor do they depend on what its tables hold for unavailable actions.
    - `log_probs` gives the frequencies of `act`.

    Args:
        agent: Any agent, such as `BeliefAgent(your_belief, your_rule)`.
        env: The environment that it was built for. One with endings and unavailable actions tests most.
        steps: The length of the run that it is checked on, in each of its environments.
        seed: That run's seed.

    >>> import jaxrl_uncertainty as ju
    >>> env = ju.make_env("chain")
    >>> ju.check_agent(ju.make_agent("q", env), env)
    """
    check_fit("the agent", agent, env)
    _check_shapes(agent, env)
    state, transitions = rollout(agent, env, seed, steps * agent.num_envs)
    possible = jax.vmap(each_env(agent.num_envs, lambda x: is_possible(agent.spaces, x)))(transitions)
    _require(possible.all(), f"it took an action that is not available, at step {possible.argmin()}")
    for name, _, array in named_arrays(state):
        _require(np.isfinite(array).all(), f"its state's {name} became NaN or infinite")
    _check_learning(agent, state, transitions, seed)
    observation = first_env(agent.num_envs, transitions.observation[-1])
    _check_log_probs(agent, agent.in_env(state, jnp.int32(0)), observation)


def _check_shapes(agent: Agent, env: Problem) -> None:
    def one_step(seed: jax.Array) -> tuple[Any, Any]:
        sample = sample_env(env, seed)
        run = start(agent, sample, seed_key(seed))
        return run.agent_state, step(agent, sample, run)[0].agent_state

    before, after = jax.eval_shape(jax.vmap(one_step), np.arange(2, dtype=np.uint32))
    message = "update must return a state like the one that init makes."
    chex.assert_trees_all_equal_structs(before, after, custom_message=message)
    chex.assert_trees_all_equal_shapes_and_dtypes(before, after, custom_message=message)


class _Begun(Agent):
    """An agent that starts from a given state."""

    agent: Agent
    first: Any

    @property
    def spaces(self) -> AnySpaces:
        return self.agent.spaces

    @property
    def num_envs(self) -> int:
        return self.agent.num_envs

    def in_env(self, state: Any, index: jax.Array) -> Any:
        return self.agent.in_env(state, index)

    def init(self, key: PRNGKeyArray) -> Any:
        return self.first

    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        return self.agent.act(key, state, observation)

    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        return self.agent.update(key, state, transition)

    def action_values(self, state: Any, observation: Observation) -> Any:
        values = self.agent.action_values(state, observation)
        return None if values is None else values.mean


def _check_learning(agent: Agent, last: Any, transitions: Transition, seed: int) -> None:
    """Replay the run, and then again with changes that must make no difference."""
    first = eqx.filter_jit(begin)(agent, seed_key(seed)).state
    replayed, values = replay(_Begun(agent, first), transitions, seed)
    _require(_agree(replayed, last), "replaying its rollout gave another state")

    def is_unmoved(first: Any, transitions: Transition) -> bool:
        return _agree(replay(_Begun(agent, first), transitions, seed)[1], values)

    successors = np.asarray(transitions.next_observation)
    ended = np.expand_dims(transitions.terminated, tuple(range(transitions.reward.ndim, successors.ndim)))
    visited = np.asarray(transitions.observation)
    for elsewhere in (visited, visited[::-1]):
        moved = transitions._replace(next_observation=jnp.where(ended, elsewhere, successors))
        _require(is_unmoved(first, moved), "its values depend on what follows termination")
    if agent.spaces.available is not None:
        raised = _raise_unavailable(first, agent.spaces.available)
        _require(is_unmoved(raised, transitions), "it backs up through an action that is not available")


def _raise_unavailable(state: Any, available: Bool[np.ndarray, "state action"]) -> Any:
    """The state with far higher numbers for the unavailable pairs, in each of its tables."""
    leaves, structure = jax.tree.flatten(state)
    axes = iter(axes for _, axes, _ in named_arrays(state))

    def raised(leaf: Any) -> Any:
        is_table = eqx.is_array(leaf) and (next(axes) or "state action").startswith("state action")
        if not (is_table and eqx.is_inexact_array(leaf) and leaf.shape[:2] == available.shape):
            return leaf
        return jnp.where(available.T, leaf.T, 10 * (1 + jnp.abs(leaf).max())).T

    return jax.tree.unflatten(structure, map(raised, leaves))


def _check_log_probs(agent: Agent, state: Any, observation: Observation) -> None:
    actions, log_probs = _choices(agent, state, observation)
    chex.assert_shape(log_probs, (agent.spaces.num_actions,))
    probs, counts = np.exp(log_probs).clip(max=1), np.bincount(actions, minlength=len(log_probs))
    _require(abs(probs.sum() - 1) < 1e-4, f"its action probabilities sum to {probs.sum():g}")
    # The slack is one draw's worth, for an action that an estimate has never seen taken.
    fewest = binom.ppf(FALSE_ALARM, DRAWS, np.maximum(probs - 1 / DRAWS, 0))
    most = binom.isf(FALSE_ALARM, DRAWS, np.minimum(probs + 1 / DRAWS, 1))
    _require(
        ((fewest <= counts) & (counts <= most)).all(),
        f"log_probs gives {probs.round(3)}, but act has the frequencies {(counts / DRAWS).round(3)}",
    )


@eqx.filter_jit
def _choices(agent: Agent, state: Any, observation: Observation) -> tuple[jax.Array, jax.Array]:
    seeds = ESTIMATE_DRAWS + jnp.arange(DRAWS)
    actions = jax.vmap(lambda seed: agent.act(seed_key(seed), state, observation))(seeds)
    return actions, agent.log_probs(state, observation)


def _agree(first: Any, second: Any) -> bool:
    """To within the rounding of two programs that XLA has fused differently."""
    for (*_, a), (*_, b) in zip(named_arrays(first), named_arrays(second), strict=True):
        a, b = np.asarray(a, float), np.asarray(b, float)
        if not np.allclose(a, b, rtol=0, atol=1e-3 * np.abs(b[np.isfinite(b)]).max(initial=0)):
            return False
    return True


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise AssertionError(f"the agent breaks the contract: {problem}")

"""The parts that the library composes.

Each is an immutable module whose numbers are array leaves and whose shapes are static. What changes
during a run is a separate state, usually a NamedTuple. Methods are written for one run.
"""

import abc
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from ..backend.keys import fold_in
from ..numerics.choice import random_argmax
from ..numerics.special import safe_log
from .draws import average_over_keys
from .errors import InputError
from .spaces import AnySpaces
from .spec import Spec
from .values import ActionValues, Discrete

Observation = Shaped[Array, "..."]  # the state's index, in a tabular environment; otherwise floats
Action = Int[Array, ""]


class Transition(NamedTuple):
    """One step of experience.

    Attributes:
        observation: Where the agent was: a state's index, or an array of floats.
        action: What it did.
        reward: What it was paid.
        next_observation: Where that led, before any new episode began.
        terminated: Whether the episode ended, which stops bootstrapping.
        truncated: Whether a time limit cut the episode off, which does not.
    """

    observation: Observation
    action: Action
    reward: Float[Array, ""]
    next_observation: Observation
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]


class Feedback(NamedTuple):
    """What an environment answers to an action.

    Attributes:
        reward: What the action paid.
        observation: Where it led.
        terminated: Whether the episode ended.
        truncated: Whether a time limit cut it off.
    """

    reward: Float[Array, ""]
    observation: Observation
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]


class _HasSpaces(eqx.Module):
    if TYPE_CHECKING:  # type checkers take AbstractVar for a field, though a property may provide it

        @property
        def spaces(self) -> AnySpaces: ...
    else:
        spaces: eqx.AbstractVar[AnySpaces]

    def __hash__(self) -> int:
        """Arrays have no hash, and `jax.jit(agent.update)` needs one."""
        return hash(jax.tree.structure(self))


class _Learns(_HasSpaces):
    @property
    def num_envs(self) -> int:
        """The environments that it steps at once. Above 1, `update` takes a transition from each, stacked."""
        return 1

    def in_env(self, state: Any, index: Int[Array, ""]) -> Any:
        """The state to act from in one of several environments, if they do not share all of it."""
        return state


class _HasSpec(_HasSpaces):
    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...
        @property
        def spec(self) -> Spec: ...
    else:
        name: eqx.AbstractVar[str]
        spec: eqx.AbstractVar[Spec]


class Environment(_HasSpec):
    """One decision problem, with a `name`, `spaces` and a `spec`.

    One that has no table may have an `optimal_return`, the best expected sum of an episode's rewards. Its
    regret is then how far each finished episode falls short of that.
    """

    @abc.abstractmethod
    def reset(self, key: PRNGKeyArray) -> tuple[Any, Observation]:
        """Begin an episode. Returns the environment's own state, and the first observation."""

    @abc.abstractmethod
    def step(self, key: PRNGKeyArray, state: Any, action: Action) -> tuple[Any, Feedback]:
        """Take an action. Returns the environment's next state, and what the agent is told."""

    def restart(self, key: PRNGKeyArray, state: Any) -> tuple[Any, Observation]:
        """Begin a later episode. A world that changes overrides this, to keep what outlasts an episode."""
        return self.reset(key)


class EnvironmentDistribution(_HasSpec):
    """A distribution over environments of one shape. Its `spec` covers every sample."""

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray) -> Environment:
        """Draw one environment. It must work under `jit` and `vmap`."""


Problem = Environment | EnvironmentDistribution


class Wrapper(_HasSpec):
    """What a problem that is built around another has in common with it."""

    hidden: Any

    @property
    def name(self) -> str:
        return self.hidden.name

    @property
    def spaces(self) -> AnySpaces:
        return self.hidden.spaces

    @property
    def spec(self) -> Spec:
        return dataclasses.replace(self.hidden.spec, spaces=self.spaces)


def check_env(env: Any) -> None:
    if not isinstance(env, Problem):
        raise InputError(f"env must be an environment such as make_env returns, not {type(env).__name__}")


class Belief(_Learns):
    """What an agent knows about action values, and how it learns. Its `spaces` are its environment's."""

    small_steps: ClassVar[bool] = True  # as for an Agent

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> Any:
        """The state before any experience: a pytree of arrays, usually a NamedTuple."""

    @abc.abstractmethod
    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        """The state after learning from one transition, with the same shapes and types."""

    @abc.abstractmethod
    def predict(self, state: Any, observation: Observation) -> ActionValues:
        """The belief about each action's expected return."""

    def action_values(self, state: Any, observation: Observation) -> ActionValues:
        """`predict`, with minus infinity for the actions that are unavailable."""
        return self.predict(state, observation).among(self.spaces.available_in(observation))

    def exploring_values(self, state: Any, observation: Observation) -> ActionValues:
        """What an exploration rule chooses from: `predict`, with any bonus that is no part of an estimate."""
        return self.predict(state, observation)

    def returns(self, state: Any, observation: Observation) -> Discrete | None:
        """Each action's predicted distribution of returns, if this belief holds one."""
        return None

    def visits(self, state: Any, observation: Observation) -> Int[Array, ""] | None:
        """The count that exploration schedules follow, if kept: past visits here, or else all past steps."""
        return None

    def offers(self) -> set[str]:
        """What rules may use: "spread" in `predict`, and whichever of "returns" and "visits" it defines."""
        optional = ("returns", "visits")
        return {"spread", *(x for x in optional if getattr(type(self), x) is not getattr(Belief, x))}


class ExplorationRule(eqx.Module):
    """How an agent acts on a belief."""

    @abc.abstractmethod
    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        """Choose an action, given the belief about each one's value."""

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        """The log probability of selecting each action. By default it is estimated from 4,096 draws."""
        return _log_frequencies(lambda key: self.select_available(key, values), len(values.mean))

    def select_available(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        """`select`, but if that pays no heed to what is available, any available action in its place."""
        action, available = self.select(key, values), values.available
        if available is None:
            return action
        return jnp.where(available[action], action, random_argmax(fold_in(key, action), available))

    def needs(self) -> set[str]:
        """What it requires among a belief's `offers`."""
        return set()

    def values(self, belief: Belief, state: Any, observation: Observation) -> ActionValues:
        """What it selects from."""
        return belief.exploring_values(state, observation)

    def at(self, belief: Belief, state: Any, observation: Observation) -> "ExplorationRule":
        """The rule that selects at this step, with each schedule replaced by its present value."""
        return self


class Agent(_Learns):
    """A learner as three pure functions: `init`, `act` and `update`.

    An agent holds only settings, and what it learns is a separate state. Its `spaces` are its environment's.

    >>> import jaxrl_uncertainty as ju
    >>> agent, key = ju.make_agent("delta", ju.make_env("chain"), learning_rate=0.5), jax.random.key(0)
    >>> state = agent.update(key, agent.init(key), ju.Transition(0, 1, 4.0, 0, True, False))
    >>> print(agent.action_values(state, 0).mean)
    [0. 2.]
    """

    # Whether one step is too small to fill a vector register. `sweep` then pads a few runs to a full
    # register at little cost, so that they round exactly as in a large sweep. Planners and networks say no.
    small_steps: ClassVar[bool] = True

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> Any:
        """The state before any experience: a pytree of arrays."""

    @abc.abstractmethod
    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        """Choose an available action. The state does not change."""

    @abc.abstractmethod
    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        """The state after learning from one transition, with the same shapes and types."""

    def log_probs(self, state: Any, observation: Observation) -> Float[Array, " action"]:
        """The log probability that `act` takes each action. By default it is estimated from 4,096 draws."""
        return _log_frequencies(lambda key: self.act(key, state, observation), self.spaces.num_actions)

    def action_values(self, state: Any, observation: Observation) -> ActionValues | None:
        """The values that it acts on, if it has any. An unavailable action's is minus infinity."""
        return None

    def diagnostics(self, state: Any) -> Any:
        """Arrays worth recording, in NamedTuples whose shape annotations name their axes."""
        return ()


def _log_frequencies(act: Callable[[PRNGKeyArray], Action], num_actions: int) -> Float[Array, " action"]:
    return safe_log(average_over_keys(lambda key: jax.nn.one_hot(act(key), num_actions)))

"""An agent made of a belief and an exploration rule."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ..backend.kernels import as_kernel
from ..core import (
    Action,
    ActionValues,
    Agent,
    Belief,
    ExplorationRule,
    InputError,
    Observation,
    Spaces,
    Transition,
    VectorSpaces,
)
from ..core.checks import check_observation, check_transition, void_if_impossible
from ..core.parallel import check_envs_axis, each_env
from ..core.tracing import is_traced

OFFERS = {
    "spread": "a spread around each value",
    "returns": "a distribution of returns",
    "visits": "a count of visits for its schedule",
}


class ValueDiagnostics(NamedTuple):
    q_mean: Float[Array, "state action"]
    q_std: Float[Array, "state action"]
    vpi: Float[Array, "state action"]


class BeliefAgent(Agent):
    """An agent that learns by a belief, and acts on it by an exploration rule.

    Attributes:
        belief: Ours or your own.
        exploration: A rule. One that needs something which the belief lacks is refused.

    >>> import jaxrl_uncertainty as ju
    >>> agent = BeliefAgent(ju.make_agent("bql", ju.make_env("chain")).belief, ju.UCB(width=1))
    """

    belief: Belief
    exploration: ExplorationRule

    def __check_init__(self) -> None:
        if lacking := self.exploration.needs() - self.belief.offers():
            missing, rule, belief = min(lacking), type(self.exploration).__name__, type(self.belief).__name__
            raise InputError(
                f"{rule} needs {OFFERS.get(missing, missing)}, which this {belief} lacks; "
                "choose another rule, such as epsilon-greedy"
            )

    @property
    def spaces(self) -> Spaces:
        return self.belief.spaces

    @property
    def small_steps(self) -> bool:  # type: ignore[override]
        return self.belief.small_steps

    @property
    def num_envs(self) -> int:
        return self.belief.num_envs

    def in_env(self, state: Any, index: Int[Array, ""]) -> Any:
        return self.belief.in_env(state, index)

    def init(self, key: PRNGKeyArray) -> Any:
        return self.belief.init(key)

    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        rule, values = self._choice(state, observation)
        return rule.select_available(key, values)

    def log_probs(
        self, state: Any, observation: Observation, available: Bool[ArrayLike, " action"] | None = None
    ) -> Float[Array, " action"]:
        """The log probability that `act` takes each action.

        Args:
            state: What the agent has learnt.
            observation: Where it is.
            available: The actions on offer this time, in place of those that the state offers.

        Returns:
            One for each action: minus infinity for those that are never taken.
        """
        rule, values = self._choice(state, observation, available)
        return rule.log_probs(values)

    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        transition = check_transition(self.spaces, transition, check_envs_axis(self.num_envs, transition))
        transition = each_env(self.num_envs, functools.partial(void_if_impossible, self.spaces))(transition)
        if self.small_steps and is_traced(state):
            return as_kernel(lambda: self.belief.update(key, state, transition))
        return self.belief.update(key, state, transition)

    def action_values(self, state: Any, observation: Observation) -> ActionValues:
        return self.belief.action_values(state, check_observation(self.spaces, observation))

    def diagnostics(self, state: Any) -> ValueDiagnostics | tuple[()]:
        if isinstance(self.spaces, VectorSpaces):  # there is no list of observations to describe
            return ()

        def describe(observation: Observation) -> ValueDiagnostics:
            values = self.action_values(state, observation)
            return ValueDiagnostics(values.mean, values.std, values.vpi())

        return jax.vmap(describe)(jnp.arange(self.spaces.num_states))

    def _choice(
        self, state: Any, observation: Observation, available: Bool[ArrayLike, " action"] | None = None
    ) -> tuple[ExplorationRule, ActionValues]:
        """The rule as it stands at this step, and what it chooses from."""
        observation = check_observation(self.spaces, observation)
        offered = self.spaces.available_in(observation) if available is None else available
        values = self.exploration.values(self.belief, state, observation).among(offered)
        return self.exploration.at(self.belief, state, observation), values

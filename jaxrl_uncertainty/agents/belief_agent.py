"""An agent made of a belief and an exploration rule."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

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
from ..core.checks import check_observation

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
    belief: Belief
    exploration: ExplorationRule

    def __check_init__(self) -> None:
        for missing in sorted(self.exploration.needs() - self.belief.offers()):
            rule, belief = type(self.exploration).__name__, type(self.belief).__name__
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

    def init(self, key: PRNGKeyArray) -> Any:
        return self.belief.init(key)

    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        rule = self.exploration.at(self.belief, state, observation)
        return rule.select(key, self.exploration.values(self.belief, state, observation))

    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        return self.belief.update(key, state, transition)

    def action_values(self, state: Any, observation: Observation) -> ActionValues:
        return self.belief.action_values(state, check_observation(self.spaces, observation))

    def diagnostics(self, state: Any) -> ValueDiagnostics | tuple[()]:
        if isinstance(self.spaces, VectorSpaces):  # there is no list of observations to describe
            return ()

        def describe(observation: Observation) -> ValueDiagnostics:
            values = self.belief.predict(state, observation)
            return ValueDiagnostics(values.mean, values.std, values.vpi())

        return jax.vmap(describe)(jnp.arange(self.spaces.num_states))

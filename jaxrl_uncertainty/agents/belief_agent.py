"""An agent made of a belief and an exploration rule."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import Action, Agent, Belief, ExplorationRule, Observation, Spaces, Transition


class ValueDiagnostics(NamedTuple):
    q_mean: Float[Array, "state action"]
    q_std: Float[Array, "state action"]
    vpi: Float[Array, "state action"]


class BeliefAgent(Agent):
    belief: Belief
    exploration: ExplorationRule

    @property
    def spaces(self) -> Spaces:
        return self.belief.spaces

    def init(self, key: PRNGKeyArray) -> Any:
        return self.belief.init(key)

    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        return self.exploration.select(key, self.belief.predict(state, observation))

    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        return self.belief.update(key, state, transition)

    def diagnostics(self, state: Any) -> ValueDiagnostics:
        def describe(observation: Observation) -> ValueDiagnostics:
            values = self.belief.predict(state, observation)
            return ValueDiagnostics(values.mean, values.std, values.vpi())

        return jax.vmap(describe)(jnp.arange(self.spaces.num_states))

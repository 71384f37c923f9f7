"""What categorical and quantile Q-learning share: return distributions learned at a set rate.

Neither knows how well it knows. Like Antonov and Dayan (2024, A.2 and A.3), they offer the
distribution of the return itself as their belief about its mean.
"""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from ..backend.batching import read
from ..backups import Backup, Max
from ..core import Belief, Discrete, Observation, Schedule, Spaces


class ReturnBelief(Belief):
    prior: Float[ArrayLike, "#state #action point"]
    learning_rate: Schedule
    discount: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    backup: Backup = eqx.field(default_factory=Max, kw_only=True)

    def __check_init__(self) -> None:
        self.backup.check(self.spaces)

    def returns(self, state: Any, observation: Observation) -> Discrete:
        values = self.predict(state, observation)
        assert isinstance(values, Discrete)
        return values

    def visits(self, state: Any, observation: Observation) -> Int[Array, ""]:
        return read(state.updates, observation).sum()

    def _tables(self, mean: Float[Array, "#state #action"]) -> list[Array]:
        shape = (self.spaces.num_states, self.spaces.num_actions)
        rows = (jnp.asarray(self.prior), mean, jnp.zeros((1, 1), jnp.int32))
        return [jnp.broadcast_to(x, shape + x.shape[2:]) for x in rows]

"""Several networks of one architecture, kept as stacked arrays so that they can be a loop's state."""

import dataclasses
import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ...backend.keys import fold_in, seed_key
from ...core import AnySpaces, InputError, Spaces
from ...core.shapes import blank_observation
from .perceptron import MakeNetwork


@dataclasses.dataclass(frozen=True)
class Ensemble:
    network: MakeNetwork
    spaces: AnySpaces
    members: int
    size: int  # outputs for each action

    def init(self, key: PRNGKeyArray) -> Any:
        """The members' weights, along a first axis."""

        def weights(member: Array) -> Any:
            return eqx.filter(self._make(fold_in(key, member)), eqx.is_inexact_array)

        return jax.vmap(weights)(jnp.arange(self.members, dtype=jnp.int32))

    def __call__(self, weights: Any, observations: Array) -> Float[Array, "member batch action size"]:
        if isinstance(self.spaces, Spaces) and len(observations) > self.spaces.num_states:
            every_state = jnp.arange(self.spaces.num_states, dtype=observations.dtype)
            return self(weights, every_state)[:, observations]  # each state once, however often it is drawn
        with jax.default_matmul_precision("highest"):
            outputs = jax.vmap(lambda own: jax.vmap(eqx.combine(own, _skeleton(self)))(observations))(weights)
        return outputs.reshape(self.members, len(observations), self.spaces.num_actions, self.size)

    def check(self) -> None:
        """Refuse a network that does not fit the spaces."""
        count = self.spaces.num_actions * self.size
        try:
            found = eqx.filter_eval_shape(lambda: self._make(seed_key(0))(blank_observation(self.spaces)))
        except InputError:
            raise
        except (TypeError, ValueError, AttributeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"network(spaces, outputs, key) does not fit {self.spaces}: {cause}") from error
        if getattr(found, "shape", None) != (count,):
            raise InputError(f"the network must return a vector of {count} outputs, not {found}")
        if any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in jax.tree.leaves(_skeleton(self))):
            raise InputError("a network's arrays must all be floats; make the others static fields")

    def _make(self, key: PRNGKeyArray) -> Any:
        return self.network(self.spaces, self.spaces.num_actions * self.size, key)


@functools.lru_cache(maxsize=32)
def _skeleton(ensemble: Ensemble) -> Any:
    """All of a network but its weights, such as its activation functions."""
    return eqx.filter_eval_shape(
        lambda: eqx.filter(ensemble._make(seed_key(0)), eqx.is_inexact_array, inverse=True)
    )

"""The observations and actions that an agent is built for."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..backend.batching import read
from .errors import InputError


class Spaces(NamedTuple):
    """Numbered states and actions. As a tuple, it is the shape of a table of action values.

    Attributes:
        num_states: They are numbered from 0.
        num_actions: Likewise.
    """

    num_states: int
    num_actions: int

    @property
    def available(self) -> Bool[np.ndarray, "state action"] | None:
        """Which actions each state offers, or None if every state offers them all."""
        return None

    def available_in(self, state: Int[ArrayLike, ""]) -> Bool[Array, " action"] | None:
        """One state's row of `available`. The state may be traced."""
        return None if self.available is None else read(self.available, state)

    def restrict(self, table: Float[Array, "state action"]) -> Float[Array, "state action"]:
        """`table` with minus infinity for the actions that are unavailable."""
        return table if self.available is None else jnp.where(self.available, table, -jnp.inf)

    @staticmethod
    def with_available(available: Bool[ArrayLike, "state action"]) -> "Spaces":
        """The spaces in which each state offers only the actions that are marked True.

        >>> Spaces.with_available([[True, False], [True, True]]).available_in(0)
        Array([ True, False], dtype=bool)
        """
        mask = np.array(available)
        if mask.ndim != 2 or mask.dtype != bool:
            raise InputError("available must be a table of True and False, of shape [state, action]")
        if not mask.any(1).all():
            raise InputError(f"state {mask.any(1).argmin()} has no available action")
        return Spaces(*mask.shape) if mask.all() else MaskedSpaces(mask)


@jax.tree_util.register_static
class MaskedSpaces(Spaces):
    """Spaces in which some states lack some actions. Like a shape, the mask is fixed at compile time."""

    _available: Bool[np.ndarray, "state action"]

    def __new__(cls, available: Bool[np.ndarray, "state action"]) -> Self:
        spaces = super().__new__(cls, *available.shape)
        spaces._available = np.array(available, bool)
        spaces._available.flags.writeable = False
        return spaces

    @property
    def available(self) -> Bool[np.ndarray, "state action"]:
        return self._available

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MaskedSpaces) and np.array_equal(self.available, other.available)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.available.tobytes())

    def __getnewargs__(self) -> tuple[np.ndarray]:
        return (self.available,)

    def __repr__(self) -> str:
        return f"{Spaces(*self)} with {np.count_nonzero(~self.available):,} unavailable pairs"


class VectorSpaces(NamedTuple):
    """Observations that are arrays of floats. Only network agents fit these.

    Attributes:
        observation_shape: The shape of one observation.
        num_actions: They are numbered from 0.
    """

    observation_shape: tuple[int, ...]
    num_actions: int

    @property
    def available(self) -> None:
        return None

    def available_in(self, observation: Any) -> None:
        return None


# Or VectorSpaces. Named outright, it would make all tabular code rule out what `make_agent` refuses.
AnySpaces = Spaces | Any


def check_tabular(label: str, spaces: AnySpaces, owner: str) -> None:
    """Refuse vector observations, on behalf of something that keeps a table."""
    if isinstance(spaces, VectorSpaces):
        raise InputError(
            f"{label} needs numbered states, but {owner} has vector observations; "
            "use a network agent, such as dqn or boot-dqn"
        )


def check_spaces(label: str, built_for: AnySpaces, found: AnySpaces, owner: str) -> None:
    """Refuse to use an agent in other spaces than its own."""
    if isinstance(built_for, Spaces):
        check_tabular(label, found, owner)
    if built_for != found:
        differ = "other available actions" if repr(built_for) == repr(found) else found
        raise InputError(f"{label} was built for {built_for}, but {owner} has {differ}")

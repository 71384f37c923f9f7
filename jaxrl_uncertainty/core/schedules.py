"""Numbers that change with a count, such as a learning rate with the visits to a pair."""

import abc

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from .errors import check_number


class Schedule(eqx.Module):
    """A number that changes with a count of visits, such as a learning rate or epsilon."""

    @abc.abstractmethod
    def __call__(self, count: Real[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
        """The value at the `count`-th visit. The first visit is 1."""


class PowerDecay(Schedule):
    """scale * count^-power, which is constant at power 0.

    >>> print(PowerDecay(0.5, 1.0)(4))
    0.125
    """

    scale: Float[ArrayLike, ""]
    power: Float[ArrayLike, ""]

    def __init__(self, scale: float = 1.0, power: float = 0.0) -> None:
        self.scale = check_number("scale", scale, low=0)
        self.power = check_number("power", power, low=0)

    def __call__(self, count: Real[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
        # XLA vectorises exp and log on a CPU, but not pow.
        return jnp.exp(-jnp.log(jnp.maximum(count, 1.0)) * self.power) * self.scale


class LinearDecay(Schedule):
    """From `start` to `end` over `duration` visits, and `end` from then on.

    >>> print(LinearDecay(1.0, 0.0, 4)(2))
    0.75
    """

    start: Float[ArrayLike, ""]
    end: Float[ArrayLike, ""]
    duration: Float[ArrayLike, ""]

    def __init__(self, start: float, end: float, duration: float) -> None:
        self.start = check_number("start", start, low=0)
        self.end = check_number("end", end, low=0)
        self.duration = check_number("duration", duration, low=1)

    def __call__(self, count: Real[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
        done = jnp.clip((jnp.asarray(count) - 1) / self.duration, 0, 1)
        return (1 - done) * self.start + done * self.end


class RescaledLinear(Schedule):
    """scale * (1 + delay) / (count + delay), which weights the n-th target roughly as n^delay.

    A bootstrapped value then sheds its initial error as n^-((1 + delay) (1 - discount)), so a delay near the
    effective horizon keeps the pace at any discount (Wainwright 2019; Jin et al. 2018).

    >>> print(RescaledLinear(3)(5))
    0.5
    """

    delay: Float[ArrayLike, ""]
    scale: Float[ArrayLike, ""]

    def __init__(self, delay: Float[ArrayLike, ""], scale: Float[ArrayLike, ""] = 1.0) -> None:
        self.scale = check_number("scale", scale, low=0)
        self.delay = check_number("delay", delay, low=0)

    def __call__(self, count: Real[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
        return jnp.divide(self.scale * (1 + self.delay), jnp.maximum(count, 1.0) + self.delay)

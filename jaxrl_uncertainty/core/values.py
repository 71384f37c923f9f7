"""Distributions over each action's value: the language between beliefs and exploration rules."""

import abc
from typing import TYPE_CHECKING

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from ..backend.keys import normal, uniform
from ..numerics import thompson
from ..numerics.choice import argmax_probs
from ..numerics.special import safe_log, safe_sqrt
from ..numerics.student_t import student_t_overshoot
from ..numerics.vpi import discrete_overshoot, gaussian_overshoot, rival_mean
from .draws import average_over_keys
from .errors import require
from .tracing import array_module


class ActionValues(eqx.Module):
    """One independent distribution for each action, with a `mean` and a `std`."""

    if TYPE_CHECKING:

        @property
        def mean(self) -> Float[Array, " action"]: ...
        @property
        def std(self) -> Float[Array, " action"]: ...
    else:
        mean: eqx.AbstractVar[Float[Array, " action"]]
        std: eqx.AbstractVar[Float[Array, " action"]]

    @abc.abstractmethod
    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        """The expected distance past `threshold`, on the side away from the mean. 0 at infinity."""

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        """One draw of each action's value."""

    def vpi(self) -> Float[Array, " action"]:
        """The expected gain from learning each action's true value."""
        return self.overshoot(rival_mean(self.mean))

    @property
    def available(self) -> Bool[Array, " action"] | None:
        """Which actions can be chosen, or None if all can."""
        return None

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        """The log probability that each action's `sample` is the highest. By default it is estimated."""
        values = self.among(available)
        return safe_log(average_over_keys(lambda key: argmax_probs(values.sample(key))))

    def among(self, available: Bool[ArrayLike, " action"] | None) -> "ActionValues":
        """With every action that is not `available` surely worth minus infinity. None allows them all."""
        if available is None:
            return self
        mask = array_module(available).asarray(available)
        chex.assert_equal_shape([self.mean, mask])
        require(
            mask.dtype == bool and mask.any(),
            "available must be True or False for each action, and not all False",
        )
        return Restricted(self, jnp.asarray(mask))


class Restricted(ActionValues):
    """Values of which only some can be chosen."""

    unrestricted: ActionValues
    mask: Bool[Array, " action"]

    @property
    def available(self) -> Bool[Array, " action"]:
        return self.mask

    @property
    def mean(self) -> Float[Array, " action"]:
        return jnp.where(self.available, self.unrestricted.mean, -jnp.inf)

    @property
    def std(self) -> Float[Array, " action"]:
        return jnp.where(self.available, self.unrestricted.std, 0)

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        return jnp.where(self.available, self.unrestricted.overshoot(threshold), 0)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return jnp.where(self.available, self.unrestricted.sample(key), -jnp.inf)

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        return self.unrestricted.log_prob_highest(self.mask if available is None else self.mask & available)


class Gaussian(ActionValues):
    """A Gaussian for each action, given by its `mean` and `std`.

    >>> print(Gaussian(mean=jnp.zeros(2), std=jnp.array([0.0, 1.0])).vpi().round(1))
    [0.  0.4]
    """

    mean: Float[Array, " action"]
    std: Float[Array, " action"]

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        return gaussian_overshoot(self.mean - threshold, self.std)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return self.mean + self.std * normal(key, self.mean.shape)

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        return thompson.gaussian_log_probs(self.mean, self.std, available)


class StudentT(ActionValues):
    """A Student's t distribution for each action: a `mean`, a `scale` and `dof` degrees of freedom."""

    mean: Float[Array, " action"]
    scale: Float[Array, " action"]
    dof: Float[Array, " action"]

    @property
    def std(self) -> Float[Array, " action"]:
        return self.scale * jnp.sqrt(self.dof / jnp.maximum(self.dof - 2, 0))

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        return student_t_overshoot(self.mean - threshold, self.scale, self.dof)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        # Bailey's polar method. jax.random.t draws a gamma variate, in a slow rejection loop.
        radial, angular = uniform(key, (2, *self.mean.shape))
        radius = jnp.sqrt(self.dof * jnp.expm1(-2 * jnp.log1p(-radial) / self.dof))
        return self.mean + self.scale * radius * jnp.cos(2 * jnp.pi * angular)

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        return thompson.student_t_log_probs(self.mean, self.scale, self.dof, available)


class Discrete(ActionValues):
    """Weighted points: atoms, quantiles or an ensemble's members. Pass `mean` if it is already known."""

    points: Float[Array, "action point"]
    probs: Float[Array, "action point"]
    mean: Float[Array, " action"]

    def __init__(self, points: Array, probs: Array, mean: Array | None = None) -> None:
        self.points, self.probs = points, probs
        self.mean = (probs * points).sum(-1) if mean is None else mean

    @property
    def std(self) -> Float[Array, " action"]:
        return safe_sqrt((self.probs * (self.points - self.mean[..., None]) ** 2).sum(-1))

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        points, probs = (jnp.moveaxis(x, -1, 0) for x in jnp.broadcast_arrays(self.points, self.probs))
        return discrete_overshoot(points, probs, self.mean, threshold)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        below = self.probs.cumsum(-1)
        draw = uniform(key, (*self.mean.shape, 1))
        chosen = (below[..., :-1] <= draw * below[..., -1:]).sum(-1)
        return jnp.take_along_axis(self.points, chosen[..., None], -1)[..., 0]

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        return thompson.discrete_log_probs(self.points, self.probs, available)

    def cvar(self, level: Float[ArrayLike, ""]) -> Float[Array, " action"]:
        """The mean of the lowest `level` of the distribution: its conditional value at risk."""
        points, probs = jax.lax.sort((self.points, self.probs), num_keys=1)
        weights = jnp.clip(level - (probs.cumsum(-1) - probs), 0, probs)
        return (weights * points).sum(-1) / weights.sum(-1)

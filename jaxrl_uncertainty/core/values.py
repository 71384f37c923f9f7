"""Distributions over each action's value: the language between beliefs and exploration rules."""

import abc
from typing import TYPE_CHECKING

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from ..backend.keys import normal, uniform
from ..numerics.choice import argmax_probs, highest_draw_probs
from ..numerics.special import safe_log, safe_sqrt
from ..numerics.student_t import student_t_cdf, student_t_overshoot
from ..numerics.vpi import discrete_overshoot, gaussian_cdf, gaussian_overshoot, rival_mean
from .draws import average_over_keys

KNOTS = np.sinh(np.linspace(-3.5, 3.5, 64))  # of the quadrature for Thompson sampling, in units of scale


class ActionValues(eqx.Module):
    """One independent distribution for each action."""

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
    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]: ...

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
        chex.assert_equal_shape([self.mean, mask := jnp.asarray(available, bool)])
        return Restricted(self, mask)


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
    mean: Float[Array, " action"]
    std: Float[Array, " action"]

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        return gaussian_overshoot(self.mean - threshold, self.std)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return self.mean + self.std * normal(key, self.mean.shape)

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        if len(self.mean) != 2:
            gaps = _gaps_to_knots(self.mean, self.std)
            return _log_prob_highest(gaussian_cdf(gaps, self.std), available)
        gap, std = self.mean - self.mean[::-1], safe_sqrt((self.std**2).sum())
        exact = log_ndtr(gap / jnp.where(std > 0, std, 1))
        both = jnp.where(std > 0, exact, safe_log(argmax_probs(self.mean)))
        return both if available is None else jnp.where(available.all(), both, jnp.log(1.0 * available))


class StudentT(ActionValues):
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
        gaps = _gaps_to_knots(self.mean, self.scale)
        return _log_prob_highest(student_t_cdf(gaps, self.scale, self.dof), available)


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
        points, probs = jax.lax.sort((self.points, self.probs), num_keys=1)
        below = jnp.cumulative_sum(probs, axis=-1, include_initial=True) / probs.sum(-1, keepdims=True)
        ranks = jax.vmap(lambda own: jnp.searchsorted(own, jnp.sort(points.ravel()), "right"))(points)
        return _log_prob_highest(jnp.take_along_axis(below, ranks, -1).T, available)

    def cvar(self, level: Float[ArrayLike, ""]) -> Float[Array, " action"]:
        """The mean of the lowest `level` of the distribution: its conditional value at risk."""
        points, probs = jax.lax.sort((self.points, self.probs), num_keys=1)
        weights = jnp.clip(level - (probs.cumsum(-1) - probs), 0, probs)
        return (weights * points).sum(-1) / weights.sum(-1)


def _gaps_to_knots(
    mean: Float[Array, " action"], scale: Float[Array, " action"]
) -> Float[Array, "point action"]:
    """How far above each mean lie the knots of all the actions, in rising order."""
    mean = mean - jax.lax.stop_gradient(mean.max())
    info = jnp.finfo(mean.dtype)
    just_below = mean - (info.eps * jnp.abs(mean) + info.tiny)  # to resolve a value that is known exactly
    knots = jnp.append(mean + scale * jnp.asarray(KNOTS, mean.dtype)[:, None], just_below)
    return jnp.sort(knots)[:, None] - mean


def _log_prob_highest(
    cdf: Float[Array, "point action"], available: Bool[Array, " action"] | None
) -> Float[Array, " action"]:
    if available is None:
        return safe_log(highest_draw_probs(cdf))
    # An unavailable action's draw lies below a new first point, and every other one above it.
    cdf = jnp.where(available, jnp.pad(cdf, ((1, 0), (0, 0))), 1)
    return safe_log(highest_draw_probs(cdf))

"""What a network's outputs for one action mean, and the loss that trains them.

A head turns outputs into a prediction: one value, the logits of atoms, or quantiles. It works in units of
half the range of returns, so one learning rate serves any scale and offset of rewards.
"""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ...backups import Mixture
from ...core import Discrete
from ...numerics.projection import bellman_target, project_target

Scalar = Float[Array, ""]
Prediction = Float[Array, "*batch size"]


class Head(eqx.Module):
    size: int = eqx.field(static=True)  # outputs for each action

    @abc.abstractmethod
    def predict(self, outputs: Prediction, prior: Float[Array, "*batch"]) -> Prediction:
        """The outputs' meaning, with the mean moved by `prior` units."""

    @abc.abstractmethod
    def distribution(self, prediction: Prediction) -> Discrete: ...

    @abc.abstractmethod
    def target(self, reward: Scalar, discount: Scalar, following: Prediction, mixture: Mixture) -> Any:
        """Reward plus the discounted return of a `mixture` of the successor's actions."""

    @abc.abstractmethod
    def loss(self, prediction: Float[Array, " size"], target: Any) -> Scalar: ...


class _PointHead(Head):
    """Outputs are equally likely returns. From -1 to 1 they cover `span`, and nothing clips them to it."""

    span: Float[ArrayLike, " 2"]

    @property
    def unit(self) -> Scalar:
        return jnp.ptp(self.span) / 2

    def predict(self, outputs: Prediction, prior: Float[Array, "*batch"]) -> Prediction:
        return jnp.mean(self.span) + self.unit * (outputs + prior[..., None])

    def distribution(self, prediction: Prediction) -> Discrete:
        return Discrete(prediction, jnp.full_like(prediction, 1 / self.size))


class ScalarHead(_PointHead):
    """The expected return, by squared error. A Huber loss would pull it towards the median."""

    def target(self, reward: Scalar, discount: Scalar, following: Prediction, mixture: Mixture) -> Scalar:
        return reward + discount * ((mixture.weights * following[mixture.actions, 0]).sum() + mixture.shift)

    def loss(self, prediction: Float[Array, " 1"], target: Scalar) -> Scalar:
        return ((prediction[0] - target) / self.unit) ** 2 / 2


class CategoricalHead(Head):
    """Probabilities of atoms spaced evenly over the support, by cross-entropy (Bellemare et al. 2017)."""

    support: Float[ArrayLike, " 2"]

    def predict(self, outputs: Prediction, prior: Float[Array, "*batch"]) -> Prediction:
        # Tilting a distribution moves its mean by its variance, which is 1/3 for the uniform one.
        return outputs + 3 * prior[..., None] * jnp.linspace(-1, 1, self.size)

    def distribution(self, prediction: Prediction) -> Discrete:
        low, high = jnp.asarray(self.support)
        atoms = jnp.broadcast_to(jnp.linspace(low, high, self.size), prediction.shape)
        return Discrete(atoms, jax.nn.softmax(prediction))

    def target(self, reward: Scalar, discount: Scalar, following: Prediction, mixture: Mixture) -> Array:
        probs = mixture.pool(lambda action: jax.nn.softmax(following)[action])
        shifted = reward + discount * mixture.shift
        return project_target(bellman_target(self.support, shifted, discount, probs))

    def loss(self, prediction: Float[Array, " atom"], target: Float[Array, " atom"]) -> Scalar:
        return -(target * jax.nn.log_softmax(prediction)).sum()


class QuantileHead(_PointHead):
    """Evenly spaced quantiles, by quantile regression (Dabney et al. 2018).

    Errors smaller than `huber` units are squared, which smooths the loss but narrows the quantiles.
    """

    huber: Float[ArrayLike, ""] = 0.0

    def target(self, reward: Scalar, discount: Scalar, following: Prediction, mixture: Mixture) -> Discrete:
        points = reward + discount * (following[mixture.actions] + mixture.shift)
        return Discrete(points.ravel(), jnp.repeat(mixture.weights, self.size) / self.size)

    def loss(self, prediction: Float[Array, " quantile"], target: Discrete) -> Scalar:
        levels = (jnp.arange(self.size) + 0.5) / self.size
        error = (target.points[:, None] - prediction) / self.unit
        squared = jnp.minimum(jnp.abs(error), self.huber)
        cost = jnp.abs(error) - squared + squared**2 / jnp.maximum(2 * self.huber, 1e-12)
        return (target.probs[:, None] * jnp.abs(levels - (error < 0)) * cost).sum()

"""How far a soft backup trusts the estimates. The inverse temperature is beta, in units of 1 / reward."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Real

from ..backend.batching import leading_index, materialise, runs_last, total
from ..core.errors import check_number
from ..numerics.softmax import matched_inverse_temperature, scaled, unbiased_inverse_temperature
from ..numerics.special import safe_sqrt


class Evidence(NamedTuple):
    """What a belief knows of a successor's action values. What it does not have is None.

    Attributes:
        mean: The estimate of each action's value.
        std: Its standard deviation, which is not that of the return.
        members: Each ensemble member's estimate.
        updates: How many the belief has made.
        available: Which actions can be taken, unless all can.
    """

    mean: Float[Array, " action"]
    std: Float[Array, " action"] | None = None
    members: Float[Array, "action member"] | None = None
    updates: Real[Array, ""] | None = None
    available: Bool[Array, " action"] | None = None

    @classmethod
    def of_ensemble(
        cls,
        members: Float[Array, "action member"],
        updates: Real[Array, ""] | None = None,
        available: Bool[Array, " action"] | None = None,
    ) -> "Evidence":
        return cls(*runs_last(_mean_and_std)(members), members, updates, available)

    def restrict(self, values: Float[Array, " action"], others: float = -jnp.inf) -> Float[Array, " action"]:
        """`values` for the available actions, and `others` for the rest."""
        return values if self.available is None else jnp.where(self.available, values, others)


class Temperature(eqx.Module):
    """How a soft backup sets its inverse temperature beta, in units of 1 / reward."""

    needs: ClassVar[str] = "mean"  # the field of Evidence that it reads

    @abc.abstractmethod
    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]:
        """beta at this successor, under a prior policy."""

    def logits(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, " action"]:
        """beta * values, up to a constant."""
        return scaled(values - evidence.restrict(values).max(), self.inverse(evidence, 1.0))


class ConstantTemperature(Temperature):
    """The same `beta` at every step."""

    beta: Float[ArrayLike, ""]

    def __init__(self, beta: float) -> None:
        self.beta = check_number("beta", beta, low=0)

    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]:
        return jnp.asarray(self.beta)


class LinearTemperature(Temperature):
    """beta = slope * updates so far: G-learning's schedule (Fox, Pakman and Tishby 2016)."""

    slope: Float[ArrayLike, ""]
    needs: ClassVar[str] = "updates"

    def __init__(self, slope: float) -> None:
        self.slope = check_number("slope", slope, low=0)

    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]:
        assert evidence.updates is not None
        return evidence.updates * self.slope


class UnbiasedTemperature(Temperature):
    """beta = multiplier * 2 |mean| / variance, of the gap between two actions (Fox 2019).

    With more actions, the softmax weighs each against the best by that pair's own beta, so a tie at the
    top gives no weight to an action that is surely worse. Mellowmax needs one beta, and pools the pairs.
    """

    multiplier: Float[ArrayLike, ""]
    needs: ClassVar[str] = "std"

    def __init__(self, multiplier: float = 1.0) -> None:
        self.multiplier = check_number("multiplier", multiplier, low=0)

    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]:
        _, gap, variance = _gaps_to_best(evidence)
        return unbiased_inverse_temperature(gap.sum(), variance.sum()) * self.multiplier

    def logits(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, " action"]:
        is_best, gap, variance = _gaps_to_best(evidence)
        beta = unbiased_inverse_temperature(gap, variance) * self.multiplier
        return _logits_against_best(values, is_best, beta)


class MatchedTemperature(Temperature):
    """UQL's beta times a multiplier: the ensemble's mean mellowmax equals its highest mean value."""

    multiplier: Float[ArrayLike, ""]
    needs: ClassVar[str] = "members"

    def __init__(self, multiplier: float = 1.0) -> None:
        self.multiplier = check_number("multiplier", multiplier, low=0)

    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]:
        assert evidence.members is not None
        weights = evidence.restrict(jnp.broadcast_to(prior, evidence.mean.shape), 0)
        return runs_last(matched_inverse_temperature)(evidence.members, weights) * self.multiplier


def _mean_and_std(members: Float[Array, "action member *runs"]) -> tuple[Array, Array]:
    by_member = members.swapaxes(0, 1)
    mean = total(by_member) / len(by_member)
    return mean, safe_sqrt(total((by_member - mean) ** 2) / (len(by_member) - 1))


@runs_last
def _gaps_to_best(evidence: Evidence) -> tuple[Bool[Array, "action *runs"], Array, Array]:
    """Which action has the highest mean, and the mean and variance of each one's shortfall from it."""
    std, members = evidence.std, evidence.members
    mean, action = materialise(evidence.restrict(evidence.mean)), leading_index(evidence.mean)
    is_best = action == jnp.where(mean == mean.max(0), action, len(mean)).min(0)
    if members is None:
        assert std is not None
        variance = jnp.where(is_best, 0, total(is_best * std**2) + std**2)
    else:  # an error that a member makes on every action cancels here
        variance = _mean_and_std(total(is_best[:, None] * members) - members)[1] ** 2
    return is_best, evidence.restrict(mean.max(0) - mean, 0), evidence.restrict(variance, 0)


@runs_last
def _logits_against_best(
    values: Float[Array, "action *runs"], is_best: Bool[Array, "action *runs"], beta: Array
) -> Float[Array, "action *runs"]:
    return jnp.where(is_best, 0, scaled(values - total(is_best * values), beta))

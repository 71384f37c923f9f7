"""How far a soft backup trusts the estimates. The inverse temperature is beta, in units of 1 / reward."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from ..core.errors import check_number
from ..numerics.softmax import matched_inverse_temperature, scaled, unbiased_inverse_temperature


class Evidence(NamedTuple):
    """What a belief knows of a successor's action values. It leaves out what it does not have."""

    mean: Float[Array, " action"]
    std: Float[Array, " action"] | None = None  # of the estimate, not of the return
    members: Float[Array, "action member"] | None = None
    updates: Real[Array, ""] | None = None

    @classmethod
    def of_ensemble(
        cls, members: Float[Array, "action member"], updates: Real[Array, ""] | None = None
    ) -> "Evidence":
        return cls(members.mean(1), members.std(1, ddof=1), members, updates)


class Temperature(eqx.Module):
    needs: ClassVar[str] = "mean"  # the field of Evidence that it reads

    @abc.abstractmethod
    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]: ...

    def logits(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, " action"]:
        """beta * values, up to a constant."""
        return scaled(values - values.max(), self.inverse(evidence, 1.0))


class ConstantTemperature(Temperature):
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
        gap, variance = _gaps_to_best(evidence)
        return unbiased_inverse_temperature(gap.sum(), variance.sum()) * self.multiplier

    def logits(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, " action"]:
        beta = self.multiplier * unbiased_inverse_temperature(*_gaps_to_best(evidence))
        return scaled(values - values[evidence.mean.argmax()], beta)


class MatchedTemperature(Temperature):
    """UQL's beta times a multiplier: the ensemble's mean mellowmax equals its highest mean value."""

    multiplier: Float[ArrayLike, ""]
    needs: ClassVar[str] = "members"

    def __init__(self, multiplier: float = 1.0) -> None:
        self.multiplier = check_number("multiplier", multiplier, low=0)

    def inverse(self, evidence: Evidence, prior: Float[ArrayLike, "#action"]) -> Float[Array, ""]:
        assert evidence.members is not None
        return matched_inverse_temperature(evidence.members, prior) * self.multiplier


def _gaps_to_best(evidence: Evidence) -> tuple[Float[Array, " action"], Float[Array, " action"]]:
    """The mean and variance of each action's shortfall from the one with the highest mean."""
    mean, std, members, _ = evidence
    best = mean.argmax()
    if members is not None:  # an error that a member makes on every action cancels here
        return mean.max() - mean, (members[best] - members).var(1, ddof=1)
    assert std is not None
    return mean.max() - mean, jnp.where(jnp.arange(len(mean)) == best, 0, std[best] ** 2 + std**2)

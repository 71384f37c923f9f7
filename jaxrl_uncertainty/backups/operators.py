"""Operators from a successor's action values to its value."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import materialise, runs_last
from ..core import Gaussian, InputError, Spaces
from ..core.errors import check_number, check_numbers, require
from ..numerics.choice import draw_index, random_argmax
from ..numerics.softmax import mellowmax_policy, softmax_policy
from .temperatures import Evidence, MatchedTemperature, Temperature, UnbiasedTemperature

LACKING = {"std": "uncertainty about its values", "members": "an ensemble", "updates": "a count of updates"}


class Mixture(NamedTuple):
    """The successor's return: that of `actions[i]` with probability `weights[i]`, plus `shift`."""

    actions: Int[Array, " component"]  # one for the max, and every action for a soft operator
    weights: Float[Array, " component"]
    shift: Float[ArrayLike, ""] = 0.0  # such as mellowmax's price for leaving the prior policy

    def pool(self, counts: Callable[[Int[Array, ""]], Float[Array, " atom"]]) -> Float[Array, " atom"]:
        """Mix the actions' categorical distributions. Neither they nor the result need sum to 1."""
        if len(self.actions) == 1:
            return counts(self.actions[0])
        rows = jax.vmap(counts)(self.actions)
        return (rows * (self.weights / rows.sum(1))[:, None]).sum(0)

    def draw(self, key: PRNGKeyArray) -> Int[Array, ""]:
        """One of the actions, for a belief whose distributions cannot be pooled."""
        if len(self.actions) == 1:
            return self.actions[0]
        cumulative = self.weights.cumsum()
        return self.actions[draw_index(key, cumulative / cumulative[-1])]


class Backup(eqx.Module):
    """How the next state's action values combine into a target.

    `values` are the estimates to back up, such as one ensemble member's. `evidence` sets the temperature.
    """

    @abc.abstractmethod
    def value(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, ""]:
        """For a belief that backs up a number."""

    @abc.abstractmethod
    def mixture(self, key: PRNGKeyArray, values: Float[Array, " action"], evidence: Evidence) -> Mixture:
        """For a belief that backs up a distribution. Its mean is `value`."""

    def check(self, spaces: Spaces, *offered: str) -> None:
        """Refuse a belief that this cannot serve, given the optional fields of Evidence that it fills."""


class Max(Backup):
    """Q-learning's hard maximum."""

    def value(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, ""]:
        return materialise(evidence.restrict(values).max())

    def mixture(self, key: PRNGKeyArray, values: Float[Array, " action"], evidence: Evidence) -> Mixture:
        return Mixture(random_argmax(key, evidence.restrict(values))[None], jnp.ones(1, values.dtype))


class Softmax(Backup):
    """The expected value under the policy proportional to exp(beta * values) (Fox 2019)."""

    temperature: Temperature = eqx.field(default_factory=UnbiasedTemperature)

    def value(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, ""]:
        return self._policy(values, evidence)[0]

    def mixture(self, key: PRNGKeyArray, values: Float[Array, " action"], evidence: Evidence) -> Mixture:
        return Mixture(jnp.arange(len(values)), self._policy(values, evidence)[1])

    def check(self, spaces: Spaces, *offered: str) -> None:
        _check_temperature(self.temperature, offered)

    def _policy(self, values: Float[Array, " action"], evidence: Evidence) -> tuple[Array, Array]:
        return runs_last(softmax_policy)(
            values, self.temperature.logits(values, evidence), evidence.available
        )


class Mellowmax(Backup):
    """log(E[exp(beta * values)]) / beta, under a `prior` policy that is uniform by default."""

    temperature: Temperature
    prior: Float[ArrayLike, "#action"]

    def __init__(self, temperature: Temperature | None = None, prior: Any = 1.0) -> None:
        self.temperature = MatchedTemperature() if temperature is None else temperature
        self.prior = weights = check_numbers("the prior policy", prior, low=0)
        require(weights.any(), "the prior policy must give weight to at least one action")

    def value(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, ""]:
        return self._policy(values, evidence)[0]

    def mixture(self, key: PRNGKeyArray, values: Float[Array, " action"], evidence: Evidence) -> Mixture:
        value, weights = self._policy(values, evidence)
        return Mixture(jnp.arange(len(values)), weights, (weights * (value - values)).sum())

    def check(self, spaces: Spaces, *offered: str) -> None:
        _check_temperature(self.temperature, offered)
        if jnp.shape(self.prior) not in ((), (spaces.num_actions,)):
            raise InputError(
                f"the prior policy must hold one weight for each of {spaces.num_actions} actions"
            )
        if spaces.available is not None:
            covered = (spaces.available * self.prior).any(-1)
            require(covered, "the prior policy must give weight to an available action in every state")

    def _policy(self, values: Float[Array, " action"], evidence: Evidence) -> tuple[Array, Array]:
        prior = evidence.restrict(jnp.broadcast_to(self.prior, values.shape), 0)
        return runs_last(mellowmax_policy)(values, self.temperature.inverse(evidence, prior), prior)


class FollowVPI(Backup):
    """Every member of an ensemble backs up the action that VPI would choose, so their spread passes back.

    Under the maximum, each member takes its own luckiest action, which turns spread into a high mean that
    VPI sees no reason to test. A share `fade` of the spread is dropped, so that nearer unknowns come first.
    The values are those of the exploring policy.
    """

    weight: Float[ArrayLike, ""]
    fade: Float[ArrayLike, ""]

    def __init__(self, weight: Float[ArrayLike, ""] = 1.0, fade: float = 0.12) -> None:
        self.weight, self.fade = check_number("weight", weight, low=0), check_number("fade", fade, 0, 1)

    def value(self, values: Float[Array, " action"], evidence: Evidence) -> Float[Array, ""]:
        action, shift = self._choice(values, evidence)
        return values[action] + shift

    def mixture(self, key: PRNGKeyArray, values: Float[Array, " action"], evidence: Evidence) -> Mixture:
        action, shift = self._choice(values, evidence)
        return Mixture(action[None], jnp.ones(1, values.dtype), shift)

    def check(self, spaces: Spaces, *offered: str) -> None:
        if "members" not in offered:
            raise InputError("FollowVPI needs an ensemble, which this agent lacks; choose another backup")

    def _choice(self, values: Float[Array, " action"], evidence: Evidence) -> tuple[Array, Array]:
        assert evidence.std is not None
        belief = Gaussian(evidence.mean, evidence.std).among(evidence.available)
        action = (belief.mean + self.weight * belief.vpi()).argmax()
        return action, (evidence.mean[action] - values[action]) * self.fade


BACKUPS: dict[str, Callable[[], Backup]] = {"max": Max, "softmax": Softmax, "mellowmax": Mellowmax}


def _check_temperature(temperature: Any, offered: tuple[str, ...]) -> None:
    if not isinstance(temperature, Temperature):
        raise InputError(f"a temperature must be one such as ConstantTemperature(1.0), not {temperature!r}")
    if temperature.needs not in ("mean", *offered):
        name, lack = type(temperature).__name__, LACKING[temperature.needs]
        raise InputError(f"{name} needs {lack}, which this agent lacks; choose another backup or temperature")

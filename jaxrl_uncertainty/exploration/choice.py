"""The noisy choice rules that are fitted to people and animals."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..core import Action, ActionValues, Belief, ExplorationRule, Observation
from ..core.errors import check_name, check_number
from ..numerics.choice import draw_index
from ..numerics.probit import probit_log_probs
from ..numerics.special import safe_log, safe_sqrt

# Each term of a name such as "softmax+bonus", and the weight that it brings.
WEIGHTS = {
    "softmax": "inverse_temperature",
    "probit": "inverse_temperature",
    "thompson": "thompson_weight",
    "bonus": "bonus_weight",
    "vpi": "vpi_weight",
    "stickiness": "stickiness",
    "lapse": "lapse",
}
NOISES = ("softmax", "probit", "thompson")  # of those that a name has, the first sets the noise
SYNONYMS = {"hybrid": ["thompson", "bonus"], "ucb": ["bonus"], "boltzmann": ["softmax"]}
DEFAULT_LAPSE = 0.05


class ChoiceRule(ExplorationRule):
    """Choose noisily by a weighted sum of value and uncertainty (Gershman 2018).

        score = inverse_temperature * mean + thompson_weight * mean / TU
                + bonus_weight * std + vpi_weight * VPI + stickiness * [it was the last choice here]

    TU, the total uncertainty, is the root of twice the mean variance of the available actions.

    Args:
        noise: "softmax" chooses in proportion to exp(score). "probit" adds Gaussian noise of variance 1/2
            to each score and takes the highest. "thompson" does so with standard deviation std / TU. For
            two actions, both of those give Phi(the difference in scores).
        lapse: The chance of choosing at random instead.
        inverse_temperature, thompson_weight, bonus_weight, vpi_weight, stickiness: None leaves a term out.
            Stickiness needs a belief wrapped in `WithLastChoice`.
    """

    noise: str = eqx.field(static=True, default="softmax")
    inverse_temperature: Float[ArrayLike, ""] | None = None
    thompson_weight: Float[ArrayLike, ""] | None = None
    bonus_weight: Float[ArrayLike, ""] | None = None
    vpi_weight: Float[ArrayLike, ""] | None = None
    stickiness: Float[ArrayLike, ""] | None = None
    lapse: Float[ArrayLike, ""] | None = None
    last_choice: Int[ArrayLike, ""] | None = None  # `at` fills it in

    def __post_init__(self) -> None:
        check_name("noise", self.noise, NOISES)
        for name in dict.fromkeys(WEIGHTS.values()):
            if (weight := getattr(self, name)) is not None:
                setattr(self, name, check_number(name, weight, *((0, 1) if name == "lapse" else ())))

    def needs(self) -> set[str]:
        weights = (self.thompson_weight, self.bonus_weight, self.vpi_weight)
        uses_spread = self.noise == "thompson" or any(weight is not None for weight in weights)
        return ({"spread"} if uses_spread else set()) | (
            set() if self.stickiness is None else {"last_choice"}
        )

    def at(self, belief: Belief, state: Any, observation: Observation) -> ExplorationRule:
        if self.stickiness is None:
            return self
        last = belief.last_choice(state, observation)  # type: ignore[attr-defined]
        return eqx.tree_at(lambda rule: rule.last_choice, self, last, is_leaf=lambda x: x is None)

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        cumulative = jnp.exp(self.log_probs(values)).cumsum()
        return draw_index(key, cumulative / cumulative[-1])

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        available = jnp.ones(len(values.mean), bool) if values.available is None else values.available
        # Only differences matter, and they keep their digits when the values share a large offset.
        mean = jnp.where(available, values.mean - jax.lax.stop_gradient(values.mean.max()), 0)
        total = safe_sqrt(2 * (values.std**2).sum() / available.sum())
        per_total = 1 / jnp.where(total > 0, total, 1)
        terms = (
            (self.inverse_temperature, lambda: mean),
            (self.thompson_weight, lambda: mean * per_total),
            (self.bonus_weight, lambda: values.std),
            (self.vpi_weight, values.vpi),
            (self.stickiness, lambda: jnp.arange(len(mean)) == self.last_choice),
        )
        scores = jnp.zeros_like(mean) + sum(weight * term() for weight, term in terms if weight is not None)
        if self.noise == "softmax":
            log_probs = jax.nn.log_softmax(jnp.where(available, scores, -jnp.inf))
        else:
            follows_belief = (self.noise == "thompson") & (total > 0)
            noise = jnp.where(follows_belief, values.std * per_total, jnp.sqrt(0.5))
            log_probs = probit_log_probs(scores, noise, available)
        if self.lapse is None:
            return log_probs
        return safe_log((1 - self.lapse) * jnp.exp(log_probs) + self.lapse * available / available.sum())


def choice_terms(name: Any) -> list[str] | None:
    """The terms of a name such as "hybrid+lapse", with its noise first. None for any other kind of rule.

    >>> choice_terms("vpi"), choice_terms("hybrid"), choice_terms("greedy")
    (['softmax', 'vpi'], ['thompson', 'bonus'], None)
    """
    words = [word.strip() for word in name.split("+")] if isinstance(name, str) else []
    if len(words) < 2 and not set(words) & {*WEIGHTS, *SYNONYMS}:
        return None
    for word in words:
        check_name("term of a choice rule", word, [*WEIGHTS, *SYNONYMS])
    terms = {term for word in words for term in SYNONYMS.get(word, [word])}
    return [term for term in WEIGHTS if term in (terms if terms & set(NOISES) else {"softmax", *terms})]


def choice_rule(terms: list[str], **weights: Any) -> ChoiceRule:
    """The rule with these terms. A weight that is not given is 1, but for the lapse."""
    defaults = {WEIGHTS[term]: DEFAULT_LAPSE if term == "lapse" else 1.0 for term in terms}
    return ChoiceRule(terms[0], **(defaults | weights))

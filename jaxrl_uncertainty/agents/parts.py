"""The recipe arguments that name a part: `exploration`, and `learning_rate` with its decay."""

import math
from collections.abc import Callable

from ..core import ExplorationRule, InputError, PowerDecay, Schedule, Spec
from ..core.errors import check_name, check_number
from ..core.plugins import is_reference, load_part
from ..exploration import UCB, VPI, Boltzmann, CVaR, EpsilonGreedy, Greedy, Thompson
from ..exploration.choice import WEIGHTS, choice_rule, choice_terms
from .bounds import BOUNDS

RULES: dict[str, Callable[..., ExplorationRule]] = {
    "vpi": VPI,
    "thompson": Thompson,
    "ucb": UCB,
    "greedy": Greedy,
    "epsilon-greedy": EpsilonGreedy,
    "epsilon-decay": lambda scale=1.0: EpsilonGreedy(PowerDecay(scale, 0.5)),  # scale / sqrt(visits)
    "boltzmann": Boltzmann,
    "cvar": CVaR,
}
TEMPERATURE_SHARE = 0.1  # of the range of one step's rewards


def make_rule(exploration: str | ExplorationRule, spec: Spec) -> ExplorationRule:
    """A rule as given, or by name. A number after a colon is its first argument, as in "ucb:1.5"."""
    if isinstance(exploration, ExplorationRule):
        return exploration
    name, colon, number = str(exploration).partition(":")
    if name not in RULES and is_reference(exploration):
        return load_part(exploration, ExplorationRule)
    if name not in RULES and (terms := choice_terms(name)):
        first = {WEIGHTS[terms[0]]: check_number(f"the number after {name}:", number)} if colon else {}
        return choice_rule(terms, **first)
    check_name("exploration rule", name, [*RULES, "softmax", "probit", "hybrid"])
    if not colon:
        return Boltzmann(TEMPERATURE_SHARE * spec.reward_scale()) if name == "boltzmann" else RULES[name]()
    if name in ("thompson", "greedy"):
        raise InputError(f"the exploration rule {name} takes no number, so write {name!r}")
    return RULES[name](check_number(f"the number after {name}:", number))


def make_learning_rate(
    learning_rate: float | None, decay: float | None, default: Schedule, unit: float | None = None
) -> Schedule:
    """The schedule learning_rate * n^-decay for a pair's n-th update, or `default` if neither is given.

    A rate that is given alone is constant. A decay that is given alone starts from 1, or, for a rate in
    units of reward, from `unit`.
    """
    if learning_rate is None and decay is None:
        return default
    low, high = BOUNDS["learning_rate"]
    start, high = (high, high) if unit is None else (unit, math.inf)
    scale = start if learning_rate is None else check_number("learning_rate", learning_rate, low, high)
    return PowerDecay(scale, 0.0 if decay is None else check_number("decay", decay, *BOUNDS["decay"]))

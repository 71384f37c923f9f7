"""The recipe arguments that name a part: `exploration`, and `learning_rate` with its decay."""

from collections.abc import Callable

from ..core import ExplorationRule, InputError, PowerDecay, Spec
from ..core.errors import check_name, check_number
from ..core.plugins import is_reference, load_part
from ..exploration import UCB, VPI, Boltzmann, CVaR, EpsilonGreedy, Greedy, Thompson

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
    check_name("exploration rule", name, RULES)
    if not colon:
        return Boltzmann(TEMPERATURE_SHARE * spec.reward_scale()) if name == "boltzmann" else RULES[name]()
    if name in ("thompson", "greedy"):
        raise InputError(f"the exploration rule {name} takes no number, so write {name!r}")
    return RULES[name](check_number(f"the number after {name}:", number))


def make_learning_rate(learning_rate: float, decay: float) -> PowerDecay:
    """The schedule learning_rate * n^-decay, for the n-th update of a pair."""
    return PowerDecay(check_number("learning_rate", learning_rate, 0, 1), check_number("decay", decay, 0, 1))

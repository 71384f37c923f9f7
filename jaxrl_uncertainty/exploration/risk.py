"""Risk-sensitive choice, for beliefs that hold a distribution of returns."""

from typing import Any

from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..core import Action, ActionValues, Belief, ExplorationRule, Gaussian, InputError, Observation
from ..core.errors import check_number
from .rules import EpsilonGreedy


class CVaR(ExplorationRule):
    """Value each action by the mean of the worst `level` of its returns, and let `rule` choose.

    Level 1 is risk-neutral. Learning is unchanged, so the returns are those of following the means
    after this one choice. A rule that needs a spread sees a Gaussian with the belief's own.
    """

    level: Float[ArrayLike, ""]
    rule: ExplorationRule

    def __init__(self, level: float = 0.25, rule: ExplorationRule | None = None) -> None:
        self.level = check_number("level", level, 1e-6, 1)
        self.rule = EpsilonGreedy() if rule is None else rule
        if not isinstance(self.rule, ExplorationRule):
            raise InputError(f"rule must be an exploration rule such as VPI(), not {rule!r}")

    def needs(self) -> set[str]:
        return {"returns"} | self.rule.needs()

    def at(self, belief: Belief, state: Any, observation: Observation) -> ExplorationRule:
        return self.rule.at(belief, state, observation)

    def values(self, belief: Belief, state: Any, observation: Observation) -> ActionValues:
        returns = belief.returns(state, observation)
        assert returns is not None
        return Gaussian(returns.cvar(self.level), belief.predict(state, observation).std)

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        return self.rule.select(key, values)

    def log_probs(self, values: ActionValues) -> Float[Array, " action"]:
        return self.rule.log_probs(values)

"""Rules that turn a belief about action values into an action."""

from jaxtyping import PRNGKeyArray

from ..core import Action, ActionValues, ExplorationRule
from ..numerics import random_argmax


class VPI(ExplorationRule):
    """Take the action whose mean plus value of perfect information is highest (Dearden et al. 1998)."""

    def select(self, key: PRNGKeyArray, values: ActionValues) -> Action:
        return random_argmax(key, values.mean + values.vpi())

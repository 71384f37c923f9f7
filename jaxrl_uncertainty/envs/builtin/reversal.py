"""The two-armed bandit of reversal experiments."""

from ...core.errors import check_number
from ..changing import ChangingMDP, changing_mdp
from ..tabular import TabularMDP


def reversal_bandit(
    high: float = 0.8, low: float = 0.2, period: int = 100, drift: bool = False
) -> ChangingMDP:
    """Two arms pay 1 with the chances `high` and `low`, which swap every `period` trials."""
    chances = [check_number("high", high, 0, 1), check_number("low", low, 0, 1)]
    blocks = [
        TabularMDP(
            probability=[[[1 - chance, chance] for chance in arms]],
            next_state=0,
            reward_mean=[0, 1],
            terminated=True,
            discount=0.95,
            horizon=1,
        )
        for arms in (chances, chances[::-1])
    ]
    return changing_mdp(blocks, period, drift, name="reversal-bandit")

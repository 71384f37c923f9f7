"""bsuite's deep sea (Osband et al. 2020), and its rule for when a size counts as solved."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, PRNGKeyArray

from ...core import EnvironmentDistribution, Spaces, Spec
from ...core.errors import check_count, check_flag, check_number
from ..tabular import Table, TabularMDP

PATH_COST = 0.01  # of going right at every step
MAX_SIZE = 1000
MAX_EPISODES = 10_000
GRACE_EPISODES = 100  # allowed past 2**size, and the first that counts in the stochastic form


class DeepSea(EnvironmentDistribution):
    """Only going right at every step finds the treasure, and which action means right is drawn per cell.

    It is bsuite's task. An episode has `size` steps.
    """

    discount: Float[Table, ""]
    size: int = eqx.field(static=True)
    stochastic: bool = eqx.field(static=True)

    def __init__(self, size: int = 10, stochastic: bool = False, discount: float = 0.99) -> None:
        self.size = check_count("size", size, 2, MAX_SIZE)
        self.stochastic = check_flag("stochastic", stochastic)
        self.discount = check_number("discount", discount, 0, 1)

    @property
    def name(self) -> str:
        return "stochastic deep-sea" if self.stochastic else "deep-sea"

    @property
    def spaces(self) -> Spaces:
        return Spaces(self.size**2, 2)

    @property
    def spec(self) -> Spec:
        cost = PATH_COST / self.size
        return Spec(
            self.spaces,
            float(self.discount),
            step_rewards=(-cost, 0.0),
            final_rewards=(-cost, 1 - cost),
            final_noise=float(self.stochastic),
            horizon=self.size,
        )

    def sample(self, key: PRNGKeyArray) -> TabularMDP:
        """State `row * size + column`. In the stochastic form, an action's second outcome is a failure."""
        last = self.size - 1
        row, column = np.divmod(np.arange(self.size**2)[:, None, None], self.size)
        right = (jax.random.uniform(key, row.shape, jnp.float32) < 0.5) == np.array([[True], [False]])
        failure = 1 / self.size
        probability, advance = ([1 - failure, failure], [1, 0]) if self.stochastic else ([1.0], [1])
        reached = jnp.clip(column + jnp.where(right, np.array(advance), -1), 0, last)
        return TabularMDP(
            probability=probability,
            next_state=np.minimum(row + 1, last) * self.size + reached,
            reward_mean=right * ((column == last) * (row == last) - PATH_COST / self.size),
            reward_std=self.stochastic * (row == last) * (column % last == 0),
            terminated=row == last,
            discount=self.discount,
            horizon=self.size,
            name=f"{self.name} sample",
        )


def deep_sea_solved_at(
    bad: Bool[ArrayLike, "*run episode"], size: int, stochastic: bool = False
) -> Float[np.ndarray, "*run"]:
    """The episode at which bad ones first fall under 90% of all so far, or infinity if that is too late.

    For the `stochastic` form the share is 80%, and only counts from episode 100.

    An episode is bad if it goes left on the diagonal. In the deterministic form those are the episodes
    with no treasure: `results["episode_return"][..., 1:] < 0.5`, from a sweep with `record_every=size`.

    Args:
        bad: Whether each episode was bad, along the last axis.
        size: Of the sea.
        stochastic: Whether to use the rule for the stochastic form.

    Returns:
        An episode for each run, counted from 1.

    >>> deep_sea_solved_at([[True, True, True, False], [True, True, True, True]], size=10)
    array([ 4., inf])
    """
    bad = np.asarray(bad, bool)
    episode = np.arange(1, bad.shape[-1] + 1)
    percent, first = (80, GRACE_EPISODES) if check_flag("stochastic", stochastic) else (90, 1)
    last = min(MAX_EPISODES, 2 ** check_count("size", size) + GRACE_EPISODES - 1)
    solved = (100 * bad.cumsum(-1) < percent * episode) & (first <= episode) & (episode <= last)
    return np.where(solved, episode, np.inf).min(-1)

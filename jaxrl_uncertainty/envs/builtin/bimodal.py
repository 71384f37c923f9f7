"""The environments of Antonov and Dayan (2024)."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from ...core import EnvironmentDistribution, Spaces, Spec
from ...core.errors import check_flag, check_number
from ..tabular import Table, TabularMDP, with_fields

# From state 0, action 0 enters the left loop 5-6-7-8 and action 1 the right loop 1-2-3-4.
LOOP_MOVES = np.array([[5, 1], [2, 2], [3, 3], [4, 4], [0, 0], [6, 0], [7, 0], [8, 0], [0, 0]])
RIGHT_END, LEFT_END = 4, 8
MAX_CENTRE = 10.0


class ModifiedLoop(EnvironmentDistribution):
    """Two loops with sampled rewards: a forgiving Gaussian one and a fragile bimodal one (Figure 1).

    It is the task of Antonov and Dayan (2024). The modes lie `mode_offset` either side of the sampled centre.
    Every return to state 0 ends the episode. With `terminal_reset=False`, leaving the left loop does not.
    """

    discount: Float[Table, ""]
    mode_offset: Float[Table, ""]
    terminal_reset: Bool[Table, ""]
    name: ClassVar[str] = "modified-loop"
    presets: ClassVar[str] = "modified-loop"
    spaces: ClassVar[Spaces] = Spaces(*LOOP_MOVES.shape)

    def __init__(self, discount: float = 0.99, mode_offset: float = 5.0, terminal_reset: bool = True) -> None:
        self.discount = check_number("discount", discount, 0, 1)
        self.mode_offset = check_number("mode_offset", mode_offset, low=0)
        self.terminal_reset = np.array(check_flag("terminal_reset", terminal_reset))

    @property
    def spec(self) -> Spec:
        offset = float(self.mode_offset)
        # The noise scales are Gamma(3, 1) and so unbounded; this is their root mean square.
        return Spec(
            self.spaces,
            float(self.discount),
            step_rewards=(0.0, 0.0),
            final_rewards=(-offset, MAX_CENTRE + offset),
            final_noise=12**0.5,
        )

    def sample(self, key: PRNGKeyArray) -> TabularMDP:
        draws = jax.random.uniform(key, (11,), jnp.float32).astype(float)
        low_share, centre = draws[0], MAX_CENTRE * draws[1]
        stds = -jnp.log1p(-draws[2:]).reshape(3, 3).sum(1)  # Gamma(3, 1) is three exponentials
        state = np.arange(len(LOOP_MOVES))[:, None, None]
        left, right = state == LEFT_END, state == RIGHT_END
        modes = centre + self.mode_offset * jnp.array([-1, 1])
        mdp = TabularMDP(
            probability=jnp.where(left, jnp.array([low_share, 1 - low_share]), np.array([1.0, 0.0])),
            next_state=LOOP_MOVES[..., None],
            reward_mean=left * modes + right * centre,
            reward_std=left * stds[1:] + right * stds[0],
            terminated=left | right | (self.terminal_reset & (LOOP_MOVES[..., None] == 0)),
            discount=self.discount,
            name="modified-loop sample",
        )
        return with_fields(mdp, presets=self.presets, family=self)


def bimodal_chain(discount: float = 0.99) -> TabularMDP:
    """Three states and one action, ending in a reward from N(0, 0.5) or N(4, 0.5) (Figure E2).

    It is a task of Antonov and Dayan (2024).
    """
    last = np.array([False, False, True])[:, None, None]
    mdp = TabularMDP(
        probability=np.where(last, [0.5, 0.5], [1.0, 0.0]),
        next_state=np.array([1, 2, 0])[:, None, None],
        reward_mean=last * np.array([0.0, 4.0]),
        reward_std=last * 0.5,
        terminated=last,
        discount=discount,
        horizon=3,
        name="bimodal-chain",
    )
    return with_fields(mdp, presets=mdp.name)

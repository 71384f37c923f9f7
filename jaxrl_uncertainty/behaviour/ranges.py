"""What a log declares to an agent in place of an environment, without telling it what is to come.

Default priors and supports follow the range of rewards. A log's is taken to be from -R to R, where R is the
power of two that holds the rewards so far. At discount 1 the longest episode so far is rounded up alike.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ..agents import BeliefAgent
from ..core import InputError, Spec
from ..core.errors import check_number, check_numbers
from ..envs import DeclaredEnvironment
from .logs import Log, rank_within

SMALLEST_REWARD = 2.0**-40  # below it, a reward is rounding error


@dataclasses.dataclass(frozen=True)
class Ranges:
    log: Log
    discount: float
    reward_range: tuple[float, float] | None  # the user's, which holds throughout

    def __post_init__(self) -> None:
        if check_number("discount", self.discount, 0, 1) == 1 and not self.log.terminated.any():
            raise InputError("no episode in the log terminates, so the discount must be below 1")
        if self.reward_range is not None:
            ends = check_numbers("reward_range", self.reward_range)
            if ends.shape != (2,) or not ends[0] <= self.log.reward.min() <= self.log.reward.max() <= ends[1]:
                found = f"{self.log.reward.min():g} to {self.log.reward.max():g}"
                raise InputError(f"reward_range must be a pair (low, high) that holds the log's {found}")

    def before_rows(self) -> Float[np.ndarray, "row 2"]:
        """The size of rewards and the length of episodes, as each row's run has met them before it."""
        log = self.log
        earlier = pd.Series(np.abs(log.reward)).groupby(log.run).shift(fill_value=0)
        met = pd.DataFrame({"reward": earlier, "steps": self._steps()}).groupby(log.run).cummax()
        return _power_of_two(met.to_numpy())

    def after(self, first_rows: Int[np.ndarray, " group"]) -> Float[np.ndarray, "group 2"]:
        """The same once each group of rows has ended. All share the longest episode, and so a shape."""
        largest = np.maximum.reduceat(np.abs(self.log.reward), first_rows)
        return _power_of_two(np.stack([largest, np.full(len(largest), self._steps().max())], 1))

    @property
    def typical(self) -> float:
        """The mean size of the rewards other than 0. A rare large loss would make the largest misleading."""
        sizes = np.abs(self.log.reward)
        return float(_power_of_two(sizes.sum() / max(np.count_nonzero(sizes), 1)))

    def env(self, size: float = 1.0, steps: float = 1.0) -> DeclaredEnvironment:
        ends = (-size, size) if self.reward_range is None else self.reward_range
        rewards = float(ends[0]), float(ends[1])
        spec = Spec(
            self.log.spaces,
            float(self.discount),
            step_rewards=None if self.log.terminated.all() else rewards,
            final_rewards=rewards,
            horizon=int(steps) if self.discount == 1 else None,
        )
        return DeclaredEnvironment(spec, "a log")

    def distinct(
        self, build: Callable[[Any], BeliefAgent], sizes: Float[np.ndarray, "n 2"]
    ) -> tuple[list[DeclaredEnvironment], Int[np.ndarray, " n"]]:
        """The environments that give different agents, and which serves each row of `sizes`."""
        codes, pairs = pd.factorize(sizes[:, 0] + 1j * sizes[:, 1])
        envs: list[DeclaredEnvironment] = []
        agents: list[BeliefAgent] = []
        which = []
        for pair in pairs:
            agent = build(env := self.env(pair.real, pair.imag))
            which.append(next((at for at, x in enumerate(agents) if eqx.tree_equal(x, agent)), len(agents)))
            if which[-1] == len(agents):
                envs.append(env)
                agents.append(agent)
        return envs, np.array(which)[codes]

    def _steps(self) -> Int[np.ndarray, " row"]:
        """A bound on the episode's length as each row starts: it may go on for another step."""
        if self.discount < 1:
            return np.ones(len(self.log.run), int)
        return rank_within(self.log.starts_episode.cumsum()) + 2


def _power_of_two(x: np.ndarray) -> np.ndarray:
    """Until there is a reward to go by, its size is taken to be 1."""
    return 2 ** np.ceil(np.log2(np.where(x < SMALLEST_REWARD, 1, x)))

"""The host side of one tile: drive it through compiled chunks, and turn its tallies into metrics."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ..core import Agent
from ..core.errors import check_count
from ..core.labels import axis_names, named_arrays
from ..core.parallel import check_rounds
from ..core.shapes import diagnostic_shapes, state_shapes
from ..envs.scoring import optimal_return
from ..loops.rollout import MAX_STEPS
from ..storage.checkpoints import Checkpoint
from .compiled import MAX_SEGMENTS, Progress, Tally, Tile, advance_tile, diagnose_tile
from .evaluation import evaluate_tile

DEFAULT_POINTS = 100
MAX_SEGMENT_STEPS = 1000  # summed in float32, then added up in float64
LATE_SHARE = 0.1  # of a run: the episodes that end in it make up `late_return`
CHUNK_STEPS = 4096  # between returns to the host, for progress and Ctrl-C
SUMS = "tally sums"  # no diagnostic has such a name


class Variable(NamedTuple):
    """The layout of one result, for one run."""

    axes: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: Any


@dataclasses.dataclass(frozen=True)
class Recording:
    """How long each run is, and what to keep of it."""

    steps: int
    record_every: int
    diagnostics: bool | Collection[str] = False
    final_state: bool = False
    eval_episodes: int = 0

    @property
    def num_points(self) -> int:
        return -(-self.steps // self.record_every) + 1

    @property
    def points(self) -> np.ndarray:
        """The numbers of steps taken at which curves are recorded, from 0 to the end."""
        return np.minimum(np.arange(self.num_points) * self.record_every, self.steps)

    def variables(self, agent: Agent) -> dict[str, Variable]:
        """What `record` returns for this agent, found without running it."""
        curve = Variable(("step",), (self.num_points,), jax.dtypes.canonicalize_dtype(float))
        totals = ("total_reward", "regret", "optimal_episode_share", "episodes", "late_return")
        variables = dict.fromkeys(totals, Variable((), (), np.float64))
        curves = ("cumulative_reward", "cumulative_regret", "reward_to_go", "episode_return")
        variables |= dict.fromkeys(curves, curve)
        variables["finite"] = Variable((), (), np.bool_)
        if self.eval_episodes:
            variables["greedy_return"] = curve
        if self.diagnostics:
            for name, axes, x in self.wanted(diagnostic_shapes(agent)):
                variables[name] = Variable(
                    ("step", *axis_names(name, axes, x.ndim)), curve.shape + x.shape, x.dtype
                )
        if self.final_state:
            for name, axes, x in named_arrays(state_shapes(agent), "final"):
                variables[name] = Variable(axis_names(name, axes, x.ndim), x.shape, x.dtype)
        return variables

    def wanted(self, diagnostics: Any) -> Iterator[tuple[str, str, Any]]:
        names = self.diagnostics
        if not isinstance(names, bool) and "coverage" in names:
            names = [*names, "calibration"]  # the rest of what `plot_calibration` draws
        return (row for row in named_arrays(diagnostics) if isinstance(names, bool) or row[0] in names)

    def look(self, tile: Tile, progress: Progress) -> Iterator[tuple[str, Any]]:
        """What is recorded of the agents themselves at a point."""
        if self.diagnostics:
            yield from ((name, values) for name, _, values in self.wanted(diagnose_tile(tile, progress)))
        if self.eval_episodes:
            yield "greedy_return", evaluate_tile((tile, self.eval_episodes), progress)

    def chunks(self, num_envs: int = 1, start: int = 0) -> Iterator[tuple[range, int]]:
        """Runs of equally long segments: the point that each leads up to, and each environment's steps."""
        longest = max(1, min(MAX_SEGMENT_STEPS, CHUNK_STEPS // num_envs))
        segments = (
            (point, min(longest, end - first))
            for point, (begin, end) in enumerate(itertools.pairwise((self.points // num_envs).tolist()), 1)
            for first in range(begin, end, longest)
            if first * num_envs >= start
        )
        # A call must stop at each point to look at the agents, and may not lead up to one point twice.
        stops = self.diagnostics or self.eval_episodes or self.record_every > longest * num_envs
        most = 1 if stops else MAX_SEGMENTS
        for length, alike in itertools.groupby(segments, lambda segment: segment[1]):
            for point, _ in alike:
                count = max(1, min(most, CHUNK_STEPS // (length * num_envs)))
                rest = list(itertools.islice(alike, count - 1))  # noqa: B031
                yield range(point, point + 1 + len(rest)), length


def check_length(steps: Any, record_every: Any, agents: Collection[Agent] = ()) -> tuple[int, int]:
    """The steps in a run, and those between its points. Every agent's environments share both evenly."""
    steps, unit = check_count("steps", steps, high=MAX_STEPS), math.lcm(*(x.num_envs for x in agents))
    rounds = check_rounds("steps", steps, unit)
    stride = -(-rounds // DEFAULT_POINTS) * unit if record_every is None else record_every
    return steps, check_rounds("record_every", check_count("record_every", stride), unit) * unit


def record(
    tile: Tile, start: Checkpoint, recording: Recording, on_chunk: Callable[[int, Checkpoint], None]
) -> dict[str, np.ndarray]:
    """Run a tile to the end, telling `on_chunk` each count of steps. Each result has a first axis of runs."""
    points, num_envs = recording.points, tile.agent.num_envs
    discount = np.asarray(tile.world.discount, np.float64) ** (1 / num_envs)  # for a step of any of them
    time, progress, snapshots = start
    sums = np.zeros((len(Tally._fields), len(points), len(np.asarray(tile.seed))))  # between points
    if tile.world.gaps is None and optimal_return(tile.world.env) is None:
        Tally(*sums).regret[1:] = np.nan
    if tile.world.gaps is None:
        Tally(*sums).optimal_episodes[1:] = np.nan
    if SUMS in snapshots:
        sums += np.moveaxis(snapshots.pop(SUMS), 0, -1)

    def take_snapshot() -> None:
        if time % recording.record_every == 0 or time == recording.steps:
            for name, values in recording.look(tile, progress):
                if name not in snapshots:
                    snapshots[name] = np.zeros((len(values), len(points), *values.shape[1:]), values.dtype)
                snapshots[name][:, np.searchsorted(points, time)] = values

    take_snapshot()
    for targets, length in recording.chunks(num_envs, time):
        progress, tallies = advance_tile(tile, progress, len(targets), length)
        gained = Tally(*(np.asarray(rows)[: len(targets)] for rows in tallies))
        if since_point := time - points[targets.start - 1]:
            gained = gained._replace(discounted_reward=gained.discounted_reward * discount**since_point)
        for total, rows in zip(sums, gained, strict=True):
            total[targets.start : targets.stop] += rows
        taken = length * num_envs * len(targets)
        time += taken
        take_snapshot()
        on_chunk(taken, Checkpoint(time, progress, snapshots | {SUMS: np.moveaxis(sums, -1, 0)}))

    results = _metrics(Tally(*sums), points, discount)
    state = {name: np.asarray(x) for name, _, x in named_arrays(progress.run.agent_state, "final")}
    watched = [results["total_reward"], *state.values()]
    results["finite"] = np.all([np.isfinite(x).reshape(len(x), -1).all(1) for x in watched], axis=0)
    results |= snapshots
    return results | state if recording.final_state else results


def curves_so_far(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """Each result that is one number for a run and a point. Those up to the checkpoint's time are final."""
    _, _, snapshots = checkpoint
    numbers = {name: values for name, values in snapshots.items() if values.ndim == 2}
    return _curves(Tally(*np.moveaxis(snapshots[SUMS], 0, -1))) | numbers


def _metrics(sums: Tally, points: np.ndarray, discount: np.ndarray) -> dict[str, np.ndarray]:
    reward_to_go = np.zeros_like(sums.reward)
    strides = np.diff(points).tolist()
    kept = {stride: discount**stride for stride in set(strides)}
    for point, stride in reversed(list(enumerate(strides))):
        reward_to_go[point] = sums.discounted_reward[point + 1] + kept[stride] * reward_to_go[point + 1]
    episodes, regret = sums.episodes.sum(0), sums.regret.sum(0)
    late = points > (1 - LATE_SHARE) * points[-1]
    return {
        "total_reward": sums.reward.sum(0),
        "regret": regret,
        "optimal_episode_share": _per_episode(sums.optimal_episodes.sum(0), episodes),
        "episodes": episodes,
        "late_return": _per_episode(sums.episode_returns[late].sum(0), sums.episodes[late].sum(0)),
        "reward_to_go": reward_to_go.T,
        **_curves(sums),
    }


def _curves(sums: Tally) -> dict[str, np.ndarray]:
    return {
        "episode_return": _per_episode(sums.episode_returns, sums.episodes).T,
        "cumulative_reward": sums.reward.cumsum(0).T,
        "cumulative_regret": sums.regret.cumsum(0).T,
    }


def _per_episode(total: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    return total / np.where(episodes > 0, episodes, np.nan)

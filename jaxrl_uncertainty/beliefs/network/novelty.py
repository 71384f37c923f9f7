"""The way to what is still untried, from a small model of the observations seen so far.

A network generalises, so its errors are a poor guide to where it has not been. Here observations are
clustered into cells by distance alone, whatever their encoding. Tries are counted in each cell, and value
iteration carries an appeal back from the actions that are untried, much as in R-max.
"""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ...backend.batching import read, write
from ...backend.keys import normal
from ...backend.skipping import repeat_while
from ...core import AnySpaces, Observation, Transition, VectorSpaces

MAX_COORDINATES = 16  # longer observations are projected at random, which roughly keeps distances
RADIUS = 0.02  # of a cell, where each coordinate's range so far is 1
SPARE_CELLS = 2  # one stands for all that is in no cell, and one for the end of an episode
SUCCESSORS = 4  # the latest outcomes that are remembered for each cell and action
SWEEPS = 4  # of value iteration, in each call of `plan`
REACH = 0.97  # the share of an appeal that passes back over one step
LEAST_APPEAL = 0.05  # that is worth following: an untried action's, from about 100 steps away
RETRY = 5.0  # the appeal of a second try, in a world of one cell whose outcomes never repeat
CROWDED_SPREAD = 0.25  # the share of the members' spread that is acted on once the cells have run out


class Cells(NamedTuple):
    """Only the first `size` cells are in use."""

    projection: Float[Array, "input coordinate"] | None
    low: Float[Array, " coordinate"]
    high: Float[Array, " coordinate"]
    size: Int[Array, ""]
    centres: Float[Array, "coordinate cell"]
    counts: Float[Array, "action cell"]
    reward_sums: Float[Array, "action cell"]
    successors: Int[Array, "action cell successor"]
    offered: Bool[Array, "action cell"]
    changes: Float[Array, ""]  # tries that led elsewhere than the one before
    appeal: Float[Array, "action cell"]  # 1 for an action that is untried


class Novelty(eqx.Module):
    """Charges `scale` units of reward for each step of a detour from the nearest action worth trying."""

    scale: Float[ArrayLike, ""]
    unit: Float[ArrayLike, ""]
    num_cells: int = eqx.field(static=True)
    spaces: AnySpaces = eqx.field(static=True)

    def init(self, key: PRNGKeyArray) -> Cells:
        spaces = self.spaces
        inputs = (
            math.prod(spaces.observation_shape) if isinstance(spaces, VectorSpaces) else spaces.num_states
        )
        width, table = min(inputs, MAX_COORDINATES), (spaces.num_actions, self.num_cells)
        return Cells(
            projection=normal(key, (inputs, width)).astype(float) if inputs > width else None,
            low=jnp.zeros(width),
            high=jnp.zeros(width),
            size=jnp.int32(0),
            centres=jnp.zeros((width, self.num_cells)),
            counts=jnp.zeros(table),
            reward_sums=jnp.zeros(table),
            successors=jnp.zeros((*table, SUCCESSORS), jnp.int32),
            offered=jnp.ones(table, bool),
            changes=jnp.zeros(()),
            appeal=jnp.ones(table),
        )

    def steer(
        self, cells: Cells, observation: Observation, members: Float[Array, "member action"]
    ) -> Float[Array, "member action"]:
        """The members' values as the agent should act on them.

        The charge is all or nothing. A gentle bonus would pull against the values, and trap the agent
        where the two balance.
        """
        cell = self._find(cells, self._point(cells, observation))
        appeal = jnp.where(cells.counts[:, cell] > 0, cells.appeal[:, cell], 1)
        available = self.spaces.available_in(observation)
        best = (appeal if available is None else jnp.where(available, appeal, 0)).max()
        detour = (1 - appeal / jnp.maximum(best, LEAST_APPEAL)) / (1 - REACH)
        charge = jnp.where(self._guides(cells) & (best > LEAST_APPEAL), self.scale * self.unit * detour, 0)
        # On more observations than there are cells, networks never quite cancel their priors, so most of
        # what parts the members is no lack of data.
        calmer = members.mean(0) + CROWDED_SPREAD * (members - members.mean(0))
        return jnp.where(self._is_full(cells), calmer, members) - charge

    def record(self, cells: Cells, transition: Transition) -> Cells:
        cells, cell = self._enter(cells, transition.observation)
        cells, successor = self._enter(cells, transition.next_observation)
        pair, end = (transition.action, cell), self.num_cells - 1
        count, total, earlier = (read(x, *pair) for x in (cells.counts, cells.reward_sums, cells.successors))
        successor = jnp.where(transition.terminated, end, successor)
        earlier = jnp.where(count > 0, earlier, successor)
        # What is only ever reached as time runs out can never be tried, and must lose its appeal.
        latest = jnp.append(jnp.where(transition.truncated, end, successor), earlier[:-1])
        counts, reward_sums, successors = write(
            (cells.counts, cells.reward_sums, cells.successors),
            *pair,
            value=(count + 1, total + transition.reward, latest),
        )
        changes = cells.changes + (successor != earlier[0])
        return cells._replace(counts=counts, reward_sums=reward_sums, successors=successors, changes=changes)

    def plan(self, cells: Cells, appeal: Float[Array, "action cell"]) -> Float[Array, "action cell"]:
        """Move `appeal` towards the solution of a = max(own appeal, REACH E[the successor's best a])."""
        own, successors = self._own_appeal(cells), jnp.moveaxis(cells.successors, -1, 0)

        def sweep(_: Array, appeal: Array) -> Array:
            best = jnp.where(cells.offered, appeal, 0).max(0).at[-1].set(0)
            return jnp.maximum(own, REACH * sum(read(best, successors)) / SUCCESSORS)

        return repeat_while(lambda _: self._guides(cells), sweep, appeal, most=SWEEPS)

    def _own_appeal(self, cells: Cells) -> Float[Array, "action cell"]:
        tried, counts, steps = cells.counts > 0, jnp.maximum(cells.counts, 1), cells.counts.sum()
        # Further tries pay where outcomes vary, and cost little where there are few cells.
        randomness = (cells.changes + 1) / (steps - tried.sum() + 2)
        retry = RETRY * randomness / (jnp.maximum(cells.size, 1) ** 0.5 * counts)
        # A network needs many examples of a rare reward, so one that has seldom been seen is worth a return.
        excess = cells.reward_sums / counts - cells.reward_sums.sum() / jnp.maximum(steps, 1)
        surprise = jnp.minimum(excess / self.unit, 1) / jnp.sqrt(counts)
        return jnp.where(tried, jnp.minimum(jnp.maximum(retry, surprise), REACH), 1)

    def _guides(self, cells: Cells) -> Bool[Array, ""]:
        """Cells that lump different states together keep changing their outcomes, and lead nowhere."""
        return ~self._is_full(cells) & (cells.changes < self.num_cells)

    def _is_full(self, cells: Cells) -> Bool[Array, ""]:
        return cells.size > self.num_cells - SPARE_CELLS

    def _enter(self, cells: Cells, observation: Observation) -> tuple[Cells, Int[Array, ""]]:
        """The observation's cell, which is made if need be."""
        point = self._point(cells, observation)
        cells = cells._replace(
            low=jnp.where(cells.size == 0, point, jnp.minimum(cells.low, point)),
            high=jnp.where(cells.size == 0, point, jnp.maximum(cells.high, point)),
        )
        cell = self._find(cells, point)
        # The first spare cell takes the point in any case, and comes into use if no other holds it.
        centres = cells.centres.at[:, cells.size].set(point)
        size = jnp.clip(cell + 1, cells.size, self.num_cells - 1)
        if (available := self.spaces.available_in(observation)) is not None:
            cells = cells._replace(offered=cells.offered.at[:, cell].set(available))
        return cells._replace(centres=centres, size=size), cell

    def _find(self, cells: Cells, point: Float[Array, " coordinate"]) -> Int[Array, ""]:
        """The oldest cell within the radius, or else the first spare one."""
        extent = jnp.maximum(cells.high, point) - jnp.minimum(cells.low, point)
        weights = 1 / jnp.where(extent > 0, extent, 1)
        squares = sum(((row - x) * w) ** 2 for row, x, w in zip(cells.centres, point, weights, strict=True))
        numbers = jnp.arange(self.num_cells, dtype=jnp.int32)
        return jnp.minimum(jnp.where(squares <= RADIUS**2, numbers, cells.size).min(), cells.size)

    def _point(self, cells: Cells, observation: Observation) -> Float[Array, " coordinate"]:
        if isinstance(self.spaces, VectorSpaces):
            vector = observation.ravel().astype(float)
        elif cells.projection is None:
            vector = jax.nn.one_hot(observation, self.spaces.num_states)
        else:
            return read(cells.projection, observation)  # the same as projecting the one-hot vector
        if cells.projection is None:
            return vector
        return jnp.matmul(vector, cells.projection, precision="highest")

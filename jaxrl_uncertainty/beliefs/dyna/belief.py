"""Dyna-BCQL's belief: Dirichlets over returns, rebuilt from remembered outcomes (docs/dyna-bcql.md)."""

import functools
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ...backend.batching import materialise, read, write
from ...backend.kernels import as_lone_kernel
from ...backend.keys import uniform
from ...core import Belief, Discrete, Gaussian, Observation, Spaces, Transition
from ...core.tracing import is_traced
from ...numerics.special import safe_sqrt
from ..forgetting import Forgetting, share_kept, start_clock, tick
from .outcomes import Outcomes, at_least_a_trace, remember
from .queue import empty_queues, link, pop, push
from .rebuilding import Table, rebuild
from .shapes import project, standardise
from .state import Bookkeeping, DynaPrior, DynaState, Onward
from .survey import Tallies, blank_survey, survey_slice

PROOF_WIDTH = 1.5  # standard errors by which an observed reward is marked down before it counts as found
SAME_MODE = 6.0  # rewards within this many standard deviations of noise may share a mean


class DynaBelief(Belief):
    """Every step rebuilds some states' beliefs from remembered outcomes and successors' beliefs.

    A table of up to 64 states is rebuilt whole. A larger one has 64 states rebuilt, or 16 if it has over
    4,096, by prioritised sweeping: the two of the last transition, those whose successors' Q or std(Q)
    changed most, and a quarter in rotation. Each state lists its 8 most recent predecessors. What the states
    have in common, such as b and v in docs/dyna-bcql.md, is summed over 64 of them a step.
    """

    prior: DynaPrior
    discount: Float[ArrayLike, ""]
    optimism: Float[ArrayLike, ""]  # standard deviations by which an action may outdo its mean
    propagation: Float[ArrayLike, ""]  # the share of a successor's uncertainty that passes back
    revisit_weight: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    num_atoms: int = eqx.field(static=True)
    num_outcomes: int = eqx.field(static=True)
    trusts_untried: bool = eqx.field(static=True)  # whether a guess may stand for a state's value
    forgetting: Forgetting = None
    small_steps: ClassVar[bool] = False

    def init(self, key: PRNGKeyArray) -> DynaState:
        zeros, slots = jnp.zeros(self.spaces[::-1]), (*self.spaces, self.num_outcomes)
        probs = jnp.full(self.num_atoms, 1 / self.num_atoms)
        atoms = standardise(jnp.arange(self.num_atoms, dtype=float), probs)
        count_type = jnp.int32 if self.forgetting is None else float
        q_mean, q_std = zeros + self.prior.initial_value, zeros + self.prior.scale
        return DynaState(
            q_mean=q_mean,
            q_std=q_std,
            return_std=zeros,
            atoms=zeros[..., None] + atoms,
            probs=zeros[..., None] + probs,
            outcomes=Outcomes(*(jnp.zeros(slots, dtype) for dtype in (count_type, jnp.int32, float, float))),
            found_reward=zeros + jnp.asarray(self.prior.reward_range)[0],
            visits=jnp.zeros(self.spaces.num_states, jnp.int32),
            recency=jnp.zeros(self.spaces.num_states),
            revisits=jnp.zeros(self.spaces.num_states),
            turn=jnp.int32(0),
            books=self.open_books(q_mean, q_std, zeros > 0),
            clock=start_clock(self.forgetting, self.spaces),
        )

    def open_books(self, q_mean: Table, q_std: Table, tried: Bool[Array, "action state"]) -> Bookkeeping:
        """The bookkeeping for these values, before any step has been entered."""
        num_states = self.spaces.num_states
        onward = self._onward(q_mean, q_std, self._candidates(jnp.arange(num_states), tried))
        survey = blank_survey(onward.mean.mean(), jnp.asarray(self.prior.reward_range, float)[0])
        return Bookkeeping(
            onward=jax.tree.map(lambda x: jnp.append(x, 0), onward),
            tallies=jnp.zeros((len(Tallies._fields), num_states)),
            survey=survey,
            partial_survey=survey,
            queues=empty_queues(num_states),
            last_visit=jnp.zeros(num_states, jnp.int32),
            episode_start=jnp.int32(0),
            time=jnp.int32(0),
        )

    def update(self, key: PRNGKeyArray, state: DynaState, transition: Transition) -> DynaState:
        step = functools.partial(self._update, key, state, transition)
        return as_lone_kernel(step) if is_traced(state) else step()

    def _update(self, key: PRNGKeyArray, state: DynaState, transition: Transition) -> DynaState:
        (num_states, num_actions), here = self.spaces, transition.observation
        successor = jnp.where(transition.terminated, num_states, transition.next_observation)
        state = self._count_visit(self._record(key, state, transition, successor), transition)
        state = self._replay(state, here, successor)
        pairs = jnp.divmod(
            jnp.array([transition.action * num_states + transition.observation, state.turn]), num_states
        )
        refitted = jax.vmap(self._refit, (None, 0, 0))(state, *pairs)
        tables = (state.return_std, state.atoms, state.probs)
        std, atoms, probs = (
            write(table, *pairs, value=rows) for table, rows in zip(tables, refitted, strict=True)
        )
        turn = (state.turn + 1) % (num_states * num_actions)
        return state._replace(return_std=std, atoms=atoms, probs=probs, turn=turn)

    def predict(self, state: DynaState, observation: Observation) -> Gaussian:
        # Replay takes a state never visited to be average, which suits exploration. It may be far worse.
        least = jnp.where(self.visits(state, observation) == 0, self.prior.unvisited_std, 0)
        return Gaussian(state.q_mean[:, observation], jnp.maximum(state.q_std[:, observation], least))

    def visits(self, state: DynaState, observation: Observation) -> Int[Array, ""]:
        return read(state.visits, observation)

    def returns(self, state: DynaState, observation: Observation) -> Discrete:
        return Discrete(self.dirichlet(state, observation)[0], state.probs[:, observation])

    def dirichlet(
        self, state: DynaState, observation: Observation
    ) -> tuple[Float[Array, "action atom"], Float[Array, "action atom"]]:
        """Each action's atoms and concentration.

        Under this Dirichlet, Q has the mean and standard deviation of `predict`, and the return's expected
        variance around Q is `return_std` squared. Where that is 0 the return is fixed, though unknown.
        """
        values = self.predict(state, observation)
        mean, q_std, risk = (x[:, None] for x in (values.mean, values.std, state.return_std[:, observation]))
        atoms = mean + jnp.hypot(q_std, risk) * state.atoms[:, observation]
        return atoms, (risk / q_std) ** 2 * state.probs[:, observation]

    def _candidates(
        self, states: Int[Array, " n"], tried: Bool[Array, "action n"]
    ) -> Bool[Array, "action n"]:
        """The actions that these states' values are chosen from."""
        available = self.spaces.available
        allowed = jnp.ones_like(tried) if available is None else jnp.asarray(available.T)[:, states]
        return allowed if self.trusts_untried else allowed & (tried | ~tried.any(0))

    def _onward(self, q_mean: Table, q_std: Table, candidates: Bool[Array, "action state"]) -> Onward:
        """Its standard deviation is just wide enough to reach every action's optimistic value."""
        mean = jnp.where(candidates, q_mean, -jnp.inf).max(0)
        std = jnp.where(candidates, q_std - (mean - q_mean) / self.optimism, -jnp.inf).max(0)
        return materialise(Onward(mean * self.discount, std * self.discount))

    def _record(
        self, key: PRNGKeyArray, state: DynaState, transition: Transition, successor: Int[Array, ""]
    ) -> DynaState:
        here, action = transition.observation, transition.action
        known = materialise(jax.tree.map(lambda table: table[here, action], state.outcomes))
        if state.clock is not None:
            known = known.faded(share_kept(self.forgetting, state.clock, here, action))
        known = remember(known, successor, transition.reward.astype(float), *state.books.onward, uniform(key))
        # These barriers order the reads and writes, or XLA would copy the tables.
        known, found, clock = materialise((known, self._found_reward(known), state.clock))
        return state._replace(
            outcomes=jax.tree.map(lambda table, x: table.at[here, action].set(x), state.outcomes, known),
            found_reward=materialise(state.found_reward.at[action, here].set(found)),
            clock=materialise(tick(clock, here, action)),
        )

    def _count_visit(self, state: DynaState, transition: Transition) -> DynaState:
        here, books = transition.observation, state.books
        tables = (state.visits, state.recency, state.revisits, books.last_visit)
        visits, recency, revisits, last_visit = (read(table, here) for table in tables)
        recency = jnp.where(last_visit >= books.episode_start, recency, 0)
        recency *= self.discount ** (books.time - last_visit).astype(float)
        revisits += (recency - revisits) / (visits + 1)
        visits, recency, revisits, last_visit = write(
            tables, here, value=(visits + 1, recency + 1, revisits, books.time)
        )
        episode_start = jnp.where(transition.terminated, books.time + 1, books.episode_start)
        books = books._replace(last_visit=last_visit, episode_start=episode_start)
        return state._replace(visits=visits, recency=recency, revisits=revisits, books=books)

    def _replay(self, state: DynaState, here: Observation, successor: Int[Array, ""]) -> DynaState:
        """Rebuild all the states of a small table. In a large one, those whose successors changed most."""
        books, queues = state.books, state.books.queues
        states: Any = slice(self.spaces.num_states)
        if queues is not None:
            queues, due = pop(link(queues, here, successor), books.time)
            arrival = jnp.where(successor < self.spaces.num_states, successor, here)
            states = materialise(
                jnp.append(due, jnp.array([here, arrival]))
            )  # a repeat writes the same twice

        def take(table: Any) -> Array:
            table = jnp.asarray(table)
            return (
                table[..., states] if queues is None else materialise(table.at[..., states].get(mode="clip"))
            )

        def take_rows(table: Array) -> Array:
            """A state's outcomes are stored together, but arithmetic wants the states last."""
            rows = table if queues is None else materialise(table.at[states].get(mode="clip"))
            return materialise(rows.T)

        def put(table: Array, columns: Array) -> Array:
            return table.at[..., states].set(columns, mode="drop")

        surveys = survey_slice(
            books.survey,
            books.partial_survey,
            books.time,
            state.visits,
            books.onward,
            books.tallies,
            state.found_reward,
        )
        outcomes, available = jax.tree.map(take_rows, state.outcomes), self.spaces.available
        if state.clock is not None:
            outcomes = outcomes.faded(
                share_kept(self.forgetting, state.clock, take(np.arange(self.spaces.num_states))).T
            )
        q_mean, q_std, tallies = rebuild(
            self.prior,
            outcomes,
            books.onward,
            surveys[0],
            self.propagation,
            take(state.revisits) * self.revisit_weight,
            self.spaces.num_actions if available is None else take(available.sum(1)),
        )
        onward = self._onward(q_mean, q_std, self._candidates(states, outcomes.count.any(0)))
        if queues is not None:
            moved, widened = (jnp.abs(new - take(old)) for new, old in zip(onward, books.onward, strict=True))
            queues = push(queues, states, (moved + self.optimism * widened) / self.prior.scale)
        # The writes then wait for every read, so no table is copied.
        q_mean, q_std, onward, tallies, surveys, queues = materialise(
            (q_mean, q_std, onward, tallies, surveys, queues)
        )
        books = books._replace(
            onward=jax.tree.map(put, books.onward, onward),
            tallies=put(books.tallies, jnp.stack(tallies)),
            survey=surveys[0],
            partial_survey=surveys[1],
            queues=queues,
            time=books.time + 1,
        )
        return state._replace(q_mean=put(state.q_mean, q_mean), q_std=put(state.q_std, q_std), books=books)

    def _found_reward(self, known: Outcomes) -> Float[Array, ""]:
        """Noise splits one outcome over several clusters, so those that it could explain are pooled."""
        noise, difference = (
            self.prior.noise(known.successor == self.spaces.num_states),
            known.reward - known.reward[:, None],
        )
        alike = (known.successor == known.successor[:, None]) & (jnp.abs(difference) <= SAME_MODE * noise)
        count = at_least_a_trace((alike * known.count).sum(-1))
        bound = (
            known.reward
            + (alike * known.count * difference).sum(-1) / count
            - PROOF_WIDTH * noise / count**0.5
        )
        return bound.max(where=known.count > 0, initial=jnp.asarray(self.prior.reward_range)[0])

    def _refit(
        self, state: DynaState, action: Int[Array, ""], here: Observation
    ) -> tuple[Array, Array, Array]:
        """One pair's `return_std`, atoms and probabilities: its outcomes' returns, projected afresh."""
        count, successor, reward, scatter = jax.tree.map(lambda table: table[here, action], state.outcomes)
        discount = jnp.where(successor == self.spaces.num_states, 0, self.discount)
        successor = jnp.minimum(successor, self.spaces.num_states - 1)
        candidates = self._candidates(successor, state.outcomes.count[successor].any(-1).T)
        onward = (jnp.where(candidates, state.q_mean[:, successor], -jnp.inf).argmax(0), successor)
        weight = jnp.where(count.any(), count / at_least_a_trace(count.sum()), jnp.arange(len(count)) == 0)
        target = reward + discount * read(state.q_mean, *onward)
        centre = target - (weight * target).sum()
        risk, noise = (
            (count > 0) * discount * read(state.return_std, *onward),
            scatter / at_least_a_trace(count),
        )
        return_std = safe_sqrt((weight * (centre**2 + risk**2 + noise)).sum())

        q_std = read(state.q_std, action, here)
        unit = jnp.hypot(return_std, q_std)
        points = (centre[:, None] + risk[:, None] * read(state.atoms, *onward)) / unit
        blur = (noise[:, None] + q_std**2) / unit**2
        return return_std, *project(points, weight[:, None] * read(state.probs, *onward), blur)

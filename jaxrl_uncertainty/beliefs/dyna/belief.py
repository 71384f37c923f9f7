"""Dyna-BCQL's belief: Dirichlets over returns, rebuilt from remembered outcomes (docs/dyna-bcql.md)."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ...backend.batching import materialise, read, write
from ...backend.keys import uniform
from ...core import Belief, Discrete, Gaussian, Observation, Spaces, Transition
from ...numerics.special import safe_sqrt
from .outcomes import Outcomes, remember
from .rebuilding import Onward, rebuild
from .shapes import project, standardise
from .state import DynaPrior, DynaState

PROOF_WIDTH = 1.5  # standard errors by which an observed reward is marked down before it counts as found
SAME_MODE = 6.0  # rewards within this many standard deviations of noise may share a mean


class DynaBelief(Belief):
    """Every step rebuilds each pair's belief from its remembered outcomes and its successors' beliefs."""

    prior: DynaPrior
    discount: Float[ArrayLike, ""]
    optimism: Float[ArrayLike, ""]  # standard deviations by which an action may outdo its mean
    propagation: Float[ArrayLike, ""]  # the share of a successor's uncertainty that passes back
    revisit_weight: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    num_atoms: int = eqx.field(static=True)
    num_outcomes: int = eqx.field(static=True)
    trusts_untried: bool = eqx.field(static=True)  # whether a guess may stand for a state's value
    small_steps: ClassVar[bool] = False

    def init(self, key: PRNGKeyArray) -> DynaState:
        zeros, slots = jnp.zeros(self.spaces[::-1]), (self.num_outcomes, *self.spaces[::-1])
        probs = jnp.full(self.num_atoms, 1 / self.num_atoms)
        atoms = standardise(jnp.arange(self.num_atoms, dtype=float), probs)
        return DynaState(
            q_mean=zeros + self.prior.initial_value,
            q_std=zeros + self.prior.scale,
            return_std=zeros,
            atoms=zeros[..., None] + atoms,
            probs=zeros[..., None] + probs,
            outcomes=Outcomes(*(jnp.zeros(slots, dtype) for dtype in (jnp.int32, jnp.int32, float, float))),
            found_reward=zeros + jnp.asarray(self.prior.reward_range)[0],
            visits=jnp.zeros(self.spaces.num_states, jnp.int32),
            recency=jnp.zeros(self.spaces.num_states),
            revisits=jnp.zeros(self.spaces.num_states),
            turn=jnp.int32(0),
        )

    def update(self, key: PRNGKeyArray, state: DynaState, transition: Transition) -> DynaState:
        onward = self._onward(state)
        state = self._record(key, state, transition, onward)
        (num_states, num_actions), available = self.spaces, self.spaces.available
        num_available = num_actions if available is None else available.sum(1)
        q_mean, q_std = rebuild(self.prior, state, onward, self.revisit_weight, num_available)
        state = state._replace(q_mean=q_mean, q_std=q_std)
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
        return Gaussian(state.q_mean[:, observation], state.q_std[:, observation])

    def visits(self, state: DynaState, observation: Observation) -> Int[Array, ""]:
        return read(state.visits, observation)

    def returns(self, state: DynaState, observation: Observation) -> Discrete:
        return Discrete(self.dirichlet(state, observation)[0], state.probs[:, observation])

    def dirichlet(
        self, state: DynaState, observation: Observation
    ) -> tuple[Float[Array, "action atom"], Float[Array, "action atom"]]:
        """Each action's atoms and concentration.

        Under this Dirichlet, Q has mean `q_mean` and standard deviation `q_std`, and the return's expected
        variance around Q is `return_std` squared. Where that is 0 the return is fixed, though unknown.
        """
        mean, q_std, risk = (x[:, observation, None] for x in (state.q_mean, state.q_std, state.return_std))
        atoms = mean + jnp.hypot(q_std, risk) * state.atoms[:, observation]
        return atoms, (risk / q_std) ** 2 * state.probs[:, observation]

    def _candidates(self, state: DynaState) -> Float[Array, "action state"]:
        """The means that a state's value is chosen from."""
        means = self.spaces.restrict(state.q_mean.T).T
        if self.trusts_untried:
            return means
        return jnp.where(state.outcomes.count.any(0) | (state.visits == 0), means, -jnp.inf)

    def _onward(self, state: DynaState) -> Onward:
        """The mean and standard deviation of each state's discounted value, then of termination's.

        The latter is just wide enough to reach the optimistic value of every action, not only the best.
        """
        candidates = self._candidates(state)
        mean = candidates.max(0)
        std = jnp.where(
            jnp.isneginf(candidates), -jnp.inf, state.q_std - (mean - state.q_mean) / self.optimism
        ).max(0)
        return materialise(
            Onward(jnp.append(self.discount * mean, 0), jnp.append(self.discount * self.propagation * std, 0))
        )

    def _record(
        self,
        key: PRNGKeyArray,
        state: DynaState,
        transition: Transition,
        onward: Onward,
    ) -> DynaState:
        here, action = transition.observation, transition.action
        successor = jnp.where(transition.terminated, self.spaces.num_states, transition.next_observation)
        known = jax.tree.map(lambda table: table[:, action, here], state.outcomes)
        known = remember(known, successor, transition.reward.astype(float), *onward, uniform(key))
        is_here = jnp.arange(self.spaces.num_states) == here
        visits = state.visits + is_here
        return state._replace(
            outcomes=jax.tree.map(
                lambda table, x: table.at[:, action, here].set(x), state.outcomes, materialise(known)
            ),
            found_reward=write(state.found_reward, action, here, value=self._found_reward(known)),
            visits=visits,
            recency=jnp.where(transition.terminated, 0, self.discount * (state.recency + is_here)),
            revisits=state.revisits + is_here * (state.recency - state.revisits) / jnp.maximum(visits, 1),
        )

    def _found_reward(self, known: Outcomes) -> Float[Array, ""]:
        """Noise splits one outcome over several clusters, so those that it could explain are pooled."""
        noise, difference = (
            self.prior.noise(known.successor == self.spaces.num_states),
            known.reward - known.reward[:, None],
        )
        alike = (known.successor == known.successor[:, None]) & (jnp.abs(difference) <= SAME_MODE * noise)
        count = jnp.maximum((alike * known.count).sum(-1), 1)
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
        count, successor, reward, scatter = jax.tree.map(lambda table: table[:, action, here], state.outcomes)
        discount = jnp.where(successor == self.spaces.num_states, 0, self.discount)
        successor = jnp.minimum(successor, self.spaces.num_states - 1)
        onward = (self._candidates(state)[:, successor].argmax(0), successor)
        weight = jnp.where(count.any(), count, jnp.arange(len(count)) == 0) / jnp.maximum(count.sum(), 1)
        target = reward + discount * read(state.q_mean, *onward)
        centre = target - (weight * target).sum()
        risk, noise = (
            (count > 0) * discount * read(state.return_std, *onward),
            scatter / jnp.maximum(count, 1),
        )
        return_std = safe_sqrt((weight * (centre**2 + risk**2 + noise)).sum())

        q_std = read(state.q_std, action, here)
        unit = jnp.hypot(return_std, q_std)
        points = (centre[:, None] + risk[:, None] * read(state.atoms, *onward)) / unit
        blur = (noise[:, None] + q_std**2) / unit**2
        return return_std, *project(points, weight[:, None] * read(state.probs, *onward), blur)

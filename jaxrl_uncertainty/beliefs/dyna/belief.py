"""Dyna-BCQL's belief: Dirichlets over returns, rebuilt from remembered outcomes (docs/dyna-bcql.md)."""

import functools
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, Shaped

from ...backend.batching import materialise, read, total, write
from ...backend.keys import subkeys, uniform
from ...core import Belief, Discrete, Gaussian, Observation, Spaces, Transition
from .outcomes import Outcomes, remember

UNIFORM_VARIANCE = 1 / 12  # over a range of 1
PROOF_WIDTH = 1.5  # standard errors by which an observed reward is marked down before it counts as found
SAME_MODE = 6.0  # rewards within this many standard deviations of noise may share a mean
PATIENCE = 4.0  # how many times rarer than usual an action gets before its own variance is doubted
NEGLIGIBLE = 1e-4  # a probability that the atoms do not stretch to reach


class DynaState(NamedTuple):
    """Each pair's Dirichlet, as `DynaBelief.dirichlet` reads it, and what it is rebuilt from."""

    q_mean: Float[Array, "action state"]
    q_std: Float[Array, "action state"]
    return_std: Float[Array, "action state"]
    atoms: Float[Array, "action state atom"]  # in standard units
    probs: Float[Array, "action state atom"]
    outcomes: Outcomes
    found_reward: Float[Array, "action state"]  # a lower bound on the best outcome's mean reward
    visits: Int[Array, " state"]
    recency: Float[Array, " state"]  # this episode's visits, each discounted by its age
    revisits: Float[Array, " state"]  # the mean discounted number of later visits that follow one
    turn: Int[Array, ""]  # the pair whose atoms are refitted next


class DynaPrior(NamedTuple):
    """What is assumed before the evidence. Every field but the counts is in units of reward."""

    reward_range: Float[ArrayLike, " 2"]
    reward_noise: Float[ArrayLike, " 2"]  # on steps that go on, and on those that terminate
    initial_value: Float[ArrayLike, ""]
    scale: Float[ArrayLike, ""]  # the range of an unknown reward
    headroom: Float[ArrayLike, ""]  # value in doubt for each unit of declared reward not yet found
    untried_std: Float[ArrayLike, ""]  # an untried action's doubt, in units of an unknown outcome's
    surprise_count: Float[ArrayLike, ""]  # pseudo-observations of an unknown outcome
    pooled_count: Float[ArrayLike, ""]  # and of the variance that other pairs have shown
    shrinkage: Float[ArrayLike, ""]  # the weight of the prior on mean rewards
    neglect: Float[ArrayLike, ""]  # how fast doubt grows about an action that is passed over


class DynaBelief(Belief):
    """Every step rebuilds each pair's belief from its remembered outcomes and its successors' beliefs."""

    prior: DynaPrior
    discount: Float[ArrayLike, ""]
    optimism: Float[ArrayLike, ""]  # standard deviations by which an action may outdo its mean
    propagation: Float[ArrayLike, ""]  # the share of a successor's doubt that passes back
    revisit_weight: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    num_atoms: int = eqx.field(static=True)
    num_outcomes: int = eqx.field(static=True)
    trusts_untried: bool = eqx.field(static=True)  # whether a guess may stand for a state's value
    small_steps: ClassVar[bool] = False

    def init(self, key: PRNGKeyArray) -> DynaState:
        zeros, slots = jnp.zeros(self.spaces[::-1]), (self.num_outcomes, *self.spaces[::-1])
        probs = jnp.full(self.num_atoms, 1 / self.num_atoms)
        atoms = _standardise(jnp.arange(self.num_atoms, dtype=float), probs)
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
        state = self._replay(self._record(subkeys(key, 1)[0], state, transition, *onward), *onward)
        num_states, num_actions = self.spaces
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
        mean, doubt, risk = (x[:, observation, None] for x in (state.q_mean, state.q_std, state.return_std))
        atoms = mean + jnp.hypot(doubt, risk) * state.atoms[:, observation]
        return atoms, (risk / doubt) ** 2 * state.probs[:, observation]

    def _candidates(self, state: DynaState) -> Float[Array, "action state"]:
        """The means that a state's value is chosen from."""
        if self.trusts_untried:
            return state.q_mean
        return jnp.where(state.outcomes.count.any(0) | (state.visits == 0), state.q_mean, -jnp.inf)

    def _onward(self, state: DynaState) -> tuple[Float[Array, " successor"], Float[Array, " successor"]]:
        """The mean and doubt of each state's discounted value, then of termination's.

        The doubt is just wide enough to reach the optimistic value of every action, not only the best.
        """
        candidates = self._candidates(state)
        mean = candidates.max(0)
        std = (state.q_std - (mean - candidates) / self.optimism).max(0)
        return materialise(
            (jnp.append(self.discount * mean, 0), jnp.append(self.discount * self.propagation * std, 0))
        )

    def _record(
        self,
        key: PRNGKeyArray,
        state: DynaState,
        transition: Transition,
        onward_mean: Array,
        onward_std: Array,
    ) -> DynaState:
        here, action = transition.observation, transition.action
        successor = jnp.where(transition.terminated, self.spaces.num_states, transition.next_observation)
        known = jax.tree.map(lambda table: table[:, action, here], state.outcomes)
        known = remember(
            known, successor, transition.reward.astype(float), onward_mean, onward_std, uniform(key)
        )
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

    def _noise(self, outcomes: Outcomes) -> Float[Array, "outcome *pair"]:
        going_on, ending = jnp.asarray(self.prior.reward_noise)
        return jnp.where(outcomes.successor == self.spaces.num_states, ending, going_on)

    def _found_reward(self, known: Outcomes) -> Float[Array, ""]:
        """Noise splits one outcome over several clusters, so those that it could explain are pooled."""
        noise, difference = self._noise(known), known.reward - known.reward[:, None]
        alike = (known.successor == known.successor[:, None]) & (jnp.abs(difference) <= SAME_MODE * noise)
        count = jnp.maximum((alike * known.count).sum(-1), 1)
        bound = (
            known.reward
            + (alike * known.count * difference).sum(-1) / count
            - PROOF_WIDTH * noise / count**0.5
        )
        return bound.max(where=known.count > 0, initial=jnp.asarray(self.prior.reward_range)[0])

    def _replay(self, state: DynaState, onward_mean: Array, onward_std: Array) -> DynaState:
        """Slide every pair's atoms to the mean of its targets, and set its concentration by their doubt."""
        prior, outcomes = self.prior, state.outcomes
        low, high = jnp.asarray(prior.reward_range)
        tried, count = _sum(outcomes.count) > 0, jnp.maximum(_sum(outcomes.count), 1).astype(float)

        def average(x: Float[Array, "outcome action state"]) -> Float[Array, "action state"]:
            return _sum(outcomes.count * x) / count

        def mean_and_scatter(x: Float[Array, "outcome action state"]) -> tuple[Array, Array]:
            mean = materialise(average(x))
            return mean, materialise(_sum(outcomes.count * (x - mean) ** 2 + outcomes.scatter))

        next_mean, next_std = materialise([read(x, outcomes.successor) for x in (onward_mean, onward_std)])
        target, scatter = mean_and_scatter(outcomes.reward + next_mean)
        reward, reward_scatter = mean_and_scatter(outcomes.reward)
        noise = average(self._noise(outcomes) ** 2)

        # An unknown outcome pays any declared reward, and leads to any state that has been seen.
        seen = state.visits > 0
        typical_mean, typical_std = onward_mean[:-1].mean(where=seen), onward_std[:-1].mean(where=seen)
        unfound = prior.headroom * jnp.maximum(high - state.found_reward.max(), 0)
        unknown = UNIFORM_VARIANCE * prior.scale**2 + onward_mean[:-1].var(where=seen) + unfound**2

        reward_variance = prior.shrinkage * (reward_scatter + noise) / count
        evidence = count * UNIFORM_VARIANCE * (high - low) ** 2
        pull = jnp.where(reward_variance > 0, reward_variance / (reward_variance + evidence), 0)

        # A few targets say little of their variance, so borrow that of the state's other actions, and of all.
        variance, freedom = total(scatter / count), total(1 - 1 / count)
        pooled = (variance + variance.sum() / (1 + freedom.sum())) / (1 + freedom)

        # Doubt grows about an action that others leave behind, so that bad luck cannot bury it for ever.
        usual = prior.neglect * state.visits.sum() / jnp.maximum(tried.sum(), 1)
        usual_here = prior.neglect * state.visits / self.spaces.num_actions
        rarity = jnp.sqrt(1 + usual / count)
        observed = jnp.maximum(scatter, count * noise) * jnp.sqrt(1 + usual_here / (PATIENCE * count)) + noise
        observed += prior.pooled_count * pooled * rarity
        untried_std = prior.untried_std * jnp.sqrt(unknown * jnp.sqrt(1 + usual_here)) + typical_std

        # A pair's own error recurs in its successors' values with each revisit, up to perfect correlation.
        own = jnp.sqrt((1 - pull) * observed + prior.surprise_count * unknown * rarity) / count
        inherited = average(next_std)
        shared = jnp.minimum(self.revisit_weight * state.revisits * own, inherited)
        middle = (low + high) / 2
        above_middle = (tried * count * (reward - middle)).sum() / (1 + state.visits.sum())
        guess = middle + jnp.maximum(above_middle, 0) + typical_mean
        return state._replace(
            q_mean=jnp.where(tried, target + pull * (middle - reward), guess),
            q_std=jnp.where(tried, jnp.sqrt(own**2 + 2 * own * shared + inherited**2), untried_std),
        )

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
        return_std = jnp.sqrt((weight * (centre**2 + risk**2 + noise)).sum())

        doubt = read(state.q_std, action, here)
        unit = jnp.hypot(return_std, doubt)
        points = (centre[:, None] + risk[:, None] * read(state.atoms, *onward)) / unit
        blur = (noise[:, None] + doubt**2) / unit**2
        return return_std, *_project(points, weight[:, None] * read(state.probs, *onward), blur)


def _sum(x: Shaped[Array, "outcome action state"]) -> Shaped[Array, "action state"]:
    """Unrolled over the few outcomes, so that XLA fuses it and vectorises over the states."""
    return functools.reduce(jnp.add, x)


def _project(
    points: Float[Array, "outcome atom"], mass: Float[Array, "outcome atom"], blur: Float[Array, "outcome 1"]
) -> tuple[Float[Array, " atom"], Float[Array, " atom"]]:
    """Evenly spaced atoms that span the points, in standard units, and the probability of each.

    Each point is spread evenly, with variance `blur`. With none, this is the categorical projection.
    """
    num_atoms, reach, matters = points.shape[-1], jnp.sqrt(3 * blur), mass > NEGLIGIBLE * mass.max()
    low = (points - reach).min(where=matters, initial=jnp.inf)
    spacing = ((points + reach).max(where=matters, initial=-jnp.inf) - low) / (num_atoms - 1)
    position, slope = materialise(((points - low) / spacing, jax.lax.rsqrt(1 + 12 * blur / spacing**2)))
    atoms = jnp.arange(num_atoms, dtype=points.dtype)
    below = jnp.clip((atoms + 0.5 - position[..., None]) * slope[..., None] + 0.5, 0, 1)
    cumulative = jnp.tensordot(mass / mass.sum(), below, precision="highest")
    probs = jnp.maximum(jnp.diff(cumulative.at[-1].set(1), prepend=0), 0)
    return _standardise(atoms, probs), probs


def _standardise(atoms: Float[Array, " atom"], probs: Float[Array, " atom"]) -> Float[Array, " atom"]:
    """Projection adds variance, which would compound along a path if the atoms kept it."""
    centred = atoms - (probs * atoms).sum()
    return centred * jax.lax.rsqrt((probs * centred**2).sum())

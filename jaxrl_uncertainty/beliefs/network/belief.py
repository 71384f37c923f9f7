"""An ensemble of networks that learn from one replay buffer. A single member is plain DQN."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ...backend.batching import materialise
from ...backend.keys import fold_in, integers, subkeys, uniform
from ...backend.skipping import repeat_while
from ...backups import Backup, Evidence
from ...core import ActionValues, AnySpaces, Belief, Discrete, Observation, Schedule, Transition
from ...core.parallel import check_envs_axis, each_env, env_indices, env_keys
from ...core.shapes import blank_observation
from ...numerics.choice import argmax_probs
from ...numerics.special import safe_log
from ...numerics.vpi import gaussian_overshoot
from . import Head, MakeNetwork, ScalarHead, buffer
from .buffer import Experience
from .ensemble import Ensemble
from .novelty import Novelty
from .optimizers import make_optimizer


class Learner(NamedTuple):
    """Each array has a first axis of members."""

    online: Any
    target: Any
    optimizer: Any


class NetworkState(NamedTuple):
    learner: Learner
    prior: Any  # networks that are never trained, or None
    buffer: Experience
    steps: Int[Array, ""]
    leader: Int[Array, "*env"]  # the member that Thompson sampling follows in each one's episode
    cells: Any = None  # the `Cells` of a belief with novelty


class Spread(NamedTuple):
    """Standard deviations of the return. Experience shrinks the first, and cannot shrink the second."""

    epistemic: Float[Array, " action"]  # between the members' means
    aleatoric: Float[Array, " action"]  # within a member


class EnsembleValues(ActionValues):
    """A Gaussian fitted to the members' means, whose sample is the leading member's own."""

    members: Float[Array, "member action"]
    leader: Int[Array, ""]

    @property
    def mean(self) -> Float[Array, " action"]:
        return self.members.mean(-2)

    @property
    def std(self) -> Float[Array, " action"]:
        return self.members.std(-2, ddof=min(1, self.members.shape[-2] - 1))

    def overshoot(self, threshold: Float[Array, " action"]) -> Float[Array, " action"]:
        return gaussian_overshoot(self.mean - threshold, self.std)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return self.members[self.leader]

    def log_prob_highest(self, available: Bool[Array, " action"] | None = None) -> Float[Array, " action"]:
        own = self.members[self.leader]
        return safe_log(argmax_probs(own if available is None else jnp.where(available, own, -jnp.inf)))


class NetworkBelief(Belief):
    """The network agents' belief. `network_agent` describes the fields, checks them and has defaults.

    With `novelty`, it also keeps a model that counts:

    1. Observations fall into cells of radius 0.02, after a random projection to at most 16 coordinates,
       each scaled by its range.
    2. An untried action has an appeal of 1. A tried one keeps some if outcomes are random, or its reward is
       high and seldom seen. Value iteration passes appeal back, by 0.97 a step.
    3. While some appeal is above 0.05, the exploration rule sees each value less a charge for its detour.

    The search ends when nothing appeals, when the `num_cells` run out, or when outcomes have changed that
    often. Once the cells have run out, the rule sees a quarter of the members' spread.
    """

    head: Head
    backup: Backup
    discount: Float[ArrayLike, ""]
    learning_rate: Schedule
    target_rate: Float[ArrayLike, ""]
    prior_scale: Float[ArrayLike, ""] | None
    switch_rate: Float[ArrayLike, ""]  # the chance that a step within an episode changes the leader
    update_every: Int[ArrayLike, ""]
    warmup: Int[ArrayLike, ""]
    network: MakeNetwork = eqx.field(static=True)
    optimizer: Any = eqx.field(static=True)  # anything that `make_optimizer` takes
    members: int = eqx.field(static=True)
    bootstrap: bool = eqx.field(static=True)
    batch_size: int = eqx.field(static=True)
    target_steps: int = eqx.field(static=True)
    buffer_size: int = eqx.field(static=True)
    spaces: AnySpaces = eqx.field(static=True)
    prior_correlation: Float[ArrayLike, ""] = 0.0
    novelty: Novelty | None = None
    num_envs: int = eqx.field(static=True, default=1)
    small_steps: ClassVar[bool] = False

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "updates", *(("std", "members") if self.members > 1 else ()))
        self._ensemble().check()

    def offers(self) -> set[str]:
        lacks = {"spread": self.members == 1, "returns": isinstance(self.head, ScalarHead)}
        return {name for name in super().offers() if not lacks.get(name)}

    def init(self, key: PRNGKeyArray) -> NetworkState:
        online_key, prior_key, cell_key = subkeys(key, 3)
        online = self._ensemble().init(online_key)
        learner = Learner(online, online, jax.vmap(self._optimizer(jnp.int32(0)).init)(online))
        prior = None if self.prior_scale is None else self._ensemble(1).init(prior_key)
        blank, zero, no = blank_observation(self.spaces), jnp.int32(0), jnp.array(False)
        first = self._experience(key, prior, Transition(blank, zero, jnp.zeros(()), blank, no, no))
        cells = self.novelty and self.novelty.init(cell_key)
        leader = jnp.asarray(env_indices(self.num_envs) % self.members)
        return NetworkState(learner, prior, buffer.empty(self.buffer_size, first), zero, leader, cells)

    def in_env(self, state: NetworkState, index: Int[Array, ""]) -> NetworkState:
        return state._replace(leader=jnp.ravel(state.leader)[index])

    def update(self, key: PRNGKeyArray, state: NetworkState, transition: Transition) -> NetworkState:
        count, envs = self.num_envs, check_envs_axis(self.num_envs, transition)
        weight_key, learn_key, leader_key, switch_key = subkeys(key, 4)
        experience = each_env(count, lambda key, own: self._experience(key, state.prior, own))
        stored = buffer.add(state.buffer, state.steps, experience(env_keys(count, weight_key), transition))
        steps, cells = state.steps + count, self._record(state.cells, transition)

        def learn(trip: Array, learnt: tuple[Array, Learner, Any]) -> tuple[Array, Learner, Any]:
            left, learner, appeal = learnt
            batch_key, tie_key = subkeys(fold_in(learn_key, trip), 2)
            batch = buffer.sample(batch_key, stored, steps, self.batch_size, self.target_steps, count)
            learner = self._learn(learner, batch, self.targets(tie_key, learner.target, batch, steps), steps)
            return left - 1, learner, self.novelty and self.novelty.plan(cells, appeal)

        # One update for each multiple of `update_every` that these steps reach, from `warmup` on.
        due = steps // self.update_every - jnp.maximum(state.steps, self.warmup - 1) // self.update_every
        before = due, state.learner, cells and cells.appeal
        _, learner, appeal = repeat_while(lambda learnt: learnt[0] > 0, learn, before, most=count)
        switch = transition.terminated | transition.truncated | (uniform(switch_key, envs) < self.switch_rate)
        leader = jnp.where(switch, integers(leader_key, self.members, envs), state.leader)
        return NetworkState(
            learner, state.prior, stored, steps, leader, cells and cells._replace(appeal=appeal)
        )

    def predict(self, state: NetworkState, observation: Observation) -> EnsembleValues:
        return EnsembleValues(self.member_returns(state, observation).mean, jnp.ravel(state.leader)[0])

    def exploring_values(self, state: NetworkState, observation: Observation) -> EnsembleValues:
        values = self.predict(state, observation)
        if self.novelty is None:
            return values
        return EnsembleValues(self.novelty.steer(state.cells, observation, values.members), values.leader)

    def returns(self, state: NetworkState, observation: Observation) -> Discrete | None:
        """The members' distributions pooled, so its spread has both parts."""
        if "returns" not in self.offers():
            return None
        each = self.member_returns(state, observation)
        return Discrete(jnp.concatenate(each.points, -1), jnp.concatenate(each.probs, -1) / self.members)

    def spread(self, state: NetworkState, observation: Observation) -> Spread:
        """A part that is not modelled is NaN: the first with one member, the second with a scalar head."""
        within = jnp.sqrt((self.member_returns(state, observation).std ** 2).mean(0))
        return Spread(
            jnp.where("spread" in self.offers(), self.predict(state, observation).std, jnp.nan),
            jnp.where("returns" in self.offers(), within, jnp.nan),
        )

    def visits(self, state: NetworkState, observation: Observation) -> Int[Array, ""]:
        return state.steps

    def member_returns(self, state: NetworkState, observation: Observation) -> Discrete:
        """Each member's distribution for each action, with axes [member, action, point]."""
        outputs = self._ensemble()(state.learner.online, observation[None])[:, 0]
        return self.head.distribution(self.head.predict(outputs, self._prior(state.prior, observation)))

    def targets(self, key: PRNGKeyArray, networks: Any, batch: Experience, steps: Int[Array, ""]) -> Any:
        """What each member should predict for each transition, from its own target network."""
        outputs = self._ensemble()(networks, batch.next_observation)
        following = self.head.predict(outputs, batch.next_prior.swapaxes(0, 1))

        def for_transition(following: Array, reward: Array, discount: Array, successor: Array) -> Any:
            means = self.head.distribution(following).mean
            evidence = Evidence.of_ensemble(means.T) if self.members > 1 else Evidence(means[0])
            evidence = evidence._replace(
                updates=steps // self.update_every, available=self.spaces.available_in(successor)
            )

            def for_member(own: Array, mean: Array) -> Any:
                return self.head.target(reward, discount, own, self.backup.mixture(key, mean, evidence))

            return jax.vmap(for_member)(following, means)

        return jax.vmap(for_transition, (1, 0, 0, 0), 1)(
            following, batch.reward, batch.discount, batch.next_observation
        )

    def loss(self, networks: Any, batch: Experience, targets: Any) -> Float[Array, ""]:
        """The sum over members of each one's weighted mean loss."""
        outputs = self._ensemble()(networks, batch.observation)
        taken = outputs[:, jnp.arange(len(batch.action)), batch.action]
        predictions = self.head.predict(taken, batch.prior.T)
        return (batch.weight.T * jax.vmap(jax.vmap(self.head.loss))(predictions, targets)).mean(1).sum()

    def _learn(self, learner: Learner, batch: Experience, targets: Any, steps: Int[Array, ""]) -> Learner:
        gradients = jax.grad(self.loss)(learner.online, batch, targets)
        # A matrix's gradient comes transposed. Lay it out once, or each of the optimiser's passes would.
        gradients = jax.tree.map(lambda x: materialise(x.ravel()).reshape(x.shape), gradients)
        update_each = jax.vmap(self._optimizer(steps).update)  # so that clipping by norm is per member
        changes, optimizer = update_each(gradients, learner.optimizer, learner.online)
        online = eqx.apply_updates(learner.online, changes)
        target = jax.tree.map(lambda old, new: old + self.target_rate * (new - old), learner.target, online)
        return Learner(online, target, optimizer)

    def _record(self, cells: Any, transition: Transition) -> Any:
        if (novelty := self.novelty) is None:
            return None
        if self.num_envs == 1:
            return novelty.record(cells, transition)
        return jax.lax.scan(lambda cells, own: (novelty.record(cells, own), None), cells, transition)[0]

    def _experience(self, key: PRNGKeyArray, prior: Any, transition: Transition) -> Experience:
        observation, action, reward, next_observation, terminated, truncated = transition
        discount, ends = jnp.where(terminated, 0, self.discount), terminated | truncated
        weight = jnp.ones(self.members)
        if self.bootstrap:  # exponential weights vary a mean as much as fresh data would (Rubin 1981)
            weight *= -jnp.log(uniform(key, (self.members,)))
        priors = self._prior(prior, observation)[:, action], self._prior(prior, next_observation)
        return Experience(observation, action, reward, discount, next_observation, ends, weight, *priors)

    def _prior(self, networks: Any, observation: Observation) -> Float[Array, "member action"]:
        """Randomised priors (Osband et al. 2018), standardised so that they add spread and no bias."""
        if self.prior_scale is None:
            return jnp.zeros((self.members, self.spaces.num_actions))
        draws = self._ensemble(1)(networks, observation[None])[:, 0, :, 0]
        # With a part in common, an action's prior is near its successor's, and little is left to unlearn.
        common, share = jnp.arange(self.members, dtype=draws.dtype)[:, None], self.prior_correlation
        mixed = jnp.sqrt(share) * _standardise(common) + jnp.sqrt(1 - share) * _standardise(draws)
        return _standardise(mixed) * self.prior_scale

    def _optimizer(self, steps: Int[Array, ""]) -> Any:
        return make_optimizer(self.optimizer, self.learning_rate(steps))

    def _ensemble(self, size: int | None = None) -> Ensemble:
        return Ensemble(self.network, self.spaces, self.members, size or self.head.size)


def _standardise(draws: Float[Array, "member action"]) -> Float[Array, "member action"]:
    return (draws - draws.mean(0)) / (draws.std(0) + 1e-6)

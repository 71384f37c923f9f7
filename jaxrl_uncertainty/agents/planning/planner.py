"""Agents that learn a full model and plan in it: PSRL and UCBVI."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import read, write
from ..backend.keys import normal, subkeys, uniform
from ..backend.skipping import repeat_while, replace_if
from ..core import Action, ActionValues, Agent, Gaussian, Observation, Spaces, Transition
from ..core.checks import check_observation, check_transition, void_if_impossible
from ..numerics.choice import argmax_probs, random_argmax
from ..numerics.gamma import log_gamma_draw
from ..numerics.linear import solve_dominant
from ..numerics.special import LARGE_COUNT, add_unbiased, safe_log, safe_sqrt

ROUNDS_TO_CROSS = 8  # rounds of policy iteration in which sweeps alone would cross the longest chain
MAX_ROUNDS = 2 * ROUNDS_TO_CROSS
GROUP_ENTRIES = 2**13  # of the models that are solved together
TOLERANCE = 8  # units in the last place by which an action must be better to replace another


class Experience(NamedTuple):
    counts: Int[Array, "state action successor"]  # the last successor is termination
    reward: Float[Array, "state action"]  # the mean
    scatter: Float[Array, "state action"]  # the sum of squared deviations from it


class PlannerState(NamedTuple):
    experience: Experience
    plan: Float[Array, "state action"]  # optimal values in the last model
    age: Int[Array, ""]


class PlannerDiagnostics(NamedTuple):
    q_mean: Float[Array, "state action"]  # optimal in the empirical model; an untried pair keeps its plan


class Model(NamedTuple):
    transitions: Float[Array, "state action next_state"]  # what a row lacks of 1 terminates
    rewards: Float[Array, "state action"]


class ModelRule(eqx.Module):
    """How a planner turns its experience into one model."""

    @abc.abstractmethod
    def model(self, key: PRNGKeyArray, experience: Experience, onward: Float[Array, " state"]) -> Model:
        """`onward` holds each state's discounted value under the last plan."""


class PosteriorSample(ModelRule):
    """A draw from Dirichlet transitions and normal-gamma rewards (Strens 2000; Osband et al. 2013)."""

    concentration: Float[ArrayLike, " 2"]  # for each next state, and for termination
    reward_mean: Float[ArrayLike, ""]
    reward_std: Float[ArrayLike, ""]  # of the prior on a mean reward
    noise: Float[ArrayLike, " 2"]  # expected of a reward, on steps that go on and on those that terminate
    noise_count: Float[ArrayLike, ""]

    def model(self, key: PRNGKeyArray, experience: Experience, onward: Float[Array, " state"]) -> Model:
        transition_key, precision_key, reward_key = subkeys(key, 3)
        counts, mean, scatter = experience
        is_end = jnp.arange(counts.shape[-1]) == len(counts)
        each_state, ending = jnp.asarray(self.concentration)
        concentration = counts + jnp.where(is_end, ending, each_state)
        transitions = jax.nn.softmax(log_gamma_draw(transition_key, concentration))

        count, (step_noise, final_noise) = counts.sum(-1), jnp.asarray(self.noise) ** 2
        noise = step_noise + counts[..., -1] / jnp.maximum(count, 1) * (final_noise - step_noise)
        prior_count = noise / self.reward_std**2
        share = count / (count + prior_count)
        squares = self.noise_count * noise + scatter + prior_count * share * (mean - self.reward_mean) ** 2
        variance = squares / 2 * jnp.exp(-log_gamma_draw(precision_key, (self.noise_count + count) / 2))
        error = jnp.sqrt(variance / (count + prior_count)) * normal(reward_key, count.shape)
        return Model(transitions[..., :-1], self.reward_mean + share * (mean - self.reward_mean) + error)


class BernsteinBonus(ModelRule):
    """The empirical model with a bonus on its rewards (Azar et al. 2017)."""

    variance_scale: Float[ArrayLike, ""]  # multiplies the standard error of a pair's target
    count_bonus: Float[ArrayLike, ""]  # is divided by the count
    best_value: Float[ArrayLike, ""]  # what an untried pair is worth
    noise: Float[ArrayLike, ""]

    def model(self, key: PRNGKeyArray, experience: Experience, onward: Float[Array, " state"]) -> Model:
        transitions, rewards = _empirical_model(experience, self.best_value)
        tried, count = experience.counts.any(-1), jnp.maximum(experience.counts.sum(-1), 1)
        mean = (transitions * onward).sum(-1)
        variance = (transitions * (onward - mean[..., None]) ** 2).sum(-1)
        variance += (experience.counts[..., -1] * mean**2 + experience.scatter + self.noise**2) / count
        bonus = self.variance_scale * safe_sqrt(variance / count) + self.count_bonus / count
        return Model(transitions, rewards + tried * bonus)


class Planner(Agent):
    """Follow the optimal policy of one model until an episode ends or `period` steps have passed."""

    rule: ModelRule
    discount: Float[ArrayLike, ""]
    period: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    horizon: int | None = eqx.field(static=True)
    small_steps: ClassVar[bool] = False

    def init(self, key: PRNGKeyArray) -> PlannerState:
        zeros = jnp.zeros(self.spaces)
        blank = Experience(jnp.zeros((*self.spaces, len(zeros) + 1), jnp.int32), zeros, zeros)
        return PlannerState(blank, _plan((self, key, blank), zeros), jnp.int32(0))

    def act(self, key: PRNGKeyArray, state: PlannerState, observation: Observation) -> Action:
        return random_argmax(key, self.action_values(state, observation).mean)

    def log_probs(self, state: PlannerState, observation: Observation) -> Float[Array, " action"]:
        return safe_log(argmax_probs(self.action_values(state, observation).mean))

    def action_values(self, state: PlannerState, observation: Observation) -> ActionValues:
        """The values of its plan, which are those of one drawn or optimistic model."""
        observation = check_observation(self.spaces, observation)
        row = read(state.plan, observation)
        return Gaussian(row, jnp.zeros_like(row)).among(self.spaces.available_in(observation))

    def update(self, key: PRNGKeyArray, state: PlannerState, transition: Transition) -> PlannerState:
        plan_key, rounding_key = subkeys(key, 2)
        transition = void_if_impossible(self.spaces, check_transition(self.spaces, transition))
        (counts, mean, scatter), pair = state.experience, (transition.observation, transition.action)
        successor = jnp.where(transition.terminated, len(counts), transition.next_observation)
        counts = write(counts, *pair, successor, value=read(counts, *pair, successor) + 1)
        error, count = transition.reward - read(mean, *pair), read(counts, *pair).sum()
        rounding = jnp.where(count > LARGE_COUNT, uniform(rounding_key), 0.5)
        experience = Experience(
            counts,
            write(mean, *pair, value=add_unbiased(read(mean, *pair), error / count, rounding)),
            write(
                scatter, *pair, value=add_unbiased(read(scatter, *pair), error**2 * (1 - 1 / count), rounding)
            ),
        )
        due = transition.terminated | transition.truncated | (state.age + 1 >= self.period)
        plan = replace_if(due, _plan, (self, plan_key, experience), state.plan, GROUP_ENTRIES // counts.size)
        return PlannerState(experience, plan, jnp.where(due, 0, state.age + 1))

    def diagnostics(self, state: PlannerState) -> PlannerDiagnostics:
        q_values = _solve(self, _empirical_model(state.experience, state.plan), state.plan)
        return PlannerDiagnostics(self.spaces.restrict(q_values))


def _empirical_model(experience: Experience, untried_value: Float[ArrayLike, "#state #action"]) -> Model:
    count = experience.counts.sum(-1)
    transitions = experience.counts[..., :-1] / jnp.maximum(count, 1)[..., None]
    return Model(transitions, jnp.where(count > 0, experience.reward, untried_value))


def _plan(inputs: tuple[Planner, PRNGKeyArray, Experience], last: Array) -> Float[Array, "state action"]:
    planner, key, experience = inputs
    onward = planner.spaces.restrict(last).max(-1) * planner.discount
    return _solve(planner, planner.rule.model(key, experience, onward), last)


def _solve(planner: Planner, model: Model, last: Array) -> Float[Array, "state action"]:
    """Backward induction over a declared horizon, or else policy iteration from the last plan."""
    transitions, rewards = model
    states, restrict = jnp.arange(len(rewards)), planner.spaces.restrict

    def look_ahead(values: Float[Array, " state"]) -> Float[Array, "state action"]:
        return rewards + planner.discount * jnp.matmul(transitions, values, precision="highest")

    def sweep(q_values: Array, times: int) -> Float[Array, "state action"]:
        return jax.lax.fori_loop(0, times, lambda _, q: look_ahead(restrict(q).max(-1)), q_values)

    if planner.horizon is not None:
        return sweep(rewards, planner.horizon - 1)

    def improve(q_values: Array, sweeps: int) -> tuple[Array, Array]:
        chosen = (states, restrict(sweep(q_values, sweeps)).argmax(-1))
        system = jnp.eye(len(states)) - planner.discount * transitions[chosen]
        q_values = look_ahead(solve_dominant(system, rewards[chosen]))
        rounding = TOLERANCE * jnp.finfo(q_values.dtype).eps * jnp.abs(q_values).max()
        return q_values, (restrict(q_values).max(-1) - q_values[chosen]).max() > rounding

    # Alone, policy iteration can take a round for each state. Sweeps between rounds bound their number.
    sweeps = 1 + len(states) // ROUNDS_TO_CROSS
    return repeat_while(lambda x: x[1], lambda _, x: improve(x[0], sweeps), improve(last, 1), MAX_ROUNDS)[0]

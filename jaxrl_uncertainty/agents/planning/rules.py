"""How PSRL and UCBVI turn experience into the model that they plan in."""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ...backend.keys import integers, normal, subkeys
from ...numerics.gamma import log_gamma_draw
from ...numerics.special import safe_sqrt
from .experience import Experience, Model, Successors, at_successors, empirical_model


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
        transition_key, precision_key, reward_key, successor_key = subkeys(key, 4)
        counts, mean, scatter, listed = experience
        concentration, successors = self._dirichlet(successor_key, experience)
        transitions = jax.nn.softmax(log_gamma_draw(transition_key, concentration))

        count, (step_noise, final_noise) = counts.sum(-1), jnp.asarray(self.noise) ** 2
        ended = counts[..., -1] if listed is None else counts.sum(-1, where=listed == len(counts))
        noise = step_noise + ended / jnp.maximum(count, 1) * (final_noise - step_noise)
        prior_count = noise / self.reward_std**2
        share = count / (count + prior_count)
        squares = self.noise_count * noise + scatter + prior_count * share * (mean - self.reward_mean) ** 2
        variance = squares / 2 * jnp.exp(-log_gamma_draw(precision_key, (self.noise_count + count) / 2))
        error = jnp.sqrt(variance / (count + prior_count)) * normal(reward_key, count.shape)
        return Model(transitions, self.reward_mean + share * (mean - self.reward_mean) + error, successors)

    def _dirichlet(self, key: PRNGKeyArray, experience: Experience) -> tuple[Array, Successors | None]:
        """The posterior's concentration in each column, and the columns' successors.

        In a sparse table, random successors in the empty columns and in one more share the prior's count.
        That has the right mean. It is exact as the count tends to 0, where one successor takes it all.
        """
        counts, listed, num_states = experience.counts, experience.successors, len(experience.counts)
        each_state, ending = jnp.asarray(self.concentration)
        if listed is None:
            return counts + jnp.where(jnp.arange(num_states + 1) == num_states, ending, each_state), None
        counts, listed = (jnp.pad(x, ((0, 0), (0, 0), (0, 1))) for x in (counts, listed))
        share = (num_states * each_state + ending) / (counts == 0).sum(-1, keepdims=True)
        drawn = integers(key, num_states + (ending > 0), counts.shape)
        return jnp.where(counts > 0, counts, share), jnp.where(counts > 0, listed, drawn)


class BernsteinBonus(ModelRule):
    """The empirical model with a bonus on its rewards (Azar et al. 2017)."""

    variance_scale: Float[ArrayLike, ""]  # multiplies the standard error of a pair's target
    count_bonus: Float[ArrayLike, ""]  # is divided by the count
    best_value: Float[ArrayLike, ""]  # what an untried pair is worth
    noise: Float[ArrayLike, ""]

    def model(self, key: PRNGKeyArray, experience: Experience, onward: Float[Array, " state"]) -> Model:
        transitions, rewards, successors = empirical_model(experience, self.best_value)
        onward = at_successors(onward, successors)
        tried, count = experience.counts.any(-1), jnp.maximum(experience.counts.sum(-1), 1)
        mean = (transitions * onward).sum(-1)
        variance = (transitions * (onward - mean[..., None]) ** 2).sum(-1)
        variance += (experience.scatter + self.noise**2) / count
        bonus = self.variance_scale * safe_sqrt(variance / count) + self.count_bonus / count
        return Model(transitions, rewards + tried * bonus, successors)

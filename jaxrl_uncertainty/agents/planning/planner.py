"""An agent that follows the optimal policy of one model at a time."""

import math
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ...backend.batching import read
from ...backend.keys import subkeys
from ...backend.skipping import replace_if
from ...core import Action, ActionValues, Agent, Gaussian, Observation, Spaces, Transition
from ...core.checks import check_observation, check_transition, void_if_impossible
from ...numerics.choice import argmax_probs, random_argmax
from ...numerics.special import safe_log
from .experience import Experience, Model, empirical_model, no_experience, record
from .rules import ModelRule
from .solvers import Effort, Table, solve_dense, solve_sparse

GROUP_ENTRIES = 2**13  # of the models that are solved together
# A plan need not converge in one call, since the next starts from it. Values that are reported must.
TO_ACT_ON = Effort(tolerance=1e-3, horizons=2, rounds=16)
EXACTLY = Effort(tolerance=0, horizons=40, rounds=2048)


class PlannerState(NamedTuple):
    experience: Experience
    plan: Float[Array, "state action"]  # optimal values in the last model
    age: Int[Array, ""]


class PlannerDiagnostics(NamedTuple):
    q_mean: Float[Array, "state action"]  # optimal in the empirical model; an untried pair keeps its plan


class Planner(Agent):
    """Follow the optimal policy of one model until an episode ends or `period` steps have passed.

    It also plans within `reaction` steps once a pair's count has doubled (as in Ouyang et al. 2017), so that
    it does not repeat a mistake for the rest of the period.
    """

    rule: ModelRule
    discount: Float[ArrayLike, ""]
    period: Float[ArrayLike, ""]
    spaces: Spaces = eqx.field(static=True)
    horizon: int | None = eqx.field(static=True)
    num_successors: int | None = eqx.field(static=True, default=None)  # kept for each pair; None keeps all
    reaction: Float[ArrayLike, ""] = math.inf
    small_steps: ClassVar[bool] = False

    def init(self, key: PRNGKeyArray) -> PlannerState:
        blank = no_experience(self.spaces, self.num_successors)
        return PlannerState(blank, _plan((self, key, blank), jnp.zeros(self.spaces)), jnp.int32(0))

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

        def onward(successor: Int[Array, ""]) -> Float[Array, ""]:
            here = jnp.minimum(successor, self.spaces.num_states - 1)
            return jnp.where(here == successor, self.discount * self.action_values(state, here).mean.max(), 0)

        experience = record(rounding_key, state.experience, transition, jax.vmap(onward))
        count = read(experience.counts, transition.observation, transition.action).sum()
        hastened = jnp.maximum(
            state.age, jnp.maximum(jnp.ceil(self.period) - self.reaction, 0).astype(jnp.int32)
        )
        age = 1 + jnp.where(count & (count - 1) == 0, hastened, state.age)
        due = transition.terminated | transition.truncated | (age >= self.period)
        group = GROUP_ENTRIES // experience.counts.size
        plan = replace_if(due, _plan, (self, plan_key, experience), state.plan, group)
        return PlannerState(experience, plan, jnp.where(due, 0, age))

    def diagnostics(self, state: PlannerState) -> PlannerDiagnostics:
        q_values = self.solve(empirical_model(state.experience, state.plan), state.plan, EXACTLY)
        return PlannerDiagnostics(self.spaces.restrict(q_values))

    def solve(self, model: Model, last: Table, effort: Effort) -> Table:
        """A model's optimal values, starting from `last`. A dense model is solved exactly in any case."""
        if model.successors is None:
            return solve_dense(model, self.discount, self.spaces, self.horizon, last)
        return solve_sparse(model, self.discount, self.spaces, self.horizon, last, effort)


def _plan(inputs: tuple[Planner, PRNGKeyArray, Experience], last: Table) -> Table:
    planner, key, experience = inputs
    onward = planner.spaces.restrict(last).max(-1) * planner.discount
    return planner.solve(planner.rule.model(key, experience, onward), last, TO_ACT_ON)

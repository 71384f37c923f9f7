"""Simulated subjects: in an environment, or in the task that a log shows."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..agents import BeliefAgent
from ..backend.keys import fold_in, seed_key
from ..core import (
    Action,
    Agent,
    Environment,
    Feedback,
    InputError,
    Observation,
    Problem,
    Spaces,
    Spec,
    Transition,
)
from ..core.draws import MAX_SEED
from ..core.errors import check_count, check_numbers
from ..core.interfaces import check_env
from ..core.spaces import check_tabular
from ..envs import DeclaredEnvironment
from ..loops.replay import begin
from ..loops.rollout import Run, rollout, step
from .likelihood import Likelihood, Rows, Subject, Theta, for_tiles
from .logs import Log
from .models import Model, Recipe, make_model
from .sheets import MAX_ROWS

NEIGHBOURS = 4  # on each side: few enough to follow drift and reversals, and enough to vary


def simulate(
    env: Problem,
    agent: Recipe,
    parameters: Mapping[str, Any] | pd.DataFrame,
    *,
    trials: int = 100,
    blocks: int = 1,
    reward_range: tuple[float, float] | None = None,
    seed: int = 0,
    **settings: Any,
) -> pd.DataFrame:
    """A log of simulated subjects, which `fit` and `estimate` can read.

    Args:
        env: A tabular environment, or a distribution from which each block draws its own.
        agent: An agent's name or recipe, as for `fit`.
        parameters: For each name, a value for each subject.
        trials: In each block.
        blocks: For each subject. Learning starts afresh in each: read it with columns={"reset": "block"}.
        reward_range: What default priors follow, in place of the environment's own. Give `estimate` the same.
        seed: For the environments and the choices.
        settings: Parameters that all subjects share, and `exploration`, which names the choice rule.

    Returns:
        The columns subject, block, trial, state, action, reward, next_state, terminated and truncated.

    >>> import jaxrl_uncertainty as ju
    >>> bandit = ju.tabular_mdp([[[1], [1]]], [[0, 1]], reward_std=1, terminal=[0])
    >>> len(ju.simulate(bandit, "delta", {"learning_rate": [0.2, 0.6]}, trials=10))
    20
    """
    check_env(env)
    check_tabular("simulate", env.spaces, env.name)
    values = {name: check_numbers(name, x) for name, x in dict(parameters).items()}
    if (
        len({x.shape for x in values.values()}) != 1
        or (subjects := np.shape(next(iter(values.values())))) == ()
    ):
        raise InputError(
            "parameters must map one or more names to lists of one length, with a value for each subject"
        )
    declared = DeclaredEnvironment(
        _with_range(env.spec, reward_range), env.name
    )  # like a log, it has no presets
    model = make_model(agent, declared, settings, values)
    for extreme in (np.min, np.max):  # traced values are not checked
        model.build(declared, **{name: extreme(x) for name, x in values.items()})
    shape = (subjects[0], check_count("blocks", blocks), check_count("trials", trials))
    if np.prod(shape, dtype=float) > MAX_ROWS:
        raise InputError(f"subjects x blocks x trials is over the limit of {MAX_ROWS:,} rows")
    seeds = np.random.default_rng(check_count("seed", seed, 0, MAX_SEED)).choice(
        MAX_SEED, shape[:2], replace=False
    )
    found = _rollouts(model, declared, env, values, seeds.astype(np.uint32), shape[2])
    numbers = dict(zip(("subject", "block", "trial"), np.indices(shape).reshape(3, -1) + 1, strict=True))
    names = ("state", "action", "reward", "next_state", "terminated", "truncated")
    return pd.DataFrame(numbers | {name: np.ravel(x) for name, x in zip(names, found, strict=True)})


def _with_range(spec: Spec, reward_range: tuple[float, float] | None) -> Spec:
    if reward_range is None:
        return spec
    ends = check_numbers("reward_range", reward_range)
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise InputError("reward_range must be a pair (low, high)")
    rewards = float(ends[0]), float(ends[1])
    steps = None if spec.step_rewards is None else rewards
    return Spec(spec.spaces, spec.discount, step_rewards=steps, final_rewards=rewards, horizon=spec.horizon)


@eqx.filter_jit
@eqx.filter_vmap(in_axes=(None, None, None, 0, 0, None))
def _rollouts(
    model: Model, declared: Problem, env: Problem, parameters: dict[str, Array], seeds: Array, trials: int
) -> Transition:
    agent = model.build(declared, **parameters)
    return jax.vmap(lambda seed: rollout(agent, env, seed, trials)[1])(seeds)


class Index(NamedTuple):
    """Finds a log's rows by a number that each has, such as its state."""

    keys: Int[Array, " row"]  # number x rows + row, sorted

    @classmethod
    def of(cls, numbers: Int[np.ndarray, " row"]) -> "Index":
        return cls(jnp.sort(numbers.astype(np.int64) * len(numbers) + np.arange(len(numbers))))

    def draw(self, number: Array, near: Int[Array, " 3"], uniform: Array) -> Int[Array, ""]:
        """A row with this number: one of the nearest in the run, or else anyone's, or else any row at all.

        `near` holds the run's first row, the present one, and the one after its last.
        """
        rows = len(self.keys)
        everyone, first, here, last, end = jnp.searchsorted(
            self.keys, jnp.int64(number) * rows + jnp.r_[0, near, rows]
        )
        own = jnp.array([jnp.maximum(first, here - NEIGHBOURS), jnp.minimum(last, here + NEIGHBOURS)])
        low, high = jnp.select(
            [last > first, end > everyone], [own, jnp.array([everyone, end])], jnp.array([0, rows])
        )
        return self.keys[low + (uniform * (high - low)).astype(int)] % rows


class Task(NamedTuple):
    """What a log shows of its task."""

    transitions: Transition
    available: Bool[Array, "row slot"] | None
    by_pair: Index
    by_state: Index | None  # None in a bandit, whose states come in the logged order whatever is chosen
    by_start: Index
    uniforms: Float[Array, "row 3"]
    seed: Int[Array, ""]


class LoggedTrial(Environment):
    """One trial of a run. Its state is the logged row whose state and available actions are shown."""

    task: Task
    near: Int[Array, " 3"]
    spec: Spec = eqx.field(static=True)
    name: str = eqx.field(static=True, default="a log")

    @property
    def spaces(self) -> Spaces:
        return self.spec.spaces

    def outcome(self, shown: Array, action: Action) -> Int[Array, ""]:
        """The logged row whose outcome follows this choice."""
        pair = self.task.transitions.observation[shown] * self.spaces.num_actions + action
        return self.task.by_pair.draw(pair, self.near, self.task.uniforms[self.near[1], 0])

    def reset(self, key: PRNGKeyArray) -> tuple[Array, Observation]:
        task, (_, row, end) = self.task, self.near
        start = task.by_start.draw(jnp.array(1), self.near, task.uniforms[row, 1])
        shown = jnp.minimum(row + 1, end - 1) if task.by_state is None else start
        return shown, task.transitions.observation[shown]

    def step(self, key: PRNGKeyArray, state: Array, action: Action) -> tuple[Array, Feedback]:
        task = self.task
        logged = jax.tree.map(lambda column: column[self.outcome(state, action)], task.transitions)
        if task.by_state is not None:
            state = task.by_state.draw(logged.next_observation, self.near, task.uniforms[self.near[1], 2])
        unknown = task.transitions.observation[state] != logged.next_observation
        return state, Feedback(
            logged.reward,
            logged.next_observation,
            logged.terminated,
            (logged.truncated | unknown) & ~logged.terminated,
        )


class Offered(Agent):
    """An agent that may take only these actions, this time."""

    agent: BeliefAgent
    available: Bool[Array, " slot"] | None

    @property
    def spaces(self) -> Spaces:
        return self.agent.spaces

    def init(self, key: PRNGKeyArray) -> Any:
        return self.agent.init(key)

    def act(self, key: PRNGKeyArray, state: Any, observation: Observation) -> Action:
        return jax.random.categorical(key, self.agent.log_probs(state, observation, self.available))

    def update(self, key: PRNGKeyArray, state: Any, transition: Transition) -> Any:
        return self.agent.update(key, state, transition)


class Simulated(NamedTuple):
    """For each of a log's rows: the row that was shown, the choice, and the row that gave the outcome."""

    original: Log
    shown: Int[np.ndarray, " row"]
    slot: Int[np.ndarray, " row"]
    outcome: Int[np.ndarray, " row"]

    @property
    def log(self) -> Log:
        log = self.original
        outcomes = {
            x: getattr(log, x)[self.outcome] for x in ("reward", "next_state", "terminated", "truncated")
        }
        available = None if log.available is None else log.available[self.shown]
        return dataclasses.replace(
            log, state=log.state[self.shown], slot=self.slot, available=available, **outcomes
        )

    def table(self) -> pd.DataFrame:
        """The original's cells, moved to where the simulation met them. Missed trials stay missed."""
        log, table = self.original, self.original.table.copy()
        example = np.full(len(log.actions), -1)
        example[log.action] = np.arange(len(log.run))
        action = self.log.action
        sources = {"state": self.shown, "available": self.shown, "action": example[action]}
        for role in set(log.roles) - {"subject", "reset"}:
            rows = np.arange(len(table))
            rows[log.position] = log.position[sources.get(role, self.outcome)]
            for name in log.roles[role]:
                table[name] = log.table[name].array.take(rows)
        if (new := example[action] < 0).any():  # an action that was on offer, but that nobody took
            cells = table[log.roles["action"][0]].to_numpy(object)
            cells[log.position[new]] = log.actions.take(action[new])
            table[log.roles["action"][0]] = pd.Series(cells, table.index).infer_objects()
        return table


def simulate_like(likelihood: Likelihood, theta: Theta, seed: int) -> Simulated:
    """Each subject's model does the log's task again."""
    log, seed = likelihood.log, check_count("seed", seed, 0, MAX_SEED)
    columns = np.empty((3, len(log.run)), int)
    with jax.enable_x64():
        task = Task(
            log.transitions._replace(observation=jnp.asarray(log.state, np.int32)),
            None if log.available is None else jnp.asarray(log.available),
            Index.of(log.state * log.menu.shape[1] + log.slot),
            None if log.terminated.all() else Index.of(log.state),
            Index.of(log.starts_episode),
            jnp.asarray(np.random.default_rng(seed).random((len(log.run), 3))),
            jnp.uint32(seed),
        )
        for _, runs, found in likelihood.map(_relive, np.arange(len(theta)), theta, task):
            rows, found = likelihood.real_rows(runs, found)
            columns[:, rows] = found
    return Simulated(log, *columns)


@for_tiles
def _relive(subject: Subject, theta: Array, rows: Rows, task: Task) -> tuple[Array, Array, Array]:
    agent, first = subject.agent(theta, rows.env), rows.position[0]

    def trial(run: Run, row: Array) -> tuple[Run, tuple[Array, Array, Array]]:
        env, shown = (
            LoggedTrial(task, jnp.array([first, row, rows.position[-1] + 1]), subject.envs[0].spec),
            run.env_state,
        )
        run, transition = step(
            Offered(agent, None if task.available is None else task.available[shown]), env, run
        )
        return run, (shown, transition.action, env.outcome(shown, transition.action))

    learning = begin(agent, fold_in(seed_key(task.seed), first))
    return jax.lax.scan(trial, Run(*learning, first, task.transitions.observation[first]), rows.position)[1]

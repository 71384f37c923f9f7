"""The log likelihood of each subject's choices, as a function of the model's parameters."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..agents import BeliefAgent
from ..backend.compiler import XLA_SUMS
from ..backend.devices import share_out, worker_devices
from ..backend.keys import seed_key
from ..core import InputError, Transition
from ..core.draws import MAX_SEED
from ..core.errors import check_count
from ..core.shapes import device_bytes, state_shapes
from ..envs import DeclaredEnvironment
from ..loops.replay import Learning, begin, learn
from .logs import Log, Source, rank_within, read_log
from .models import Model, Recipe, make_model
from .parameters import FreeParameters, free_parameters, named_free
from .ranges import Ranges

LENGTH_RATIO = 3  # runs share a compiled program while the longest is at most this many times the shortest
TILE_ROWS, TILE_BYTES = 2**14, 2**22
FEWEST_RUNS, MOST_RUNS = 8, 512

# Compiling takes longer than most fits. At this level it is quicker, and the program no slower.
QUICK_COMPILE = XLA_SUMS | {"xla_backend_optimization_level": 1}

Theta = Float[np.ndarray, "problem parameter"]


class Subject(eqx.Module):
    """One subject's agent, from its free parameters and the environment that its rewards' size declares."""

    model: Model
    names: tuple[str, ...]
    envs: list[DeclaredEnvironment]
    seed: Int[ArrayLike, ""]

    def agent(self, theta: Float[Array, " parameter"], env: Int[Array, ""]) -> BeliefAgent:
        parameters = dict(zip(self.names, theta, strict=True))
        parts = [eqx.partition(self.model.build(one, **parameters), eqx.is_array) for one in self.envs]
        arrays = jax.tree.map(lambda *leaves: jnp.stack(leaves)[env], *(arrays for arrays, _ in parts))
        return eqx.combine(arrays, parts[0][1])

    def replay(self, theta: Array, rows: "Rows", observe: Callable[..., Any]) -> Any:
        """What `observe` makes of the agent's state just before each of a run's rows."""
        agent = self.agent(theta, rows.env)

        def step(learning: Learning, row: tuple) -> tuple[Learning, Any]:
            return learn(agent, learning, row[0]), observe(agent, learning.state, *row)

        return jax.lax.scan(step, begin(agent, seed_key(self.seed)), (rows.transitions, rows.available))[1]


class Rows(NamedTuple):
    """One run, padded with its last row."""

    position: Int[Array, " time"]  # in the log
    transitions: Transition
    available: Bool[Array, "time slot"] | None
    counts: Bool[Array, " time"]
    env: Int[Array, ""]


class Score(NamedTuple):
    nll: Float[np.ndarray, " problem"]
    gradient: Float[np.ndarray, "problem parameter"]
    information: Float[np.ndarray, "problem parameter parameter"]  # Fisher's: the expected Hessian


@dataclasses.dataclass(frozen=True)
class Likelihood:
    """Call it with each of `parameters`, as one number or one for each of `subjects`, in JAX or NumPy."""

    log: Log
    subject: Subject
    free: FreeParameters
    env_of_subject: Int[np.ndarray, " subject"]
    counts: Bool[np.ndarray, " row"]  # which choices are scored; the agent learns from all

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """The free parameters, with their bounds."""
        return {
            name: (float(a), float(b))
            for name, a, b in zip(self.free.names, self.free.low, self.free.high, strict=True)
        }

    @property
    def subjects(self) -> list[Any]:
        """The subjects' labels, in the order of the results."""
        return self.log.subjects["subject"].tolist() if "subject" in self.log.roles else [None]

    def __call__(self, **parameters: Float[ArrayLike, "#subject"]) -> Float[Array, " subject"]:
        """Each subject's log likelihood. It works under `jit`, `vmap` and `grad`."""
        theta, total = self.stack(parameters), jnp.zeros(len(self.log.subjects))
        for runs, rows in self._groups:
            owner = self.log.subject_of_run[runs]
            total = total.at[owner].add(_log_likelihoods(self.subject, theta[owner], rows))
        return total

    def stack(self, parameters: Any) -> Float[Array, "subject parameter"]:
        """Named values as one table."""
        count, names = len(self.log.subjects), self.free.names
        if set(parameters) != set(names) or any(np.shape(parameters[x]) not in ((), (count,)) for x in names):
            raise InputError(
                f"give each of {', '.join(names)}, as one number or one for each of {count} subjects"
            )
        columns = [jnp.zeros(count) + jnp.asarray(parameters[x], float) for x in names]
        return jnp.array(columns).reshape(-1, count).T

    def score(self, subjects: Int[np.ndarray, " problem"], theta: Theta) -> Score:
        """The negative log likelihood and its derivatives, for each pair of a subject and parameters."""
        count, size = theta.shape
        total = Score(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))
        for problems, _, parts in self.map(_scores, subjects, theta):
            for whole, part in zip(total, parts, strict=True):
                np.add.at(whole, problems, part)
        return total

    def log_probs(self, theta: Theta) -> Float[np.ndarray, "row slot"]:
        """Of every action on every trial, with a row of `theta` for each subject."""
        table = np.empty((len(self.log.run), self.log.menu.shape[1]))
        for _, runs, found in self.map(_all_log_probs, np.arange(len(theta)), theta):
            rows, found = self.real_rows(runs, found)
            table[rows] = found
        return table

    def map(
        self, function: Callable[..., Any], subjects: Int[np.ndarray, " problem"], theta: Theta, *shared: Any
    ) -> list[tuple[np.ndarray, np.ndarray, Any]]:
        """Call `function(subject, theta, rows, *shared)` on tiles of each problem's runs, on every core.

        Returns:
            For each tile, its runs' problems, the runs, and the results on the host.
        """
        first = np.searchsorted(self.log.subject_of_run, np.arange(len(self.log.subjects) + 1))
        problems = np.repeat(np.arange(len(subjects)), np.diff(first)[subjects])
        runs = first[subjects[problems]] + rank_within(problems)
        results, workers = {}, self._workers

        def run(tile: tuple[int, np.ndarray], device: Any, _: Any) -> None:
            group, at = tile
            members, rows = self._groups[group]
            padded = np.pad(at, (0, self._tile_runs(*rows.position.shape) - len(at)), "edge")
            own = jax.tree.map(
                functools.partial(np.take, indices=members.searchsorted(runs[padded]), axis=0), rows
            )
            with jax.default_device(device):
                found = function(self.subject, theta[problems[padded]], own, *shared)
            results[group, at[0]] = (
                problems[at],
                runs[at],
                jax.tree.map(lambda x: np.asarray(x)[: len(at)], found),
            )

        for group, (members, rows) in enumerate(self._groups):
            own, size = np.flatnonzero(np.isin(runs, members)), self._tile_runs(*rows.position.shape)
            tiles = [(group, own[start : start + size]) for start in range(0, len(own), size)]
            if tiles:  # the first compiles for the others
                run(tiles[0], workers[0], None)
            if tiles[1:]:
                share_out(run, tiles[1:], workers)
        return [results[key] for key in sorted(results)]

    def real_rows(self, runs: np.ndarray, found: Any) -> tuple[np.ndarray, Any]:
        """A tile's rows without their padding, and what `map` found for each."""
        real = np.arange(jax.tree.leaves(found)[0].shape[1]) < self._lengths[runs, None]
        run, time = np.nonzero(real)
        return self._first_rows[runs[run]] + time, jax.tree.map(lambda x: x[real], found)

    @functools.cached_property
    def _workers(self) -> list[Any]:
        return worker_devices(jax.local_devices())

    @functools.cached_property
    def _lengths(self) -> Int[np.ndarray, " run"]:
        return self.log.lengths

    @functools.cached_property
    def _first_rows(self) -> Int[np.ndarray, " run"]:
        return self.log.first_rows

    @functools.cached_property
    def _groups(self) -> list[tuple[np.ndarray, Rows]]:
        """Runs of similar length, and their rows."""
        rank = np.log(self._lengths.max() / self._lengths) // np.log(LENGTH_RATIO)
        groups = (np.flatnonzero(rank == value) for value in np.unique(rank))
        return [(runs, self._rows(runs)) for runs in groups]

    @functools.cached_property
    def _run_bytes(self) -> int:
        agent = _usual_agent(self.subject.model, self.free, self.subject.envs[0])
        return device_bytes(state_shapes(agent)) * (1 + len(self.free.names)) + 1

    def _tile_runs(self, runs: int, steps: int) -> int:
        """At most the log's own runs, so that a few slow searches do not each cost as much as them all."""
        wanted = min(
            max(min(runs, TILE_ROWS // steps, MOST_RUNS), FEWEST_RUNS), TILE_BYTES // self._run_bytes
        )
        return 2 ** max(wanted - 1, 1).bit_length()

    def _rows(self, runs: np.ndarray) -> Rows:
        log, length = self.log, self._lengths[runs, None]
        time = np.arange(length.max())
        index = self._first_rows[runs, None] + np.minimum(time, length - 1)
        transitions, available = jax.tree.map(lambda column: column[index], (log.transitions, log.available))
        env = self.env_of_subject[log.subject_of_run[runs]]
        return Rows(index, transitions, available, self.counts[index] & (time < length), env)


def log_likelihood(
    log: Source,
    agent: Recipe = "delta",
    *,
    columns: Mapping[str, Any] | None = None,
    missed: Any = None,
    decimal: str | None = None,
    discount: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    free: str | Iterable[str] = (),
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Likelihood:
    """The sum over trials of log P(choice | the subject's earlier trials), as a function of the parameters.

    The result's `parameters` has the bounds in use. With R the mean size of the rewards other than 0, rounded
    up to a power of two, the defaults are:

    - rates, `forgetting`, `decay` and `lapse`: 0 to 1; `discount`: 0 to 0.99;
    - `inverse_temperature`: 0 to 200 / R, or none in a probit; the rule's other weights: none;
    - `initial_value` and `prior_mean`: -10 R to 10 R;
    - variances: up to 100 R^2, from 1e-6 R^2 or, for the drift, from 0;
    - `prior_strength` and `prior_shape`: up to 100, from 1 and 1.51.

    Args:
        log, agent, columns, missed, decimal, discount, seed: As for `fit`.
        reward_range: The lowest and highest reward that the task can give, for default priors. By default
            they follow the largest reward in each subject's whole log, so that one model holds throughout.
        free: Parameters to leave free, beside `learning_rate` and the weights of the choice rule.
        bounds: The range of a parameter, which frees it too. None is no bound.
        settings: Parameters to fix, and `exploration`, which names the choice rule.

    Returns:
        A function of the free parameters, by name, that gives each subject's log likelihood.

    >>> import pandas as pd
    >>> likelihood = log_likelihood(pd.DataFrame({"action": [1, 2], "reward": [1, 0]}), "delta")
    >>> print(likelihood(learning_rate=0.5, inverse_temperature=2.0).round(3))
    [-2.006]
    """
    rows, named = read_log(log, columns, missed, decimal), named_free(free, bounds)
    if rows.menu.shape[1] < 2:
        raise InputError("the log shows only one action in each state, so there is no choice to explain")
    ranges = Ranges(rows, discount, reward_range)
    model = make_model(agent, ranges.env(), settings, named)
    sizes = ranges.after(np.flatnonzero(np.diff(rows.subject, prepend=-1)))
    parameters = free_parameters(model, named, bounds or {}, ranges.typical)
    envs, which = ranges.distinct(functools.partial(_usual_agent, model, parameters), sizes)
    for ends in (parameters.low, parameters.high):  # traced values are not checked, so check the bounds
        finite = np.where(np.isfinite(ends), ends, parameters.starts(1)[0])
        model.build(envs[0], **dict(zip(parameters.names, finite, strict=True)))
    subject = Subject(
        model, parameters.names, envs, np.array(check_count("seed", seed, 0, MAX_SEED), np.uint32)
    )
    return Likelihood(rows, subject, parameters, which, np.ones(len(rows.run), bool))


def for_tiles(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function(subject, theta, rows, *shared)`, which is written for one run."""

    def tile(subject: Subject, theta: Array, rows: Rows, *shared: Any) -> Any:
        return jax.vmap(lambda *own: function(subject, *own, *shared))(theta, rows)

    return eqx.filter_jit(tile, compiler_options=QUICK_COMPILE)  # type: ignore[call-overload]


def _usual_agent(model: Model, free: FreeParameters, env: DeclaredEnvironment) -> BeliefAgent:
    return model.build(env, **dict(zip(free.names, free.starts(1)[0], strict=True)))


def _log_probs(agent: BeliefAgent, state: Any, transition: Transition, available: Any) -> Array:
    return agent.log_probs(state, transition.observation, available)


def _counted(rows: Rows, log_probs: Float[Array, "time slot"]) -> Bool[Array, "time slot"]:
    return (rows.transitions.action[:, None] == jnp.arange(log_probs.shape[1])) & rows.counts[:, None]


@eqx.filter_jit
@eqx.filter_vmap(in_axes=(None, 0, 0))
def _log_likelihoods(subject: Subject, theta: Array, rows: Rows) -> Float[Array, ""]:
    log_probs = subject.replay(theta, rows, _log_probs)
    return jnp.where(_counted(rows, log_probs), log_probs, 0).sum()


@for_tiles
def _all_log_probs(subject: Subject, theta: Array, rows: Rows) -> Float[Array, "time slot"]:
    return subject.replay(theta, rows, _log_probs)


@for_tiles
def _scores(subject: Subject, theta: Array, rows: Rows) -> tuple[Array, Array, Array]:
    """Forward derivatives give the gradient and the information in one pass, which stores no states."""
    slopes, log_probs = jax.jacfwd(lambda x: (subject.replay(x, rows, _log_probs),) * 2, has_aux=True)(theta)
    counted, probs = _counted(rows, log_probs), jnp.exp(log_probs) * rows.counts[:, None]
    slopes = jnp.where((counted | (probs > 0))[..., None], slopes, 0)
    return (
        -jnp.where(counted, log_probs, 0).sum(),
        -(counted[..., None] * slopes).sum((0, 1)),
        jnp.einsum("ta,tap,taq->pq", probs, slopes, slopes),
    )

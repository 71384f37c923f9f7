"""Replay a log through a belief."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..agents import AGENTS
from ..agents.clipping import warn_if_clipped
from ..core import Belief
from ..core.draws import MAX_SEED
from ..core.errors import check_count, check_flag, keyword_defaults
from ..sweeps.replays import Pause, Runs, replay_runs
from .hindsight import centre
from .logs import Log, Source, read_log
from .models import Model, Recipe, make_model
from .progress import progress_bar
from .ranges import Ranges
from .trials import Trials
from .visits import Answers, Estimates, Visits, count_visits, returns_table, values_table

# Their values are the model's own claim about a learner, and are never recentred.
LEARNER_MODELS = ("kalman", "delta")
UNIT_FREE = ("num_", "solver", "updating")  # settings that hold as well for recentred, rescaled returns
# With no level left to learn, a belief can afford the atoms to draw a distribution.
SECOND_PASS = {"num_atoms": 21}
# Centred returns lie in [-1, 1]. Nearly all this prior's variance, 1.39, is about Q and not noise.
SECOND_PASS_BQL = {"support": (-2.0, 2.0), "prior_variance": 1.35}


@dataclasses.dataclass(frozen=True)
class Fit:
    """What `fit` finds.

    Attributes:
        values: What the whole log says of each subject's states and actions: `visits`, `mean`, `std` and
            `vpi`. They are blank for a pair that was never visited, and only tried actions count as rivals.
            Above a million subjects x states x actions, only visited pairs are listed.
            In hindsight the backup plays no part, `std` is at least the log's own standard error, and a
            next state with no choices counts as the most visited one, with the widest possible `std`.
        trials: What the learner believed just before each choice, in the log's order: the chosen action's
            `mean`, `std`, `vpi` and `probability`, and the same as `mean_A` and so on for each action A.
            `prediction_error` is reward + discount * the next state's best mean - `mean`. Your other columns
            follow, with the suffix `_logged` if the name is taken. `std` and `vpi` are blank for a learner
            with no uncertainty. With over 100 actions, or 8 million rows x actions, only the chosen is shown.
        returns: Distributions of returns, if the belief holds any, for the 12 states, 8 actions and 100
            subjects or blocks with most rows.
        hindsight: Whether `values` and `returns` come from a second pass.
        missed: How many trials were skipped for want of a choice.
        model: The agent and its choice rule.
    """

    values: pd.DataFrame
    trials: pd.DataFrame
    returns: pd.DataFrame | None
    hindsight: bool
    missed: int
    model: str


def fit(
    log: Source,
    agent: Recipe | None = None,
    *,
    columns: Mapping[str, Any] | None = None,
    missed: Any = None,
    decimal: str | None = None,
    discount: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    hindsight: bool = True,
    seed: int = 0,
    progress: bool = False,
    **parameters: Any,
) -> Fit:
    """Replay a log through an agent's belief, each subject and block on its own.

    With `next_state` but no `terminated`, a row terminates if its next state is blank, or is one in which the
    log never acts, unless the row is truncated or is a subject's last and the only one to reach that state.
    A warning lists those states.

    Args:
        log: A DataFrame or a file, with a row for each trial. A log with no state is a bandit.
        agent: An agent's name, or a recipe that makes an agent or a belief from an environment. By
            default it is bql in a bandit, and bcql otherwise or if a parameter is only bcql's.
        columns: The log's own names for the roles action, reward, subject, reset, available, state,
            next_state, terminated and truncated. None says that no column has a role.
        missed: A code for the action of a missed trial, or several, beside a blank, NA and NaN. `[]` makes
            every label an action. Without it, a likely code such as -1 with a constant reward is refused.
        decimal: "." or ",", where rewards written as text could have either.
        discount: The discount of returns.
        reward_range: The lowest and highest reward that the task can give. By default, priors are neutral
            over -R to R, where R is the power of two that holds the rewards so far in the block, or 1 at
            first. When R grows, the block's earlier trials are learnt again under the wider prior.
        hindsight: Take `values` from a second pass, with the prior centred on what the whole log implies.
            Without it, for delta, kalman or your own agent, or with a support, a prior or a rate that you
            chose, they are where the first pass ends.
        seed: For beliefs that draw random numbers.
        progress: Show a progress bar.
        parameters: Those of the agent and of the choice rule, which `exploration` names.

    Returns:
        The values at the end, and everything that the learner believed before each trial.

    >>> log = pd.DataFrame({"action": ["left", "right"] * 100, "reward": [1, 3] * 100})
    >>> fit(log).values[["action", "visits", "mean"]].round(2)
      action  visits  mean
    0   left     100   1.0
    1  right     100   3.0
    """
    seed = check_count("seed", seed, 0, MAX_SEED)
    rows = read_log(log, columns, missed, decimal)
    ranges = Ranges(rows, discount, reward_range)
    agent = _default_agent(rows, parameters) if agent is None else agent
    model = make_model(agent, ranges.env(), parameters)
    belief, visits = model.build(ranges.env()).belief, count_visits(rows)
    unit_free = _unit_free_settings(model) if check_flag("hindsight", hindsight) else None
    if parameters.get("support") is not None and hasattr(belief, "support"):
        warn_if_clipped(belief.support, centre(rows, visits, discount).targets)

    hindsight = unit_free is not None
    with progress_bar(f"{len(rows.run):,} rows", progress, (1 + hindsight) * len(rows.run)) as advance:
        runs = Runs(rows.first_rows, rows.lengths, np.full(len(rows.runs), seed))
        trials, estimates = _as_lived(model, ranges, runs, None if hindsight else visits, advance)
        if unit_free is not None:
            second = Model(agent, ["softmax"], unit_free)
            estimates = _in_hindsight(second, ranges, runs, visits, advance)
    assert estimates is not None
    values = values_table(rows, visits, estimates)
    if "spread" not in belief.offers():  # a zero would claim certainty
        values[["std", "vpi"]] = np.nan
    returns = returns_table(rows, visits, estimates)
    return Fit(
        values, trials.table(discount), returns, hindsight, len(rows.table) - len(rows.run), model.label
    )


def _default_agent(log: Log, parameters: Mapping[str, Any]) -> str:
    """In a bandit, BQL is exact Bayesian inference, so its first few trials' uncertainty can be trusted."""
    only_bcql = keyword_defaults(AGENTS["bcql"]).keys() - keyword_defaults(AGENTS["bql"]).keys()
    return "bql" if log.terminated.all() and not only_bcql & parameters.keys() else "bcql"


def _unit_free_settings(model: Model) -> dict[str, Any] | None:
    """The settings for a second pass, or None if the user has chosen one that must hold as given."""
    if not model.is_ours or model.recipe in LEARNER_MODELS:
        return None
    defaults = model.defaults
    chosen = {
        name: x for name, x in model.settings.items() if name not in model.weights and x != defaults[name]
    }
    if not all(name.startswith(UNIT_FREE) for name in chosen):
        return None
    usual = SECOND_PASS_BQL if model.recipe == "bql" else SECOND_PASS
    return {name: value for name, value in usual.items() if name in defaults} | chosen


def _as_lived(
    model: Model, ranges: Ranges, runs: Runs, visits: Visits | None, on_rows: Callable[[int], None]
) -> tuple[Trials, Estimates | None]:
    """One pass. Where a run's range of rewards widens, an agent for the new range learns its history anew."""
    log, trials = ranges.log, Trials(ranges.log)
    answers = visits and Answers(visits.place_queries())
    sizes = [ranges.before_rows(), *([ranges.after(runs.first)] if visits else [])]
    envs, which = ranges.distinct(model.build, np.concatenate(sizes))
    of_row, of_end = np.split(which, [len(log.run)])
    for index, env in enumerate(envs):
        agent, length = model.build(env), np.zeros_like(runs.length)
        own_rows, own_ends = np.flatnonzero(of_row == index), np.flatnonzero(of_end == index)
        np.maximum.at(length, log.run[own_rows], own_rows + 1 - runs.first[log.run[own_rows]])
        length[own_ends] = runs.length[own_ends]

        def on_pause(pause: Pause, index: int = index, belief: Belief = agent.belief) -> None:
            own = of_row[pause.rows] == index
            trials.add(pause.rows[own], [part[own] for part in pause.seen])
            on_rows(int(own.sum()))
            if answers:
                answers.ask(
                    belief, pause._replace(ended=pause.ended[of_end[pause.runs[pause.ended]] == index])
                )

        replay_runs(
            agent,
            log.transitions,
            runs._replace(length=length),
            on_pause,
            observe=trials.observer,
            context=log.available,
        )
    return trials, _where_it_ended(log, visits, answers) if visits and answers else None


def _where_it_ended(log: Log, visits: Visits, answers: Answers) -> Estimates:
    slot, zeros = np.empty_like(visits.total), np.zeros(len(visits.total))
    slot[visits.of_row] = log.slot
    return Estimates(answers, visits.place, slot, shift=zeros, scale=zeros + 1, least_std=zeros)


def _in_hindsight(
    model: Model, ranges: Ranges, runs: Runs, visits: Visits, on_rows: Callable[[int], None]
) -> Estimates:
    centred = centre(ranges.log, visits, ranges.discount)
    belief, answers = model.build(centred.env).belief, Answers(centred.queries)

    def on_pause(pause: Pause) -> None:
        answers.ask(belief, pause)
        on_rows(len(pause.rows))

    replay_runs(belief, centred.transitions, runs, on_pause)
    pairs = np.arange(len(visits.total))
    return Estimates(answers, pairs, 0 * pairs, centred.shift, centred.scale, centred.least_std)

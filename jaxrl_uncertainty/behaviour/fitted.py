"""Fit a belief to a log."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import Progress

from ..agents.clipping import warn_if_clipped
from ..core import Transition
from ..core.errors import check_count, check_flag, check_number
from ..loops.rollout import MAX_SEED
from ..sweeps.replays import Pause, Runs, replay_runs
from .forward import forward_queries, forward_spec, make_menu, make_observer, trials_table
from .hindsight import centre
from .logs import read_log
from .recipes import is_default, make_belief
from .visits import Answers, Estimates, Queries, count_visits, returns_table, values_table


@dataclasses.dataclass(frozen=True)
class Fit:
    """The tables that docs/fit.md describes."""

    values: pd.DataFrame  # what the whole log says of each pair
    trials: pd.DataFrame  # what the learner believed just before each choice
    returns: pd.DataFrame | None  # the most visited pairs' distributions, if the belief holds any
    hindsight: bool  # whether `values` and `returns` come from a second pass


def fit(
    log: pd.DataFrame | str | os.PathLike,
    agent: str | Callable[..., Any] = "bcql",
    *,
    discount: float = 0.95,
    hindsight: bool = True,
    seed: int = 0,
    decimal: str | None = None,
    progress: bool = False,
    **parameters: Any,
) -> Fit:
    """Replay a log through an agent's belief, each subject on its own.

    Args:
        log: A DataFrame or a file, with the columns state, action, reward and next_state, and
            optionally terminated, truncated and subject.
        agent: An agent's name, or a recipe that makes an agent or a belief from an environment.
        discount: The discount of returns.
        hindsight: Take `values` from a second pass, with the prior centred on what the whole log implies.
            Without it, with your own recipe, or with parameters other than sizes such as num_atoms,
            they are where the first pass ends.
        seed: For beliefs that draw random numbers.
        decimal: "." or ",", where rewards written as text could have either.
        progress: Show a progress bar.
        parameters: The agent's parameters.

    >>> log = pd.DataFrame({"state": "s", "action": ["left", "right"] * 100, "reward": [1, 3] * 100})
    >>> fit(log.assign(next_state="")).values[["action", "visits", "mean"]].round(2)
      action  visits  mean
    0   left     100   1.0
    1  right     100   3.0
    """
    discount, seed = float(check_number("discount", discount, 0, 1)), check_count("seed", seed, 0, MAX_SEED)
    hindsight = check_flag("hindsight", hindsight) and is_default(agent, parameters)
    rows = read_log(log, decimal)
    menu = make_menu(rows)
    belief = make_belief(agent, forward_spec(rows, menu, discount), parameters)
    visits, lengths = count_visits(rows), np.bincount(rows.subject)
    runs, seen = Runs(lengths.cumsum() - lengths, lengths, np.full(len(lengths), seed)), []
    centred = centre(rows, visits, discount) if hindsight else None
    if parameters.get("support") is not None and hasattr(belief, "support"):
        warn_if_clipped(belief.support, centre(rows, visits, discount).targets)

    with Progress(console=Console(stderr=True), disable=not progress) as bar:
        job = bar.add_task(f"{len(rows.state):,} rows", total=(1 + hindsight) * len(rows.state))

        def replay(belief: Any, transitions: Transition, queries: Queries, observe: Any = None) -> Answers:
            def on_pause(pause: Pause) -> None:
                seen.extend([(pause.rows, pause.seen)] if observe else [])
                if len(pause.ended):
                    answers.ask(belief, pause)
                bar.advance(job, len(pause.rows))

            answers = Answers(queries)
            replay_runs(belief, transitions, runs, on_pause, observe=observe)
            return answers

        lived = Transition(
            rows.state, menu.slot, rows.reward, rows.next_state, rows.terminated, rows.truncated
        )
        forward = replay(belief, lived, forward_queries(visits), make_observer(rows, menu))
        zeros = np.zeros_like(visits.total)
        if centred:
            belief = make_belief(agent, centred.spec, parameters, second_pass=True)
            second = replay(belief, centred.transitions, centred.queries)
            estimates = Estimates(second, np.arange(len(zeros)), zeros, centred.shift, centred.scale)
        else:
            slot = zeros.copy()
            slot[visits.of_row] = menu.slot
            estimates = Estimates(forward, visits.place, slot, zeros + 0.0, zeros + 1.0)
    values = values_table(rows, visits, estimates)
    positions, parts = map(np.concatenate, zip(*seen, strict=True))
    trials = trials_table(rows, menu, parts[np.argsort(positions)])
    if "spread" not in belief.offers():  # a zero would claim certainty
        for table in (values, trials):
            table[list(table.filter(regex="^(std|vpi)"))] = np.nan
    return Fit(values, trials, returns_table(rows, visits, estimates), hindsight)

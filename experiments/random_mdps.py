"""Every model-free tabular agent, with default settings, on dense or sparse random MDPs."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.stats import gmean

import jaxrl_uncertainty as ju

from .common import Output, choose, run_script

AGENTS = ["bcql", "bql", "catql", "qql", "eql", "q", "double-q", "soft-q", "uql"]
BAYESIAN, LONG = ["bcql", "bql"], 0.98  # the other agents run only at discounts above this
SIZES = [(6, 2), (12, 3), (24, 4)]
DISCOUNTS = [0.8, 0.9, 0.95, 0.99]
FIRST_SEED, FIRST_SPARSE_SEED = 7000, 8000
SPARSE_SIZES, SUCCESSORS, ENDING_SHARE = [(8, 3), (30, 2)], 3, 0.08
SPARSE_KINDS = [(0.8, False), (0.9, True), (0.95, False), (0.99, False), (0.99, True), (0.99, False)]
RISK, SAMPLES = 0.1, 4000  # the level of the CVaR, and the returns that estimate the true one

Task = tuple[dict[str, Any], ju.TabularMDP]  # with its labels


def make_task(seed: int, size: tuple[int, int], discount: float, episodic: bool) -> ju.TabularMDP:
    """Dirichlet transitions and uniform rewards, of a random scale, offset and noise.

    In an episodic task the last state is terminal. An offset changes what is optimal there, so it is small.
    """
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(size[0], rng.choice([0.3, 1.0])), size)
    scale, offset = 10 ** rng.uniform(-3, 3), rng.uniform(-1, 0.5) if episodic else rng.uniform(-100, 100)
    rewards, noise = rng.uniform(0, 1, size) + offset, rng.choice([0, 0.1, 0.3])
    return ju.tabular_mdp(
        transitions, scale * rewards, discount, scale * noise, terminal=[size[0] - 1] * episodic
    )


def make_sparse_task(seed: int, size: tuple[int, int], discount: float, episodic: bool) -> ju.TabularMDP:
    """A few successors each, of which some may end the episode. Rewards are normal, exponential or rare."""
    rng, shape = np.random.default_rng(seed), (*size, SUCCESSORS)
    successors, probs = rng.integers(size[0], size=shape), rng.dirichlet(np.ones(SUCCESSORS), size)
    scale, offset = 10 ** rng.uniform(-2, 4), rng.uniform(-1, 0) if episodic else rng.uniform(-300, 300)
    normal, exponential = rng.normal(size=shape), rng.exponential(size=(*size, 1))
    rare = (rng.random((*size, 1)) < 0.2) * rng.random((*size, 1))
    ends = (rng.random(shape) < ENDING_SHARE) & episodic
    successors[:, 0, 0], ends[:, 0, 0] = (np.arange(size[0]) + 1) % size[0], False  # a ring reaches them all
    return ju.TabularMDP(
        probability=probs,
        next_state=successors,
        reward_mean=scale * ([normal, exponential, rare][seed % 3] + offset),
        reward_std=scale * rng.choice([0, 0.2, 0.5]),
        terminated=ends,
        discount=discount,
    )


def tasks(repeats: int, sparse: bool) -> Iterator[Task]:
    if sparse:
        make, first, sizes, kinds = make_sparse_task, FIRST_SPARSE_SEED, SPARSE_SIZES, SPARSE_KINDS
    else:
        make, first, sizes = make_task, FIRST_SEED, SIZES
        kinds = list(itertools.product(DISCOUNTS, [False, True]))
    for seed, (_, size, (discount, episodic)) in enumerate(
        itertools.product(range(repeats), sizes, kinds), first
    ):
        labels = {"task": seed, "states": size[0], "discount": discount, "episodic": episodic}
        yield labels, make(seed, size, discount, episodic)


def true_spread(mdp: ju.TabularMDP) -> Float[np.ndarray, "state action"]:
    """The standard deviation of the optimal return, by the Bellman equation for variances (Sobel 1982)."""
    q_values = np.asarray(ju.solve(mdp).q_values)
    discount, best = mdp.discount * ~mdp.terminated, q_values.argmax(1)
    errors = mdp.reward_mean + discount * q_values.max(1)[mdp.next_state] - q_values[..., None]
    noise = (mdp.probability * (errors**2 + mdp.reward_std**2)).sum(-1)
    states = np.arange(len(best))
    moves = ((mdp.probability * discount**2)[..., None] * (mdp.next_state[..., None] == states)).sum(2)
    return np.sqrt(
        noise + moves @ np.linalg.solve(np.eye(len(best)) - moves[states, best], noise[states, best])
    )


def true_shortfall(mdp: ju.TabularMDP) -> float:
    """How far the CVaR of the optimal return from state 0 lies below its mean, by Monte Carlo."""
    solution, rng = ju.solve(mdp), np.random.default_rng(0)
    best, state = np.argmax(solution.q_values, 1), np.zeros(SAMPLES, int)
    returns, weight = np.zeros(SAMPLES), np.ones(SAMPLES)
    for _ in range(int(4 / (1 - mdp.discount))):
        outcome = (mdp.cumulative[state, best[state]] < rng.random((SAMPLES, 1))).sum(1)
        at = (state, best[state], outcome)
        returns += weight * rng.normal(mdp.reward_mean[at], mdp.reward_std[at])
        state, weight = (
            np.asarray(mdp.next_state)[at],
            weight * np.asarray(mdp.discount * ~mdp.terminated[at]),
        )
    returns += weight * solution.values[state]
    return returns.mean() - np.sort(returns)[: int(RISK * SAMPLES)].mean()


def random_regret(mdp: ju.TabularMDP) -> float:
    """For each step of random play in the long run, where episodes start in state 0."""
    following = np.where(mdp.terminated, 0, mdp.next_state)[..., None] == np.arange(mdp.spaces.num_states)
    moves = (mdp.probability[..., None] * following).sum(2).mean(1)
    return np.linalg.matrix_power(moves, 1000)[0] @ ju.solve(mdp).gaps.mean(1)


def measure(
    agents: Mapping[str, Any], mdp: ju.TabularMDP, seeds: int, steps: int, with_returns: bool
) -> pd.DataFrame:
    """A row for each agent, of means over seeds, and perhaps its `return_errors`. All are in percent."""
    diagnostics = ["greedy_abs_error", "coverage"]
    results = ju.sweep(
        agents, mdp, seeds, steps, record_every=steps, diagnostics=diagnostics, final_state=with_returns
    )
    last = results[["regret", *diagnostics]].isel(step=-1).mean("seed")
    table = pd.DataFrame(
        {
            "agent": list(agents),
            "regret": last["regret"] / (steps * random_regret(mdp)) * 100,
            "value_error": last["greedy_abs_error"] / np.ptp(mdp.spec.value_range()) * 100,
            "coverage": last["coverage"] * 100,
        }
    )
    errors = [
        return_errors(ju.TrainedAgent.from_results(agent, results.sel(agent=name, seed=0)), mdp)
        for name, agent in agents.items()
        if with_returns
    ]
    return table.join(pd.DataFrame(errors))


def return_errors(trained: ju.TrainedAgent, mdp: ju.TabularMDP) -> dict[str, float]:
    """In percent, for one run: of the best actions' spread, of all pairs', and of state 0's shortfall."""
    spread = true_spread(mdp)
    live = np.flatnonzero(spread.any(1))
    best, returns = np.argmax(ju.solve(mdp).q_values, 1), [trained.returns(state) for state in live]
    errors = abs(np.array([x.std for x in returns if x is not None]) / spread[live] - 1) * 100
    assert returns[0] is not None
    shortfall = float((returns[0].mean - returns[0].cvar(RISK))[best[0]])
    return {
        "spread_error": errors[np.arange(len(live)), best[live]].mean(),
        "all_spread_error": errors.mean(),
        "cvar_error": abs(shortfall / true_shortfall(mdp) - 1) * 100,
    }


def run_tasks(
    build: Callable[[ju.TabularMDP], dict[str, Any]],
    chosen: Iterable[Task],
    seeds: int,
    steps: int,
    with_returns: Collection[str],
) -> pd.DataFrame:
    """`measure` on every task, with `return_errors` for the agents named."""
    tables = []
    for labels, mdp in chosen:
        agents = build(mdp)
        for is_named in (True, False):
            if some := {name: x for name, x in agents.items() if (name in with_returns) == is_named}:
                tables.append(measure(some, mdp, seeds, steps, is_named).assign(**labels))
    return pd.concat(tables)


def summarize(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Regret, as a percentage of random play's, has a geometric mean, and the rest a plain one."""
    means = {name: (name, "mean") for name in table if name.endswith(("error", "coverage"))}
    worst = {"worst_regret": ("regret", "max"), "worst_value_error": ("value_error", "max")}
    return table.groupby(by, sort=False).agg(regret=("regret", gmean), **means, **worst).reset_index()


def main(
    out: Path = Path("results/random-mdps"),
    repeats: int = 1,
    seeds: int = 16,
    steps: int = 100_000,
    agent: list[str] | None = None,
    sparse: bool = False,
) -> None:
    """Each repeat adds a task of every size and kind. Unless agents are named, most run only at 0.99."""
    output, names = Output(out), choose("agent", agent, AGENTS)

    def build(mdp: ju.TabularMDP) -> dict[str, Any]:
        return {x: ju.make_agent(x, mdp) for x in names if agent or x in BAYESIAN or mdp.discount > LONG}

    table = run_tasks(build, tasks(repeats, sparse), seeds, steps, with_returns=["bcql"])
    table.to_csv(out / "tasks.csv", index=False)
    output.table("summary", summarize(table[table["agent"].isin(BAYESIAN)], ["agent"]))
    output.table("long", summarize(table[table["discount"] > LONG], ["agent"]))


if __name__ == "__main__":
    run_script(main)

"""The values of a tabular MDP, in float64 on the host."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int
from scipy import sparse

from ..core import Environment, InputError
from ..core.errors import check_count, check_number, check_probabilities
from ..envs import TabularMDP
from ..envs.arrays import MAX_TABLE_ENTRIES
from ..envs.tabular import check_indices
from .chain import Chain
from .graphs import head_for
from .linear import SMALL
from .model import ROUNDING, Model, Pairs, Policy, Rounded, row_max
from .policy_iteration import iterate, undiscounted_start
from .value_iteration import modified_policy_iteration, value_iteration

CHEAP_SWEEPS = 20  # of value iteration first, which settle short episodes and most of any policy
MAX_SWEPT_HORIZON = 1000  # episodes that surely end within this many steps are swept to their end
WARM_START = 1e-6  # the accuracy, relative to the largest reward, to which a large MDP is swept first
TIE_MARGIN = 16  # rounding errors within which actions tie, since the tables themselves are rounded


class Solution(NamedTuple):
    """What `solve` finds. Given a horizon, each table has an axis of steps before that of states."""

    q_values: Float[np.ndarray, "*batch state action"]  # -inf for an unavailable action
    values: Float[np.ndarray, "*batch state"]
    policy: Int[np.ndarray, "*batch state"]  # it earns `values`, which at discount 1 an argmax may not
    gaps: Float[np.ndarray, "*batch state action"]  # max Q - Q, and exactly 0 for a tie within rounding


def solve(
    mdp: Environment,
    *,
    policy: Int[ArrayLike, "*#batch state"] | Float[ArrayLike, "*#batch state action"] | None = None,
    horizon: int | None = None,
    tolerance: float | None = None,
) -> Solution:
    """The solution of Q(s, a) = E[r + discount * max Q(s', .)], exact to each state's own rounding error.

    At discount 1 a value is the limit of the discounted ones. It is infinite where rewards or costs
    go on for ever, which is refused only if episodes start there. A loop whose rewards cancel to within
    their rounding is free. Time limits play no part.

    The method is policy iteration by gain and bias (Veinott 1969), with sparse factorisation, or a Krylov
    method where the factors would fill in. With a `tolerance` it is modified policy iteration with Anderson
    extrapolation, stopped by MacQueen's bounds, unless those close slowly or the discount is 1.

    Args:
        mdp: One tabular MDP, or a batch of sampled ones.
        policy: Evaluate this in place of the best one: an action for each state, or their probabilities.
            The result's `policy` then holds its likeliest actions.
        horizon: Count only this many steps. `values[t]` is then what the steps from t on are worth.
            Steps x states x actions may be at most 50 million.
        tolerance: Stop once every optimal value is proven to be within this, which is faster.

    Returns:
        `q_values`, `values`, a `policy` that earns them, and `gaps`. A gap is max Q - Q: exactly 0 for a
        tie within rounding, and infinite for an unavailable action.

    >>> from jaxrl_uncertainty import make_env
    >>> solve(make_env("bimodal-chain", discount=0.5)).q_values.ravel()
    array([0.5, 1. , 2. ])
    >>> solve(make_env("loop", discount=1), horizon=1000).values[0, 0]
    np.float64(400.0)
    """
    if not isinstance(mdp, TabularMDP):
        raise InputError(
            "solve needs one tabular MDP; draw it from a distribution with sample_env(env, seed), "
            "or from a changing one with env.at(step)"
        )
    model, (*batch, num_states, _, _) = Model(mdp), mdp.next_state.shape
    tolerance = 0.0 if tolerance is None else float(check_number("tolerance", tolerance, low=0))
    chances = None if policy is None else _read_policy(model, policy)
    if horizon is not None:
        limit = MAX_TABLE_ENTRIES // model.rewards.size
        steps = _finite_horizon(model, check_count("horizon", horizon, high=limit), chances)
        tables = (
            np.reshape(x, (len(x), *batch, num_states, *x[0].shape[1:])) for x in zip(*steps, strict=True)
        )
        return Solution(*(np.moveaxis(x, 0, len(batch)) for x in tables))
    found = _optimise(model, tolerance) if chances is None else _evaluate(model, chances)
    solution = Solution(*(x.reshape(*batch, num_states, *x.shape[1:]) for x in found))
    if chances is None:
        _check_starts(mdp, solution.values)
    return solution


def _optimise(model: Model, tolerance: float) -> Solution:
    episode = model.mdp.horizon
    is_short = episode is not None and episode <= MAX_SWEPT_HORIZON
    if not is_short and (np.asarray(model.mdp.discount) == 1).any():
        policy = undiscounted_start(model)
    elif not is_short and (tolerance or model.states_per_mdp > SMALL):
        rough = WARM_START * np.abs(model.rewards[model.available]).max()
        q_values, is_proven = modified_policy_iteration(model, tolerance or rough)
        if tolerance and is_proven:
            return _solution(model, Rounded(q_values, ROUNDING * np.abs(q_values)), q_values.argmax(1))
        policy = q_values.argmax(1) if is_proven else _informed_policy(model, q_values)
    else:
        q_values, values = value_iteration(model, CHEAP_SWEEPS + (episode or 0))
        policy = q_values.argmax(1)
        if values is not None:
            return _solution(model, model.back_up(model.rounded_rewards, values), policy)
    policy, gain, bias = iterate(model, policy, model.available)
    return _solution(model, _action_values(model, gain, bias), policy)


def _informed_policy(model: Model, q_values: Pairs) -> Policy:
    """The greedy policy. Where the sweeps have not yet told actions apart, it heads for where they have."""
    best = row_max(q_values)[:, None]
    tied = q_values >= best - TIE_MARGIN * ROUNDING * np.abs(best)
    informed = (model.available & ~tied).any(1, keepdims=True)
    return q_values.argmax(1) if informed.all() else head_for(model, tied & informed, q_values.argmax(1))


def _evaluate(model: Model, chances: Pairs) -> Solution:
    size = chances.size
    rows = np.arange(0, size + 1, model.num_actions)
    mix = sparse.csr_array((chances.ravel(), np.arange(size), rows), (model.num_states, size))
    chain = Chain(mix @ model.lookahead, mix @ model.stop.ravel(), model.states_per_mdp)
    gain, bias = chain.earnings(_average(model.rounded_rewards, chances).snapped())
    found = _solution(model, _action_values(model, gain, bias), chances.argmax(1))
    return found._replace(values=_total(gain, bias).value)


def _finite_horizon(model: Model, horizon: int, chances: Pairs | None) -> list[Solution]:
    """Backward induction. The first step comes first."""
    steps, values = [], Rounded(*np.zeros((2, model.num_states)))
    for _ in range(horizon):
        q_values = model.back_up(model.rounded_rewards, values)
        policy = (np.where(model.available, q_values.value, -np.inf) if chances is None else chances).argmax(
            1
        )
        values = _average(
            q_values, np.arange(model.num_actions) == policy[:, None] if chances is None else chances
        )
        steps.append(_solution(model, q_values, policy)._replace(values=values.value))
    return steps[::-1]


def _average(table: Rounded, chances: Pairs) -> Rounded:
    return Rounded(*(np.einsum("sa,sa->s", chances, x) for x in table))


def _action_values(model: Model, gain: Rounded, bias: Rounded) -> Rounded:
    q_values = model.back_up(model.rounded_rewards, bias)
    if not gain.value.any():
        return q_values
    return _total(model.back_up(Rounded(np.zeros(1), np.zeros(1)), gain).snapped(), q_values)


def _total(gain: Rounded, bias: Rounded) -> Rounded:
    """The limit of gain / (1 - discount) + bias."""
    value = np.where(gain.value == 0, bias.value, np.copysign(np.inf, gain.value))
    return Rounded(value, np.where(gain.value == 0, bias.error, 0))


def _solution(model: Model, rounded: Rounded, policy: Policy) -> Solution:
    q_values, unavailable = rounded.value.copy(), ~model.available
    q_values[unavailable] = -np.inf
    values = row_max(q_values)
    with np.errstate(invalid="ignore"):  # equal infinities give NaN, which counts as a tie
        gaps = values[:, None] - q_values
    margin = rounded.error + rounded.error.take(model.chosen(policy))[:, None]
    gaps[~(gaps > TIE_MARGIN * margin)] = 0
    gaps[unavailable] = np.inf
    return Solution(q_values, values, policy, gaps)


def _read_policy(model: Model, policy: Any) -> Pairs:
    """Each action's probability in each state."""
    *states, num_actions = shape = model.mdp.next_state.shape[:-1]
    given = np.asarray(policy)
    is_table = given.shape[-2:] == shape[-2:] and (given.dtype.kind != "i" or given.shape != tuple(states))
    if is_table:
        chances = check_probabilities("policy", given)
    else:
        chances = 1.0 * (check_indices("policy", given, num_actions - 1)[..., None] == np.arange(num_actions))
    if chances.shape not in (shape, shape[-2:]):
        raise InputError(f"policy must have shape {states} or {list(shape)}, not {list(given.shape)}")
    chances = np.broadcast_to(chances, shape).reshape(-1, num_actions)
    if chances[~model.available].any():
        state, action = np.argwhere((chances > 0) & ~model.available)[0]
        raise InputError(
            f"policy takes action {action} in state {state % shape[-2]}, where it is unavailable"
        )
    return chances


def _check_starts(mdp: TabularMDP, values: np.ndarray) -> None:
    at_start = np.take_along_axis(values, np.asarray(mdp.start_states), -1)
    unbounded = np.isinf(at_start) & (np.diff(np.asarray(mdp.start_cumulative), prepend=0) > 0)
    if unbounded.any():
        state, value = np.asarray(mdp.start_states)[unbounded][0], at_start[unbounded][0]
        raise InputError(
            f"episodes start in state {state}, whose value is {value} at discount 1; lower the discount"
        )

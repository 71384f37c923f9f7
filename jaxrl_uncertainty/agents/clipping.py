"""Tell users when their own support cuts off real returns. The agent never sees what is computed here."""

import warnings

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from ..core import Agent, Problem
from ..core.errors import check_support
from ..core.tracing import is_traced
from ..envs import sample_env
from ..envs.scoring import underlying_mdp
from ..exact.distributions import sample_returns

MAX_CLIPPED = 0.01  # as a share of the returns, and as the shift in their mean over the support's width
TRIAL_ENVIRONMENTS = 32


class ClippingWarning(UserWarning):
    """A support leaves out returns that really occur, so the values learnt on it are biased.

    `make_agent` warns if over 1% of sampled optimal-play returns lie outside a support that you give, or if
    a few lie far enough outside to move the mean by 1% of its width. The agent sees nothing of this check.
    """


def warn_if_clipped(support: Float[ArrayLike, " 2"], returns: Float[ArrayLike, " sample"]) -> None:
    """Warn if many of `returns` lie outside `support`, or a few lie far outside."""
    (low, high), returns = check_support(support), np.asarray(returns)
    excess = np.abs(returns - returns.clip(low, high)) / (high - low)
    share = np.mean(excess > 1e-6)
    if max(share, excess.mean()) > MAX_CLIPPED:
        warnings.warn(
            f"support ({low:g}, {high:g}) clips {100 * share:.3g}% of returns, which run from "
            f"{returns.min():.4g} to {returns.max():.4g}, so values will be biased; widen it or leave it out",
            ClippingWarning,
            stacklevel=4,
        )


def check_own_support(agent: Agent, env: Problem, discount: float | None) -> None:
    """Compare the agent's `support`, if it keeps one, with the returns of an action and then optimal play."""
    if is_traced(env, discount):
        return
    for path, support in jax.tree.leaves_with_path(agent):
        if jax.tree_util.keystr(path).endswith(".support") and isinstance(support, np.ndarray):
            with jax.core.eval_context():  # the agent may be built inside `jit`, for its other settings
                sample = underlying_mdp(jax.device_get(sample_env(env, np.arange(TRIAL_ENVIRONMENTS))))
            if sample is not None:
                returns = sample_returns(sample, env.spec.discount if discount is None else discount)
                warn_if_clipped(support, returns)

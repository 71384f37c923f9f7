"""The log probability that each action's draw is the highest, when the draws are independent."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Bool, Float

from .choice import argmax_probs
from .special import safe_log, safe_sqrt
from .student_t import student_t_cdf
from .vpi import gaussian_cdf

KNOTS = np.sinh(np.linspace(-3.5, 3.5, 64))  # about each action's mean, in units of its scale
MAX_NODES = 8  # of Gauss and Legendre's rule, which is then exact for ties among 16 actions
TAIL_START, TAIL_END = -5.0, -8.0  # log probabilities between which the rule for tails takes over
TAIL_NODES = np.linspace(-4.5, 4.5, 41)  # their sinh, in widths of the integrand's peak
SHARPEST = 100.0  # the most that a rival's standard deviation is taken to be below the action's own
NEWTON_STEPS = 8

PerAction = Float[Array, " action"]
Available = Bool[Array, " action"] | None


def gaussian_log_probs(mean: PerAction, std: PerAction, available: Available) -> PerAction:
    if len(mean) == 2:
        gap, spread = mean - mean[::-1], safe_sqrt((std**2).sum())
        exact = log_ndtr(gap / jnp.where(spread > 0, spread, 1))
        both = jnp.where(spread > 0, exact, safe_log(argmax_probs(mean)))
        return both if available is None else jnp.where(available.all(), both, jnp.log(1.0 * available))
    offered = jnp.ones(len(mean), bool) if available is None else jnp.asarray(available)
    bulk = _from_cdfs(gaussian_cdf(_gaps_to_knots(mean, std), std), available)
    tail = _gaussian_tails(mean, jnp.where(std > 0, std, 1), std, offered)
    has_tail = offered & (std > 0)
    floored = jnp.where(bulk > TAIL_END, bulk, TAIL_END)
    weight = jnp.minimum((floored - TAIL_END) / (TAIL_START - TAIL_END), 1)
    return jax.nn.log_softmax(jnp.where(has_tail, weight * floored + (1 - weight) * tail, bulk))


def student_t_log_probs(loc: PerAction, scale: PerAction, dof: PerAction, available: Available) -> PerAction:
    return _from_cdfs(student_t_cdf(_gaps_to_knots(loc, scale), scale, dof), available)


def discrete_log_probs(
    points: Float[Array, "action point"], probs: Float[Array, "action point"], available: Available
) -> PerAction:
    points, probs = jax.lax.sort((points, probs), num_keys=1)
    below = jnp.cumulative_sum(probs, axis=-1, include_initial=True) / probs.sum(-1, keepdims=True)
    ranks = jax.vmap(lambda own: jnp.searchsorted(own, jnp.sort(points.ravel()), "right"))(points)
    return _from_cdfs(jnp.take_along_axis(below, ranks, -1).T, available)


def _from_cdfs(cdf: Float[Array, "point action"], available: Available) -> PerAction:
    """From the actions' distribution functions at rising points.

    An action's chance is the integral of the product of the others' functions against its own. Between points
    they are all taken to rise in step. For discrete distributions that is exact, and shares out ties.
    """
    if available is not None:  # an unavailable action's draw lies below a new first point, and no other does
        cdf = jnp.where(available, jnp.pad(cdf, ((1, 0), (0, 0))), 1)
    num_actions = cdf.shape[1]
    nodes, weights = np.polynomial.legendre.leggauss(min((num_actions + 1) // 2, MAX_NODES))
    ones = jnp.ones_like(cdf[:1])
    below, above = jnp.concatenate([0 * ones, cdf]), jnp.concatenate([cdf, ones])
    between = below + jnp.asarray((nodes + 1) / 2, cdf.dtype)[:, None, None] * (above - below)
    earlier = jnp.cumulative_prod(between[..., :-1], axis=-1, include_initial=True)
    later = jnp.cumulative_prod(between[..., :0:-1], axis=-1, include_initial=True)[..., ::-1]
    probs = (jnp.asarray(weights, cdf.dtype)[:, None, None] * earlier * later * (above - below)).sum((0, 1))
    return safe_log(jnp.maximum(probs, 0) / probs.sum())


def _gaps_to_knots(
    mean: Float[Array, " action"], scale: Float[Array, " action"]
) -> Float[Array, "point action"]:
    """How far above each mean lie the knots of all the actions, in rising order."""
    mean = mean - jax.lax.stop_gradient(mean.max())
    info = jnp.finfo(mean.dtype)
    just_below = mean - (info.eps * jnp.abs(mean) + info.tiny)  # to resolve a value that is known exactly
    knots = jnp.append(mean + scale * jnp.asarray(KNOTS, mean.dtype)[:, None], just_below)
    return jnp.sort(knots)[:, None] - mean


def _gaussian_tails(mean: PerAction, own_std: PerAction, std: PerAction, offered: Array) -> PerAction:
    """The same integral in logarithms, on nodes about its peak, for chances that differences would lose.

    Given that an action's draw is z standard deviations up, it beats each rival with chance
    Phi(offset + slope * z). The integrand is log-concave, so Newton's method finds its peak.
    """
    is_rival = offered & ~jnp.eye(len(mean), dtype=bool)
    rival_std = jnp.maximum(std, own_std[:, None] / SHARPEST)
    offset, slope = (mean[:, None] - mean) / rival_std, own_std[:, None] / rival_std

    def newton_step(_: int, carry: tuple[PerAction, PerAction]) -> tuple[PerAction, PerAction]:
        z = carry[0]
        x, rate = jax.lax.stop_gradient((offset + slope * z[:, None], slope * is_rival))
        hazard = (
            (jnp.sqrt(x**2 + 8 / np.pi) - x) / 2 * jnp.exp(-(jnp.maximum(x, 0) ** 2) / 2)
        )  # about pdf / cdf
        curvature = 1 + (rate**2 * jnp.clip(hazard * (x + hazard), 1.0 * (x < -10), 1)).sum(1)
        return z + ((rate * hazard).sum(1) - z) / curvature, jax.lax.rsqrt(curvature)

    peak, width = jax.lax.fori_loop(0, NEWTON_STEPS, newton_step, (jnp.zeros_like(offset[0]),) * 2)
    nodes = jnp.asarray(TAIL_NODES, offset.dtype)[:, None]
    z, weights = peak + width * jnp.sinh(nodes), width * jnp.cosh(nodes) * (nodes[1] - nodes[0])
    beats_all = jnp.where(is_rival, log_ndtr(offset + slope * z[..., None]), 0).sum(-1)
    return jax.nn.logsumexp(jax.scipy.stats.norm.logpdf(z) + beats_all + jnp.log(weights), axis=0)

"""Bayesian Q-learning's updates of a normal-gamma belief (Dearden, Friedman and Russell 1998)."""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import leading_index, runs_last, total
from .arguments import as_floats
from .special import add_unbiased
from .student_t import student_t_density, student_t_reach

NODES = 56
MIN_SHAPE = 1.001  # the return has a variance only above 1


class NormalGamma(NamedTuple):
    """A return is N(mu, 1 / tau), where tau ~ Gamma(shape, rate) and mu ~ N(mean, 1 / (count * tau))."""

    mean: Any
    count: Any  # type: ignore[assignment]  # it hides tuple.count
    shape: Any
    rate: Any

    @property
    def return_scale(self) -> Array:
        """A return is Student-t about `mean` with this scale, and 2 * shape degrees of freedom."""
        return jnp.sqrt(self.rate / self.shape * (1 + 1 / self.count))


def normal_gamma_mixture_update(
    belief: NormalGamma,
    reward: Float[ArrayLike, ""],
    discount: Float[ArrayLike, ""],
    next_belief: NormalGamma,
) -> NormalGamma:
    """The normal-gamma closest in KL divergence to the mixture of posteriors (Dearden et al. 1998).

    The mixture is over the successor's return x, of the posterior after seeing reward + discount * x.
    A terminal transition has discount 0. Shapes must be at least 1, and the result's is kept above 1.

    It integrates by a 56-node trapezoid rule. The tests hold each increment to 1% of adaptive quadrature,
    plus rounding, for counts from 1 to 3,000, shapes from 1.1 to 3,000, and spreads up to 100 times apart.

    Args:
        belief: About the return of the action taken. Each field is one number.
        reward: What it paid.
        discount: From 0 to 1.
        next_belief: About the return of the successor's best action.

    Returns:
        The updated belief.

    >>> prior = NormalGamma(mean=4.59, count=2.95, shape=1.51, rate=9.68)
    >>> [round(float(x), 3) for x in normal_gamma_mixture_update(prior, 1.0, 0.99, prior)]
    [4.752, 2.96, 1.505, 9.76]
    """
    numbers = as_floats(*belief, reward, discount, *next_belief)
    chex.assert_rank(numbers, 0)
    belief, next_belief = NormalGamma(*numbers[:4]), NormalGamma(*numbers[6:])
    increment = _compiled_mixture_increment(belief, *numbers[4:6], next_belief)
    return add_increment(belief, increment, jnp.float32(0.5))


def add_increment(belief: NormalGamma, increment: NormalGamma, draw: Float[Array, ""]) -> NormalGamma:
    """The sum, rounded by a uniform draw so that float32 keeps learning, and never to zero or below."""
    mean, count, shape, rate = (add_unbiased(x, dx, draw) for x, dx in zip(belief, increment, strict=True))
    eps = jnp.finfo(mean.dtype).eps
    return NormalGamma(
        mean,
        jnp.maximum(count, eps * belief.count),
        jnp.maximum(shape, MIN_SHAPE),
        jnp.maximum(rate, eps * belief.rate),
    )


def toward_prior(belief: NormalGamma, prior: NormalGamma, kept: Float[Array, "..."]) -> NormalGamma:
    """The posterior if each observation had the weight `kept`: belief^kept * prior^(1 - kept), normalised."""
    own, given = kept * belief.count, (1 - kept) * prior.count
    count, gap = own + given, prior.mean - belief.mean
    return NormalGamma(
        belief.mean + given / count * gap,
        count,
        kept * belief.shape + (1 - kept) * prior.shape,
        kept * belief.rate + (1 - kept) * prior.rate + own * given / count * gap**2 / 2,
    )


def moment_increment(
    belief: NormalGamma, reward: Float[Array, ""], discount: Float[Array, ""], next_belief: NormalGamma
) -> NormalGamma:
    """The change from counting the target's mean and variance as one whole observation."""
    error = reward + discount * next_belief.mean - belief.mean
    variance = (discount * next_belief.return_scale) ** 2 * next_belief.shape / (next_belief.shape - 1)
    step, one = error / (belief.count + 1), jnp.ones_like(error)
    return NormalGamma(step, one, one / 2, (variance + belief.count * step * error) / 2)


@runs_last
def mixture_increment(
    belief: NormalGamma,
    reward: Float[Array, "*runs"],
    discount: Float[Array, "*runs"],
    successor: NormalGamma,
) -> NormalGamma:
    """The change that the mixture update makes, in a form that does not cancel as evidence grows."""
    mean, count, shape, rate = belief
    # In this unit, a target at distance d from the mean multiplies the rate by 1 + d^2.
    unit = jnp.sqrt(2 * rate * (1 + 1 / count))
    centre = (reward + (discount * successor.mean - mean)) / unit
    spread = discount * successor.return_scale / unit
    x, weight = _nodes(2 * successor.shape, centre, spread)

    # Each posterior's mean precision, as a ratio to that of the posterior at the centre.
    offset = spread * x
    damping = 1 / (1 + (centre + offset) ** 2)
    ratio, excess = (1 + centre**2) * damping, -offset * (2 * centre + offset) * damping
    terms = (ratio, excess, ratio * offset, ratio * offset**2, _above_log(excess, ratio))
    mass = total(weight)
    mean_ratio, mean_excess, first, second, gap = (total(weight * term) / mass for term in terms)

    inflation = 2 * (shape + 0.5) / count * (second - first**2 / mean_ratio) / (1 + centre**2)
    shape_loss = _shape_loss(shape + 0.5, jnp.maximum(gap - _above_log(mean_excess, mean_ratio), 0))
    return NormalGamma(
        unit * (centre + first / mean_ratio) / (count + 1),
        (1 - count * inflation) / (1 + inflation),
        0.5 - shape_loss,
        rate * (centre**2 - (1 + centre**2) * shape_loss / (shape + 0.5) - mean_excess) / mean_ratio,
    )


_compiled_mixture_increment = jax.jit(mixture_increment)


def _nodes(dof: Array, centre: Array, spread: Array) -> tuple[Float[Array, "node *runs"], Array]:
    """Nodes and unnormalised weights for Student's x in an integrand of 1 / (1 + (centre + spread x)^2).

    That factor has a peak, which may be far narrower than the density. A trapezoid rule in
    u = asinh(x) + asinh((x - peak) / width) resolves both, and x follows from u by a quadratic.
    """
    width = 1 / jnp.maximum(spread, 1e-6 * (1 + jnp.abs(centre)))
    peak, side = jnp.abs(centre) * width, jnp.where(centre > 0, -1, 1)
    reach = student_t_reach(dof)
    low, high = (end + jnp.arcsinh((jnp.sinh(end) - peak) / width) for end in (-reach, reach))
    node = leading_index(jnp.empty((NODES, *dof.shape)))
    exp_u = jnp.exp(low + node * ((high - low) / (NODES - 1)))
    falling, rising = width / exp_u, width * exp_u
    root = (peak + jnp.sqrt(peak**2 + (1 + falling) * (1 + rising))) / (1 + falling)  # exp(asinh(x))
    x = (root - 1 / root) / 2
    du_dx = 1 / (root + 1 / root) + 1 / (rising / root + falling * root)
    return side * x, student_t_density(x, dof) / du_dx


def _above_log(excess: Array, ratio: Array) -> Array:
    """excess - log(ratio), where ratio = 1 + excess, by the series for atanh where that would cancel."""
    s = excess / (1 + ratio)
    series = s * (excess - 2 * s * s * (1 / 3 + s * s * (1 / 5 + s * s * (1 / 7))))
    return jnp.where(jnp.abs(s) < 0.1, series, excess - jnp.log(ratio))


def _shape_loss(shape: Array, jensen_gap: Array) -> Array:
    """How far the shape must fall for log(shape) - digamma(shape) to rise by the gap, up to the floor."""
    remainder = _reciprocal_remainder(shape)
    reciprocal = shape - 1 / 6 + remainder
    leading = 2 * jensen_gap * reciprocal**2 / (1 + 2 * jensen_gap * reciprocal)
    loss = leading
    for _ in range(4):  # each step gains a factor of 30 or more
        loss = leading + (_reciprocal_remainder(jnp.maximum(shape - loss, MIN_SHAPE)) - remainder)
    return jnp.minimum(loss, shape - MIN_SHAPE)


def _reciprocal_remainder(x: Array) -> Array:
    """1 / (2 (log(x) - digamma(x))) - x + 1/6, about 1 / (36 x). A rational fit, within 1e-7 for x >= 1."""
    top = (x + 1.2668158369) * x + 0.9360702907
    return top / (36 * (((x + 0.8343647688) * x + 0.7335971751) * x + 0.1367499976))

"""The Dirichlet closest to a mixture of Dirichlet posteriors (Antonov and Dayan 2024, Theorem 1)."""

import abc

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, polygamma
from jaxtyping import Array, ArrayLike, Float

from ..backend.batching import runs_last, total
from .arguments import as_floats
from .projection import Target, bellman_target, expect_over_counts
from .special import digamma_above_chord, exp_digamma_remainder, inverse_digamma, remainder_change

SETTLED = 1e-15  # a step in rho that is too small to divide by, in a derivative
REMAINDER_SLOPE = 0.7  # fitted: the share of the remainders by which the slope of the miss falls short
MIN_CONCENTRATION = 0.5  # where the fits in special.py end


class DirichletSolver(eqx.Module):
    """A way to find the change in concentration that one mixture update makes."""

    @abc.abstractmethod
    def increment(self, concentration: Float[Array, " atom"], target: Target) -> Float[Array, " atom"]: ...


class IncrementSolver(DirichletSolver):
    """Solves Theorem 1 for the increment, at fixed cost and with the same accuracy at any evidence.

    The tests hold it within 1e-4 * max(1, |increment|), plus rounding, of a 30-digit solution, for 2 to 101
    atoms, totals up to 100,000 and any discount. At a given discount its cost is linear in the atoms:
    for each, a BCQL update takes about 300 arithmetic operations, 17 divisions and three scalar gathers.
    """

    def increment(self, concentration: Float[Array, " atom"], target: Target) -> Float[Array, " atom"]:
        return _solve_increment(concentration, target)


class MinkaSolver(DirichletSolver):
    """Theorem 1 as printed: Minka's (2000) iteration on the Newton inverse of digamma.

    It stops when no parameter moves by `tolerance`, or at `max_iterations`. Steps shrink as the
    total concentration grows, so above about 1,000 it stops short of the solution.
    """

    tolerance: Float[ArrayLike, ""] = eqx.field(default=1e-5, converter=np.float64)
    max_iterations: int = eqx.field(default=1000, static=True)

    def fit(
        self, expected_log: Float[ArrayLike, " atom"], initial: Float[ArrayLike, " atom"] | None = None
    ) -> Float[Array, " atom"]:
        """The concentration of the Dirichlet whose E[log p] is `expected_log`.

        >>> MinkaSolver().fit(jnp.array([-1.5, -0.5])).round(2)
        Array([1., 2.], dtype=float32)
        """
        expected_log = jnp.asarray(expected_log)
        start = jnp.ones_like(expected_log) if initial is None else jnp.asarray(initial, expected_log.dtype)
        chex.assert_rank([expected_log, start], 1)
        fixed_log = jax.lax.stop_gradient(expected_log)

        def unfinished(carry: tuple) -> Array:
            _, change, iteration = carry
            return (change >= self.tolerance) & (iteration < self.max_iterations)

        def iterate(carry: tuple) -> tuple:
            old, _, iteration = carry
            new = inverse_digamma(digamma(old.sum()) + fixed_log)
            return new, jnp.abs(new - old).max(), iteration + 1

        first = (jax.lax.stop_gradient(start), jnp.array(jnp.inf, start.dtype), 0)
        solution = jax.lax.while_loop(unfinished, iterate, first)[0]
        # Implicit differentiation: a change of exactly 0, times the inverse of the equation's Jacobian.
        # That is diag(trigamma(alpha)) - trigamma(total), inverted by Sherman and Morrison's formula.
        change, inverse = expected_log - fixed_log, 1 / polygamma(1, solution)
        coupling = (inverse * change).sum() / (1 / polygamma(1, solution.sum()) - inverse.sum())
        return solution + inverse * (change + coupling)

    def increment(self, concentration: Float[Array, " atom"], target: Target) -> Float[Array, " atom"]:
        count, jensen_gap = runs_last(_count_and_jensen_gap)(concentration, target)
        mean = concentration + count
        fitted = self.fit(digamma(mean) + jensen_gap - digamma(mean.sum()), concentration)
        return jnp.where(target.slope == 0, count, fitted - concentration)


def dirichlet_mixture_update(
    concentration: Float[ArrayLike, " atom"],
    atoms: Float[ArrayLike, " atom"],
    reward: Float[ArrayLike, ""],
    discount: Float[ArrayLike, ""],
    next_probs: Float[ArrayLike, " atom"],
    solver: DirichletSolver | None = None,
) -> Float[Array, " atom"]:
    """BCQL's update of one belief, before its floor at 1 (Antonov and Dayan 2024, section 3.3).

    Had the successor's return been atoms[j], the posterior would add the projected unit count of
    reward + discount * atoms[j]. The result is the Dirichlet closest in KL divergence to the mixture
    of these posteriors, weighted by `next_probs`. A terminal transition has discount 0.

    Args:
        concentration: Of the Dirichlet, at least 1/2 for each atom.
        atoms: Evenly spaced, increasing returns.
        reward: What the action paid.
        discount: From 0 to 1.
        next_probs: The predicted distribution of the successor's return.
        solver: `IncrementSolver` by default.

    Returns:
        The new concentration. Input outside those ranges raises ValueError, or gives NaN if it is traced.

    >>> next_probs = jnp.array([0.4, 0.3, 0.2, 0.1])
    >>> updated = dirichlet_mixture_update(jnp.arange(1.0, 5.0), jnp.arange(4.0), 0.25, 0.9, next_probs)
    >>> [round(x, 3) for x in updated.tolist()]
    [1.162, 2.164, 2.981, 3.781]
    """
    arguments = as_floats(concentration, atoms, reward, discount, next_probs)
    chex.assert_rank(arguments, [1, 1, 0, 0, 1])
    chex.assert_equal_shape([x for x in arguments if x.ndim])
    updated, checks = _checked_update(solver or IncrementSolver(), *arguments)
    for requirement, holds in checks.items():
        if not isinstance(holds, jax.core.Tracer) and not holds:
            raise ValueError(f"dirichlet_mixture_update needs {requirement}")
    return updated


@jax.jit
def _checked_update(
    solver: DirichletSolver, concentration: Array, atoms: Array, reward: Array, discount: Array, probs: Array
) -> tuple[Array, dict[str, Array]]:
    spacings = jnp.diff(atoms)
    slack = 1e-3 * spacings.mean() + 4 * jnp.finfo(atoms.dtype).eps * jnp.abs(atoms).max()
    checks = {
        "evenly spaced, increasing atoms": (spacings.min() > 0) & (jnp.ptp(spacings) <= slack),
        f"concentrations of at least {MIN_CONCENTRATION}": concentration.min() >= MIN_CONCENTRATION,
        "a discount in [0, 1]": (discount >= 0) & (discount <= 1),
    }
    increment = solver.increment(
        concentration, bellman_target(atoms[:: len(atoms) - 1], reward, discount, probs)
    )
    return jnp.where(jnp.array(list(checks.values())).all(), concentration + increment, jnp.nan), checks


def _count_and_jensen_gap(concentration: Array, target: Target) -> tuple[Array, Array]:
    """E[c] and E[digamma(alpha + c)] - digamma(alpha + E[c]), for a target projected onto the atoms as c."""
    count, mean_above_chord = expect_over_counts(target, digamma_above_chord, concentration)
    return count, jnp.where(
        target.slope == 0, 0, mean_above_chord - digamma_above_chord(concentration, count)
    )


@runs_last
def _solve_increment(concentration: Float[Array, "atom *runs"], target: Target) -> Float[Array, "atom *runs"]:
    """alpha' - alpha, where Dirichlet(alpha') has the expected logarithms of the mixture of posteriors:

    digamma(alpha') - digamma(total') = E[digamma(alpha + c)] - digamma(total + 1), over unit counts c.
    With mean = alpha + E[c], the expectation is digamma(mean) plus a small Jensen gap. In terms of
    phi = exp(digamma), the equation is phi(alpha') = phi(mean) exp(gap) (1 + rho), where the one unknown,
    rho, is the share by which phi of the total grows. As phi(x) = x - 1/2 + a small remainder, each
    atom's step follows from rho with no cancellation. The steps must add up to the total's, which fixes it.
    """
    count, jensen_gap = _count_and_jensen_gap(concentration, target)
    mean = concentration + count
    mean_total = total(mean)
    remainder, total_remainder = exp_digamma_remainder(mean), exp_digamma_remainder(mean_total)
    phi, phi_total = mean - 0.5 + remainder, mean_total - 0.5 + total_remainder
    shrinkage = phi * _expm1_near_zero(jensen_gap)
    loss, remainders = total(shrinkage), total(remainder)
    slope = (len(mean) - 1) / 2 - remainders + total_remainder - loss

    def solve_given(rho: Array) -> tuple[Array, Array]:
        """Each atom's step if exp(digamma(total)) grows by the share rho, and how far they miss that."""
        change = shrinkage + rho * (phi + shrinkage)
        correction = remainder_change(phi, change)
        total_correction = remainder_change(phi_total, phi_total * rho)
        return change - correction, rho * slope - loss + total(correction) - total_correction

    # The miss is nearly linear in rho, with a known slope where the remainders are small.
    previous = loss / slope
    previous_miss = solve_given(previous)[1]
    rho = previous - previous_miss / (slope - REMAINDER_SLOPE * remainders)
    for _ in range(2 if len(mean) < 6 else 1):  # rho is at most about 1 / atoms
        miss = solve_given(rho)[1]
        is_settled = jnp.abs(rho - previous) < SETTLED
        secant = (miss - previous_miss) / jnp.where(is_settled, 1, rho - previous)
        # Once rho has converged the secant is rounding noise, so keep it near the known slope.
        secant = jnp.clip(jnp.where(is_settled, slope, secant), 0.5 * slope, slope)
        previous, previous_miss, rho = rho, miss, rho - miss / secant
    return count + solve_given(rho)[0]


def _expm1_near_zero(x: Array) -> Array:
    """A Pade approximant, to a relative 3e-6 on [-0.45, 0], which holds every Jensen gap."""
    return x * (1 + x * x * (1 / 60)) / (1 + x * (x * (0.1 - x * (1 / 120)) - 0.5))

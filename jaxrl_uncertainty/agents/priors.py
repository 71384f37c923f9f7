"""One prior over returns, in the form that each belief needs (Antonov and Dayan 2024, appendix D)."""

import dataclasses
import functools
from typing import Any

import numpy as np
from jaxtyping import Float

from ..core import InputError, Problem
from ..core.errors import check_name, check_numbers, require
from ..core.tracing import array_module, is_traced
from ..exact import meta_prior

PRIOR_ATOMS = 50  # that carry a named prior, for beliefs with no atoms of their own


def spaced_atoms(support: np.ndarray, count: int) -> Float[np.ndarray, " atom"]:
    return array_module(support).linspace(support[0], support[1], count)


def prior_probabilities(env: Problem, atoms: np.ndarray, prior: Any) -> np.ndarray:
    """Return probabilities, shaped [state or 1, action or 1, atom], from a name or from weights."""
    if isinstance(prior, str):
        check_name("prior", prior, ["uniform", "meta", "pooled-meta"])
        if prior == "uniform":
            return np.full((1, 1, len(atoms)), 1 / len(atoms))
        if is_traced(atoms):
            raise InputError(
                "a meta-prior is computed on the host, so its support cannot be traced; give one"
            )
        per_pair = _remembered_meta_prior(_Same(id(env), env), tuple(atoms))
        return per_pair if prior == "meta" else per_pair.mean((0, 1), keepdims=True)
    weights = check_numbers("prior", prior, low=0)
    shapes = [atoms.shape, (env.spaces.num_states, env.spaces.num_actions, len(atoms))]
    message = f"prior must hold weights, not all zero, of shape {shapes[0]} or {shapes[1]}"
    require(weights.shape in shapes and weights.any(-1), message)
    return array_module(weights).array(weights / weights.sum(-1, keepdims=True), ndmin=3)


def prior_moments(
    env: Problem, support: np.ndarray, prior: Any
) -> tuple[Float[np.ndarray, "#state #action"], Float[np.ndarray, "#state #action"]]:
    """The mean and variance of the return."""
    return moments(*_on_own_atoms(env, support, prior))


def moments(atoms: np.ndarray, probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each distribution on `atoms`."""
    mean = (probs * atoms).sum(-1)
    return mean, (probs * (atoms - mean[..., None]) ** 2).sum(-1)


def prior_quantiles(
    env: Problem, support: np.ndarray, prior: Any, count: int
) -> Float[np.ndarray, "#state #action quantile"]:
    """The return's quantiles at evenly spaced levels: the point to which quantile regression converges."""
    atoms, probs = _on_own_atoms(env, support, prior)
    levels = (np.arange(count) + 0.5) / count
    xp = array_module(atoms, probs)
    return xp.asarray(atoms)[xp.apply_along_axis(xp.searchsorted, -1, probs.cumsum(-1), levels)]


def _on_own_atoms(env: Problem, support: np.ndarray, prior: Any) -> tuple[np.ndarray, np.ndarray]:
    shape = () if isinstance(prior, str) else check_numbers("prior", prior).shape
    atoms = spaced_atoms(support, max(shape[-1], 2) if shape else PRIOR_ATOMS)
    return atoms, prior_probabilities(env, atoms, prior)


@dataclasses.dataclass(frozen=True)
class _Same:
    """Lets a cache know an environment again. Its arrays make the environment itself unhashable."""

    identity: int
    env: Problem = dataclasses.field(compare=False)


@functools.lru_cache(maxsize=16)
def _remembered_meta_prior(same: _Same, atoms: tuple[float, ...]) -> np.ndarray:
    """Solving 1,000 samples for each of a search's candidates would take longer than running them."""
    probs = meta_prior(same.env, np.array(atoms))
    probs.flags.writeable = False
    return probs

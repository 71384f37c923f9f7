"""Bootstrap intervals for trimmed means, at a cost that hardly grows with the number of runs."""

import functools

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, ndtri, stdtrit

RESAMPLES = 4000
MAX_BLOCKS = 1000  # more units than this are pooled at random into blocks, which are as independent
MAX_BINS = 400  # of neighbouring values, which are trimmed together


def bootstrap_interval(
    values: Float[np.ndarray, "unit run"], confidence: float, trim: float = 0.0
) -> tuple[float, float, float]:
    """The mean without the share `trim` at each end, and its interval. NaN is left out.

    Units are resampled whole and weigh the same. The interval is bias-corrected and accelerated (BCa),
    then stretched by the ratio of Student's interval to the normal one, since few units make it too narrow.
    """
    values = values[~np.isnan(values).all(1)]
    if not len(values):
        return np.nan, np.nan, np.nan
    unit, run = np.nonzero(~np.isnan(values))
    order = np.argsort(values[unit, run])
    unit, sample = unit[order], values[unit, run][order]
    weight = 1 / np.bincount(unit)[unit]
    estimate = float(_trimmed_mean(weight, weight * sample, trim))
    if len(values) == 1:
        return estimate, np.nan, np.nan

    blocks, bins = min(len(values), MAX_BLOCKS), min(len(sample), MAX_BINS) if trim else 1
    block = np.random.default_rng(0).permutation(len(values))[unit] % blocks
    cell = block * bins + np.arange(len(sample)) * bins // len(sample)
    mass, moment = (
        np.bincount(cell, x, blocks * bins).reshape(blocks, bins)
        for x in (weight, weight * (sample - estimate))
    )
    centre = _trimmed_mean(mass.sum(0), moment.sum(0), trim)
    errors = _trimmed_mean(_resamples(blocks) @ mass, _resamples(blocks) @ moment, trim) - centre
    left_out = _trimmed_mean(mass.sum(0) - mass, moment.sum(0) - moment, trim)

    tails = np.array([1 - confidence, 1 + confidence]) / 2
    stretch = stdtrit(blocks - 1, tails[1]) / ndtri(tails[1]) * np.sqrt(blocks / (blocks - 1))
    low, high = estimate + stretch * np.quantile(errors, _corrected(tails, errors, left_out))
    return estimate, low, high


def _trimmed_mean(
    mass: Float[np.ndarray, "*resample bin"], moment: Float[np.ndarray, "*resample bin"], trim: float
) -> Float[np.ndarray, "*resample"]:
    """From the weight and weighted sum of each bin, in rising order. A bin on a cut counts in part."""
    total = mass.sum(-1, keepdims=True)
    kept = np.diff(mass.cumsum(-1).clip(trim * total, (1 - trim) * total), prepend=trim * total)
    return (kept * moment / np.where(mass > 0, mass, 1)).sum(-1) / kept.sum(-1)


def _corrected(
    tails: Float[np.ndarray, " 2"],
    errors: Float[np.ndarray, " resample"],
    left_out: Float[np.ndarray, " block"],
) -> Float[np.ndarray, " 2"]:
    """BCa's quantile levels, from the resamples' errors and the jackknife's estimates."""
    ties = np.abs(errors) <= 1e-9 * errors.std()
    bias = ndtri(np.where(ties, 0.5, errors < 0).mean().clip(0.1, 0.9))
    influence = left_out.mean() - left_out
    influence /= np.linalg.norm(influence) or 1
    shifted = bias + ndtri(tails)
    return ndtr(bias + shifted / (1 - shifted * (influence**3).sum() / 6))


@functools.lru_cache(maxsize=2)
def _resamples(blocks: int) -> Float[np.ndarray, "resample block"]:
    """How often each resample draws each block. Seeded, so that a table is the same every time."""
    draws = np.random.default_rng(0).integers(blocks, size=(RESAMPLES, blocks))
    return np.array([np.bincount(row, minlength=blocks) for row in draws], np.float64)

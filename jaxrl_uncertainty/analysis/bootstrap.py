"""SciPy's bootstrap for trimmed means, at a cost that hardly grows with the number of runs."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import stats

RESAMPLES, FEWEST_RESAMPLES = 4000, 200
MAX_VALUES = 1000  # in a resample. More units are pooled at random into blocks, which are as independent.


def bootstrap_interval(
    values: Float[np.ndarray, "unit run"], confidence: float, trim: float = 0.0
) -> tuple[float, float, float]:
    """The mean without the share `trim` of the runs at each end, and its interval. NaN is left out.

    Units are resampled whole. The interval is bias-corrected and accelerated (BCa), then stretched by the
    ratio of Student's interval to the normal one, since few units make it too narrow.
    """
    values = values[~np.isnan(values).all(1)]
    if not len(values):
        return np.nan, np.nan, np.nan
    # Infinite runs and equal runs are both valid, though NumPy and SciPy warn of them.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        estimate = float(_trimmed_mean(values, trim) if trim else np.nanmean(values, 1).mean())
        if len(values) == 1:
            return estimate, np.nan, np.nan
        if trim and (values.size <= MAX_VALUES or np.isinf(values).any()):
            units = np.arange(len(values))
            count = np.clip(RESAMPLES * MAX_VALUES // values.size, FEWEST_RESAMPLES, RESAMPLES)
            ends = _resample(units, lambda drawn, axis: _trimmed_mean(values[drawn], trim), confidence, count)
        elif np.isfinite(estimate):
            units = _influences(values, trim)
            ends = estimate + _resample(units, np.mean, confidence, RESAMPLES)
        else:  # a run can be infinite, so the true mean certainly is
            return estimate, estimate, estimate
    if np.isfinite(estimate):
        level, size = (1 + confidence) / 2, len(units)
        stretch = stats.t.ppf(level, size - 1) / stats.norm.ppf(level) * np.sqrt(size / (size - 1))
        ends = estimate + stretch * (ends - estimate)
    return estimate, ends[0], ends[1]


def _trimmed_mean(values: Float[np.ndarray, "*resample unit run"], trim: float) -> Any:
    return stats.trim_mean(values.reshape(*values.shape[:-2], -1), trim, axis=-1, nan_policy="omit")


def _influences(values: Float[np.ndarray, "unit run"], trim: float) -> Float[np.ndarray, " block"]:
    """Numbers whose mean varies as the estimate does: for a trimmed mean, the winsorised runs (Yuen 1974)."""
    winsorised = values.clip(*np.nanquantile(values, [trim, 1 - trim])) if trim else values
    means = np.random.default_rng(0).permutation(np.nanmean(winsorised, 1))
    blocks = min(len(means), MAX_VALUES)
    sums = np.bincount(np.arange(len(means)) % blocks, means - means.mean())
    return sums * blocks / len(means) / (1 - 2 * trim)


def _resample(units: np.ndarray, statistic: Callable, confidence: float, count: int) -> np.ndarray:
    """Seeded, so that a table is the same every time. Ties or infinities leave plain percentiles."""
    method = "BCa" if count == RESAMPLES else "percentile"  # BCa also leaves out each unit in turn
    found = stats.bootstrap(
        [units], statistic, n_resamples=count, batch=100, confidence_level=confidence, method=method, rng=0
    )
    if np.isfinite(found.confidence_interval).all():
        return np.array(found.confidence_interval)
    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    return np.nanquantile(found.bootstrap_distribution, tails, method="inverted_cdf")

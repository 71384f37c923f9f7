import numpy as np

from experiments.interval_coverage import coverage


def test_intervals_cover_a_gaussian_population_and_miss_rare_outliers():
    gaussian, samples = np.random.default_rng(0).normal(size=10_000), 40
    assert min(coverage(gaussian, 10, samples).values()) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / samples)
    gaussian[:10] = 10_000
    assert coverage(gaussian, 10, samples)["mean"] < 0.2

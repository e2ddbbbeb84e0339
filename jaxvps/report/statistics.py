"""Intervals and comparisons over independent runs, which lie on the leading axis."""

from typing import NamedTuple

import numpy as np
from scipy import special


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_interval(samples: np.ndarray) -> Estimate:
    """The mean with Student's interval, whose bounds are NaN for a single run."""
    samples = np.asarray(samples, float)
    count, mean = len(samples), samples.mean(axis=0)
    if count == 1:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    half_width = special.stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(count)
    return Estimate(mean, mean - half_width, mean + half_width)

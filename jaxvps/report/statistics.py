"""Intervals and comparisons over independent runs, which lie on the leading axis."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

_RESAMPLES = 2000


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


def interquartile_mean(strata: Sequence[np.ndarray]) -> Estimate:
    """The mean of the middle half of all runs, given as one [runs] array for each environment.

    The interval is a stratified bootstrap's (Agarwal et al., 2021).
    """

    def middle_mean(picks: Sequence[np.ndarray]) -> np.ndarray:
        pooled = np.sort(np.hstack([runs[pick] for runs, pick in zip(strata, picks, strict=True)]))
        cut = pooled.shape[1] // 4
        return pooled[:, cut : pooled.shape[1] - cut].mean(axis=1)

    return _bootstrap(middle_mean, [len(runs) for runs in strata])


def probability_of_improvement(
    strata: Sequence[np.ndarray], others: Sequence[np.ndarray]
) -> Estimate:
    """The chance that a run beats one of `others` in a random environment. A tie counts half.

    Run i of both shares a seed, so the bootstrap resamples them together.
    """
    wins = [
        (1 + np.sign(ours[:, None] - theirs)) / 2
        for ours, theirs in zip(strata, others, strict=True)
    ]

    def chance(picks: Sequence[np.ndarray]) -> np.ndarray:
        chances = []
        for table, pick in zip(wins, picks, strict=True):
            share = np.zeros(pick.shape)
            np.add.at(share, (np.arange(len(pick))[:, None], pick), 1 / pick.shape[1])
            chances.append(np.sum(share @ table * share, axis=1))
        return np.mean(chances, axis=0)

    return _bootstrap(chance, [len(table) for table in wins])


def _bootstrap(
    statistic: Callable[[Sequence[np.ndarray]], np.ndarray], sizes: Sequence[int]
) -> Estimate:
    """A percentile interval. `statistic` takes [resamples, runs] indices for each stratum."""
    generator = np.random.default_rng(0)
    resampled = statistic([generator.integers(size, size=(_RESAMPLES, size)) for size in sizes])
    low, high = np.quantile(resampled, [0.025, 0.975]) if max(sizes) > 1 else np.full(2, np.nan)
    return Estimate(statistic([np.arange(size)[None] for size in sizes])[0], low, high)

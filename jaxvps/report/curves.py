"""Curves and bars with confidence intervals, one colour for each method."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from jaxvps.report.statistics import mean_interval
from jaxvps.report.style import COLOURS


def draw_curves(
    axes: Axes, x: np.ndarray, curves: Mapping[str, np.ndarray], xlabel: str, ylabel: str
) -> None:
    """Draws the mean of each [runs, len(x)] array with its 95% band.

    A curve of more than 200 points is averaged down to about 100, so that its noise hides nothing.
    """
    starts = np.arange(0, len(x), len(x) // 100 if len(x) > 200 else 1)

    def thinned(points: np.ndarray) -> np.ndarray:
        return np.add.reduceat(points, starts, axis=-1) / np.diff(starts, append=len(x))

    lines = []
    for samples in curves.values():
        mean, low, high = mean_interval(thinned(samples))
        lines += axes.plot(thinned(x), mean, linewidth=1.3)
        axes.fill_between(
            thinned(x), low, high, color=lines[-1].get_color(), alpha=0.18, linewidth=0
        )
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.margins(x=0)
    axes.legend(lines, list(curves), fontsize=7)


def draw_bars(axes: Axes, samples: Mapping[str, np.ndarray], label: str) -> None:
    """Draws the mean of each [runs] array as a bar with its 95% interval."""
    mean, low, _ = np.array([mean_interval(runs) for runs in samples.values()]).T
    positions = np.arange(len(samples))
    axes.barh(positions, mean, xerr=mean - low, color=COLOURS[: len(samples)], capsize=2)
    axes.set_yticks(positions, list(samples))
    axes.invert_yaxis()
    axes.set_xlabel(label)

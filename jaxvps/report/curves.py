"""Curves and bars with confidence intervals, in one look for each method."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from jaxvps.files import Table, join_tables
from jaxvps.report.comparison import Methods, bounds_of, shared_curves
from jaxvps.report.statistics import SHARE, UNBOUNDED, Bounds, mean_interval
from jaxvps.report.style import COLUMN, PAGE, add_key, figure, look, shortened


def draw_curves(
    axes: Axes,
    x: np.ndarray,
    curves: Mapping[str, np.ndarray],
    xlabel: str,
    ylabel: str,
    bounds: Bounds = UNBOUNDED,
    runs: str | None = "runs",
) -> Axes:
    """Draws the mean of each [runs, len(x)] array with its 95% band. The key calls them `runs`.

    A curve of more than 200 points is averaged down to about 100, so that its noise hides nothing.
    """
    starts = np.arange(0, len(x), len(x) // 100 if len(x) > 200 else 1)

    def thinned(points: np.ndarray) -> np.ndarray:
        return np.add.reduceat(points, starts, axis=-1) / np.diff(starts, append=len(x))

    for name, samples in curves.items():
        mean, low, high = mean_interval(thinned(samples), bounds)
        (line,) = axes.plot(thinned(x), mean, linewidth=1.2, label=name, gid="mean", **look(name))
        axes.fill_between(thinned(x), low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    axes.set_xlabel(xlabel)
    axes.set_ylabel(ylabel, parse_math=False)
    axes.margins(x=0)
    axes.locator_params(axis="x", nbins=4)
    if np.max(x) >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if runs:
        _explain(axes, axes, curves, runs)
    return axes


def draw_bars(
    axes: Axes, samples: Mapping[str, np.ndarray], label: str, bounds: Bounds = UNBOUNDED
) -> Axes:
    """Draws the mean of each [runs] array as a bar with its 95% interval."""
    mean, low, high = np.array([mean_interval(runs, bounds) for runs in samples.values()]).T
    positions, colours = np.arange(len(samples)), [look(name)["color"] for name in samples]
    axes.barh(positions, mean, xerr=np.abs([mean - low, high - mean]), color=colours, capsize=2)
    axes.set_yticks(positions, [shortened(name, 24) for name in samples], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(label)
    return axes


def draw_measured(axes: Axes, methods: Methods, name: str, has_key: bool = True) -> Axes:
    """One of a comparison's curves."""
    x, _, *labels = (first := next(iter(methods.values()))).curves[name]
    curves = {label: each.curves[name].y for label, each in methods.items()}
    runs = "option sets" if has_key else None
    return draw_curves(axes, x, curves, labels[0], labels[1], bounds_of(first, name), runs)


def plot_measurements(stem: Path, env: str, methods: Methods) -> None:
    """A panel for each curve, and one for the task's completion if there is one."""
    first, names = next(iter(methods.values())), shared_curves(methods)
    count = len(names) + ("completion" in first.scalars)
    rows, columns = (1, count) if count <= 3 else (-(-count // 2), 2)
    size = PAGE / columns if columns > 1 else COLUMN, 2.0 + (0.5 + 0.06 * len(methods)) / rows
    with figure(stem, rows, columns, size, env) as panels:
        for axes, name in zip(panels, names, strict=False):
            draw_measured(axes, methods, name, has_key=False)
        if "completion" in first.scalars:
            shares = {label: each.scalars["completion"] for label, each in methods.items()}
            draw_bars(panels[count - 1], shares, "Episodes completed", SHARE)
        for axes in panels[count:]:
            axes.set_axis_off()
        _explain(panels[0].figure, panels[0], {"": first.curves[names[0]].y}, "option sets")


def curve_table(x: np.ndarray, samples: np.ndarray, bounds: Bounds, **labels: str) -> Table:
    """The rows of a curve's CSV: each point's mean and 95% interval, after some `labels`."""
    estimate = dict(zip(("mean", "low", "high"), mean_interval(samples, bounds), strict=True))
    return {name: np.full(len(x), text) for name, text in labels.items()} | {"x": x} | estimate


def curves_table(results: Mapping[str, Methods]) -> Table:
    """Every curve of a comparison."""
    return join_tables(
        [
            curve_table(*curve[:2], bounds_of(each, name), env=env, method=method, curve=name)
            for env, methods in results.items()
            for method, each in methods.items()
            for name, curve in each.curves.items()
        ]
    )


def _explain(owner: object, axes: Axes, curves: Mapping[str, np.ndarray], runs: str) -> None:
    """A key to all the curves in `axes`, also those of an earlier call."""
    lines = [line for line in axes.lines if line.get_gid() == "mean"]
    counts = sorted({len(samples) for samples in curves.values()})
    title = f"Mean of {' or '.join(map(str, counts))} {runs}, in its 95% interval"
    add_key(
        owner, lines, [str(line.get_label()) for line in lines], title if counts[-1] > 1 else None
    )

"""Pictures of options: their potential, where they are offered, and where they end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jaxvps.report.graphs import Drawing
from jaxvps.report.states import on_map
from jaxvps.report.style import PAGE, RED, add_key, figure, scatter

_MOST_PANELS, _MOST_ARROWS = 40, 1000
_ARROWS = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])  # Up, down, left, right as (x, y).
_BLUES = ListedColormap(matplotlib.colormaps["Blues"](np.linspace(0, 0.65, 64)), "potential")
_WALL, _FAINT = "#606060", "#a8a8a8"
_POTENTIAL = "Potential, by rank"


class View(NamedTuple):
    """What options do in N places. Each array is [N] for one option, or [K, N]."""

    action: np.ndarray
    potential: np.ndarray
    offered: np.ndarray
    ends: np.ndarray

    @property
    def rank(self) -> np.ndarray:
        """The potential from 0 to 1. A few high peaks would leave the rest in one shade."""
        order = np.argsort(np.argsort(np.nan_to_num(self.potential, nan=-np.inf), kind="stable"))
        return order / max(order.shape[-1] - 1, 1)

    @property
    def end_mark(self) -> dict[str, Any]:
        return {"marker": "x", "color": RED, "linewidths": 0.9 if self.ends.mean() < 0.25 else 0.4}


def draw_on_map(axes: Axes, free: np.ndarray, view: View, fineness: int = 1) -> None:
    """One option over the `free` squares [H, W], of which `fineness` lie along a cell."""
    image = axes.imshow(
        on_map(free, view.rank), _BLUES.with_extremes(bad=_WALL), interpolation="none"
    )
    axes.figure.colorbar(image, ax=axes, label=_POTENTIAL, shrink=0.7, aspect=30, ticks=[0, 1])
    cells = np.argwhere(free)
    marked = (cells % fineness == fineness // 2).all(axis=1)
    marked |= view.ends & (cells % max(fineness // 4, 1) == 0).all(axis=1)  # An end may be small.
    _mark(axes, cells[marked], View(*(each[marked] for each in view)), fineness, len(free.T) / 2.4)
    axes.set_axis_off()
    _add_key(axes, ">" if marked.sum() <= _MOST_ARROWS else ".")


def draw_on_points(axes: Axes, points: np.ndarray, labels: Sequence[str], view: View) -> None:
    """One option at observations, along two coordinates [N, 2]."""
    dots = scatter(axes, points, s=14, c=view.rank, cmap=_BLUES, linewidths=0, rasterized=True)
    axes.figure.colorbar(dots, ax=axes, label=_POTENTIAL, ticks=[0, 1])
    for where, colour in ((view.offered, "black"), (~view.offered & ~view.ends, _FAINT)):
        scatter(axes, points[where], s=0.8, c=colour, linewidths=0, rasterized=True)
    scatter(axes, points[view.ends], s=6, **view.end_mark)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    _add_key(axes, ".")


def draw_on_graph(axes: Axes, drawing: Drawing, view: View, targets: np.ndarray) -> None:
    """One option, which leads from each state to its `targets` [S]."""
    _mark_graph(axes, drawing, view, targets, _POTENTIAL)
    _add_key(axes, ">")


def plot_map_options(stem: Path, name: str, grid: np.ndarray, view: View) -> None:
    """The first options of a set, as one image. A panel for each is several times slower."""
    count = min(len(view.action), _MOST_PANELS)
    view = View(*(each[:count] for each in view))
    columns = min(count, 4 if grid.shape[1] < 2 * grid.shape[0] else 3)
    rows, (height, width) = -(-count // columns), grid.shape
    gap = max(-(-width * columns // 45), 1)  # Room for a line of text.
    corners = np.stack(np.divmod(np.arange(count), columns), axis=1) * (height + gap, width + gap)
    corners[:, 0] += gap
    cells = corners[:, None] + np.argwhere(grid)
    mosaic = np.ones((rows * (height + gap), columns * (width + gap) - gap, 4))
    for top, left in corners:
        mosaic[top : top + height, left : left + width] = matplotlib.colors.to_rgba(_WALL)
    mosaic[cells[..., 0], cells[..., 1]] = _BLUES(view.rank)
    inches = PAGE if columns > 1 else PAGE / 2
    size = inches, 0.35 + float(np.clip(inches * mosaic.shape[0] / mosaic.shape[1], 1, 20))
    with figure(stem, panel=size, title=name) as (axes,):
        axes.imshow(mosaic, interpolation="none")
        axes.set_axis_off()
        for number, (top, left) in enumerate(corners):
            axes.text(left - 0.5, top - 0.5, f"Option {number}", va="bottom", in_layout=False)
        _mark(axes, cells, view, 1, mosaic.shape[1] / inches)
        _add_key(axes, ">" if grid.sum() <= _MOST_ARROWS else ".", True)


def plot_graph_options(
    stem: Path, name: str, drawing: Drawing, view: View, targets: np.ndarray
) -> None:
    """The first options of a set on one drawing of a graph."""
    count = min(len(view.action), _MOST_PANELS // 2)
    columns = min(count, 4)
    with figure(stem, -(-count // columns), columns, (PAGE / 4, 1.75), name) as panels:
        for number, axes in enumerate(panels):
            axes.set_axis_off()
            if number < count:
                _mark_graph(axes, drawing, View(*(each[number] for each in view)), targets[number])
                axes.set_title(f"Option {number}")
        _add_key(panels[0].figure, ">", True)


def _mark(axes: Axes, cells: np.ndarray, view: View, step: int, squares_per_inch: float) -> None:
    """Arrows or, where they would be too small, dots. And a cross where an option ends."""
    size, moving = (50 * step / squares_per_inch) ** 2, ~view.ends
    is_fine = view.ends.shape[-1] > _MOST_ARROWS
    scatter(axes, cells[view.ends][:, ::-1], s=min(size, 40), rasterized=is_fine, **view.end_mark)
    if is_fine:
        scatter(
            axes, cells[view.offered][:, ::-1], s=size / 4, c="black", linewidths=0, rasterized=True
        )
    elif moving.any():
        arrows, ink = 0.7 * step * _ARROWS[view.action[moving]].T, view.offered[moving][:, None]
        style: Any = {"units": "x", "width": 0.08 * step, "headwidth": 4, "headlength": 4.5}
        style |= {"color": np.where(ink, (0, 0, 0, 1), (0, 0, 0, 0.25)), "pivot": "middle"}
        axes.quiver(*cells[moving].T[::-1], *arrows, scale_units="x", scale=1, **style)


def _mark_graph(
    axes: Axes, drawing: Drawing, view: View, targets: np.ndarray, label: str = ""
) -> None:
    drawing.draw(axes, view.rank, label, _BLUES)
    states = drawing.states
    moving = states[~view.ends[states] & np.isin(targets[states], states)]
    if len(moving):
        tails, steps = drawing.at(moving), 0.8 * (drawing.at(targets[moving]) - drawing.at(moving))
        style: Any = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.005}
        ink = np.where(view.offered[moving], "black", _FAINT)
        axes.quiver(*tails.T, *steps.T, color=ink, zorder=3, headwidth=5, **style)
    scatter(axes, (ends := drawing.at(states[view.ends[states]])), s=34, c="white", zorder=4)
    scatter(axes, ends, s=16, zorder=5, **view.end_mark)
    drawing.write(axes, states, drawing.names, "black")


def _add_key(owner: Any, mark: str, with_shade: bool = False) -> None:
    def sign(marker: str, colour: str) -> Line2D:
        return Line2D([], [], linestyle="", marker=marker, color=colour)

    key = {
        "offered": sign(mark, "black"),
        "only passes": sign(mark, _FAINT),
        "ends": sign("x", RED),
    }
    shade = {"higher potential": Patch(color=_BLUES(1.0))} if with_shade else {}
    add_key(owner, [*(shade | key).values()], [*shade, *key])

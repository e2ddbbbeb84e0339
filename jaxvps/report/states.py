"""Figures of a score over a finite MDP's states, on its map if it has one."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jaxvps.report.style import (
    COLOURS,
    COLUMN,
    PAGE,
    RED,
    WALL,
    add_key,
    figure,
    set_title,
    shortened,
)

_MOST_MARKS, _MOST_BARS = 40, 15
_THIN = "#a0a0a0"


def on_map(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values [..., S] laid out as [..., H, W], with NaN in the walls."""
    image = np.full((*values.shape[:-1], *grid.shape), np.nan, np.float32)
    image[..., grid] = values
    return image


def draw_field(axes: Axes, grid: np.ndarray, values: np.ndarray, title: str) -> None:
    """A heat map of values [S], with its colour bar."""
    colours = matplotlib.colormaps["viridis"].with_extremes(bad=WALL)
    sampling = "none" if max(grid.shape) <= 500 else "auto"  # Or thin walls would drop out.
    image = axes.imshow(on_map(grid, values), colours, vmin=0, interpolation=sampling)
    set_title(axes, title)
    axes.set_axis_off()
    axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1))).outline.set_visible(False)


def ring_states(axes: Axes, grid: np.ndarray, states: np.ndarray) -> None:
    """Rings the first 40 of `states` on a heat map."""
    rows, columns = np.argwhere(grid)[states[:_MOST_MARKS]].T
    size = np.clip(200 / max(grid.shape), 6, 14) ** 2
    axes.scatter(columns, rows, size, facecolors="none", edgecolors=RED)


def key_to_rings(axes: Axes, count: int) -> None:
    ring = Line2D([], [], linestyle="", marker="o", color=RED, markerfacecolor="none")
    label = (
        "subgoal" if count <= _MOST_MARKS else f"the highest {_MOST_MARKS} of {count:,} subgoals"
    )
    add_key(axes, [ring], [label if count else "no subgoals"])


def map_panel(grid: np.ndarray, count: int = 1) -> tuple[float, float]:
    """The inches for each of `count` heat maps of this grid, side by side."""
    width = PAGE / count if count > 1 or grid.size >= 10_000 else COLUMN
    return width, (width - 0.6) * float(np.clip(grid.shape[0] / grid.shape[1], 0.3, 1.5)) + 0.5


def plot_fields(
    stem: Path, name: str, grid: np.ndarray, fields: Mapping[str, np.ndarray], marked: np.ndarray
) -> None:
    """A heat map for each score, with the first `marked` states ringed on the first."""
    with figure(stem, 1, len(fields), map_panel(grid, len(fields)), name) as panels:
        for axes, (title, values) in zip(panels, fields.items(), strict=True):
            draw_field(axes, grid, values, title.replace(" (", "\n("))
        ring_states(panels[0], grid, marked)
        key_to_rings(panels[0], len(marked))


def plot_ranking(
    stem: Path, name: str, names: np.ndarray, fields: Mapping[str, np.ndarray], thin: np.ndarray
) -> None:
    """Bars of each score for the states that lead on the first. `thin` ones are grey."""
    top = np.argsort(-next(iter(fields.values())), kind="stable")[:_MOST_BARS]
    colours = np.where(thin[top], _THIN, COLOURS[0])
    with figure(stem, 1, len(fields), (PAGE / len(fields), 2.8), name) as panels:
        for axes, (title, values) in zip(panels, fields.items(), strict=True):
            axes.barh(np.arange(len(top)), values[top], color=colours)
            label = title.replace(" betweenness", "\nbetweenness")
            axes.set(xlabel=label, yticks=[], ylim=(len(top) - 0.4, -0.6))
            axes.locator_params(axis="x", nbins=3)
        panels[0].set_yticks(np.arange(len(top)), [shortened(each) for each in names[top]])
        if thin[top].any():
            add_key(panels[0].figure, [Patch(color=_THIN)], ["thin evidence"])

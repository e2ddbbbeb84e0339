"""Drawings of an MDP that has no map: a graph, a log, or a tabulated simulator."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.report.style import RED, SMALL, add_key, scatter, shortened

_LETTERS = "ABCDEFGH"
MOST_NAMED = len(_LETTERS)
_MOST_NODES, _LAYOUT_STEPS = 250, 60
_BRANCHING = 5  # Of a large graph, each node brings so many of its busiest neighbours.


class Drawing(NamedTuple):
    """Where some of a graph's states lie on the page."""

    states: np.ndarray  # [N]
    points: np.ndarray  # [N, 2]
    edges: np.ndarray  # [E, 2]: positions in `states`.
    total: int
    names: Sequence[Any] = ()  # Of all its states, if they are few enough to write.

    @classmethod
    def around(cls, ways: sparse.csr_array, centres: Sequence[int]) -> Drawing:
        """All of a small graph. Of a large one, the surroundings of `centres`.

        ways: [S, S], symmetric, with how busy each edge is.
        """
        size = ways.shape[0]
        states = np.arange(size) if size <= _MOST_NODES else _surroundings(ways, centres)
        graph = ways[states][:, states]
        distance = csgraph.shortest_path(graph, unweighted=True)
        distance[np.isinf(distance)] = 1.2 * distance[np.isfinite(distance)].max() + 1
        edges = np.transpose(sparse.triu(graph, 1).nonzero())
        return cls(states, _laid_out(distance), edges, size)

    def at(self, states: Any) -> np.ndarray:
        """[..., 2]: the points of states that are drawn."""
        return self.points[np.searchsorted(self.states, states)]

    def draw(
        self, axes: Axes, values: np.ndarray | None, label: str = "", colours: Any = "viridis"
    ) -> None:
        """The edges, and the nodes in the colours of `values` [S]. A `label` adds a colour bar."""
        lines = LineCollection(list(self.points[self.edges]), colors="#b8b8b8", linewidths=0.4)
        axes.add_collection(lines)
        count, inches = len(self.states), axes.bbox.width / axes.figure.dpi
        style: Any = {"s": np.clip(2500 / count, 10, 50) * min(inches / 2.5, 1), "color": "#707070"}
        if values is not None:
            style = {"s": style["s"], "c": values[self.states], "cmap": colours}
        dots = scatter(axes, self.points, edgecolors="#505050", linewidths=0.2, zorder=2, **style)
        axes.set_axis_off()
        axes.margins(0.1)
        if label:
            shown = f", {count} of {self.total:,} states" * (count < self.total)
            axes.figure.colorbar(dots, ax=axes, label=label + shown, shrink=0.8, aspect=30)

    def write(self, axes: Axes, states: np.ndarray, texts: Iterable[Any], colour: str) -> None:
        box = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
        style: Any = {"fontsize": SMALL, "color": colour, "bbox": box, "parse_math": False}
        for point, text in zip(self.at(states), texts, strict=False):
            axes.annotate(shortened(text, 14), point, (5, 5), textcoords="offset points", **style)

    def name(self, axes: Axes, states: np.ndarray, names: Sequence[Any], title: str) -> None:
        """Rings the first few of `states`, and gives each a letter and a line in the key."""
        states = states[:MOST_NAMED]
        scatter(axes, self.at(states), s=70, facecolors="none", edgecolors=RED, zorder=3)
        self.write(axes, states, _LETTERS, RED)
        ring = Line2D([], [], linestyle="", marker="o", color=RED, markerfacecolor="none")
        labels = [f"{letter}: {name}" for letter, name in zip(_LETTERS, names, strict=False)]
        add_key(axes, [ring] * len(labels), labels, title)

    def frames(self, states: Sequence[int]) -> Iterator[np.ndarray]:
        """A picture with each of `states` marked in turn."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        canvas = FigureCanvasAgg(Figure(figsize=(4, 4)))
        self.draw(axes := canvas.figure.add_axes((0, 0, 1, 1)), None)
        mark = axes.scatter([], [], 120, color=RED, zorder=3)
        for point in self.at(states):
            mark.set_offsets([point])
            canvas.draw()
            yield np.array(canvas.buffer_rgba())[..., :3]


def _laid_out(distance: np.ndarray) -> np.ndarray:
    """[N, 2]: classical scaling, and then stress majorisation (Gansner, Koren and North, 2004).

    networkx's layout for the same stress takes a second, which is as long as a command's own work.
    """
    squares = distance**2 - np.mean(distance**2, axis=0)
    values, axes = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    noise = np.random.default_rng(0).normal(0, 0.1, (len(distance), 2))
    points = noise + axes[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]) / 2)
    weights = np.divide(1, distance**2, where=distance > 0, out=np.zeros_like(distance))
    inverse = np.linalg.inv(csgraph.laplacian(weights) + 1 / len(distance))
    for _ in range(_LAYOUT_STEPS):
        apart = np.hypot(*(each[:, None] - each for each in points.T)) + 1e-9
        points = inverse @ (csgraph.laplacian(weights * distance / apart) @ points)
    return points


def _surroundings(ways: sparse.csr_array, centres: Sequence[int]) -> np.ndarray:
    found = dict.fromkeys(map(int, centres))
    waiting = collections.deque(found)
    while waiting and len(found) < _MOST_NODES:
        row = ways[[waiting.popleft()]]
        # Among edges alike, those with low numbers might all lie on one side of a connector.
        lots = np.random.default_rng(0).random(row.nnz)
        beside = row.indices[np.lexsort((lots, -row.data))].tolist()
        new = [state for state in beside if state not in found][:_BRANCHING]
        found |= dict.fromkeys(new)
        waiting += new
    return np.sort(list(found))

"""Pictures of where exploring went."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb

from jaxvps.report.frames import SHEET_SIZE, contact_sheet, write_gif
from jaxvps.report.style import COLOURS

_BINS, _SIDE = 64, 256
_SHADES = ("white", "#555555", "#bcd6ea", COLOURS[1])
_PALETTE = (255 * np.array([to_rgb(each) for each in _SHADES])).astype(np.uint8)
_UNSEEN, _WALL, _EARLIER, _NOW = range(4)


def draw_rounds(
    stem: Path, name: str, trails: np.ndarray, ends: np.ndarray, grid: np.ndarray | None
) -> None:
    """Each round's positions [R, N, 2] over the earlier ones, as a film and as a sheet."""
    pictures = list(_pictures(trails, grid))
    write_gif(stem.with_suffix(".gif"), pictures, 6)
    shown = np.unique(np.linspace(0, len(ends) - 1, SHEET_SIZE, dtype=int))
    contact_sheet(
        stem,
        [pictures[at] for at in shown],
        [f"To step {ends[at]:,}" for at in shown],
        f"{name}: seen earlier (blue) and in this round (orange)",
    )


def _pictures(trails: np.ndarray, grid: np.ndarray | None) -> Iterator[np.ndarray]:
    if grid is None:  # The first coordinate runs to the right, and the second up.
        low, span = trails.min(axis=(0, 1)), np.ptp(trails, axis=(0, 1))
        x, y = np.moveaxis((trails - low) / np.where(span > 0, span, 1), -1, 0)
        grid, trails = np.ones((_BINS, _BINS), bool), np.stack([1 - y, x], -1) * (_BINS - 1)
    canvas, zoom = np.where(grid, _UNSEEN, _WALL), max(_SIDE // max(grid.shape), 1)
    for cells in trails.round().astype(int):
        canvas[canvas == _NOW] = _EARLIER
        canvas[*cells.T] = _NOW
        yield _PALETTE[canvas.repeat(zoom, 0).repeat(zoom, 1)]

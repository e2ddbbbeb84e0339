"""Pictures made of an environment's own observations."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from jaxvps.files import PathLike, atomic
from jaxvps.report.style import COLOURS, PAGE, SMALL, figure, scatter

SHEET_SIZE = 16
_WALL = "#b0b0b0"


def write_gif(path: PathLike, frames: Iterable[np.ndarray], frames_per_second: float = 10) -> None:
    """Writes uint8 frames, [H, W] or [H, W, 3], as a GIF that loops."""
    first, *rest = (Image.fromarray(np.asarray(frame)) for frame in frames)
    duration = 1000 / frames_per_second
    with atomic(Path(path)) as partial:
        first.save(partial, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)


def as_rgb(image: np.ndarray) -> np.ndarray:
    """uint8 [H, W, 3] from [H, W], [H, W, C] or [C, H, W]. Of a stack, the last frame is shown."""
    image = np.atleast_3d(image)
    if image.shape[0] < image.shape[2]:
        image = np.moveaxis(image, 0, -1)
    if image.shape[2] != 3:
        image = np.repeat(image[..., -1:], 3, axis=2)
    scale = 255 if image.dtype != np.uint8 and image.max() <= 1 else 1
    return np.clip(image.astype(float) * scale, 0, 255).astype(np.uint8)


def trail(path: np.ndarray, background: np.ndarray) -> np.ndarray:
    """A run's last frame, over the marks that earlier frames left: blue first, yellow last."""
    picture, usual = as_rgb(path[-1]).astype(float), as_rgb(background).astype(float)
    for time, frame in enumerate(path):
        differs = np.abs(as_rgb(frame) - usual).max(axis=2) > 50
        picture[differs] = matplotlib.colormaps["plasma"](time / max(len(path) - 1, 1), bytes=True)[
            :3
        ]
    return picture.astype(np.uint8)


def side_by_side(paths: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Frames that tile several runs. One that has ended keeps its last frame."""
    rows, columns = _arrangement(len(paths))
    for time in range(max(map(len, paths))):
        tiles = [as_rgb(path[min(time, len(path) - 1)]) for path in paths]
        tiles += [np.zeros_like(tiles[0])] * (rows * columns - len(tiles))
        grid = np.pad(tiles, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
        yield np.vstack([np.hstack(list(row)) for row in np.split(grid, rows)])


def draw_frame(axes: Axes, image: np.ndarray, caption: str) -> None:
    axes.imshow(as_rgb(image), interpolation="nearest")
    axes.set_title(caption, fontsize=SMALL, pad=2)
    axes.set_axis_off()


def contact_sheet(stem: Path, images: Any, captions: Sequence[str], title: str = "") -> None:
    """Saves images in a grid, each under its caption."""
    with _sheet(stem, len(images), title) as panels:
        for axes in panels:
            axes.set_axis_off()
        for axes, image, caption in zip(panels, images, captions, strict=False):
            draw_frame(axes, image, caption)


def path_sheet(
    stem: Path,
    paths: Sequence[np.ndarray],
    titles: Sequence[str],
    free: np.ndarray | None,
    title: str,
) -> None:
    """Saves runs [T, 2], over a map of `free` cells if there is one."""
    with _sheet(stem, len(paths), title) as panels:
        for axes in panels[len(paths) :]:
            axes.set_axis_off()
        for axes, path, caption in zip(panels, paths, titles, strict=False):
            x, y = path.T
            if free is not None:
                x, y = y, x  # A position is (row, column).
                extent = (0, free.shape[1], free.shape[0], 0)
                axes.imshow(~free, cmap="Greys", vmax=3, extent=extent)
                axes.set_axis_off()
            axes.plot(x, y, linewidth=1)
            axes.plot(x[-1], y[-1], "o", color=COLOURS[1], markersize=4)
            axes.set_title(caption, fontsize=SMALL, pad=2)


def draw_field(axes: Axes, free: np.ndarray, values: np.ndarray, label: str = "") -> None:
    """Colours the `free` cells [H, W] of a map by `values`. A `label` adds a colour bar."""
    field = np.full(free.shape, np.nan)
    field[free] = values
    colours = matplotlib.colormaps["viridis"].with_extremes(bad=_WALL)
    image = axes.imshow(field, cmap=colours, interpolation="nearest")
    axes.set_axis_off()
    if label:
        axes.figure.colorbar(image, ax=axes, label=label, shrink=0.8)


def draw_points(
    axes: Axes, points: np.ndarray, names: Sequence[str], values: np.ndarray, label: str
) -> None:
    """Scatters `points` [N, 2] along two named coordinates, the highest on top."""
    order = np.argsort(values)
    size = np.clip(4000 / len(np.unique(points, axis=0)), 4, 60)
    dots = scatter(axes, points[order], c=values[order], s=size, linewidths=0, rasterized=True)
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.figure.colorbar(dots, ax=axes, label=label)


def draw_scores(axes: Axes, vps: np.ndarray, peaks: np.ndarray) -> None:
    """The VPS of each frame of a recording, with its peaks marked."""
    axes.plot(vps, linewidth=0.7)
    axes.plot(peaks, vps[peaks], "v", color=COLOURS[1], markersize=4)
    axes.set(xlabel="Frame", ylabel="Mean VPS")
    axes.margins(x=0.01)


def _sheet(stem: Path, count: int, title: str) -> Any:
    rows, columns = _arrangement(count)
    side = PAGE / max(columns, 4) if columns > 1 else PAGE / 2.1
    return figure(stem, rows, columns, (side, side + 0.1), title)


def _arrangement(count: int) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns

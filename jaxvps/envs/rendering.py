"""Frames of the built-in environments."""

import numpy as np

_SIDE = 320  # Pixels, about.
_FLOOR, _WALL, _AGENT = (255, 255, 255), (96, 96, 96), (213, 94, 0)


def map_frame(grid: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The free cells [H, W], with the agent at a (row, column) that is counted in cells."""
    zoom = max(_SIDE // max(grid.shape), 1)
    frame = (
        np.where(grid[..., None], _FLOOR, _WALL).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
    )
    rows, columns = (np.arange(size) + 0.5 for size in frame.shape[:2])
    distance = np.hypot(rows[:, None] - zoom * position[0], columns - zoom * position[1])
    frame[distance <= max(0.4 * zoom, 2)] = _AGENT
    return frame


def enlarged(image: np.ndarray) -> np.ndarray:
    """A grey observation [H, W] as RGB."""
    zoom = max(_SIDE // max(image.shape), 1)
    return image[..., None].repeat(3, 2).repeat(zoom, 0).repeat(zoom, 1)

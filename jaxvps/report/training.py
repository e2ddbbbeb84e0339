"""Figures and pictures of training, from a run's metrics."""

from collections.abc import Sequence

import numpy as np

from jaxvps.files import Table

FINAL_SHARE = 0.05


def by_seed(metrics: Table, column: str) -> np.ndarray:
    """A column as [seeds, rows]."""
    return metrics[column].reshape(-1, len(np.unique(metrics["seed"]))).T


def learning_curves(metrics: Table) -> tuple[np.ndarray, np.ndarray]:
    """Steps [rows] and returns [seeds, rows], with no gaps once any episode has ended.

    A row in which none ended takes the return of the episodes that were running: the next row's.
    """
    curves = by_seed(metrics, "return").astype(float)
    for curve in curves:
        known = np.flatnonzero(~np.isnan(curve))
        if len(known):
            following = np.searchsorted(known, np.arange(len(curve)))
            curve[:] = curve[known[np.minimum(following, len(known) - 1)]]
    return by_seed(metrics, "step")[0], curves


def final_returns(metrics: Table) -> np.ndarray:
    """Each seed's mean return over the episodes that ended in the last 5% of the run."""
    steps, curves = learning_curves(metrics)
    weights = by_seed(metrics, "episodes") * (steps > (1 - FINAL_SHARE) * steps[-1])
    weights[:, -1] += weights.sum(axis=1) == 0
    return np.average(curves, axis=1, weights=weights)


def areas_under_curves(metrics: Table) -> np.ndarray:
    """Each seed's area under its curve, divided by the run's steps: the mean height."""
    steps, curves = learning_curves(metrics)
    return np.average(curves, axis=1, weights=np.diff(steps, prepend=0))


def option_frames(frames: Sequence[np.ndarray], options: Sequence[int | None]) -> list[np.ndarray]:
    """RGB frames inside a border that has their option's colour, and its number."""
    from PIL import Image, ImageDraw, ImageOps

    from jaxvps.report.style import COLOURS

    framed = []
    for frame, option in zip(frames, options, strict=True):
        colour = "black" if option is None else COLOURS[option % len(COLOURS)]
        picture = ImageOps.expand(Image.fromarray(frame).convert("RGB"), 16, colour)
        if option is not None:
            ImageDraw.Draw(picture).text((16, 2), f"option {option}", "white")
        framed.append(np.asarray(picture))
    return framed

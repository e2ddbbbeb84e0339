"""Figures and pictures of training, from a run's metrics."""

from collections.abc import Sequence

import numpy as np

from jaxvps.files import Table

FINAL_SHARE = 0.05
_POOLED_EPISODES = 32


def by_seed(metrics: Table, column: str) -> np.ndarray:
    """A column as [seeds, rows]."""
    return metrics[column].reshape(-1, len(np.unique(metrics["seed"]))).T


def learning_curves(metrics: Table) -> tuple[np.ndarray, np.ndarray]:
    """Steps [rows] and returns [seeds, rows], with no gaps once any episode has ended.

    Neighbouring rows are pooled until they hold enough episodes. Environments that start together
    also time out together, so a row between two such waves holds only the lucky episodes.
    """
    counts, sums = _episodes_and_rewards(metrics)
    curves = np.full(counts.shape, np.nan)
    for curve, count, total in zip(curves, counts, sums, strict=True):
        start = 0
        for stop in range(1, len(curve) + 1):
            pooled = count[start:stop].sum()
            if pooled >= _POOLED_EPISODES or (pooled and not count[stop:].any()):
                curve[start:] = total[start:stop].sum() / pooled
                start = stop
    return by_seed(metrics, "step")[0], curves


def final_returns(metrics: Table) -> np.ndarray:
    """Each seed's mean return over the episodes that ended in the last 5% of the run.

    If there are none, it is the end of the learning curve.
    """
    steps, curves = learning_curves(metrics)
    late = steps > (1 - FINAL_SHARE) * steps[-1]
    counts, sums = (each[:, late].sum(axis=1) for each in _episodes_and_rewards(metrics))
    return np.where(counts > 0, sums / np.maximum(counts, 1), curves[:, -1])


def _episodes_and_rewards(metrics: Table) -> tuple[np.ndarray, np.ndarray]:
    counts = by_seed(metrics, "episodes")
    return counts, counts * np.nan_to_num(by_seed(metrics, "return"))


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

"""Frames of any size and colour, as the images that a network takes."""

import functools
from typing import NamedTuple

import numpy as np

from jaxvps.errors import InputError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # BT.601, as in ALE and OpenCV.


class Picture(NamedTuple):
    """The images that a network was trained on."""

    shape: tuple[int, ...]  # [H, W], [H, W, C] or [C, H, W].
    white: float  # 255 or 1.

    def convert(self, frame: np.ndarray, white: float = 255) -> np.ndarray:
        """A frame [H, W] or [H, W, C] of any size, greyed and resized by area as in training."""
        channels_first = len(self.shape) == 3 and self.shape[0] < self.shape[2]
        height, width, channels = (*np.roll(self.shape, -int(channels_first)), 1)[:3]
        if channels not in (1, 3):
            raise InputError(
                f"the run's observations have {channels} channels, which a picture cannot supply. "
                f"Pass a .npy of observations [T, {', '.join(map(str, self.shape))}]."
            )
        planes = np.moveaxis(np.atleast_3d(frame), -1, 0)
        colours = 3 if len(planes) >= 3 else 1  # A further channel is alpha.
        planes = planes[:colours].astype(np.float32)
        planes = _areas(planes.shape[1], height) @ planes @ _areas(planes.shape[2], width).T
        if len(planes) > channels:
            planes = np.tensordot(_LUMA, planes, 1)
        planes = np.broadcast_to(planes * (self.white / white), (channels, height, width))
        image = (planes if channels_first else np.moveaxis(planes, 0, -1)).reshape(self.shape)
        return np.rint(image) if self.white > 1 else image


@functools.lru_cache(maxsize=4)
def _areas(old: int, new: int) -> np.ndarray:
    """[new, old]: the share of each new pixel that each old one covers."""
    edges = np.linspace(0, old, new + 1)[:, None]
    covered = np.clip(edges - np.arange(old), 0, 1)
    return (np.diff(covered, axis=0) * (new / old)).astype(np.float32)

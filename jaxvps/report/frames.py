"""Pictures made of an environment's own frames."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from jaxvps.files import PathLike, atomic


def write_gif(path: PathLike, frames: Iterable[np.ndarray], frames_per_second: float = 10) -> None:
    """Writes uint8 frames, [H, W] or [H, W, 3], as a GIF that loops."""
    first, *rest = (Image.fromarray(np.asarray(frame)) for frame in frames)
    with atomic(Path(path)) as partial:
        first.save(
            partial,
            "GIF",
            save_all=True,
            append_images=rest,
            duration=1000 / frames_per_second,
            loop=0,
        )

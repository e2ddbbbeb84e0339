"""The look of every figure, and how it reaches the disk."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from jaxvps.files import atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart, and four more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"),
    *("#882255", "#999933", "#332288", "#000000"),
)
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "savefig.dpi": 160,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A dollar sign in a user's name is a dollar sign.
}


@contextlib.contextmanager
def figure(
    stem: Path, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (3.4, 2.6)
) -> Iterator[np.ndarray]:
    """Yields a flat array of axes, each `panel` inches, then saves STEM.png and STEM.pdf."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
        yield canvas.subplots(rows, columns, squeeze=False).ravel()
        for suffix in (".png", ".pdf"):
            with atomic(stem.with_name(stem.name + suffix)) as partial:
                canvas.savefig(partial)
            canvas.set_layout_engine("none")  # The second file reuses the first one's layout.

"""The look of every figure, and how it reaches the disk."""

import contextlib
import logging
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from jaxvps.files import atomic

logger = logging.getLogger(__name__)

COLUMN, PAGE = 3.3, 6.9  # Inches: a paper's column, and two with their gap.
SMALL = 7  # Points. No text is smaller.
# Okabe and Ito's palette, which colour-blind readers can tell apart, and four more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"),
    *("#882255", "#999933", "#332288", "#000000"),
)
RED, WALL = "#e8262a", "#d4d4d4"
_DASHES: Any = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)))
_MARKERS = "os^vDP*"
# Each name's colour and dashes. Methods that share a colour are of one family.
_LOOKS = {
    "vps": (0, 0),
    "vps-select": (9, 1),
    "value-select": (5, 2),
    "frontier": (1, 0),
    "eigen": (2, 2),
    "eigen-normalised": (2, 3),
    "eigen-select": (8, 1),
    "random": (4, 1),
    "primitive": (6, 3),
    "ez-greedy": (10, 5),
    "rnd": (3, 4),
    "betweenness": (7, 2),
    "covering": (3, 0),
    "louvain": (1, 4),
    "cradol": (0, 5),
    "oc": (1, 1),
    "sac": (2, 0),
    "a2c": (3, 2),
    "a2c-rim": (4, 3),
    "dqn": (9, 0),
    "q": (7, 0),
}
_KEY_STYLE: Any = {
    "legend.fontsize": SMALL,
    "legend.title_fontsize": SMALL,
    "legend.frameon": False,
    "text.parse_math": False,  # A dollar sign in a user's name is a dollar sign.
}
_STYLE = _KEY_STYLE | {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


def look(name: str) -> dict[str, Any]:
    """A method's line in every figure. One of the user's own gets a marker too, by its name."""
    if name.lower() in _LOOKS:
        colour, dashes = _LOOKS[name.lower()]
        return {"color": COLOURS[colour], "linestyle": _DASHES[dashes]}
    code = zlib.crc32(name.encode(errors="replace"))
    line = {"color": COLOURS[code % len(COLOURS)], "linestyle": _DASHES[code % len(_DASHES)]}
    return line | {"marker": _MARKERS[code % len(_MARKERS)], "markevery": 0.15, "markersize": 4}


def shortened(name: Any, most: int = 40) -> str:
    """One line of at most so many characters. Names often differ only at their end."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most + most // 2 :]}"


def scatter(axes: Axes, points: Any, **style: Any) -> Any:
    """Marks `points` [N, 2]."""
    return axes.scatter(points[:, 0], points[:, 1], **style)


def set_title(axes: Axes, text: str) -> None:
    """Also on a user's own axes, where a dollar sign would open a formula."""
    axes.set_title(text, parse_math=False)


def add_key(
    owner: Any, handles: Sequence[Any], labels: Sequence[str], title: str | None = None
) -> None:
    """A legend below some axes or a whole figure, where it covers nothing."""
    is_axes, labels = isinstance(owner, Axes), [shortened(label, 48) for label in labels]
    inches = owner.bbox.width / owner.figure.dpi * (1.15 if is_axes else 1)
    widths = [0.5 + 0.055 * len(label) for label in labels]
    fitting = len(labels) if sum(widths) < inches else int(inches / max(widths))
    place: Any = {"loc": "outside lower center"}
    if is_axes:
        gap = 4.2 if owner.axison else 0.3  # In letters: past the ticks and their label.
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": gap}
    with matplotlib.rc_context(_KEY_STYLE):
        owner.legend(handles, labels, title=title, ncols=max(fitting, 1), handlelength=2.6, **place)


@contextlib.contextmanager
def figure(
    stem: Path,
    rows: int = 1,
    columns: int = 1,
    panel: tuple[float, float] = (COLUMN, 2.6),
    title: str = "",
) -> Iterator[np.ndarray]:
    """Yields a flat array of axes, each `panel` inches, then saves STEM.png and STEM.pdf."""
    with matplotlib.rc_context(_STYLE), _reporting_glyphs(stem):
        width = panel[0] * columns
        canvas = Figure(figsize=(width, panel[1] * rows + 0.2 * bool(title)), layout="constrained")
        if title:
            canvas.suptitle(shortened(title, int(13 * width)))
        yield canvas.subplots(rows, columns, squeeze=False).ravel()
        for suffix in (".png", ".pdf"):
            with atomic(stem.with_name(stem.name + suffix)) as partial:
                canvas.savefig(partial)
            canvas.set_layout_engine("none")  # The second file reuses the first one's layout.


@contextlib.contextmanager
def _reporting_glyphs(stem: Path) -> Iterator[None]:
    """Matplotlib warns for each letter and each drawing. This makes that one message."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing from font")
        yield
    missing = {}
    for each in caught:
        if glyph := re.match(r"Glyph (\d+)", str(each.message)):
            missing[chr(int(glyph[1]))] = True
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    if missing:
        logger.warning(
            f"The font has no glyph for {' '.join(missing)[:80]}, so the figure {stem.name} shows "
            "boxes. Add a font that has them to Matplotlib's font.family."
        )

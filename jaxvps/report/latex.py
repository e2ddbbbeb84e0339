"""A comparison's tables for a paper, in booktabs style."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

logger = logging.getLogger(__name__)

_ESCAPES = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "≥": r"$\geq$",
}
# In points: the narrowest usual page, a letter at the table's size, and the space between columns.
_WIDTH, _LETTER, _GAP, _WIDEST_LABEL = 340, 4.6, 10, 90


class Cell(NamedTuple):
    text: str  # A value, and then its interval in brackets.
    is_best: bool = False


class Sheet(NamedTuple):
    """A table with a row for each method."""

    label: str
    caption: str
    methods: Sequence[str]
    columns: dict[str, Sequence[Cell]]


def latex_tables(sheets: Sequence[Sheet]) -> str:
    """One that is too wide for a page is cut into several."""
    lines = [line for sheet in sheets for line in _tables(sheet)]
    needs = [r"% Needs \usepackage{booktabs}."]
    if not "".join(lines).isascii():
        needs.append(r"% Needs \usepackage[T1]{fontenc}.")
    if foreign := "".join(dict.fromkeys(re.findall(r"[^\0-\u017f]", "".join(lines)))):
        needs.append(f"% pdfLaTeX has no glyph for {foreign}: use LuaLaTeX, with a font that has.")
        logger.warning(f"In summary.tex, {needs[-1][2:]}")
    return "\n".join(needs + lines) + "\n"


def _tables(sheet: Sheet) -> Iterator[str]:
    first = min(_LETTER * max(map(len, [*sheet.methods, "Method"])) + 2, _WIDEST_LABEL)
    for part, names in enumerate(_fitting(sheet.columns, _WIDTH - first - _GAP), start=1):
        caption = sheet.caption if part == 1 else rf"Table~\ref{{tab:{sheet.label}}}, continued."
        yield from (r"\begin{table*}", r"\centering\footnotesize\setlength{\tabcolsep}{5pt}")
        yield rf"\caption{{{_escaped(caption) if part == 1 else caption}}}\smallskip"
        yield rf"\label{{tab:{sheet.label}{f'-part-{part}' * (part > 1)}}}"
        yield from (rf"\begin{{tabular}}{{p{{{first:.0f}pt}}{'r' * len(names)}}}", r"\toprule")
        yield " & ".join(["Method", *map(_escaped, names)]) + r" \\ \midrule"
        for row, method in enumerate(sheet.methods):
            values, intervals = zip(
                *(_stacked(sheet.columns[name][row]) for name in names), strict=True
            )
            yield " & ".join([rf"\raggedright{{}}{_breakable(method)}", *values]) + r" \\"
            if any(intervals):
                yield " & ".join(["", *intervals]) + r" \\[2pt]"
        yield from (r"\bottomrule", r"\end{tabular}", r"\end{table*}")


def _fitting(columns: dict[str, Sequence[Cell]], room: float) -> list[list[str]]:
    parts: list[list[str]] = []
    left = 0.0
    for name, cells in columns.items():
        intervals = (len(cell.text.partition(" ")[2]) * 0.76 for cell in cells)
        values = (len(cell.text.partition(" ")[0]) * 1.2 for cell in cells)
        if (width := _GAP + _LETTER * max(len(name), *intervals, *values)) > left:
            parts, left = [*parts, []], room
        parts[-1].append(name)
        left -= width
    return parts


def _stacked(cell: Cell) -> tuple[str, str]:
    value, _, interval = cell.text.partition(" ")
    value, interval = (_escaped(text).replace("-", "$-$") for text in (value, interval))
    value = rf"\textbf{{\boldmath {value}}}" if cell.is_best else value
    return value, interval and rf"{{\scriptsize {interval}}}"


def _breakable(name: str) -> str:
    pieces = re.findall(r".{1,15}?(?:[,:/_=]|$)|.{15}", " ".join(name.split()))
    return r"\allowbreak{}".join(map(_escaped, pieces if len(name) > 18 else [name]))


def _escaped(text: str) -> str:
    """Two hyphens or apostrophes in a row would turn into one sign."""
    marks = "".join(_ESCAPES.get(mark, mark) for mark in re.sub(r"\s", " ", text))
    return re.sub(r"([-'])(?=\1)", r"\1{}", marks)

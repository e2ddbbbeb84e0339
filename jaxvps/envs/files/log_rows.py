"""The transitions in a CSV among its titles, totals, remarks and repeated headers."""

import csv
import itertools
import operator
import re
from collections.abc import Iterator
from pathlib import Path

from jaxvps.envs.files.log_columns import (
    ORDERING,
    REQUIRED,
    SPARE,
    Columns,
    candidates,
    find_columns,
    plain,
    required_roles,
)
from jaxvps.errors import InputError

SEPARATORS = ",;\t|"
MOST_TITLES = 50
TOTAL = re.compile(r"(?i)\b((grand |sub-?)?totals?|sum|summe|gesamt|mean|average)\b")
_FIGURE = re.compile(r"(?i)[-+\d.,%\s]*(e[-+]\d+)?|=.*")

_Record = tuple[int, list[str]]  # The cells, after the number of their first line.


class Header:
    """A header that ends on `line`, and what it says about the rows under it."""

    def __init__(self, cells: list[str], line: int, separator: str, named: Columns) -> None:
        self.cells, self.line, self.separator, self.named = cells, line, separator, named
        below = [text for cell in cells for text in cell.splitlines()[1:]]
        if any(text.count(separator) >= max(len(cells) - 1, 2) for text in below):
            raise _stray_quote(line - len(below))
        self.positions = find_columns(cells, named)
        self.roles = sorted(self.positions, key=plain)  # Alike for the headers of joined files.
        self.required = required_roles(self.positions, named)
        self.needed = [
            at
            for role, at in self.positions.items()
            if role in self.required or not role.startswith((*ORDERING, SPARE))
        ]
        self.wanted = operator.itemgetter(*map(self.positions.get, self.roles))
        state = self.positions["state"]
        self.transition = operator.itemgetter(*(self.positions.get(r, state) for r in REQUIRED))
        self.words = {plain(cell).removesuffix("s") for cell in self.transition(cells)}

    def padded(self, cells: list[str]) -> list[str]:
        return cells + [""] * (len(self.cells) - len(cells))

    def is_repeated_by(self, cells: list[str]) -> bool:
        alike = not self.words.isdisjoint(plain(cell).removesuffix("s") for cell in cells)
        return alike and candidates(cells, self.named).keys() >= set(self.required)

    def fault(self, cells: list[str]) -> str:
        """Why a row is no transition, if it is none."""
        sizes = f"it has {len(cells)} cells, and the header {len(self.cells)}"
        if len(cells) <= max(self.needed):
            return f"is cut off: {sizes}"
        if "".join(cells[len(self.cells) :]).strip():
            return f"is too long: {sizes}"
        state, action, _ = self.transition(cells)
        blank = [role for role, cell in (("state", state), ("action", action)) if not cell.strip()]
        return f"has no {blank[0]}" if blank else ""

    def is_filler(self, cells: list[str], ids: set[str]) -> bool:
        """Whether a row is empty, a rule, a comment, or surely a row of totals."""
        label, *others = [cell for cell in cells if cell.strip()] or [""]
        padded = self.padded(cells)
        if not any(padded[at].strip(" \t-=") for at in self.needed):
            return not self.is_foreign(label)
        if self.fault(cells):
            return label not in ids and bool(TOTAL.match(label) or (label[0] == "#" and not others))
        return label == padded[self.positions["state"]] and _is_total([label, *others], ids)

    def hides_rows(self, cell: str, position: int, ids: set[str]) -> bool:
        """Whether a line of a cell is set like a row, or has one of `ids` where a row would."""
        if len(texts := cell.splitlines()) < 2 or cell.count(self.separator) < 2:
            return False
        rows = [text.split(self.separator) for text in texts]
        if (
            any(len(row) == len(self.cells) for row in rows[1:])
            and f"{self.separator} " not in cell
        ):
            return True
        rows[0] = [""] * position + rows[0]
        found = {part.strip(' "') for row in rows for part in self.transition(self.padded(row))}
        return not ids.isdisjoint(found)

    def is_foreign(self, cell: str) -> bool:
        """Whether a cell is a whole row, with another separator."""
        return any(cell.count(mark) >= 2 for mark in SEPARATORS if mark != self.separator)


def transitions(path: Path, header: Header) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The line, the number of the joined file, and the wanted cells of each transition."""
    file, ids = 0, set[str]()
    odd: list[_Record] = []  # Rows that are skipped if the file ends after them.
    for line, cells in _records(path, header, ids):
        if (
            len(cells) != len(header.cells)
            or not ids.issuperset(header.transition(cells))
            or TOTAL.match(cells[0])
        ):
            if header.is_repeated_by(cells):
                _require_remarks(odd, header, ids, are_titles=True)
                before, header = header, Header(cells, line, header.separator, header.named)
                if [*map(plain, header.roles)] != [*map(plain, before.roles)]:
                    raise InputError(f"line {line} starts another file, which has other columns.")
                file, odd = file + 1, []
                continue
            if header.is_filler(cells, ids):
                continue
            if (header.fault(cells) or _is_total(cells, ids)) and len(odd) < MOST_TITLES:
                odd.append((line, cells))
                continue
        elif not odd:
            yield line, file, header.wanted(cells)
            continue
        for record in (*odd, (line, cells)):
            if header.fault(record[1]):
                raise _bad_row(record, header)
            row = header.padded(record[1])
            label = row[0] if TOTAL.match(row[0]) else ""  # Rows follow, so it is an ordinary word.
            ids.update(cell for cell in (*header.transition(row), label) if cell.strip())
            yield record[0], file, header.wanted(row)
        odd = []
    _require_remarks(odd, header, ids, are_titles=False)


def _is_total(cells: list[str], ids: set[str]) -> bool:
    label, *others = cells
    return bool(TOTAL.match(label)) and label not in ids and all(map(_FIGURE.fullmatch, others))


def _require_remarks(odd: list[_Record], header: Header, ids: set[str], are_titles: bool) -> None:
    """Accepts the titles of a joined file, or sentences and sums under the last row."""
    for line, cells in odd:
        first = next(filter(None, header.transition(header.padded(cells))), "")
        is_remark = are_titles or not first or " " in first.strip()
        if header.fault(cells) and (first in ids or header.is_foreign(first) or not is_remark):
            raise _bad_row((line, cells), header)


def _bad_row(record: _Record, header: Header) -> InputError:
    line, cells = record
    if any("\n" in cell or "\r" in cell for cell in cells):
        return _stray_quote(line)
    return InputError(f"line {line} {header.fault(cells)}.")


def _records(path: Path, header: Header, ids: set[str]) -> Iterator[_Record]:
    """The rows under a header. Refuses a quote that is never closed, or that hides rows."""
    spanning, line = [], header.line + 1
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = itertools.chain(itertools.islice(file, header.line, None), ["\n"])
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        for cells in reader:
            start, line = line, header.line + reader.line_num + 1
            if line > start + 1:
                spanning.append((start, cells))
            if cells:
                yield start, cells
    if cells and len(cells[-1].strip().splitlines()) > 1:  # It took the blank line added above.
        raise _stray_quote(start)
    for start, cells in spanning:
        if any(header.hides_rows(cell, position, ids) for position, cell in enumerate(cells)):
            raise _stray_quote(start)


def _stray_quote(line: int) -> InputError:
    return InputError(
        f"line {line} opens a quote that swallows the rows below. Close or delete it."
    )

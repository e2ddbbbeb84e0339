"""A log's times as numbers in their order: from numbers, or dates as people save them."""

import contextlib
import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from jaxvps.envs.files import log_cells as cells
from jaxvps.errors import InputError

_TYPES = (pa.int64(), pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC"))
_UP_TO_HOUR = r"^(?:(?P<date>.*?)(?:[\s,_]+(?:at )?|T))?(?P<hour>\d{1,4})$"
_FROM_MINUTE = (
    r"(?i)^(?P<minute>\d\d?(?:\.\d+)?)(?::(?P<second>\d\d?(?:[.,]\d+)?))?[\s\x{202f}]*"
    r"(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>[a-z]*)\s*(?:(?P<shift>[-+]\d\d):?(?P<part>\d\d)?)?$"
)
_NUMERIC_DATE = re.compile(r"(?<!\d)(?<!\d[-./])(\d\d?)([-./])\s?(\d\d?)(?:\2\s?(\d{4}|\d\d))?\b")
_FAULT = "has {} for its time, which is no number, date or time of day"

# Other layouts, each with the one that it becomes if the first cell has it.
_REWRITES = (
    (r"^\[(.*)\]$|^(.*) \([^()]*\)$", r"\1\2"),
    (r"(\d{4}):(\d\d:\d\d:)", r"\1 \2"),  # A web server's.
    (r"^(.*) (\d+:\d\d:\d\d)( [A-Z]+)? (\d{4})$", r"\1 \4 \2\3"),  # C's ctime.
    (r" (\d\d?)\.(\d\d)\.(\d\d)$", r" \1:\2:\3"),
    (r"(:\d\d:\d\d):(\d{3})$", r"\1.\2"),
)
# Dates that would pass for numbers: 31.01, and 31012024.
_RUN_TOGETHER = r"[0-3]\d\.(0[1-9]|1[0-2])|[0-3]?\d[0-3]\d20[0-4]\d"
DAY = 86_400
_YEAR = 365 * DAY


class Times(NamedTuple):
    values: np.ndarray  # [T]
    period: float = np.inf  # Seconds after which they start over, if they lack a date or a year.


def times(column: Any, day_first: bool | None) -> Times:
    """`day_first` says how to read 01/02/2024, where no other date shows that."""
    values, period = _parsed(column, day_first) if cells.is_text(column) else Times(column)
    cells.refuse_cells(~np.isfinite(values), column, _FAULT)
    return Times(values.view(np.int64) if values.dtype.kind in "Mm" else values, period)


def _parsed(column: Any, day_first: bool | None) -> Times:
    column = pc.utf8_trim_whitespace(column.cast(pa.string()))
    if len(glance := pc.unique(column[:1000])) > 2 and cells.matches(glance, _RUN_TOGETHER).all():
        raise InputError(f"its times, such as {glance[0]}, may be dates. Save them as 2024-01-31.")
    for kind in _TYPES:
        with contextlib.suppress(pa.ArrowInvalid):
            column[:1].cast(kind)  # Arrow is slow to fail on a whole column.
            return Times(np.array(column.cast(kind)))
    if cells.matches(column[:1], r"-?[\d\s]*([.,]\d{3})*([.,]\d+)?").all():
        return Times(cells.numbers(column))
    texts = column
    for layout, usual in _REWRITES:
        if re.search(layout, texts[0].as_py()):
            texts = pc.replace_substring_regex(texts, layout, usual)
    return _seconds(texts, column, day_first)


def _seconds(texts: Any, column: Any, day_first: bool | None) -> Times:
    """Cut at its first colon, a time has two halves that repeat, so few need parsing."""
    if not pc.all(has_clock := pc.match_substring(texts, ":")).as_py():
        cells.refuse_cells(np.array(pc.equal(texts, "")), column, _FAULT)
        texts = pc.if_else(has_clock, texts, pc.binary_join_element_wise(texts, "0:0", " "))
    halves = pc.split_pattern(texts, ":", max_splits=1)
    (heads, head), (tails, tail) = (cells.distinct(pc.list_element(halves, at)) for at in (0, 1))
    heads, tails = pc.extract_regex(heads, _UP_TO_HOUR), pc.extract_regex(tails, _FROM_MINUTE)
    cells.refuse_cells(
        np.array(heads.is_null())[head] | np.array(tails.is_null())[tail], column, _FAULT
    )
    if len(zones := set(tails.field("zone").to_pylist()) - {"", "Z", "UTC", "GMT"}) > 1:
        raise InputError(f"its times are in the zones {sorted(zones)}. Save offsets, as in +01:00.")

    def number(parts: Any, name: str) -> np.ndarray:
        return cells.numbers(pc.replace_substring(parts.field(name), ",", "."), blank=0)

    shift = number(tails, "shift")
    minutes = number(tails, "minute") - 60 * shift - np.copysign(number(tails, "part"), shift)
    hours, half = number(heads, "hour")[head], tails.field("half")
    if (has_half := cells.matches(half, "[ap]")).any():
        hours = np.where(has_half[tail], hours % 12 + 12 * cells.matches(half, "p")[tail], hours)
    clock = 3600 * hours + (60 * minutes + number(tails, "second"))[tail]
    dates, date = cells.distinct(heads.field("date"))
    if dates.to_pylist() != [""]:
        midnights, period = _dates(dates.to_pylist(), day_first)
        return Times(midnights[date][head] + clock, period)
    if len(set(cells.matches(tails.field("second"), ""))) > 1:
        raise InputError("some of its times have seconds and some do not, so 5:30 is ambiguous.")
    return Times(clock, DAY if hours.max() < 24 else np.inf)


def _dates(dates: list[str], day_first: bool | None) -> Times:
    """Seconds since the earliest, or NaN for what is no date."""
    numeric = {date: found for date in dates if (found := _NUMERIC_DATE.search(date))}
    is_day_first, blank = (
        _is_day_first(list(numeric.values()), day_first),
        datetime.datetime(4, 1, 1),
    )

    def seconds(date: str) -> float:
        if elapsed := re.fullmatch(r"(\d+) days?", date):
            return _YEAR + DAY * (1 + int(elapsed[1]))
        try:
            order = is_day_first and date in numeric
            return (
                parser.parse(date, dayfirst=order, default=blank, ignoretz=True) - blank
            ).total_seconds()
        except ValueError, OverflowError:
            return np.nan

    values = np.array([seconds(date) for date in dates])
    earliest = np.min(values, where=np.isfinite(values), initial=1e12)
    return Times(values - earliest, _YEAR if earliest <= _YEAR else np.inf)


def _is_day_first(dates: list[re.Match[str]], told: bool | None) -> bool:
    """Each date has two numbers that could be its day, with a separator, and perhaps a year."""
    shown = {True: [each[0] for each in dates if int(each[1]) > 12]}
    shown[False] = [each[0] for each in dates if int(each[3]) > 12]
    years = [int(each[4]) for each in dates if each[4] and len(each[4]) == 2]
    # In 24-01-05, 24-02-09, the number that moves least is the year.
    may_lead = years and np.ptp(years) > max(
        1, min(10, int(np.ptp([int(each[1]) for each in dates])))
    )
    if (shown[True] and shown[False]) or may_lead:
        raise InputError(
            f"its dates, such as {dates[0][0]!r} and {dates[-1][0]!r}, have no one order of day, "
            "month and year. Save them as 2024-01-31."
        )
    if told is not None and (against := shown[not told]):
        raise InputError(f"its date {against[0]!r} does not fit day_first={told}.")
    if told is not None or shown[True] or shown[False]:
        return bool(told or shown[True])
    # Nobody who writes dots puts the month first.
    if unclear := [each[0] for each in dates if each[2] != "." and int(each[1]) != int(each[3])]:
        raise InputError(
            f"its dates are ambiguous: {unclear[0]!r} may have the day or the month first. "
            "Pass day_first=True or False (--day-first or --no-day-first)."
        )
    return True

"""A log's times as numbers in their order: from numbers, or dates as people save them."""

import contextlib
import datetime
import re
from typing import Any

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


def times(column: Any, day_first: bool | None) -> np.ndarray:
    """[T]. `day_first` says how to read 01/02/2024, where no other date shows that."""
    values = _parsed(column, day_first) if cells.is_text(column) else column
    cells.refuse_cells(~np.isfinite(values), column, _FAULT)
    return values.view(np.int64) if values.dtype.kind in "Mm" else values


def _parsed(column: Any, day_first: bool | None) -> np.ndarray:
    column = pc.utf8_trim_whitespace(column.cast(pa.string()))
    for kind in _TYPES:
        with contextlib.suppress(pa.ArrowInvalid):
            column[:1].cast(kind)  # Arrow is slow to fail on a whole column.
            return np.array(column.cast(kind))
    if (
        cells.matches(column[:1], r"[-\d\s]*([.,]\d{3})*([.,]\d+)?").all()
        and not pc.any(pc.match_substring_regex(column[:1], r"\d-")).as_py()
    ):
        return cells.numbers(column)
    return _seconds(column, day_first)


def _seconds(column: Any, day_first: bool | None) -> np.ndarray:
    """Cut at its first colon, a time has two halves that repeat, so few need parsing."""
    texts = column
    if cells.matches(column[:1], r".*\d{4}:\d\d:\d\d:.*").all():  # A web server's.
        texts = pc.replace_substring(column, ":", " ", max_replacements=1)
    if not pc.all(has_clock := pc.match_substring(texts, ":")).as_py():
        texts = pc.if_else(has_clock, texts, pc.binary_join_element_wise(texts, "0:0", " "))
    halves = pc.split_pattern(texts, ":", max_splits=1)
    (heads, head), (tails, tail) = (cells.distinct(pc.list_element(halves, at)) for at in (0, 1))
    heads, tails = pc.extract_regex(heads, _UP_TO_HOUR), pc.extract_regex(tails, _FROM_MINUTE)
    unread = np.array(heads.is_null())[head] | np.array(tails.is_null())[tail]
    cells.refuse_cells(unread | cells.matches(column, ""), column, _FAULT)
    if len(zones := set(tails.field("zone").to_pylist()) - {"", "Z", "UTC", "GMT"}) > 1:
        raise InputError(f"its times are in the zones {sorted(zones)}. Save offsets, as in +01:00.")

    def number(parts: Any, name: str) -> np.ndarray:
        return cells.numbers(pc.replace_substring(parts.field(name), ",", "."), blank=0)

    shift = number(tails, "shift")
    minutes = number(tails, "minute") - 60 * shift - np.copysign(number(tails, "part"), shift)
    hours, half = number(heads, "hour")[head], tails.field("half")
    if (has_half := cells.matches(half, "[ap]")).any():
        hours = np.where(has_half[tail], hours % 12 + 12 * cells.matches(half, "p")[tail], hours)
    dates, date = cells.distinct(heads.field("date"))
    days = _days(dates.to_pylist(), day_first)[date][head]
    return (24 * days + hours) * 3600 + (60 * minutes + number(tails, "second"))[tail]


def _days(dates: list[str], day_first: bool | None) -> np.ndarray:
    """Days since the earliest, or NaN for what is no date."""
    if dates == [""]:
        return np.zeros(1)
    numeric = {date: found for date in dates if (found := _NUMERIC_DATE.search(date))}
    is_day_first = _is_day_first(list(numeric.values()), day_first)

    def day(date: str) -> float:
        try:
            order = is_day_first and date in numeric
            return parser.parse(date, dayfirst=order, default=datetime.datetime.min).toordinal()
        except ValueError, OverflowError:
            return np.nan

    days = np.array([day(date) for date in dates])
    return days - np.min(days, where=np.isfinite(days), initial=10**7)


def _is_day_first(dates: list[re.Match[str]], told: bool | None) -> bool:
    """Each date has two numbers that could be its day, with a separator, and perhaps a year."""
    shown = {True: [each[0] for each in dates if int(each[1]) > 12]}
    shown[False] = [each[0] for each in dates if int(each[3]) > 12]
    years = [int(each[4]) for each in dates if each[4] and len(each[4]) == 2]
    if (shown[True] and shown[False]) or (years and np.ptp(years) > 10):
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

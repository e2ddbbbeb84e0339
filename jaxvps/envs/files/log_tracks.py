"""Click-streams and tracks: rows of episode, time and state, of which each leads to the next."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxvps.envs.files import log_cells as cells
from jaxvps.envs.files.log_columns import DATE, USER
from jaxvps.envs.files.log_times import DAY, Times, times
from jaxvps.envs.files.logs import Log
from jaxvps.errors import InputError

logger = logging.getLogger(__name__)

_BLANK = r"|nan|null|none|-|anon\w*|guest"  # A visitor who has not logged in yet.
_FEW_TIES = 0.05  # Of the steps. Where they are in no order, so few change little.


def track_log(columns: dict[str, Any], name: str, day_first: bool | None) -> Log:
    states, ids = columns["state"], None
    with ThreadPoolExecutor(1) as pool:  # Hashing a million users takes as long as all the rest.
        episodes = pool.submit(_episodes, columns, len(states))
        if cells.are_ids(states, "state"):
            ids, (states,) = cells.numbered(state=states)
        else:
            states = states.reshape(len(states), *(states.shape[1:] or [1]))
        time, period = (
            _times(columns, day_first) if "time" in columns else Times(np.arange(len(states)))
        )
        by_time = _stable_order(time)
    order = _in_time(episode := episodes.result(), time, states, by_time)
    states, goes_on = states[order], np.diff(episode[order]) == 0
    if period < np.inf and (np.diff(time[order])[goes_on] > period / 2).any():
        lacking = "date" if period == DAY else "year"
        raise InputError(f"its times have no {lacking}, and an episode may run into the next one.")
    if not (count := np.count_nonzero(goes_on)):
        raise InputError("it holds no steps: no episode has two rows.")
    opens = np.append(True, ~goes_on[:-1])[goes_on]
    zeros = np.zeros(count, np.int32)
    steps = states[:-1][goes_on], zeros, states[1:][goes_on], zeros > 0, zeros.view(np.float32)
    return Log(*steps, name, ids, np.zeros(1, int), None, np.flatnonzero(opens), has_actions=False)


def _times(columns: dict[str, Any], day_first: bool | None) -> Times:
    """A date in a column of its own comes first, unless the times already have theirs."""
    *earlier, last = (name for name in sorted(columns) if name.startswith("time") and name != DATE)
    time = times(columns[last], day_first)
    if DATE in columns and (time.period == DAY or np.abs(time.values).max() < 1e8):
        earlier.append(DATE)
    for name in reversed(earlier):
        date = times(columns[name], day_first)
        order, ranks = np.lexsort((time.values, date.values)), np.zeros(len(date.values), int)
        is_later = (np.diff(time.values[order]) != 0) | (np.diff(date.values[order]) != 0)
        ranks[order[1:]] = np.cumsum(is_later)
        time = Times(ranks)
    return time


def _episodes(columns: dict[str, Any], count: int) -> np.ndarray:
    """[T]. A user's id counts beside a session's where each user numbers their own sessions."""
    episode = np.zeros(count, np.int32)
    for name in (name for name in sorted(columns) if name.startswith("episode")):
        ids = _ids(columns[name], may_be_blank=name == USER)
        if name == "episode":
            episode = ids
        elif name != USER or _is_shared(episode[ids >= 0], ids[ids >= 0]):
            episode = cells.distinct(episode * np.int64(ids.max() + 2) + ids)[1]
    return episode


def _is_shared(session: np.ndarray, user: np.ndarray) -> bool:
    """Whether most rows are in a session that several known users have."""
    some_user = np.zeros(session.max(initial=0) + 1, int)
    some_user[session] = user
    return 2 * int(np.isin(session, session[some_user[session] != user]).sum()) > len(session)


def _ids(column: Any, may_be_blank: bool) -> np.ndarray:
    """A blank repeats the id above it, but only where each id is written once."""
    values, rows = cells.distinct(column)
    if cells.is_text(column):  # Spaces around an id may have told two apart.
        values, same = cells.distinct(values)
        rows = same[rows]
    if not (blank := cells.matches(values, _BLANK if may_be_blank else "|nan")[rows]).any():
        return rows
    if may_be_blank:
        return (rows + 1) * ~blank - 1
    if blank[0] or np.bincount(rows[~blank]).max() > 1:
        cells.refuse_cells(blank, column, "has no episode: it reads {}")
    return rows[np.maximum.accumulate(np.arange(len(rows)) * ~blank)]


def _in_time(
    episode: np.ndarray, time: np.ndarray, states: np.ndarray, by_time: np.ndarray
) -> np.ndarray:
    """The rows by episode and time. Rows of one time keep the file's order, or its reverse."""
    order = by_time[_stable_order(episode[by_time])]
    inside = np.diff(episode[order]) == 0
    ties = inside & ((ordered := time[order])[1:] == ordered[:-1])
    differ = states[order[1:][ties]] != states[order[:-1][ties]]
    if not (count := np.count_nonzero(differ.any(axis=tuple(range(1, differ.ndim))))):
        return order
    is_later_in_file = (np.diff(order) > 0)[inside & ~ties]
    if is_later_in_file.all():
        return order
    if not is_later_in_file.any():  # The newest row is at the top.
        return np.lexsort((-np.arange(len(time)), time, episode))
    fault = (
        f"{count:,} rows share their episode and time with another state, and the rows are in no "
        "order that tells which came first"
    )
    if count > _FEW_TIES * inside.sum():
        raise InputError(f"{fault}. Save finer times, or sort the rows.")
    logger.warning(f"In the log, {fault}. They keep the file's order.")
    return order


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """`argsort(kind="stable")`. Sorting whole numbers with the row in their low bits is faster."""
    bits, rows = len(keys).bit_length(), np.arange(len(keys))
    if keys.dtype.kind == "i" or ((keys % 1 == 0) & (np.abs(keys) < 2**53)).all():
        offsets = keys.astype(np.int64, copy=False) - int(keys.min())
        for unit in (1, 10**3, 10**6, 10**9):  # Dates come in nanoseconds, and are seldom so fine.
            if (int(keys.max()) - int(keys.min())) // unit < 2 ** (63 - bits):
                if unit == 1 or not (offsets % unit).any():
                    return np.sort(offsets // unit << bits | rows) & (2**bits - 1)
                break
    return np.argsort(keys, kind="stable")

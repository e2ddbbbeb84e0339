"""The rows of a log that open its episodes."""

import contextlib
from typing import Any

import numpy as np

from jaxvps.envs.files import log_cells
from jaxvps.envs.files.log_times import times
from jaxvps.errors import InputError


def chained_starts(
    states: np.ndarray, next_states: np.ndarray, ended: np.ndarray
) -> np.ndarray | None:
    """The starts of rows that plainly are episodes in order, with ends marked. Or else None.

    Rows may also break off unmarked, as at a time-out, if they go on from a known start.
    """
    opens = np.append(True, ended[:-1])
    breaks = np.append(False, next_states[:-1] != states[1:]) & ~opens
    if not ended.any() or 2 * breaks.sum() >= (~opens).sum():
        return None
    return np.flatnonzero(opens | breaks) if np.isin(states[breaks], states[opens]).all() else None


def episode_starts(
    states: np.ndarray,
    next_states: np.ndarray,
    ended: np.ndarray,
    columns: dict[str, Any],
    day_first: bool | None,
) -> np.ndarray | None:
    """The first row of each episode, or None if most rows do not follow on from the one before.

    An id may serve again after an end, or in a joined file.
    """
    episode, file = _episodes(columns["episode"]), columns.get("file", np.zeros(len(states), bool))
    orders = [np.argsort(episode, kind="stable")]
    inside = np.diff(episode[orders[0]]) == 0
    if "time" in columns and (time := _times(columns["time"], day_first)) is not None:
        in_file = time[orders[0]]
        if (inside & (in_file[1:] < in_file[:-1])).any():
            orders.insert(0, np.lexsort((time, file, episode)))

    def read(order: np.ndarray) -> tuple[int, np.ndarray]:
        before, after = order[:-1], order[1:]
        breaks = inside & (next_states[before] != states[after])
        again = breaks & (ended[before] | (file[before] != file[after]))
        again |= inside & ended[before] & ~ended[after]  # Rows that pad an end repeat its mark.
        return int(np.count_nonzero(breaks & ~again)), order[np.append(True, ~inside | again)]

    # The file's own order wins where it chains better, as when a clock passes midnight.
    gaps, starts = min(map(read, orders), key=lambda reading: reading[0])
    return np.sort(starts) if 2 * gaps <= len(states) - len(starts) else None


def _episodes(column: Any) -> np.ndarray:
    """[T]: a number for each episode. A blank repeats the one above, as under a merged cell."""
    values, rows = log_cells.distinct(column)
    if (blank := log_cells.matches(values, "|nan")).any():
        return rows[np.maximum.accumulate(np.arange(len(rows)) * ~blank[rows])]
    return rows


def _times(column: Any, day_first: bool | None) -> np.ndarray | None:
    """[T], or None if they cannot be read. Transitions show their order without them too."""
    with contextlib.suppress(InputError):
        return times(column, day_first).values
    return None

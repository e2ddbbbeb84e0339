"""From a log's columns to the fields of a `Log`."""

from typing import Any

import numpy as np
import pyarrow as pa

from jaxvps.envs.files import log_cells as cells
from jaxvps.envs.files import log_doubts
from jaxvps.envs.files.log_columns import COORDINATE, REQUIRED, WEIGHTS, Columns, doubt
from jaxvps.envs.files.log_starts import chained_starts, episode_starts
from jaxvps.envs.files.log_tracks import track_log
from jaxvps.envs.files.logs import Log
from jaxvps.errors import InputError


def log_of(raw: dict[str, Any], named: Columns, name: str, day_first: bool | None) -> Log:
    """`raw` holds NumPy columns or Arrow columns of text, by role and all of one length."""
    columns = _with_vectors({role: _as_column(column, role) for role, column in raw.items()})
    if "next_state" not in columns:
        return track_log(columns, name, day_first)
    if "action" in columns:
        return _transitions(columns, named, name, day_first)
    if unusable := {"reward", "terminated"} & columns.keys():
        raise InputError(f"rows without an action can have no {unusable.pop()}.")
    columns["action"] = np.zeros(len(columns["state"]), int)
    return _transitions(columns, named, name, day_first)._replace(has_actions=False)


def _transitions(columns: dict[str, Any], named: Columns, name: str, day_first: bool | None) -> Log:
    states, actions, next_states = (columns[role] for role in REQUIRED)
    terminated, rewards = np.zeros(len(states), bool), np.zeros(len(states), np.float32)
    if "terminated" in columns:
        terminated = cells.truths(columns["terminated"], "terminated")
    if "reward" in columns:
        rewards = _checked_numbers(columns, "reward", np.finfo(np.float32).min).astype(np.float32)
    next_states = cells.without_placeholders(states, next_states, terminated)
    weight = next((role for role in WEIGHTS if role in columns), None)
    weights = _checked_numbers(columns, weight, 0) if weight else None
    if weights is not None and not weights.any():
        raise InputError(f"it holds no transitions: every {weight} is 0.")

    if not cells.are_ids(states, "state") & cells.are_ids(next_states, "next_state"):
        if cells.is_text(states) or cells.is_text(next_states):
            raise InputError("its states must all be ids, or all be numbers.")
        if states.shape != next_states.shape:
            raise InputError(f"'state' has the shape {states.shape}, and 'next_state' another.")
        if weights is not None and np.ptp(weights):
            raise doubt(f"its rows differ in {weight}, and only discrete states can be weighted")
        cells.are_ids(actions, "action")
        shape = (len(states), *(states.shape[1:] or [1]))
        states, next_states = states.reshape(shape), next_states.reshape(shape)
        log_doubts.check_spare_columns(columns, named, states, next_states, None)
        return Log(states, np.asarray(actions), next_states, terminated, rewards, name)
    if not cells.are_ids(actions, "action"):
        raise InputError("its states are discrete, so its actions must be too.")
    state_ids, (states, next_states) = cells.numbered(state=states, next_state=next_states)
    action_ids, (actions,) = cells.numbered(action=actions)
    log_doubts.check_rows(columns, state_ids, states, actions, next_states)
    moves = states * np.int64(len(action_ids)) + actions
    if weight and weights is not None:
        log_doubts.check_weights(weight, weights, moves)
    log_doubts.check_spare_columns(columns, named, states, next_states, moves)
    ended = terminated | ("truncated" in columns and cells.truths(columns["truncated"]))
    if "episode" in columns:
        starts = episode_starts(states, next_states, ended, columns, day_first)
    else:
        starts = chained_starts(states, next_states, ended)
    steps = states, actions, next_states, terminated, rewards
    return Log(*steps, name, state_ids, action_ids, weights, starts)


def _with_vectors(columns: dict[str, Any]) -> dict[str, Any]:
    """Joins the columns of each vector."""
    for role in ("state", "next_state"):
        if others := sorted(name for name in columns if name.startswith(role + COORDINATE)):
            parts = [columns[role], *map(columns.pop, others)]
            columns[role] = np.column_stack([_coordinates(part, role) for part in parts])
    return columns


def _coordinates(column: Any, role: str) -> np.ndarray:
    values = cells.numbers(column)
    cells.refuse_cells(~np.isfinite(values), column, f"has {{}} in its {role}, and no clear number")
    return values


def _as_column(column: Any, role: str) -> Any:
    """Text as Arrow's, and [T, 1] as [T] unless it is a measurement."""
    if cells.is_text(column):
        return column
    kind = column.dtype.kind
    if kind not in ("biufUSMm" if role == "time" else "biufUS"):
        raise InputError(f"the column {role!r} holds {column.dtype}, not numbers or text.")
    if column.shape[1:] == (1,) and (role not in REQUIRED or kind in "iuUS"):
        column = column[:, 0]
    if column.ndim > 1 and (role not in REQUIRED or kind in "US"):
        raise InputError(f"the column {role!r} must have one value a row.")
    column = column.astype(column.dtype.newbyteorder("="), copy=False)
    if kind == "f" and role not in REQUIRED:  # Arrow hashes neither half nor long floats.
        return column.astype(np.float64, copy=False)
    if kind == "S":
        column = np.char.decode(column, "utf-8", "backslashreplace")
    return pa.array(column) if kind in "US" else column


def _checked_numbers(columns: dict[str, Any], role: str, lowest: Any) -> np.ndarray:
    values = cells.numbers(columns[role], 0 if role == "reward" else np.nan, whole=role == "count")
    wrong = ~((lowest <= values) & (values <= np.finfo(np.float32).max))
    kind = "one clear number" if lowest else "one clear number, 0 or more"
    cells.refuse_cells(wrong, columns[role], f"has {{}} for its {role}, which is not {kind}")
    return values

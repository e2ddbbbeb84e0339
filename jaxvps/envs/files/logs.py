"""A user's logged transitions, and the finite MDP that discrete ones give."""

import dataclasses
import functools
import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxvps.core.layout import Layout
from jaxvps.core.memory import require_memory
from jaxvps.envs.files import log_archives
from jaxvps.envs.files.log_columns import Columns, check_columns
from jaxvps.envs.graphs import graph_mdp
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError

_TABLE_SUFFIXES, _PARQUET_SUFFIXES = (".csv", ".tsv"), (".parquet", ".pq")


class Log(NamedTuple):
    """T transitions, which need not be consecutive.

    With `state_ids`, the states are discrete and index into it. So do the actions, with
    `action_ids`. Otherwise they are the user's arrays.
    """

    states: np.ndarray
    actions: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray
    rewards: np.ndarray
    name: str = "log"
    state_ids: np.ndarray | None = None
    action_ids: np.ndarray | None = None
    weights: np.ndarray | None = None  # [T]: how much each row counts.
    starts: np.ndarray | None = None  # The rows that open an episode, where the log shows that.
    has_actions: bool = True  # Without, all its actions are 0, and its walk follows the counts.
    layout: Layout | None = None  # Of states that are flattened observations.

    @property
    def discrete(self) -> bool:
        return self.state_ids is not None

    @property
    def fingerprint(self) -> str:
        """A digest of what the deep learner uses. A discrete log is known by its MDP."""
        digest = hashlib.sha256()
        for column in (self.states, self.actions, self.next_states, self.terminated):
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:16]


def is_log(source: Any) -> bool:
    """Whether `source` is a frame, or names a table's file or the folder of a Minari dataset."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Log) or _is_frame(source)
    suffixes = (*_TABLE_SUFFIXES, *_PARQUET_SUFFIXES, ".npz")
    return Path(source).suffix.lower() in suffixes or _minari_data(Path(source)) is not None


def read_log(source: Any, columns: Columns | None = None, day_first: bool | None = None) -> Log:
    """Reads a log. `columns` gives a role its header, or None where the log has no such column."""
    if isinstance(source, Log):
        return source
    from jaxvps.envs.files import log_fields, log_frames  # A map needs no Arrow.
    from jaxvps.envs.files.log_csv import open_csv

    path, named = Path("frame" if _is_frame(source) else source), check_columns(columns)
    log_of = functools.partial(log_fields.log_of, named=named, name=path.name, day_first=day_first)
    try:
        if _is_frame(source):
            return log_of(log_frames.read_frame(source, named))
        if data := _minari_data(path):
            if named:
                raise InputError("a Minari dataset names its own columns.")
            table, layout = log_archives.read_minari(data)
            return log_of(table)._replace(layout=layout)
        log_archives.require_size(path.stat().st_size)
        if path.suffix.lower() in _PARQUET_SUFFIXES:
            return log_of(log_frames.read_parquet(path, named))
        if path.suffix.lower() not in _TABLE_SUFFIXES:
            return log_of(log_archives.read_npz(path, named))
        with open_csv(path, named) as table:
            return log_of(table)
    except (OSError, InputError) as error:
        what = "frame" if _is_frame(source) else f"log {source}"
        raise InputError(f"cannot read the {what}: {error}") from error


def log_mdp(log: Log) -> FiniteMDP:
    """The MDP whose probabilities are a discrete log's frequencies."""
    assert log.state_ids is not None and log.action_ids is not None
    shape = (len(log.state_ids), len(log.action_ids), len(log.state_ids), 2)
    remedy = "Number the actions within each state, so that there are few."
    require_memory(
        40.0 * shape[0] * shape[1], "a table of its states and actions", remedy, on_host=True
    )
    codes = np.ravel_multi_index((log.states, log.actions, log.next_states, log.terminated), shape)
    outcomes, counts = np.unique(codes, return_counts=True)
    mass: np.ndarray = counts
    rewards: np.ndarray = np.zeros(len(outcomes))
    weights = np.broadcast_to(1.0, codes.shape) if log.weights is None else log.weights
    if log.weights is not None or log.rewards.any():
        outcome = np.searchsorted(outcomes, codes)
        mass, rewards = np.bincount(outcome, weights), np.bincount(outcome, weights * log.rewards)
        if (mass % 1 == 0).all() and mass.sum() < 2**53:  # Whole weights count visits.
            counts = mass.astype(np.int64)
    outcomes, counts, mass, rewards = (each[mass > 0] for each in (outcomes, counts, mass, rewards))
    state, action, next_state, terminated = np.unravel_index(outcomes, shape)
    start = None
    if log.starts is not None and (total := weights[log.starts].sum()):
        start = np.bincount(log.states[log.starts], weights[log.starts], shape[0]) / total
    if not log.has_actions:
        edges = sparse.coo_array((mass.astype(float), (state, next_state)), (shape[0],) * 2)
        graph = graph_mdp(edges, log.name, log.state_ids)
        visits = np.zeros((graph.num_states, graph.num_actions), np.int64)
        np.add.at(visits, (graph.state, graph.action), counts)
        starts: Any = {} if start is None else {"start": start, "starts_assumed": False}
        return dataclasses.replace(graph, visits=visits, **starts)
    visits = np.zeros(shape[:2], np.int64)
    np.add.at(visits, (state, action), counts)
    move = state * shape[1] + action
    return FiniteMDP.from_outcomes(
        *(state, action, next_state, mass / np.bincount(move, mass)[move]),
        *(rewards / mass, terminated),
        start=start,
        num_states=shape[0],
        num_actions=shape[1],
        name=log.name,
        state_ids=log.state_ids,
        action_ids=log.action_ids,
        visits=visits,
    )


def _is_frame(source: Any) -> bool:
    kind = type(source)
    return hasattr(kind, "collect_schema") or (
        hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns")
    )


def _minari_data(path: Path) -> Path | None:
    """The data folder of a Minari dataset, given by path or by its id in Minari's store."""
    store = Path(os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari" / "datasets"))
    folders = (path / "data", path, store / path / "data")
    marks = ("metadata.json", "main_data.hdf5")  # Either may be lost, and old versions have one.
    return next((data for data in folders for mark in marks if (data / mark).is_file()), None)

"""The columns of a log that is stored as arrays: a .npz file, or a Minari dataset."""

import contextlib
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.envs.files.log_columns import ORDERING, SPARE, Columns, find_columns
from jaxvps.errors import InputError, import_extra

MAX_BYTES = 8_000_000_000
_SPARE_BYTES = 128  # An array with more for each row is no column, and is not read for judging.


def require_size(size: float) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES // 10**9} GB for a log.")


def read_npz(path: Path, named: Columns) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise InputError("it is not a .npz archive, or it is cut off.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            require_size(sum(member.file_size for member in archive.zip.infolist()))
            return _aligned_arrays(archive, find_columns(archive.files, named))
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(str(error)) from error


def _aligned_arrays(archive: Any, positions: dict[str, int]) -> dict[str, np.ndarray]:
    """Arrays of one length. A single time, or a spare array that is no column, is left out."""
    length = (np.shape(states := archive[archive.files[positions["state"]]]) or (0,))[0]
    if not length:
        raise InputError("it holds no transitions.")
    columns = {}
    for role, at in positions.items():
        if not role.startswith(SPARE):
            column = np.asarray(states if role == "state" else archive[archive.files[at]])
            if (size := (column.shape or (0,))[0]) == length:
                columns[role] = column
            elif role not in ORDERING or "next_state" not in positions:
                raise InputError(f"the column {role!r} has {size} rows, and 'state' has {length}.")
        elif archive.zip.infolist()[at].file_size <= _SPARE_BYTES * (length + 1):
            with contextlib.suppress(ValueError):  # It holds pickled objects.
                column = np.asarray(archive[archive.files[at]])
                if column.shape in ((length,), (length, 1)) and column.dtype.kind in "biufUS":
                    columns[role] = column
    if states.shape != (other := columns.get("next_state", states).shape):
        raise InputError(f"'state' has the shape {states.shape}, and 'next_state' {other}.")
    return columns


def read_minari(data: Path) -> tuple[dict[str, np.ndarray], Layout | None]:
    """Its columns, and the layout of observations that had to be flattened."""
    minari = import_extra("minari", "minari", "a Minari dataset")
    try:
        dataset = minari.MinariDataset(data)
        layout = Layout.if_needed(dataset.observation_space)
        if dataset.action_space.shape is None:
            raise InputError("its actions must be arrays, not dicts or tuples.")
        spaces = layout.bounds[0] if layout else dataset.observation_space, dataset.action_space
        step = sum(math.prod(space.shape) * space.dtype.itemsize for space in spaces)
        require_size(dataset.total_steps * step)
        episodes = list(dataset.iterate_episodes())
    except InputError:
        raise
    except Exception as error:  # Minari passes on whatever its storage raises, assertions too.
        raise InputError(f"it is damaged, or from another version of Minari: {error!r}") from error
    if not any(len(episode.actions) for episode in episodes):
        raise InputError("it holds no episodes.")
    seen = [layout.batch(each.observations) if layout else each.observations for each in episodes]
    for episode, observations in zip(episodes, seen, strict=True):
        sizes = map(len, (episode.actions, episode.rewards, episode.terminations))
        if set(sizes) != {len(observations) - 1}:
            raise InputError(f"it is damaged: the arrays of episode {episode.id} differ in length.")
    lengths = [len(episode.actions) for episode in episodes]
    if sum(lengths) != dataset.total_steps:
        raise InputError(
            f"it is damaged, or still being written: it holds {sum(lengths):,} steps, "
            f"and its metadata says {dataset.total_steps:,}."
        )
    # An episode has one more observation than actions, so slicing never joins two episodes.
    return {
        "state": np.concatenate([observations[:-1] for observations in seen]),
        "action": np.concatenate([episode.actions for episode in episodes]),
        "next_state": np.concatenate([observations[1:] for observations in seen]),
        "terminated": np.concatenate([episode.terminations for episode in episodes]),
        "reward": np.concatenate([episode.rewards for episode in episodes]),
        "episode": np.repeat(np.arange(len(episodes)), lengths),
    }, layout

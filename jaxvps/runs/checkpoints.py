"""The two latest states of a loop, kept by orbax and free of any device layout."""

import logging
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxvps.errors import RunStopped

logger = logging.getLogger(__name__)


def save(directory: Path, step: int, state: Any) -> None:
    """Saves a pytree of NumPy arrays, then drops all but the checkpoint before it."""
    arrays = _named_arrays(state)
    try:
        with _manager(directory) as manager:
            if step not in manager.all_steps():
                manager.save(step, args=ocp.args.StandardSave(_with_checksum(arrays)), force=True)
    except (OSError, ValueError) as error:  # tensorstore reports a full disk as a ValueError.
        raise RunStopped(
            f"cannot save a checkpoint in {directory}: {str(error).split(' [')[0]}. "
            "Earlier ones are intact: mend that and run again."
        ) from error


def restore(directory: Path, template: Any) -> tuple[int, Any] | None:
    """The step and state of the latest sound checkpoint. Damaged ones after it are removed."""
    expected = _named_arrays(template)
    with _manager(directory) as manager:
        for step in sorted(manager.all_steps(), reverse=True):
            try:
                arrays = manager.restore(step, args=ocp.args.StandardRestore())
                checksum = arrays.pop("checksum")
                if checksum != _with_checksum(arrays)["checksum"]:
                    raise ValueError("its checksum is wrong")
            except Exception as error:  # Damage surfaces as almost any kind of exception.
                logger.warning("Skipping damaged checkpoint %d: %.100s", step, error)
                manager.delete(step)
                continue
            if _shapes(arrays) != _shapes(expected):
                raise RunStopped(f"the checkpoint in {directory} does not fit this run's state.")
            return step, jax.tree.map_with_path(
                lambda path, leaf, arrays=arrays: arrays.get(_name(path), leaf), template
            )
    return None


def _manager(directory: Path) -> ocp.CheckpointManager:
    directory.mkdir(parents=True, exist_ok=True)
    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2,
        create=False,
        enable_async_checkpointing=False,
        cleanup_tmp_directories=True,
        multiprocessing_options=alone,
    )
    return ocp.CheckpointManager(directory, options=options)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-") or "state"


def _named_arrays(state: Any) -> dict[str, Any]:
    # orbax refuses empty arrays. The template supplies them on the way back.
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state) if np.size(leaf)}


def _shapes(arrays: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(array) for name, array in arrays.items()}


def _with_checksum(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ravel(arrays[name]).view(np.uint8).data, checksum)
    return arrays | {"checksum": np.array(checksum, np.uint32)}

"""A recording of play, streamed as observations like those that a network was trained on."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxvps.core.spaces import Discrete
from jaxvps.core.tracing import derive_key
from jaxvps.core.xla import jit
from jaxvps.envs.adapters import atari
from jaxvps.envs.files.pictures import Picture
from jaxvps.envs.files.videos import read_video
from jaxvps.errors import InputError

if TYPE_CHECKING:
    from jaxvps.envs.problem import Problem


def read_array(path: Path) -> np.ndarray:
    """A .npy file, mapped and not read, so that it may be longer than memory."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as a .npy array of numbers: {error}") from error


def array_frames(
    array: np.ndarray, shape: tuple[int, ...], picture: Picture | None
) -> Iterator[np.ndarray]:
    """The rows of an array of frames, or of observations that have the trained `shape`."""
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise InputError("the recording holds NaN or infinity.")
    white = 1 if array.dtype.kind in "fb" and array.max() <= 1 else 255
    if array.shape[1:] == shape and (picture is None or picture.white == white):
        return iter(array)
    if picture and (array.ndim == 3 or (array.ndim == 4 and array.shape[3] <= 4)):
        return (picture.convert(frame, white) for frame in array)
    observations = f"observations [{', '.join(map(str, ['T', *shape]))}]"
    accepted = "frames [T, H, W] or [T, H, W, 3]" if picture else observations
    raise InputError(
        f"the recording has the shape {list(array.shape)}, and this run takes "
        f"{accepted} or actions [T]. Is it from another environment?"
    )


def video_frames(path: Path, picture: Picture) -> Iterator[np.ndarray]:
    """Every frame of a video, whatever its rate, the right way up."""
    return map(picture.convert, read_video(path))


def replayed_frames(
    problem: Problem, actions: np.ndarray, seed: int, frame_skip: int, picture: Picture | None
) -> Iterator[np.ndarray]:
    """The observation after each action. When an episode ends, the next action opens a new one."""
    if (actions % 1 != 0).any():
        raise InputError("a list of actions must hold whole numbers.")
    actions, name = actions.astype(np.int64), problem.name
    if picture and problem.is_game:
        yield from (
            picture.convert(screen) for screen, _ in atari.replay(name, actions, frame_skip)
        )
        return
    env = problem.simulate(1, seed)
    if not isinstance(env.action_space, Discrete):
        raise InputError(f"{name} has continuous actions. Pass its observations instead.")
    atari.check_actions(actions, env.action_space.size, name)
    step = jit(lambda time, state, action: env.step(derive_key(seed, time), state, action))
    clock = itertools.count(1)
    state, seen = jit(env.reset)(derive_key(seed, 0))
    for action in actions.astype(np.int32)[:, None]:
        for _ in range(2 if np.any(seen.terminated) or np.any(seen.truncated) else 1):
            state, seen = step(next(clock), state, action)
        observation = np.asarray(seen.observation)[0]
        env.raise_errors()
        yield observation

"""Episodes that begin along a recording, outside JAX: in a restored state, or after a replay."""

import contextlib
import copy
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from jaxvps.envs.adapters import atari
from jaxvps.envs.adapters.from_gymnasium import GymnasiumVectorEnv, checked_reset
from jaxvps.envs.adapters.host import named_error
from jaxvps.envs.fingerprints import global_seeds
from jaxvps.errors import InputError

logger = logging.getLogger(__name__)

# From a copy's own environment to the one that goes on from a start, and its observation there.
Start = Callable[[Any], tuple[Any, Any]]
_MOST_COPIES = 512  # Of a user's environment, which may be large.
_CHECKED_STEPS = 20


class Branching(gymnasium.Env):
    """Each episode begins at one of `starts`, and is cut short after `length` steps."""

    def __init__(self, make: Callable[[], Any], starts: Sequence[Start], length: int) -> None:
        self._env, self._starts, self._length = make(), starts, length
        self.observation_space, self.action_space = (
            self._env.observation_space,
            self._env.action_space,
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        start = self._starts[int(self.np_random.integers(len(self._starts)))]
        self._env, observation = start(self._env)
        self._env.np_random, self._age = (
            self.np_random,
            0,
        )  # Or each branch would meet the same noise.
        return observation, {}

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self._env.step(action)
        self._age += 1
        return observation, reward, terminated, truncated or self._age >= self._length, info


def of_game(
    name: str,
    actions: np.ndarray,
    frame_skip: int,
    most: int,
    num_envs: int,
    seed: int,
    length: int,
) -> GymnasiumVectorEnv:
    game, starts, score, endings = atari.Console(name), [], 0.0, []
    stride = max(-(-len(actions) // most), atari.FRAME_SKIP // frame_skip)
    for time, action in enumerate(actions):
        score += abs(game.play(action, frame_skip))
        if game.ale.game_over():
            endings.append(time)
        elif time % stride == 0:
            starts.append(functools.partial(_restored, game.ale.cloneState(), game.observe()))
    if not score and endings and 2 * endings[0] < len(actions):
        raise InputError(
            f"the recording does not fit {name}: it scores nothing, and the game is over at action "
            f"{endings[0]:,} of {len(actions):,}. It must be of this game from power-on, with no "
            "sticky actions, and frame_skip must say how many frames each action lasts."
        )
    if not score:
        logger.warning(f"The recording scores nothing in {name}. Is it of this game?")
    make = functools.partial(Branching, functools.partial(atari.Console, name), starts, length)
    return GymnasiumVectorEnv(make, num_envs, seed)


def of_gymnasium(
    make: Callable[[], Any], actions: np.ndarray, stride: int, num_envs: int, seed: int, length: int
) -> GymnasiumVectorEnv:
    """It restores copies if they go on as the original does, and else replays."""
    stride = max(stride, -(-len(actions) // _MOST_COPIES))
    try:
        starts = _copies(make, actions, stride) or _replays(make, actions, stride)
    except InputError:
        raise
    except Exception as error:
        raise named_error(error) from error
    return GymnasiumVectorEnv(functools.partial(Branching, make, starts, length), num_envs, seed)


def _restored(state: Any, observation: np.ndarray, game: atari.Console) -> tuple[Any, Any]:
    game.ale.restoreState(state)
    return game, observation


def _played(env: Any, actions: np.ndarray) -> Iterator[Any]:
    """The first observation from seed 0, and the one after each action and any reset."""
    yield checked_reset(env, 0)
    for action in _as_given(env, actions):
        observation, _, terminated, truncated, _ = env.step(action)
        yield checked_reset(env) if terminated or truncated else observation


def _copies(make: Callable[[], Any], actions: np.ndarray, stride: int) -> list[Start]:
    """None at all if a copy fails, or is not where its original was, as with an emulator."""
    env, seen, saved = make(), [], {}
    with global_seeds():
        for time, observation in enumerate(_played(env, actions)):
            seen.append(copy.deepcopy(observation))
            if time % stride == 0:
                with contextlib.suppress(Exception):  # Whatever an attribute's copying raises.
                    saved[time] = copy.deepcopy(env), seen[-1]
    if not saved or not _goes_on_alike(
        saved[middle := sorted(saved)[len(saved) // 2]][0], actions[middle:], seen[middle + 1 :]
    ):
        return []
    return [lambda _, both=both: copy.deepcopy(both) for both in saved.values()]  # type: ignore[misc]


def _goes_on_alike(env: Any, actions: np.ndarray, seen: list[Any]) -> bool:
    env = copy.deepcopy(env)
    try:
        for action, expected in zip(actions[:_CHECKED_STEPS], seen, strict=False):
            observation, _, *ends, _ = env.step(_as_given(env, action))
            if any(ends) or not data_equivalence(observation, expected):
                return any(ends)
    except Exception:  # A copy that was made anew may ask for a reset.
        return False
    return True


def _replays(make: Callable[[], Any], actions: np.ndarray, stride: int) -> list[Start]:
    def replayed(time: int, env: Any) -> tuple[Any, Any]:
        with global_seeds():
            *_, observation = _played(env, actions[:time])
        return env, observation

    if not data_equivalence(*(replayed(len(actions), make())[1] for _ in range(2))):
        raise InputError(
            "the environment takes no starts: it cannot be copied, and the same seed and actions "
            "lead it to different observations."
        )
    return [functools.partial(replayed, time) for time in range(0, len(actions) + 1, stride)]


def _as_given(env: Any, action: Any) -> Any:
    return action.astype(env.action_space.dtype) + getattr(env.action_space, "start", 0)

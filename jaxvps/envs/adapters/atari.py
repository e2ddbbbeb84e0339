"""Atari 2600 games as single 84x84 grey frames: envpool for many at once, and ALE for one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxvps.envs.adapters.from_envpool import EnvpoolVectorEnv, import_envpool
from jaxvps.envs.files.pictures import Picture
from jaxvps.errors import InputError, import_extra, unknown_name

FRAME_SKIP = 4
_PICTURE = Picture((84, 84), 255)


class Addresses(NamedTuple):
    """Where a game's RAM holds the player. Freeway has no rooms, and no sideways move."""

    room: int | None
    x: int | None
    y: int


# From the AtariARI annotations (Anand et al., 2019). They serve evaluation, never training.
ADDRESSES = {
    "Venture-v5": Addresses(90, 85, 26),
    "MontezumaRevenge-v5": Addresses(3, 42, 43),
    "PrivateEye-v5": Addresses(92, 63, 86),
    "Freeway-v5": Addresses(None, None, 14),
}


def game_id(name: str) -> str:
    return name.removeprefix("ALE/")


def rom_name(name: str) -> str:
    """ALE's name for a game: `private_eye` for `PrivateEye-v5`."""
    return re.sub(r"(?<=.)([A-Z]|3d)", r"_\1", game_id(name).removesuffix("-v5")).lower()


def make(name: str, num_envs: int, seed: int, **config: Any) -> EnvpoolVectorEnv:
    """The game `Venture-v5` or `ALE/Venture-v5`, with its RAM in each step's `info`.

    A step is four emulator frames, and shows the brighter of the last two at each pixel.
    """
    specs = import_envpool(f"the Atari game {name}").registration.registry.specs
    games = [task for task, (module, *_) in specs.items() if module == "envpool.atari"]
    if game_id(name) not in games:
        raise unknown_name("Atari game", game_id(name), games)
    return EnvpoolVectorEnv(game_id(name), num_envs, seed, ("ram",), stack_num=1, **config)


class Console:
    """One game in ALE, whose state can be saved, with the steps and frames that envpool has.

    It starts from power-on, with no sticky actions and no opening moves. envpool cannot do that: it
    always opens with a move, and smears frames that it does not skip.
    """

    def __init__(self, name: str) -> None:
        from gymnasium import spaces

        ale_py = import_extra("ale_py", "envpool", f"replaying actions in {name}")
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale = ale = ale_py.ALEInterface()
        ale.setInt("random_seed", 0)
        ale.setFloat("repeat_action_probability", 0.0)
        ale.loadROM(import_extra("ale_py.roms", "envpool", name).get_rom_path(rom_name(name)))
        self._meanings = ale.getMinimalActionSet()
        self.action_space: Any = spaces.Discrete(len(self._meanings))
        self.observation_space = spaces.Box(0, 255, _PICTURE.shape, np.uint8)
        self._frames: Any = ()
        self._new_game()

    @property
    def screen(self) -> np.ndarray:
        """[210, 160]: the brighter of the last two frames at each pixel."""
        return np.maximum(*self._frames)

    def observe(self) -> np.ndarray:
        return _PICTURE.convert(self.screen).astype(np.uint8)

    def play(self, action: int, frames: int) -> float:
        """Holds an action, and returns the reward. After a game over, a new game begins."""
        if self.ale.game_over():
            self._new_game()
        reward = 0.0
        for left in reversed(range(frames)):
            reward += self.ale.act(self._meanings[action])
            if left < 2:
                self._frames = self._frames[1], self.ale.getScreenGrayscale()
        return reward

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward = self.play(action, FRAME_SKIP)
        return self.observe(), reward, self.ale.game_over(), False, {}

    def _new_game(self) -> None:
        self.ale.reset_game()
        self._frames = (self.ale.getScreenGrayscale(),) * 2


def replay(name: str, actions: np.ndarray, frame_skip: int = 1) -> Iterator[tuple[Any, Any]]:
    """The screen and the RAM after each action."""
    console = Console(name)
    check_actions(actions, int(console.action_space.n), name)
    for action in actions:
        console.play(action, frame_skip)
        yield console.screen, console.ale.getRAM()


def check_actions(actions: np.ndarray, count: int, name: str) -> None:
    if (wrong := (actions < 0) | (actions >= count)).any():
        raise InputError(
            f"action {wrong.argmax()} of the recording is {actions[wrong.argmax()]}, but {name} "
            f"has the actions 0 to {count - 1}. It was recorded in another environment."
        )

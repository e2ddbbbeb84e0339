"""Any environment that jaxvps can name, as a Gymnasium environment for other libraries."""

import functools
from typing import Any

import gymnasium
import jax
import numpy as np

from jaxvps.core import forks
from jaxvps.core.simulator import TimeStep, VectorEnv
from jaxvps.core.spaces import Discrete, Space
from jaxvps.core.tracing import derive_key
from jaxvps.core.xla import jit
from jaxvps.envs import rendering
from jaxvps.envs.dynamics import Episode
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import resolve
from jaxvps.errors import InputError

_INHERITED: list[Any] = []  # Freeing an emulator after a fork would wait for threads that are gone.


class GymnasiumEnv(gymnasium.Env):
    """One copy of a map, a built-in or an Atari game, showing what jaxvps's learners see."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 6}  # noqa: RUF012

    def __init__(self, source: Any, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self._observation: Any = None
        with forks.without_hanging(str(source)):
            problem = resolve(source)
            self.game_id = problem.name if problem.is_game else ""
            self._episode = (
                Episode(problem.mdp) if problem.is_table else _Simulated(source, problem)
            )
        self.observation_space, self.action_space = map(_gymnasium_space, self._episode.spaces)

    @property
    def mdp(self) -> FiniteMDP | None:
        """The transition table, if there is one."""
        return self._episode.mdp

    @property
    def floor(self) -> Any:
        """The map under pixels or coordinates, if there is one."""
        return self._episode.problem.floor if isinstance(self._episode, _Simulated) else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._shown(self._episode.reset(self.np_random, seed is not None)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._episode.time is None:
            raise gymnasium.error.ResetNeeded("call reset first.")
        space = self.action_space
        if isinstance(space, gymnasium.spaces.Discrete) and not 0 <= action < space.n:
            raise InputError(f"the action {action} is not in {space}.")
        observation, *rest = self._episode.step(action, self.np_random)
        return self._shown(observation), *rest, {}  # type: ignore[return-value]

    def render(self) -> Any:
        """A map, a point on one, or a game's picture."""
        if self.render_mode != "rgb_array":
            return None
        if (seen := self._observation) is None:
            raise gymnasium.error.ResetNeeded("call reset first.")
        if np.ndim(seen) == 2:
            return rendering.enlarged(seen)
        if self.floor:
            return rendering.map_frame(self.floor.grid, seen)
        if self.mdp is None or (grid := self.mdp.grid) is None:
            raise InputError("this environment has no map and no picture to render.")
        return rendering.map_frame(grid, np.argwhere(grid)[seen] + 0.5)

    def _shown(self, observation: Any) -> Any:
        self._observation = observation
        return np.array(observation, self.observation_space.dtype)[()]


class _Simulated:
    """An episode of a `VectorEnv` of one copy. Compiled code is made again after pickling."""

    def __init__(self, source: Any, problem: Problem) -> None:
        self._source, self.problem = source, problem
        self._env: Any = problem.simulate(1)
        self._forks = forks.count
        self.spaces = self._env.observation_space, self._env.action_space
        self.time: Any = None

    @property
    def mdp(self) -> FiniteMDP | None:
        return self.problem.mdp if self.problem.is_finite else None

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"problem": None}
        if self._env.pure:
            return jax.device_get(state | {"_env": None})
        # envpool cannot save an emulator, so that copy waits for a reset.
        return state | {"_env": None, "time": None} if hasattr(self._env, "pool") else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, problem=resolve(state["_source"]), _forks=forks.count)
        self._env = self._env or self.problem.simulate(1)

    def reset(self, generator: np.random.Generator, is_seeded: bool) -> Any:
        is_first, self._seed, self.time = self.time is None, int(generator.integers(2**31)), 0
        if not self._env.pure:
            if is_forked := self._forks != forks.count:
                _INHERITED.append(self._env)
            if is_seeded or is_first or is_forked:  # An emulator takes its seed when it is made.
                self._env, self._forks = self.problem.simulate(1, self._seed), forks.count
            return self._env.reset_on_host([self._seed]).observation[0]
        forks.require_jax(self.problem.name)
        self._state, step = _reset(self._env, self._seed)
        return np.asarray(step.observation)[0]

    def step(self, action: Any, generator: np.random.Generator) -> tuple[Any, float, bool, bool]:
        actions, self.time = np.asarray(action)[None], self.time + 1
        if self._env.pure:
            forks.require_jax(self.problem.name)
            self._state, step = _step(self._env, self._seed, self.time, self._state, actions)
        else:
            step = self._env.step_on_host(actions)
        observation, reward, terminated, truncated = (np.asarray(leaf)[0] for leaf in step[:4])
        return observation, float(reward), bool(terminated), bool(truncated)


@functools.partial(jit, static_argnums=0)
def _reset(env: VectorEnv, seed: int) -> tuple[Any, TimeStep]:
    return env.reset(derive_key(seed, 0))


@functools.partial(jit, static_argnums=0)
def _step(env: VectorEnv, seed: int, time: int, *rest: Any) -> tuple[Any, TimeStep]:
    return env.step(derive_key(seed, time), *rest)


def _gymnasium_space(space: Space) -> gymnasium.Space:
    if isinstance(space, Discrete):
        return gymnasium.spaces.Discrete(space.size)
    return gymnasium.spaces.Box(space.low, space.high, dtype=space.low.dtype.type)

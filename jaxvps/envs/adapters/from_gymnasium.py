"""Any Gymnasium environment as a `VectorEnv`."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.core.simulator import OPTION_INFO
from jaxvps.core.spaces import convert_space
from jaxvps.core.tracing import derive_seeds
from jaxvps.envs.adapters.host import HostVectorEnv
from jaxvps.errors import InputError


def layers(env: Any) -> list[Any]:
    """An environment's wrappers from the outside in, and last the environment that they wrap."""
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def state_index(env: Any, observation: Any) -> int:
    """An observation's place in the environment's Discrete space, counted from 0."""
    space = env.observation_space
    if getattr(observation, "ndim", 0) or not 0 <= observation - int(space.start) < int(space.n):
        raise InputError(
            f"the environment gave the observation {observation}, which is not in {space}."
        )
    return int(observation) - int(space.start)


def allowed_actions(env: Any, info: dict[str, Any]) -> np.ndarray:
    """[A]: the actions that neither `info["action_mask"]` nor `action_masks()` rules out."""
    count, masks = int(env.action_space.n), [info.get("action_mask")]
    if env.has_wrapper_attr("action_masks"):
        masks.append(mask() if callable(mask := env.get_wrapper_attr("action_masks")) else mask)
    # One of another length comes from under a wrapper that has other actions.
    own = [np.asarray(mask) for mask in masks if mask is not None and len(mask) == count]
    return np.all(own, axis=0) if own else np.ones(count, bool)


class GymnasiumVectorEnv(HostVectorEnv):
    """`num_envs` results of `make_one()`, stepped in turn. Discrete spaces count from 0.

    Gymnasium's own vector environments would cast an observation before it could be checked.
    """

    def __init__(self, make_one: Callable[[], gymnasium.Env], num_envs: int, seed: int) -> None:
        self.envs = [make_one() for _ in range(num_envs)]
        observations, actions = self.envs[0].observation_space, self.envs[0].action_space
        self._runners = [runner for env in self.envs for runner in _option_runners(env)[-1:]]
        self.layout = Layout.if_needed(observations)
        super().__init__(
            num_envs,
            convert_space(observations, "observation"),
            convert_space(actions, "action"),
            (self.layout.bounds if self.layout else observations).dtype,
            OPTION_INFO if self._runners else {},
        )
        self._seed, self._action_type = seed, actions.dtype
        self.first_observation = 0 if self.layout else getattr(observations, "start", 0)
        self.first_action = getattr(actions, "start", 0)

    def _reset(self, entropy: list[int]) -> tuple[Any, Any]:
        seeds = derive_seeds(self.num_envs, self._seed, *entropy)
        observations = [
            checked_reset(env, seed) for env, seed in zip(self.envs, seeds, strict=True)
        ]
        return observations, self._option_info(np.ones(self.num_envs, bool))

    def _step(self, action: np.ndarray) -> Any:
        actions = action.astype(self._action_type) + self.first_action
        results = [
            (checked_reset(env), 0.0, False, False) if ended else _advance(env, move)
            for env, move, ended in zip(self.envs, actions, self._ended, strict=True)
        ]
        return *zip(*results, strict=True), self._option_info(self._ended)

    def _option_info(self, first: np.ndarray) -> dict[str, np.ndarray]:
        """Read from the options' wrapper itself: one around it may repeat steps, or drop `info`."""
        if not self._runners:
            return {}
        tallies = np.transpose([runner.take_tally() for runner in self._runners])
        return {
            name: np.where(first, at_reset, tally)
            for (name, at_reset), tally in zip(OPTION_INFO.items(), tallies, strict=True)
        }


def _option_runners(env: gymnasium.Env) -> list[Any]:
    return [layer for layer in layers(env) if hasattr(layer, "take_tally")]


def checked_reset(env: gymnasium.Env, seed: int | None = None) -> Any:
    result = env.reset() if seed is None else env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2):
        raise InputError("the environment's reset must return (observation, info).")
    return result[0]


def check_step(result: Any) -> None:
    if len(result) != 5:
        raise InputError(
            "the environment's step must return (observation, reward, terminated, truncated, info)."
        )


def _advance(env: gymnasium.Env, action: Any) -> tuple[Any, Any, bool, bool]:
    check_step(result := env.step(action))
    observation, reward, terminated, truncated, _ = result
    reward = reward.squeeze() if isinstance(reward, np.ndarray) else reward
    return observation, reward, bool(terminated), bool(truncated)

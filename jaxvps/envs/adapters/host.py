"""A simulator that runs outside JAX, stepped from compiled code through a callback."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from jaxvps.core.layout import Layout
from jaxvps.core.simulator import TimeStep
from jaxvps.core.spaces import Box, Discrete, Space
from jaxvps.errors import InputError, RunStopped


class HostVectorEnv:
    """What the Gymnasium and envpool adapters share. They supply `_reset` and `_step`.

    The simulator holds the state, so the state that JAX sees is empty and episodes cannot be saved.
    `info` has an example, for one copy, of each entry that is passed on. Observations of more than
    32 bits add `info["remainder"]`, which is what rounding them to float32 takes away.
    """

    pure = False
    layout: Layout | None = None
    first_observation: Any = 0  # Subtracted from each observation, before it is cast.

    def __init__(
        self,
        num_envs: int,
        observation_space: Space,
        action_space: Space,
        given_type: Any,
        info: Mapping[str, Any],
    ) -> None:
        self.num_envs = num_envs
        self.observation_space, self.action_space = observation_space, action_space
        low = observation_space.low if isinstance(observation_space, Box) else np.int32(0)
        if isinstance(observation_space, Box) and np.dtype(given_type).itemsize > 4:
            info = {**info, "remainder": np.zeros(low.shape, np.float32)}
        one: Any = np.zeros_like(low), np.float32(0), False, True, False, dict(info)
        # Shown after an error. It ends the episode, so that no loop waits for that in vain.
        self._blank = jax.tree.map(lambda leaf: np.stack([leaf] * num_envs), TimeStep(*one))
        self._ended = np.zeros(num_envs, bool)
        self._error: Exception | None = None
        self._blank_steps = 0  # Since that error.

    def reset(self, key: jax.Array) -> tuple[tuple[()], TimeStep]:
        return (), self._call_back(self.reset_on_host, jax.random.key_data(key))

    def step(self, key: jax.Array, state: Any, action: jax.Array) -> tuple[tuple[()], TimeStep]:
        return (), self._call_back(self.step_on_host, action)

    def raise_errors(self) -> None:
        jax.effects_barrier()
        error, self._error = self._error, None
        if error is not None:
            named = error if isinstance(error, InputError) else named_error(error)
            vars(named)["steps_ago"], self._blank_steps = self._blank_steps, 0
            raise named from (error.__cause__ if named is error else error)

    def reset_on_host(self, entropy: Any) -> TimeStep:
        """A reset with NumPy arrays in and out, for loops written in Python."""
        observation, info = self._reset(np.asarray(entropy).tolist())
        no = np.zeros(self.num_envs, bool)
        return self._time_step(~no, observation, no, no, no, info)

    def step_on_host(self, action: Any) -> TimeStep:
        """A step, likewise."""
        return self._time_step(self._ended, *self._step(np.asarray(action)))

    def _reset(self, entropy: list[int]) -> tuple[Any, Mapping[str, Any]]:
        """Starts every episode anew, and returns the observations and the info."""
        raise NotImplementedError

    def _step(self, action: np.ndarray) -> Any:
        """Gymnasium's five results. An episode that has ended restarts on the next step."""
        raise NotImplementedError

    def _call_back(self, function: Callable[[Any], TimeStep], argument: jax.Array) -> TimeStep:
        def guarded(value: Any) -> TimeStep:
            if self._error is None:
                try:
                    return function(value)
                except Exception as error:  # XLA would bury it, and fail every later callback.
                    self._error = error
            else:
                self._blank_steps += self.num_envs
            return self._blank

        return io_callback(guarded, self._blank, argument, ordered=True)

    def _time_step(
        self, first: Any, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> TimeStep:
        blank = self._blank
        terminated, truncated = np.asarray(terminated, bool), np.asarray(truncated, bool)
        self._ended = terminated | truncated
        if self.layout:
            observation = self.layout.batch(list(observation))
        shown: Any = _cast("an observation", observation, blank.observation, self.first_observation)
        if isinstance(space := self.observation_space, Discrete):
            _refuse_outside(shown, space.size, self.first_observation)
        if "remainder" in blank.info:
            exact = np.reshape(observation, shown.shape)
            info = {**info, "remainder": exact - exact.astype(np.float32)}
        reward = _cast("a reward", reward, blank.reward)
        info = {name: _cast(name, info[name], like) for name, like in blank.info.items()}
        return TimeStep(shown, reward, terminated, truncated & ~terminated, first, info)


def named_error(error: Exception) -> RunStopped:
    """An exception from inside a user's environment, as one message."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return RunStopped(
        f"the environment raised {error!r}, in {place.name} at {place.filename}, "
        f"line {place.lineno}."
    )


def _cast(what: str, values: Any, like: np.ndarray, origin: Any = 0) -> np.ndarray:
    """`values - origin` with the shape and type of `like`. Refuses what that would falsify."""
    try:
        given = np.asarray(values)
        exact = given.reshape(like.shape)
        exact = exact - origin if origin else exact
        if given.dtype.kind not in "biuf" or given.squeeze().shape != like.squeeze().shape:
            raise ValueError
    except TypeError, ValueError:
        raise InputError(
            f"the environment gave {what} that is not {like.dtype} numbers of the shape "
            f"{like.shape[1:]}, as it declares: {values[0]!r:.80}"
        ) from None
    if exact.dtype == like.dtype and (like.dtype.kind != "f" or np.isfinite(exact).all()):
        return exact
    with np.errstate(invalid="ignore", over="ignore"):
        cast = exact.astype(like.dtype, copy=False)
    kept = np.isfinite(cast) if like.dtype.kind == "f" else cast == exact
    if not kept.all():
        value = given.flat[kept.argmin()]
        fault = f"does not fit {like.dtype}" if np.isfinite(value) else "is NaN or infinite"
        raise InputError(f"the environment gave {what} that {fault}: {value}.")
    return cast


def _refuse_outside(states: np.ndarray, size: int, first: int) -> None:
    if (outside := (states < 0) | (states >= size)).any():
        raise InputError(
            f"the environment gave the observation {states[outside][0] + first}, and its space "
            f"declares {first} to {first + size - 1}."
        )

"""A simulator whose episodes branch off the states along a recording of actions."""

import dataclasses
import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import xla
from jaxvps.core.collect import Position, collect
from jaxvps.core.simulator import TimeStep, VectorEnv
from jaxvps.core.spaces import Discrete
from jaxvps.core.tracing import derive_key
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError

_MOST_ACTIONS = 2_000_000
_MOST_STARTS = 4096
_REPLAY = 50  # A stream of keys.


def with_recording(problem: Problem, starts: Any) -> Problem:
    """The problem with a checked recording: actions [T], or a .npy file of them."""
    from jaxvps.envs.adapters.atari import check_actions
    from jaxvps.envs.files.recordings import read_array

    if starts is None:
        return problem
    if problem.is_finite or not problem.simulator:
        lack = "a table, whose every state is known" if problem.is_finite else "no simulator"
        raise InputError(f"starts are for walks in a simulator, and {problem.name} has {lack}.")
    actions = (
        read_array(Path(starts)) if isinstance(starts, str | os.PathLike) else np.asarray(starts)
    )
    space = problem.action_space
    shape = () if isinstance(space, Discrete) else space.shape
    if actions.dtype.kind not in "iuf" or not actions.ndim or actions.shape[1:] != shape:
        raise InputError(
            f"starts must be actions of {problem.name}, as numbers {['T', *shape]}, and not "
            f"{actions.dtype} {list(actions.shape)}."
        )
    if not 0 < len(actions) <= _MOST_ACTIONS:
        raise InputError(
            f"a recording must have 1 to {_MOST_ACTIONS:,} actions, not {len(actions):,}."
        )
    if not np.isfinite(actions).all() or (isinstance(space, Discrete) and (actions % 1).any()):
        raise InputError("the recording holds an action that is NaN, infinite or a fraction.")
    if isinstance(space, Discrete):
        actions = actions.astype(np.int64) - getattr(problem.simulate(1), "first_action", 0)
        check_actions(actions, space.size, problem.name)
    return dataclasses.replace(problem, recording=np.array(actions))


def recording_digest(problem: Problem) -> str | None:
    actions = problem.recording
    return None if actions is None else hashlib.sha256(actions.tobytes()).hexdigest()[:16]


def branching(
    problem: Problem, num_envs: int, seed: int, length: int, frame_skip: int
) -> VectorEnv:
    """Copies in which every episode starts somewhere along the recording, and lasts `length`.

    In a game, each recorded action lasts `frame_skip` frames of the emulator.
    """
    from jaxvps.envs.adapters import restoring

    actions = np.asarray(problem.recording)
    stride, one = -(-len(actions) // _MOST_STARTS), problem.simulate(1, seed)
    if one.pure:
        steps = jax.device_get(_replayed(one, actions, seed))
        kept = np.flatnonzero(~steps[1].last[:, 0])[::stride]
        return Branches(
            problem.simulate(num_envs, seed),
            jax.tree.map(lambda leaf: leaf[kept, 0], steps),
            length,
        )
    if problem.is_game:
        return restoring.of_game(
            problem.name, actions, frame_skip, _MOST_STARTS, num_envs, seed, length
        )
    if not hasattr(one, "envs"):
        raise InputError(
            f"{problem.name} can neither restore a state nor replay, so it takes no starts."
        )

    def make() -> Any:
        return problem.simulate(1).envs[0]  # type: ignore[attr-defined]

    return restoring.of_gymnasium(make, actions, stride, num_envs, seed, length)


class Branches:
    """For an environment in JAX, whose states are arrays. It adds each episode's age."""

    pure = True

    def __init__(self, env: VectorEnv, starts: tuple[Any, TimeStep], length: int) -> None:
        self.env, self.starts, self.length = env, starts, length
        self.num_envs, self.layout = env.num_envs, env.layout
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def reset(self, key: jax.Array) -> tuple[Any, TimeStep]:
        chosen = jax.random.randint(key, (self.num_envs,), 0, len(self.starts[1].first))
        state, now = jax.tree.map(lambda leaf: jnp.asarray(leaf)[chosen], self.starts)
        now = now._replace(first=jnp.ones_like(now.first), reward=jnp.zeros_like(now.reward))
        return (state, jnp.zeros(self.num_envs, int)), now

    def step(self, key: jax.Array, state: Any, action: jax.Array) -> tuple[Any, TimeStep]:
        (inner, age), (move_key, reset_key) = state, jax.random.split(key)
        inner, now = self.env.step(move_key, inner, action)
        now = now._replace(truncated=now.truncated | ((age + 1 == self.length) & ~now.terminated))
        ended, moved = age == self.length, ((inner, jnp.where(now.last, self.length, age + 1)), now)
        return jax.vmap(
            lambda ended, *both: jax.tree.map(functools.partial(jnp.where, ended), *both)
        )(ended, self.reset(reset_key), moved)

    def raise_errors(self) -> None:
        """Compiled code raises none."""


@functools.partial(xla.jit, static_argnums=0)
def _replayed(env: VectorEnv, actions: jax.Array, seed: int) -> tuple[Any, TimeStep]:
    """The state and time step before each action. A reset between two episodes takes none."""

    def play(_: None, position: Position) -> Any:
        state, now, played = position
        return actions[played][None], played + ~now.last[0], (state, now)

    keys = jax.random.split(derive_key(seed, _REPLAY), len(actions) + 2)
    return collect(env, play, Position(*env.reset(keys[0]), jnp.int32(0)), None, keys[1:])[1][0]

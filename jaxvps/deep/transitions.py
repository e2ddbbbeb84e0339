"""The replay that deep VPS learns from: a random walk, or a user's log."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import xla
from jaxvps.core.collect import Position, collect
from jaxvps.core.loop import Run, progress_bar
from jaxvps.core.memory import require_memory
from jaxvps.core.replay import Replay, empty_replay
from jaxvps.core.simulator import VectorEnv
from jaxvps.core.spaces import Box, Discrete, Space
from jaxvps.core.tracing import derive_key
from jaxvps.envs.files.logs import Log
from jaxvps.errors import by_step
from jaxvps.networks.embedding import Split, joined, split

_RESET, _WALK = 10, 11  # Streams of keys.
_LONGEST_HOLD = 200
_PIECE_BYTES = 64e6
_SHORTEST_JUDGED, _JUDGED_PIECES = 16_384, 8


class Step(NamedTuple):
    """One observation in the replay, in the environment's own type: bytes, for a frame."""

    observation: Any
    action: Any  # Taken after it. Continuous actions are not kept.
    first: Any
    terminated: Any
    remainder: Any = None  # What float32 rounded away from a finer observation.


def random_actions(key: jax.Array, space: Space, count: int) -> jax.Array:
    """Uniform actions. Along an unbounded axis they lie in [-1, 1]."""
    if isinstance(space, Discrete):
        return jax.random.randint(key, (count,), 0, space.size)
    low = np.where(np.isfinite(space.low), space.low, np.minimum(space.high - 2.0, -1))
    high = np.where(np.isfinite(space.high), space.high, np.maximum(low + 2.0, 1))
    return jax.random.uniform(key, (count, *space.shape), minval=low, maxval=high)


def random_walk(
    env: VectorEnv,
    frames: int,
    seed: int,
    run: Run,
    goes_on: Callable[[Step], bool] | None = None,
    holds: bool = False,
) -> Any:
    """A replay of about `frames` observations from uniformly random actions.

    A JAX environment's walk follows from the seed, and is quicker to repeat than to load. The run
    keeps an emulator's piece by piece, and continues from there with new episodes.
    If `goes_on` rejects the first piece of a long walk, there is no replay. A walk that `holds`
    keeps each action for a heavy-tailed time, as ez-greedy does.
    """
    assert isinstance(env.observation_space, Box)
    example, length = env.observation_space.low, max(frames // env.num_envs, 2)
    require_memory(
        length * env.num_envs * (example.nbytes + 2048),  # With its embedding and rewards.
        f"a replay of {frames:,} frames",
        "Lower --frames.",
    )
    pieces = -(-length // int(np.clip(_PIECE_BYTES // (env.num_envs * example.nbytes), 1, 500)))
    goes_on = goes_on if frames >= _SHORTEST_JUDGED else None
    pieces = max(pieces, _JUDGED_PIECES if goes_on and length >= 2 * _JUDGED_PIECES else 1)
    piece_length = -(-length // pieces)
    position, replay = None, None
    like: Any = (
        None
        if env.pure
        else _walk.eval_shape(env, piece_length, seed, 0, _reset.eval_shape(env, holds, seed, 0))[1]
    )

    def walk(start: int) -> Step:
        nonlocal position
        position = position or _reset(env, holds, seed, start)
        position, piece = jax.block_until_ready(_walk(env, piece_length, seed, start, position))
        with by_step((start + piece_length) * env.num_envs):
            env.raise_errors()
        return piece

    with progress_bar("random walk", length * env.num_envs, "frame") as bar:
        for start in range(0, length, piece_length):
            if env.pure:
                piece = walk(start)
            else:
                before = position
                piece = run.piece(f"replay/{start}", like, functools.partial(walk, start))
                position = None if position is before else position  # It was loaded.
                # The piece before it may have been made again, so no transition joins the two.
                piece = piece._replace(first=jnp.asarray(piece.first).at[0].set(True))
            if goes_on and not start and pieces > 1 and not goes_on(piece):
                return None
            # The last piece may overrun. It is written over the end of the one before.
            replay = _write(replay or _allocate(piece, length), piece, start)
            jax.block_until_ready(replay)
            bar.update(min(piece_length, length - start) * env.num_envs)
    assert replay is not None
    return replay


def log_replay(log: Log, actions: Space) -> Replay:
    """A log as one stream of steps. Where a row follows on from the last, they share a frame."""
    count = len(log.states)
    same = (log.next_states[:-1] == log.states[1:]).reshape(count - 1, log.states[0].size)
    starts = np.append(True, ~same.all(axis=1) | log.terminated[:-1])
    arrival = np.arange(count) + np.cumsum(starts)
    length = arrival[-1] + 1
    require_memory(length * (log.states[0].nbytes + 2048), log.name, "Pass a part of it.")
    observation = np.empty(
        (length, *log.states.shape[1:]), np.result_type(log.states, log.next_states)
    )
    observation[arrival - 1], observation[arrival] = log.states, log.next_states
    action, first, terminated = np.zeros(length, np.int32), *np.zeros((2, length), bool)
    if isinstance(actions, Discrete):
        action[arrival - 1] = np.unique(log.actions, return_inverse=True)[1]
    first[arrival[starts] - 1], terminated[arrival] = True, log.terminated
    parts = split(observation)
    rounded, remainder = parts if isinstance(parts, Split) else (parts, None)
    steps = Step(rounded, action, first, terminated, remainder)
    steps = jax.tree.map(lambda column: jnp.asarray(column[:, None]), steps)
    return Replay(steps, jnp.asarray(length, jnp.int32))


def all_observations(replay: Replay) -> np.ndarray:
    """[capacity * num_envs, ...] on the host. On a CPU, frames are a view and not a copy."""
    stored = joined(*jax.tree.map(np.asarray, (replay.steps.observation, replay.steps.remainder)))
    return stored.reshape(-1, *stored.shape[2:])


@functools.partial(xla.jit, static_argnums=(0, 1))
def _reset(env: VectorEnv, holds: bool, seed: int, time: int) -> Position:
    """A walk that `holds` remembers each copy's action, and how much longer it lasts."""
    held = jnp.zeros((2, env.num_envs), int) if holds else None
    return Position(*env.reset(derive_key(seed, _RESET, time)), held)


@functools.partial(xla.jit, static_argnums=(0, 1))
def _walk(
    env: VectorEnv, length: int, seed: int, start: int, position: Position
) -> tuple[Position, Step]:
    def wander(key: jax.Array, position: Position) -> tuple[jax.Array, Any, Step]:
        action, now = random_actions(key, env.action_space, env.num_envs), position.now
        if (held := position.memory) is not None:
            uniform = jax.random.uniform(
                jax.random.fold_in(key, 1), action.shape, minval=1 / _LONGEST_HOLD
            )
            fresh = jnp.stack([action, (1 / uniform).astype(int)])
            held = jnp.where((held[1] == 0) | now.first, fresh, held).at[1].add(-1)
            action = held[0]
        kept = action if isinstance(env.action_space, Discrete) else jnp.zeros(env.num_envs, int)
        remainder = now.info.get("remainder")
        return action, held, Step(now.observation, kept, now.first, now.terminated, remainder)

    times = start + jnp.arange(length)
    keys = jax.vmap(lambda time: jax.random.split(derive_key(seed, _WALK, time)))(times)
    position, (piece, _) = collect(env, wander, position, keys[:, 0], keys[:, 1])
    return position, piece


@functools.partial(xla.jit, static_argnums=1)
def _allocate(piece: Step, length: int) -> Replay:
    return empty_replay(jax.tree.map(lambda column: column[0], piece), length)


@functools.partial(xla.jit, donate_argnums=0)
def _write(replay: Replay, piece: Step, start: int) -> Replay:
    length = len(piece.first)
    at = jnp.minimum(start, replay.capacity - length)
    piece = piece._replace(first=piece.first.at[0].set(piece.first[0] | (at < start)))
    steps = jax.tree.map(
        lambda stored, new: jax.lax.dynamic_update_slice_in_dim(stored, new, at, 0),
        replay.steps,
        piece,
    )
    return Replay(steps, jnp.asarray(at + length, jnp.int32))

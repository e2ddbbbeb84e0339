"""The one replay: a ring of time steps from several environments, each stored once.

A transition is two neighbouring steps of one environment. One whose second step is `first`
crosses a reset, and the learner masks it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Replay(NamedTuple):
    steps: Any  # A pytree of [capacity, num_envs, ...] arrays.
    added: jax.Array  # Time steps ever added, so that full and empty never look alike.

    @property
    def capacity(self) -> int:
        return jax.tree.leaves(self.steps)[0].shape[0]

    @property
    def num_envs(self) -> int:
        return jax.tree.leaves(self.steps)[0].shape[1]


def empty_replay(example: Any, capacity: int) -> Replay:
    """Room for `capacity` time steps like `example`, a pytree of [num_envs, ...] arrays."""
    steps = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), example)
    return Replay(steps, jnp.zeros((), jnp.int32))


def add_step(replay: Replay, step: Any) -> Replay:
    """Stores one time step of all environments over the oldest."""
    slot = replay.added % replay.capacity
    steps = jax.tree.map(
        lambda stored, new: jax.lax.dynamic_update_index_in_dim(stored, new, slot, 0),
        replay.steps,
        step,
    )
    return Replay(steps, replay.added + 1)


def sample_starts(
    key: jax.Array, replay: Replay, batch_size: int, length: int
) -> tuple[jax.Array, jax.Array]:
    """Uniform (time, environment) starts of windows of `length` steps that are all held."""
    time_key, env_key = jax.random.split(key)
    oldest = jnp.maximum(replay.added - replay.capacity, 0)
    time = jax.random.randint(time_key, (batch_size,), oldest, replay.added - length + 1)
    return time, jax.random.randint(env_key, (batch_size,), 0, replay.num_envs)


def windows(replay: Replay, time: jax.Array, env: jax.Array, length: int) -> Any:
    """The [length, batch, ...] steps from each start onwards."""
    slots = (time + jnp.arange(length)[:, None]) % replay.capacity
    return jax.tree.map(lambda stored: stored[slots, env], replay.steps)

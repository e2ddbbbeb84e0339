"""Parts for compiled loops that take millions of tiny steps on one CPU core."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from jaxvps.runs import devices

NO_LIBRARY_REDUCTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
}
P = ParamSpec("P")
T = TypeVar("T")


def fused(function: Callable[P, T]) -> Callable[P, T]:
    """Has XLA's CPU backend emit a function of arrays as one native kernel, loops included.

    By default it launches each operation separately, which costs more than a tabular step does.
    The function must not scatter or sort, and runs through `spread_loops`. The attribute is the
    one that XLA gives to the smallest loops by itself; where it is ignored, only speed changes.
    """

    @jax.jit
    def kernel(*args: P.args, **kwargs: P.kwargs) -> tuple[T, jax.Array]:
        # XLA aborts on such a kernel if an argument goes unused, as one may for a table with a
        # single column. So one number of each argument is always returned.
        leaves = [jnp.ravel(leaf)[:1] for leaf in jax.tree.leaves((args, kwargs))]
        return function(*args, **kwargs), jnp.concatenate(leaves, dtype=jnp.float32)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        marked = set_xla_metadata(
            kernel(*args, **kwargs), xla_cpu_small_call="true", inlineable="false"
        )
        return jax.lax.optimization_barrier(marked)[0]

    return call


def spread_loops(function: Callable[..., T]) -> Callable[..., T]:
    """`devices.spread` for a function that calls `fused` ones, on the CPU even beside a GPU."""
    # XLA hands large reductions to a library, which a fused kernel cannot call.
    return devices.spread(function, backend="cpu", compiler_options=NO_LIBRARY_REDUCTIONS)


def read(table: Any, *index: Any) -> jax.Array:
    """`table[index]`, without the test for negative indices."""
    rest = table.shape[len(index) :]
    start = (*index, *[0] * len(rest))
    sizes = (1,) * len(index) + rest
    return jax.lax.dynamic_slice(table, start, sizes, allow_negative_indices=False).reshape(rest)


def write(table: jax.Array, value: Any, *index: Any) -> jax.Array:
    """`table.at[index].set(value)`, as an update in place and not a scatter."""
    rest = table.shape[len(index) :]
    block = jnp.asarray(value, table.dtype).reshape((1,) * len(index) + rest)
    start = (*index, *[0] * len(rest))
    return jax.lax.dynamic_update_slice(table, block, start, allow_negative_indices=False)


def bisect(below: Any, uniform: jax.Array, low: Any, high: Any, depth: int) -> jax.Array:
    """The last index in [low, high) where the rising `below` is at most `uniform`."""
    for _ in range(depth):
        middle = (low + high) >> 1
        beyond = uniform >= read(below, middle)
        low, high = jnp.where(beyond, middle, low), jnp.where(beyond, high, middle)
    return jnp.asarray(low)


def mass_below(probabilities: np.ndarray) -> np.ndarray:
    """The table that `bisect` draws from, along the last axis. It never draws a zero."""
    remaining = np.flip(np.cumsum(np.flip(probabilities, -1), axis=-1), -1)
    below = np.cumsum(probabilities, axis=-1) - probabilities
    return np.where(remaining > 0, below, 1).astype(np.float32)


class Stream(NamedTuple):
    """Random numbers that are a hash of a 64-bit key and a counter.

    `jax.random` costs as much for one number as a tabular step does in all.
    """

    low: Any
    high: Any

    @classmethod
    def of(cls, *path: int, shape: tuple[int, ...] = ()) -> "Stream":
        """Independent streams for one use of a seed. More of them leave the first ones alike."""
        words = np.random.SeedSequence(path[0], spawn_key=path[1:]).generate_state(
            2 * int(np.prod(shape))
        )
        return cls(words[::2].reshape(shape), words[1::2].reshape(shape))

    def bits(self, counter: Any) -> jax.Array:
        return _scramble(_scramble(jnp.asarray(counter, jnp.uint32) + self.low) ^ self.high)

    def uniform(self, counter: Any) -> jax.Array:
        return (self.bits(counter) >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24

    def below(self, counter: Any, bound: Any) -> jax.Array:
        """A whole number from 0 to `bound` - 1."""
        return jnp.minimum((self.uniform(counter) * bound).astype(jnp.int32), bound - 1)

    def branch(self, index: Any) -> "Stream":
        """An independent stream for each index."""
        return Stream(self.bits(2 * index), self.bits(2 * index + 1))


def _scramble(word: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser: a bijection in which each input bit moves every output bit."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)

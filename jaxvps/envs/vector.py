"""The one interface through which learners step environments, whatever library made them."""

from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from jaxvps.errors import InputError


class Discrete(NamedTuple):
    """The integers from 0 to `size` - 1."""

    size: int


class Box(NamedTuple):
    """Arrays between `low` and `high`, which have the arrays' shape and type."""

    low: np.ndarray
    high: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape


Space = Discrete | Box


class TimeStep(NamedTuple):
    """What an environment shows after a step. Every array leads with the environments' axis.

    The step that ends an episode shows its true last observation. The step after that ignores
    its action, and shows the next episode's start with `first` set and no reward.
    """

    observation: jax.Array
    reward: jax.Array  # For the move that led here.
    terminated: jax.Array  # The episode is over, and nothing follows this observation.
    truncated: jax.Array  # The episode was cut short. Never set along with `terminated`.
    first: jax.Array
    info: dict[str, jax.Array]  # For evaluation only, such as an emulator's RAM.

    @property
    def last(self) -> jax.Array:
        return self.terminated | self.truncated


class VectorEnv(Protocol):
    """Several copies of an environment, stepped together from compiled code."""

    num_envs: int
    observation_space: Space
    action_space: Space
    pure: bool  # Whether the state is all arrays, and so can be saved, mapped and sharded.

    def reset(self, key: jax.Array) -> tuple[Any, TimeStep]: ...

    def step(self, key: jax.Array, state: Any, action: jax.Array) -> tuple[Any, TimeStep]: ...


def convert_space(space: Any, role: str) -> Space:
    """A gymnax or Gymnasium space as one of ours. `role` names it in the error."""
    kind = type(space).__name__
    if kind == "Discrete":
        return Discrete(int(space.n))
    if kind == "Box":
        dtype = jax.dtypes.canonicalize_dtype(space.dtype)
        low, high = (np.broadcast_to(bound, space.shape) for bound in (space.low, space.high))
        return Box(low.astype(dtype), high.astype(dtype))
    raise InputError(f"the {role} space is a {kind}. Only Discrete and Box are supported.")

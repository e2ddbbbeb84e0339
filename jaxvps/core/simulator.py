"""The one interface through which learners step environments, whatever library made them."""

from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.core.spaces import Space

# What `TimeStep.info` also holds where an action may run an option, with the values at a reset:
# the environment's own steps inside this one, and the plain sum of their rewards.
OPTION_INFO: dict[str, Any] = {"duration": np.int32(1), "undiscounted_reward": np.float32(0)}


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
    layout: Layout | None  # Of the observations that it shows as vectors.
    pure: bool  # Whether the state is all arrays, and so can be saved, mapped and sharded.

    def reset(self, key: jax.Array) -> tuple[Any, TimeStep]: ...

    def step(self, key: jax.Array, state: Any, action: jax.Array) -> tuple[Any, TimeStep]: ...

    def raise_errors(self) -> None:
        """Raises what went wrong in a simulator outside JAX, whose steps since then were blank.

        Call it after compiled code has stepped the environment, before its results are used.
        """

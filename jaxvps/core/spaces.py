"""The sets that observations and actions come from."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.core.nested_spaces import space_kind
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


def convert_space(space: Any, role: str) -> Space:
    """A gymnax or Gymnasium space as one of ours. A structured observation becomes a vector."""
    if space_kind(space) == "Discrete":
        return Discrete(int(space.n))
    if space_kind(space) == "Box":
        dtype = jax.dtypes.canonicalize_dtype(space.dtype)
        low, high = (np.broadcast_to(bound, space.shape) for bound in (space.low, space.high))
    elif role == "observation":
        dtype, (low, high) = np.dtype(np.float32), Layout.of(space).bounds
    else:
        raise InputError(f"the {role} space is a {space_kind(space)}, not Discrete or Box.")
    if dtype.kind in "iu":  # Or a 64-bit bound would wrap around.
        low, high = np.clip(np.array([low, high], float), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):
        return Box(np.array(low, dtype), np.array(high, dtype))

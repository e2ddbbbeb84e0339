"""Dict, Tuple, MultiDiscrete and MultiBinary observations, which learners see as one vector.

The vector is that of `gymnasium.spaces.flatten`, in which each discrete part is one-hot.
"""

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core.nested_spaces import (
    PartPath,
    built,
    described,
    leaves,
    named,
    one_hot_sizes,
    part_name,
    space_kind,
)
from jaxvps.errors import InputError

_LONGEST = 5_000_000


class _Number(NamedTuple):
    """One number of an observation, and its place in the vector."""

    name: str
    at: int
    one_hot_size: int  # Or 0, if it stands there as it is.
    start: int
    is_box: bool

    def of(self, vectors: Any) -> Any:
        if not self.one_hot_size:
            return vectors[..., self.at]
        return vectors[..., self.at : self.at + self.one_hot_size].argmax(axis=-1) + self.start


@dataclasses.dataclass(frozen=True)
class Layout:
    """An observation space as JSON, which can be stored. Gymnasium is imported on first use."""

    text: str

    @classmethod
    def of(cls, space: Any) -> Layout:
        """For a space of Gymnasium or gymnax."""
        return cls(json.dumps(described(space, ())))

    @classmethod
    def if_needed(cls, space: Any) -> Layout | None:
        """None for an array or a state's number, which learners take as it is."""
        return None if space_kind(space) in ("Box", "Discrete") else cls.of(space)

    @classmethod
    def stored(cls, text: Any) -> Layout | None:
        return cls(str(text)) if str(text) else None

    def __reduce__(self) -> Any:
        return Layout, (self.text,)

    @functools.cached_property
    def space(self) -> Any:
        return built(json.loads(self.text))

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """[2, d]: those of the vector, in its type."""
        from gymnasium.spaces import flatten_space

        if self._length > _LONGEST:
            raise InputError(f"as one vector, an observation would have {self._length:,} numbers.")
        is_fine = any(part.dtype == np.float64 for _, part in self._parts)
        box: Any = flatten_space(self.space)
        return np.array([box.low, box.high], np.float64 if is_fine else np.float32)

    @property
    def size(self) -> float:
        """How many observations it declares. A Box counts as endless."""
        parts = [part for _, part in self._parts]
        if any(space_kind(part) == "Box" for part in parts):
            return math.inf
        return math.prod(
            n for part in parts for n in one_hot_sizes(part) or [2] * math.prod(part.shape)
        )

    @property
    def width(self) -> int:
        """How many numbers an observation has."""
        return sum(math.prod(part.shape) for _, part in self._parts)

    @property
    def outline(self) -> str:
        """Its parts and their shapes, without their bounds."""
        return ", ".join(f"{part_name(path)}: {list(part.shape)}" for path, part in self._parts)

    def flat(self, observation: Any) -> Any:
        """The vector for an observation, which may be traced. A vector stays as it is."""
        if self._is_vector(observation):
            return observation
        from gymnasium.spaces import flatten

        values = self.checked_parts(observation)
        if not any(isinstance(value, jax.core.Tracer) for value in values):
            return np.asarray(flatten(self.space, observation), self.bounds.dtype)
        pieces = []
        for (_, part), value in zip(self._parts, values, strict=True):
            digits = zip(
                jnp.ravel(value - getattr(part, "start", 0)), one_hot_sizes(part), strict=False
            )
            pieces += [jax.nn.one_hot(*each) for each in digits] or [jnp.ravel(value)]
        return jnp.concatenate(pieces, dtype=jnp.float32)

    def batch(self, observations: Any) -> np.ndarray:
        """[N, d] for a list of observations, or for a batch as vector environments give it."""
        if getattr(observations, "shape", ())[1:] == self.bounds.shape[1:]:
            return observations
        if isinstance(observations, Mapping | tuple):
            from gymnasium.vector.utils import batch_space, iterate

            try:
                observations = list(iterate(batch_space(self.space), observations))
            except TypeError, ValueError, LookupError:
                raise InputError("pass a list of observations, even if there is one.") from None
        return np.reshape([*map(self.flat, observations)], (-1, self.bounds.shape[1]))

    def original(self, flat: np.ndarray) -> Any:
        """The observation that a vector stands for."""
        from gymnasium.spaces import unflatten

        return unflatten(self.space, flat)

    def find(self, observation: Any, known: Any) -> Any:
        """The row of `known` [S, n] that has an observation's numbers, or -1. Works under `jit`."""
        if isinstance(observation, jax.Array) or self._is_vector(observation):
            vector = self.flat(observation)
            numbers = jnp.stack([number.of(vector) for number in self._numbers])
        else:
            self.checked_parts(observation)
            numbers = np.array(self.key(observation))  # type: ignore[assignment]
        is_same = (numbers == known).all(axis=1)
        return (is_same.argmax() + 1) * is_same.any() - 1

    def coordinates(self, vectors: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """[N, 2] to draw vectors at, and their names: a Box's numbers, or the most varied."""
        chosen = sorted(self._numbers, key=lambda each: (not each.is_box, -each.one_hot_size))[:2]
        chosen.sort(key=operator.attrgetter("at"))
        return np.transpose([each.of(vectors) for each in chosen]), [each.name for each in chosen]

    @functools.cached_property
    def _numbers(self) -> list[_Number]:
        numbers, at = [], 0
        for path, part in self._parts:
            sizes = one_hot_sizes(part) or [0] * math.prod(part.shape)
            starts = np.broadcast_to(getattr(part, "start", 0), part.shape).ravel().tolist()
            for index, (size, start) in enumerate(zip(sizes, starts, strict=True)):
                name = part_name(path + (index,) * bool(part.shape))
                numbers.append(_Number(name, at, size, start, space_kind(part) == "Box"))
                at += size or 1
        return numbers

    @functools.cached_property
    def _length(self) -> int:
        return sum(sum(one_hot_sizes(part)) or math.prod(part.shape) for _, part in self._parts)

    def _is_vector(self, observation: Any) -> bool:
        return getattr(observation, "shape", None) == (self._length,)

    @functools.cached_property
    def key(self) -> Callable[[Any], tuple[Any, ...]]:
        """A function from an observation to the tuple of its numbers.

        It is written out as one expression. Walking the space would cost as much as a simple step.
        """

        def term(name: str, part: Any) -> str:
            if space_kind(part) == "Discrete":
                return f"int({name})"
            return f"*asarray({name}){'.ravel()' * (len(part.shape) != 1)}.tolist()"

        terms = ", ".join(term(part_name(path), part) for path, part in self._parts)
        return eval(f"lambda observation: ({terms},)", {"asarray": np.asarray})

    def names(self, numbers: np.ndarray) -> np.ndarray:
        """[S]: the observations with these numbers [S, n], as plain dicts, tuples and integers."""
        return np.fromiter(named(self.space, iter(numbers.T.tolist())), object, len(numbers))

    @functools.cached_property
    def _parts(self) -> list[tuple[PartPath, Any]]:
        return list(leaves(self.space, ()))

    def checked_parts(self, observation: Any) -> list[Any]:
        """Refuses what is not in the space. Gymnasium would set another part's bit for it."""
        values = []
        for path, part in self._parts:
            try:
                values.append(value := functools.reduce(operator.getitem, path, observation))
            except LookupError, TypeError:
                raise InputError(f"there is no {part_name(path)} in {observation!r:.80}") from None
            fits = np.shape(value) == part.shape
            if fits and one_hot_sizes(part) and not isinstance(value, jax.core.Tracer):
                digits = np.ravel(value - part.start).tolist()
                fits = all(
                    map(operator.contains, map(range, one_hot_sizes(part)), digits, strict=True)
                )
            if not fits:
                raise InputError(f"{part_name(path)} is {value!r:.80}, which is not in {part}.")
        return values

"""Dict, Tuple, MultiDiscrete and MultiBinary observations, which learners see as one vector.

The vector is that of `gymnasium.spaces.flatten`, in which each discrete part is one-hot.
"""

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.errors import InputError

_Path = tuple[Any, ...]  # The keys and positions that lead to a part.
_KINDS = ("Dict", "Tuple", "Box", "Discrete", "MultiDiscrete", "MultiBinary")


@dataclasses.dataclass(frozen=True)
class Layout:
    """An observation space as JSON, which can be stored. Gymnasium is imported on first use."""

    text: str

    @classmethod
    def of(cls, space: Any) -> Layout:
        """For a space of Gymnasium or gymnax."""
        return cls(json.dumps(_described(space, ())))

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
        return _built(json.loads(self.text))

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """[2, d]: those of the vector, in its type."""
        from gymnasium.spaces import flatten_space

        is_fine = any(part.dtype == np.float64 for _, part in self._parts)
        box: Any = flatten_space(self.space)
        return np.array([box.low, box.high], np.float64 if is_fine else np.float32)

    @property
    def size(self) -> float:
        """How many observations it declares. A Box counts as endless."""
        parts = [part for _, part in self._parts]
        if any(space_kind(part) == "Box" for part in parts):
            return math.inf
        return math.prod(n for part in parts for n in _counts(part) or [2] * math.prod(part.shape))

    @property
    def width(self) -> int:
        """How many numbers an observation has."""
        return sum(math.prod(part.shape) for _, part in self._parts)

    @property
    def outline(self) -> str:
        """Its parts and their shapes, without their bounds."""
        return ", ".join(f"{_name(path)}: {list(part.shape)}" for path, part in self._parts)

    def flat(self, observation: Any) -> Any:
        """The vector for an observation, which may be traced. A vector stays as it is."""
        if getattr(observation, "shape", None) == self.bounds.shape[1:]:
            return observation
        from gymnasium.spaces import flatten

        values = self._checked_parts(observation)
        if not any(isinstance(value, jax.core.Tracer) for value in values):
            return np.asarray(flatten(self.space, observation), self.bounds.dtype)
        pieces = []
        for (_, part), value in zip(self._parts, values, strict=True):
            digits = zip(jnp.ravel(value - getattr(part, "start", 0)), _counts(part), strict=False)
            pieces += [jax.nn.one_hot(*each) for each in digits] or [jnp.ravel(value)]
        return jnp.concatenate(pieces, dtype=jnp.float32)

    def batch(self, observations: Any) -> np.ndarray:
        """[N, d] for a list of observations, or for a batch as vector environments give it."""
        if getattr(observations, "shape", ())[1:] == self.bounds.shape[1:]:
            return observations
        if isinstance(observations, Mapping | tuple):
            from gymnasium.vector.utils import batch_space, iterate

            observations = iterate(batch_space(self.space), observations)
        return np.reshape([*map(self.flat, observations)], (-1, self.bounds.shape[1]))

    def original(self, flat: np.ndarray) -> Any:
        """The observation that a vector stands for."""
        from gymnasium.spaces import unflatten

        return unflatten(self.space, flat)

    def find(self, observation: Any, known: Any) -> Any:
        """The row of `known` [S, n] that has an observation's numbers, or -1. Works under `jit`."""
        matrix, offset = self._decoder
        numbers = self.flat(observation).astype(np.int32) @ matrix + offset
        is_same = (numbers == known).all(axis=1)
        return (is_same.argmax() + 1) * is_same.any() - 1

    @functools.cached_property
    def _decoder(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrix [d, n] and offset [n] that turn a vector back into its parts' n numbers."""
        from scipy.linalg import block_diag

        blocks: list[Any] = []
        starts = []
        for _, part in self._parts:
            digits = [np.arange(count)[:, None] for count in _counts(part)]
            blocks += digits or [np.eye(math.prod(part.shape))]
            starts += [np.broadcast_to(getattr(part, "start", 0), part.shape).ravel()]
        return block_diag(*blocks).astype(np.int32), np.concatenate(starts, dtype=np.int32)

    @functools.cached_property
    def key(self) -> Callable[[Any], tuple[Any, ...]]:
        """A function from an observation to the tuple of its numbers.

        It is written out as one expression. Walking the space would cost as much as a simple step.
        """

        def term(name: str, part: Any) -> str:
            if space_kind(part) == "Discrete":
                return f"int({name})"
            return f"*asarray({name}){'.ravel()' * (len(part.shape) != 1)}.tolist()"

        terms = ", ".join(term(_name(path), part) for path, part in self._parts)
        return eval(f"lambda observation: ({terms},)", {"asarray": np.asarray})

    def names(self, numbers: np.ndarray) -> np.ndarray:
        """[S]: the observations with these numbers [S, n], as plain dicts, tuples and integers."""
        return np.fromiter(_named(self.space, iter(numbers.T.tolist())), object, len(numbers))

    @functools.cached_property
    def _parts(self) -> list[tuple[_Path, Any]]:
        return list(_leaves(self.space, ()))

    def _checked_parts(self, observation: Any) -> list[Any]:
        """Gymnasium would put a number that is out of range into another part's place."""
        values = []
        for path, part in self._parts:
            try:
                values.append(value := functools.reduce(operator.getitem, path, observation))
            except LookupError, TypeError:
                raise InputError(f"there is no {_name(path)} in {observation!r:.80}") from None
            fits = np.shape(value) == part.shape
            if fits and _counts(part) and not isinstance(value, jax.core.Tracer):
                digits = np.ravel(value - part.start).tolist()
                fits = all(map(operator.contains, map(range, _counts(part)), digits, strict=True))
            if not fits:
                raise InputError(f"{_name(path)} is {value!r:.80}, which is not in {part}.")
        return values


def space_kind(space: Any) -> str:
    names = (base.__name__ for base in type(space).__mro__)
    return next((name for name in names if name in _KINDS), type(space).__name__)


def _name(path: _Path) -> str:
    return "observation" + "".join(f"[{step!r}]" for step in path)


def _counts(part: Any) -> list[int]:
    """The length of each one-hot block in a part's piece of the vector."""
    return np.ravel(
        getattr(part, "nvec", part.n if space_kind(part) == "Discrete" else [])
    ).tolist()


def _children(space: Any) -> list[tuple[Any, Any]]:
    return list(space.spaces.items() if space_kind(space) == "Dict" else enumerate(space.spaces))


def _leaves(space: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
    if space_kind(space) not in ("Dict", "Tuple"):
        yield path, space
        return
    for step, child in _children(space):
        yield from _leaves(child, (*path, step))


def _described(space: Any, path: _Path) -> list[Any]:
    match kind := space_kind(space):
        case "Dict" | "Tuple" if len(space.spaces):
            return [kind, [[at, _described(child, (*path, at))] for at, child in _children(space)]]
        case "Box":
            ends = (
                np.ravel(end)[0] if len(np.unique(end)) == 1 else np.asarray(end)
                for end in (space.low, space.high)
            )
            return [kind, *(end.tolist() for end in ends), space.shape, np.dtype(space.dtype).name]
        case "Discrete":
            return [kind, int(space.n), int(getattr(space, "start", 0))]
        case "MultiDiscrete":
            return [kind, space.nvec.tolist(), space.start.tolist()]
        case "MultiBinary":
            return [kind, space.n]
    raise InputError(
        f"the space of {_name(path)} is {'an empty' if kind in _KINDS else 'a'} {kind}, which is "
        f"no fixed set of numbers. These work, nested in any way: {', '.join(_KINDS)}."
        + " Gymnasium's FilterObservation leaves a part out."
        * bool(path)
    )


def _built(description: list[Any]) -> Any:
    from gymnasium import spaces

    match description:
        case ["Dict", children]:
            return spaces.Dict([(name, _built(child)) for name, child in children])
        case ["Tuple", children]:
            return spaces.Tuple(_built(child) for _, child in children)
        case ["Box", *ends, shape, dtype]:
            low, high = (np.broadcast_to(end, shape) for end in ends)
            kind = np.uint8 if dtype == "bool" else np.dtype(dtype).type
            return spaces.Box(low.astype(kind), high.astype(kind), tuple(shape), kind)
        case ["Discrete" | "MultiDiscrete" as name, counts, start]:
            return getattr(spaces, name)(counts, start=start)
    return spaces.MultiBinary(description[1])


def _named(space: Any, columns: Iterator[list[int]]) -> Iterable[Any]:
    if space_kind(space) not in ("Dict", "Tuple"):
        own = [next(columns) for _ in range(math.prod(space.shape))]
        return zip(*own, strict=True) if space.shape else own[0]
    labels, children = zip(*_children(space), strict=True)
    rows = zip(*[_named(child, columns) for child in children], strict=True)
    is_dict = space_kind(space) == "Dict"
    return (dict(zip(labels, row, strict=True)) for row in rows) if is_dict else rows

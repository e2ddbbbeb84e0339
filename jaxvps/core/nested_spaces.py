"""The parts of a nested space, and its description in plain lists."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxvps.errors import InputError

PartPath = tuple[Any, ...]  # The keys and positions that lead to a part.
_KINDS = ("Dict", "Tuple", "Box", "Discrete", "MultiDiscrete", "MultiBinary")


def space_kind(space: Any) -> str:
    names = (base.__name__ for base in type(space).__mro__)
    return next((name for name in names if name in _KINDS), type(space).__name__)


def part_name(path: PartPath) -> str:
    return "observation" + "".join(f"[{step!r}]" for step in path)


def one_hot_sizes(part: Any) -> list[int]:
    """The length of each one-hot block in a part's piece of the vector."""
    sizes = part.n if space_kind(part) == "Discrete" else getattr(part, "nvec", [])
    return np.ravel(sizes).tolist()


def _children(space: Any) -> list[tuple[Any, Any]]:
    return list(space.spaces.items() if space_kind(space) == "Dict" else enumerate(space.spaces))


def leaves(space: Any, path: PartPath) -> Iterator[tuple[PartPath, Any]]:
    if space_kind(space) not in ("Dict", "Tuple"):
        yield path, space
        return
    for step, child in _children(space):
        yield from leaves(child, (*path, step))


def described(space: Any, path: PartPath) -> list[Any]:
    match kind := space_kind(space):
        case "Dict" | "Tuple" if len(space.spaces):
            return [kind, [[at, described(child, (*path, at))] for at, child in _children(space)]]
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
        f"the space of {part_name(path)} is {'an empty' if kind in _KINDS else 'a'} {kind}, which "
        f"is no fixed set of numbers. These work, nested in any way: {', '.join(_KINDS)}."
        + " Gymnasium's FilterObservation leaves a part out."
        * bool(path)
    )


def built(description: list[Any]) -> Any:
    from gymnasium import spaces

    match description:
        case ["Dict", children]:
            return spaces.Dict([(name, built(child)) for name, child in children])
        case ["Tuple", children]:
            return spaces.Tuple(built(child) for _, child in children)
        case ["Box", *ends, shape, dtype]:
            low, high = (np.broadcast_to(end, shape) for end in ends)
            kind = np.uint8 if dtype == "bool" else np.dtype(dtype).type
            return spaces.Box(low.astype(kind), high.astype(kind), tuple(shape), kind)
        case ["Discrete" | "MultiDiscrete" as name, counts, start]:
            return getattr(spaces, name)(counts, start=start)
    return spaces.MultiBinary(description[1])


def named(space: Any, columns: Iterator[list[int]]) -> Iterable[Any]:
    """Observations as plain dicts and tuples, from a column for each of their numbers."""
    if space_kind(space) not in ("Dict", "Tuple"):
        own = [next(columns) for _ in range(math.prod(space.shape))]
        return zip(*own, strict=True) if space.shape else own[0]
    labels, children = zip(*_children(space), strict=True)
    rows = zip(*[named(child, columns) for child in children], strict=True)
    is_dict = space_kind(space) == "Dict"
    return (dict(zip(labels, row, strict=True)) for row in rows) if is_dict else rows

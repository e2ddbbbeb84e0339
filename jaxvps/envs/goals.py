"""A task set on a map or a table: where episodes start, and the goal that ends them."""

import contextlib
import dataclasses
import functools
import numbers
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csgraph

from jaxvps.envs.files.maps import grid_mdp
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import resolve
from jaxvps.errors import InputError

Place = tuple[int, int] | int | str  # A map's (row, column), or a state's number or id.
NO_GOAL = -1
_STEPS_PER_MOVE = 10


class FloorTask(NamedTuple):
    """A task for a simulator that shows a map. Cells are numbered as the map's states are."""

    starts: tuple[int, ...]
    goal: int
    moves: int  # From a start to the farthest cell.

    @classmethod
    def none(cls, grid: np.ndarray) -> FloorTask:
        """Episodes start anywhere, and nothing pays."""
        return cls(tuple(range(grid.sum())), NO_GOAL, 0)


def episode_limit(moves: float, least: int) -> int:
    """The steps in an episode where the farthest state is `moves` away. Most may be wasted."""
    return max(least, round(_STEPS_PER_MOVE * moves))


def with_task(problem: Problem, start: Place | None = None, goal: Place | None = None) -> Problem:
    """The problem whose episodes begin at `start`, and end at `goal` with the only reward, 1.

    Without a `start` they begin where they did, unless the goal cannot be reached from there.
    """
    if start is None and goal is None:
        return problem
    floor = problem.floor
    if not (floor or problem.is_finite):
        raise InputError(
            f"start and goal are for a map or a table, and {problem.name} is neither. "
            "It keeps its own starts and rewards."
        )
    mdp = grid_mdp(floor.grid, problem.name) if floor else problem.mdp
    if start is not None:
        only = np.arange(mdp.num_states) == _state(mdp, start, "start")
        if mdp.dead_ends[only].any():
            raise InputError(f"the start {start!r} offers no action in {mdp.name}.")
        mdp = dataclasses.replace(mdp, start=only.astype(float), starts_assumed=False)
    target = NO_GOAL if goal is None else _state(mdp, goal, "goal")
    if goal is not None:
        if np.flatnonzero(mdp.start).tolist() == [target]:
            raise InputError(f"the goal {goal!r} is where every episode starts.")
        if not (weights := mdp.start * _leads_to(mdp, target)).any():
            origin = "any start" if start is None else f"the start {start!r}"
            raise InputError(f"the goal {goal!r} cannot be reached from {origin} in {mdp.name}.")
        mdp = dataclasses.replace(mdp, start=weights / weights.sum())
    starts = np.flatnonzero(mdp.start)
    moves = _farthest(mdp, starts, target)
    if not floor:
        limit = episode_limit(moves, mdp.max_steps)
        return resolve(dataclasses.replace(with_goal(mdp, target), max_steps=limit))
    assert problem.simulator
    return dataclasses.replace(
        problem,
        identify=lambda: f"{problem.fingerprint}-{with_goal(mdp, target).fingerprint}",
        simulator=functools.partial(
            problem.simulator, task=FloorTask(tuple(starts.tolist()), target, moves)
        ),
        aliases=(),
    )


def with_goal(mdp: FiniteMDP, goal: int) -> FiniteMDP:
    """The MDP in which arriving in the state `goal` pays 1 and ends the episode."""
    if goal == NO_GOAL:
        return mdp
    arrives = mdp.next_state == goal
    return dataclasses.replace(
        mdp, reward=arrives.astype(np.float32), terminated=mdp.terminated | arrives
    )


def _state(mdp: FiniteMDP, place: Any, role: str) -> int:
    """The number of the state at `place`."""
    if mdp.grid is None:
        is_pair = isinstance(place, tuple | list) and not mdp.layout
        for name in (",".join(map(str, place)), place) if is_pair else (place,):  # type: ignore[arg-type]
            with contextlib.suppress(InputError):
                return mdp.state_of(name)
        first, last = mdp.state_names[[0, -1]]
        kind = "is no map, and its states" if is_pair else "has no such state. Its states"
        listed = f"include {first} and {last}" if mdp.is_graph else f"are {first} to {last}"
        raise InputError(f"the {role} is {place!r}, but {mdp.name} {kind} {listed}.")
    parts = np.ravel(np.array(place, object)).tolist()
    if len(parts) != 2 or not all(isinstance(part, numbers.Integral) for part in parts):
        raise InputError(f"the {role} on a map must be a (row, column), as in 1,1, not {place!r}.")
    (row, column), (height, width) = parts, mdp.grid.shape
    if not (0 <= row < height and 0 <= column < width):
        raise InputError(
            f"the {role} ({row}, {column}) is outside {mdp.name}, whose rows are 0 to "
            f"{height - 1} and columns 0 to {width - 1}."
        )
    cells = np.argwhere(mdp.grid)
    nearest = int(np.abs(cells - parts).sum(axis=1).argmin())
    if not mdp.grid[row, column]:
        raise InputError(
            f"the {role} ({row}, {column}) is a wall in {mdp.name}. "
            f"The nearest free cell is {tuple(cells[nearest].tolist())}."
        )
    return nearest


def _leads_to(mdp: FiniteMDP, goal: int) -> np.ndarray:
    """[S]: the other states from which an episode can arrive in `goal`, if only as it ends."""
    before = np.unique(mdp.state[mdp.next_state == goal])
    distance = csgraph.dijkstra(mdp.continuing_graph.T, indices=before, min_only=True)
    return np.isfinite(distance) & (np.arange(mdp.num_states) != goal)


def _farthest(mdp: FiniteMDP, starts: np.ndarray, goal: int) -> int:
    """The most moves from the one start to a state, or from any of several starts to the goal."""
    if len(starts) == 1:
        distance = csgraph.dijkstra(mdp.graph, indices=starts[0])
    else:
        distance = csgraph.dijkstra(mdp.graph.T, indices=goal)[starts]
    return int(distance[np.isfinite(distance)].max())

"""Where an expedition has been, round by round, for its curve and its pictures alone."""

from typing import Any, NamedTuple

import numpy as np

from jaxvps.core.loop import Run
from jaxvps.core.spaces import Discrete
from jaxvps.envs.problem import Problem
from jaxvps.exploration.expedition import Expedition, Step
from jaxvps.exploration.rounds import Knowledge
from jaxvps.exploration.settings import LONGEST_ROUND
from jaxvps.files import Table
from jaxvps.networks.embedding import is_image

_ROUNDS, _POSITIONS = 256, 512  # The most that are kept: of rounds, and in each.


class Record(NamedTuple):
    """Arrays of fixed shapes. When the trails are full, every other round's is dropped."""

    seen: np.ndarray  # For each cell of a map, or each numbered state. Otherwise empty.
    trails: np.ndarray  # [_ROUNDS, _POSITIONS, 2]: (row, column), or two coordinates.
    ends: np.ndarray  # [_ROUNDS]: the step at which each of those rounds ended, or 0.

    @classmethod
    def blank(cls, problem: Problem) -> Record:
        space, floor = problem.observation_space, problem.floor
        size = floor.grid.size if floor else space.size if isinstance(space, Discrete) else 0
        trails = np.zeros((_ROUNDS, _POSITIONS, 2), np.float32)
        return cls(np.zeros(size, bool), trails, np.zeros(_ROUNDS, np.int64))

    def after(self, problem: Problem, rows: Step, end: int) -> Record:
        seen, trails, ends = (np.array(each) for each in self)
        places = (rows.observation if rows.cell is None else rows.cell).reshape(rows.first.size, -1)
        if seen.size:
            seen[places] = True
        if (slot := np.count_nonzero(ends)) == _ROUNDS:
            slot //= 2
            trails[:slot], ends[:slot], ends[slot:] = trails[::2], ends[::2], 0
        some = places[np.linspace(0, len(places) - 1, _POSITIONS, dtype=int)]
        trails[slot], ends[slot] = _positions(problem, some), end
        return Record(seen, trails, ends)

    def coverage(self, problem: Problem) -> float:
        """The share of a map's cells, or of the numbered states, that have been seen."""
        return self.seen.sum() / (problem.floor.grid.sum() if problem.floor else self.seen.size)


def grid_of(problem: Problem) -> np.ndarray | None:
    """The free cells of the map, if there is one."""
    return problem.floor.grid if problem.floor else problem.mdp.grid if problem.is_table else None


def has_trails(problem: Problem) -> bool:
    """An image shows no position."""
    return bool(problem.floor) or not is_image(getattr(problem.observation_space, "shape", ()))


def _positions(problem: Problem, places: np.ndarray) -> Any:
    if (grid := grid_of(problem)) is not None:
        return np.argwhere(grid | bool(problem.floor))[places[:, 0]]
    return problem.coordinates(places)[0]


def explore_recording(
    expedition: Expedition, problem: Problem, steps: int, run: Run
) -> tuple[Knowledge, Record, Table]:
    """Explores for `steps`. The table has a row for each round."""

    def advance(state: Any, start: int, stop: int) -> tuple[Any, Table]:
        (journey, record), rows = state, []
        for journey, stepped in expedition.rounds_until(state[0], stop):
            record = record.after(problem, stepped, journey.steps)
            row = {"step": journey.steps, "landmarks": journey.known.atlas.size}
            rows.append(row | ({"coverage": record.coverage(problem)} if record.seen.size else {}))
        return (journey, record), {
            name: np.array([row[name] for row in rows]) for name in (rows or [{}])[0]
        }

    start = expedition.start(), Record.blank(problem)
    (journey, record), metrics = run.chunks(
        "explore", advance, start, total=steps, chunk=LONGEST_ROUND
    )
    return journey.known, record, metrics

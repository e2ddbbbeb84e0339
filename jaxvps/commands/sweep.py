"""`jaxvps sweep`: one command over a grid of settings, as one table."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxvps.commands.identity import known_as
from jaxvps.core.frames import HasTable
from jaxvps.core.loop import Callback, progress_bar
from jaxvps.envs.goals import with_task
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import Columns, resolve
from jaxvps.errors import InputError, unknown_name
from jaxvps.files import PathLike, Table, write_table
from jaxvps.report import documents
from jaxvps.report.comparison import LOWER_BOUND, as_table, interval_cells
from jaxvps.runs.folder import FolderRun, open_run, read_config

Jobs = dict[int, dict[str, Any]]
# Runs side by side. It bounds memory, and is fixed so that a sweep continues on any machine.
_LANES = 32
_NO_NAME = "see the points"


@dataclasses.dataclass(frozen=True)
class Sweep(HasTable):
    """`table` holds the columns of sweep.csv. `results` has the command's result at each point."""

    table: Table
    results: list[Any] = dataclasses.field(repr=False)

    def summary(self) -> str:
        names = [name for name in self.table if not name.endswith(("_low", "_high", LOWER_BOUND))]
        columns = [[name, *self._cells(name)] for name in names]
        return documents.plain_table(list(zip(*columns, strict=True)))

    def _cells(self, name: str) -> Iterator[str]:
        show = documents.number if f"{name}_low" in self.table else str
        cut_off = self.table.get(name + LOWER_BOUND, itertools.repeat(False))
        for cell, is_cut_off in zip(self.table[name], cut_off, strict=False):
            yield "≥" * bool(is_cut_off == 1) + show(cell)  # A row that has no such time is NaN.


def sweep(
    command: str,
    env: Any,
    grid: Mapping[str, Sequence[Any]],
    *,
    seed: int = 0,
    out: PathLike | None = None,
    columns: Columns | None = None,
    **fixed: Any,
) -> Sweep:
    """Runs "compare" or "train" at every combination of the values in `grid`.

    `fixed` are keywords of that command. Each point is a run folder of its own inside `out`.
    All points share the seed, and points that differ only in rates and discounts compile once.
    Those of "train" also run side by side, over all devices.
    """
    if command not in ("compare", "train"):
        raise unknown_name("command to sweep", command, ("compare", "train"))
    if not grid or not all(len(values) for values in grid.values()):
        raise InputError("the grid needs at least one setting, and a value for each.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    jobs = {number: {"seed": seed} | fixed | point for number, point in enumerate(points)}
    if command == "train" and grid.keys() & {"start", "goal"}:
        raise InputError("all points of a sweep share one task, so start and goal cannot vary.")
    spelled = {name: [str(_plain(value)) for value in grid[name]] for name in grid}
    settings: dict[str, Any] = {"swept": {"command": command, "grid": spelled}}
    if command == "train":
        problem = with_task(resolve(env, columns), fixed.get("start"), fixed.get("goal"))
        groups = list(_side_by_side(env, problem, jobs))
        known, work = known_as(problem, out), functools.partial(_train, problem, groups)
        known["aliases"] = (*known["aliases"], _NO_NAME)
        # A point's own folder refuses other settings. So must this one, for its joint checkpoints.
        settings |= {name: value for group in groups for name, value in _joint_settings(group)}
    else:
        known = {"env": env if isinstance(env, str) else _NO_NAME}
        work = functools.partial(_compare, env, columns, jobs)
    with open_run(out, command="sweep", seed=seed, settings=settings, **known) as run:
        results = {}
        with progress_bar("sweep", len(points), "point") as bar:
            for number, done in work(run):
                results[number] = done
                bar.update()
        rows = [
            {"point": number} | {name: _plain(value) for name, value in point.items()} | row
            for number, point in enumerate(points)
            for row in _rows(results[number])
        ]
        result = Sweep(as_table(rows), [results[number] for number in jobs])
        if run.output and not _is_as_format_1_left_it(run, jobs):
            write_table(run.output / "sweep.csv", result.table)
    return result


def _plain(value: Any) -> Any:
    """A user's agent or method stands in a table by its name."""
    return "none" if value is None else getattr(value, "__name__", value)


def _folder(run: FolderRun, number: int) -> Path | None:
    return run.folder and run.folder / f"point-{number}"


def _is_as_format_1_left_it(run: FolderRun, jobs: Jobs) -> bool:
    """An earlier release's sweep keeps its own table until one of its points runs again."""
    folders = filter(None, (_folder(run, number) for number in jobs))
    return run.finished and all(read_config(each)["format_version"] == 1 for each in folders)


def _compare(
    env: Any, columns: Columns | None, jobs: Jobs, run: FolderRun
) -> Iterator[tuple[int, Any]]:
    from jaxvps.commands.compare import compare

    for number, job in jobs.items():
        yield number, compare(env, out=_folder(run, number), columns=columns, **job)


class _Group(NamedTuple):
    """Points of `train` that differ only in floats, with the settings of each."""

    kind: Any
    exploring: Any
    seed: int
    callback: Callback | None
    points: dict[int, Any]


def _side_by_side(env: Any, problem: Problem, jobs: Jobs) -> Iterator[_Group]:
    from jaxvps.agents.registry import agent_class, agent_settings
    from jaxvps.commands.exploring import exploring_for

    alike: dict[tuple[Any, ...], dict[int, Any]] = {}
    for number, job in jobs.items():
        kind, seed = agent_class(job.pop("agent", "cradol")), job.pop("seed")
        callback = job.pop("callback", None)
        job = {name: value for name, value in job.items() if name not in ("start", "goal")}
        exploring, job = exploring_for(problem, kind, job.pop("options", None), seed, job)
        settings = agent_settings(kind, env, job.pop("preset", "default"), job)
        structure = jax.tree.structure(settings)
        alike.setdefault((kind, exploring, seed, structure), {})[number] = settings
    for (kind, exploring, seed, _), points in alike.items():
        size, items = max(_LANES // next(iter(points.values())).seeds, 1), list(points.items())
        for first in range(0, len(items), size):
            yield _Group(kind, exploring, seed, callback, dict(items[first : first + size]))


def _joint_settings(group: _Group) -> Iterator[tuple[str, Any]]:
    from jaxvps.commands.train import recorded

    number = min(group.points)
    for name, value in recorded(group.kind, group.exploring, group.points[number]).items():
        if len(group.points) > 1 and name != "steps":
            yield f"point-{number}: {name}", value


def _train(problem: Problem, groups: list[_Group], run: FolderRun) -> Iterator[tuple[int, Any]]:
    from jaxvps.commands.train import train_together

    for kind, exploring, seed, callback, points in groups:
        outs = [_folder(run, number) for number in points]
        shared = (run, f"from-point-{min(points)}") if len(points) > 1 else None
        results = train_together(
            problem, kind, exploring, [*points.values()], outs, seed, callback, shared
        )
        yield from zip(points, results, strict=True)


def _rows(result: Any) -> Iterator[dict[str, Any]]:
    if hasattr(result, "figures"):
        yield interval_cells(result.figures(), result.return_bounds)
    else:
        for cells in zip(*(table := result.table).values(), strict=True):
            yield dict(zip(table, cells, strict=True))

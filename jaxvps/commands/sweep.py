"""`jaxvps sweep`: one command over a grid of settings, as one table."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jaxvps
from jaxvps.errors import InputError, unknown_name
from jaxvps.files import PathLike, Table, write_table
from jaxvps.report import documents
from jaxvps.report.comparison import as_table, interval_cells
from jaxvps.runs.folder import open_run
from jaxvps.runs.loop import progress_bar


@dataclasses.dataclass(frozen=True)
class Sweep:
    """`table` holds the columns of sweep.csv. `results` has the command's result at each point."""

    table: Table
    results: list[Any] = dataclasses.field(repr=False)

    def summary(self) -> str:
        columns = [
            [
                name,
                *(
                    documents.number(cell) if f"{name}_low" in self.table else str(cell)
                    for cell in cells
                ),
            ]
            for name, cells in self.table.items()
            if not name.endswith(("_low", "_high"))
        ]
        return documents.plain_table(list(zip(*columns, strict=True)))


def sweep(
    command: str,
    env: Any,
    grid: Mapping[str, Sequence[Any]],
    *,
    seed: int = 0,
    out: PathLike | None = None,
    **fixed: Any,
) -> Sweep:
    """Runs "compare" or "train" at every combination of the values in `grid`.

    `fixed` are keywords of that command. Each point is a run folder of its own inside `out`.
    All points share the seed, and points that differ only in rates and discounts compile once.
    """
    if command not in ("compare", "train"):
        raise unknown_name("command to sweep", command, ("compare", "train"))
    if not grid or not all(len(values) for values in grid.values()):
        raise InputError("the grid needs at least one setting, and a value for each.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    # Each point's own folder refuses other fixed settings, and lets its steps grow.
    recorded = {"command": command, "grid": {name: list(map(str, grid[name])) for name in grid}}
    name = env if isinstance(env, str) else "see the points"
    with open_run(out, command="sweep", env=name, seed=seed, settings={"swept": recorded}) as run:
        results, rows = [], []
        with progress_bar("sweep", len(points), "point") as bar:
            for number, point in enumerate(points):
                folder = run.folder and run.folder / f"point-{number}"
                results.append(
                    getattr(jaxvps, command)(env, seed=seed, out=folder, **fixed | point)
                )
                rows += [{"point": number} | point | row for row in _rows(results[-1])]
                bar.update()
        result = Sweep(as_table(rows), results)
        if run.output:
            write_table(run.output / "sweep.csv", result.table)
    return result


def _rows(result: Any) -> Iterator[dict[str, Any]]:
    if hasattr(result, "figures"):
        yield interval_cells(result.figures())
    else:
        for cells in zip(*(table := result.table).values(), strict=True):
            yield dict(zip(table, cells, strict=True))

"""`jaxvps explore`: rounds of collecting and discovering, with no reward."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.commands.discover import load_options
from jaxvps.commands.identity import known_as, method_label
from jaxvps.core.frames import HasTable
from jaxvps.core.loop import Callback
from jaxvps.core.settings import SEED, Groups, checked, is_paper, refuse_unknown
from jaxvps.core.spaces import Box
from jaxvps.deep.on_atlas import vps_of_atlas
from jaxvps.envs.goals import Place, with_task
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import Columns, resolve
from jaxvps.errors import InputError
from jaxvps.exploration.atlas import Atlas
from jaxvps.exploration.expedition import Expedition
from jaxvps.exploration.record import Record, explore_recording, grid_of, has_trails
from jaxvps.exploration.settings import ExploreSettings
from jaxvps.files import PathLike, Table, load_table, save_table
from jaxvps.methods.registry import EXPLORERS, find_explorer
from jaxvps.options.base import Options
from jaxvps.runs.folder import open_run, read_config

SETTINGS: Groups = {"settings (default)": [ExploreSettings]}
METHODS = EXPLORERS


@dataclasses.dataclass(frozen=True)
class Exploration(HasTable):
    """A finished run of `explore`. `metrics` holds the columns of metrics.csv, a row a round."""

    options: Options
    metrics: Table = dataclasses.field(repr=False)
    env: str
    method: str

    @property
    def table(self) -> Table:
        return self.metrics

    def summary(self) -> str:
        last = {name: cells[-1] for name, cells in self.metrics.items()}
        share = f", and saw {last['coverage']:.0%} of all places" if "coverage" in last else ""
        found = f"{last['step']:,} steps found {last['landmarks']:,} landmarks{share}."
        return f"{found}\n{self.options.summary()}" if len(self.options) else found


def explore(
    env: Any,
    method: Any = "frontier",
    *,
    seed: int = 0,
    start: Place | None = None,
    preset: str = "default",
    out: PathLike | None = None,
    callback: Callback | None = None,
    columns: Columns | None = None,
    **overrides: Any,
) -> Exploration:
    """Explores a simulator with options that it discovers on the way. It sees no reward.

    `method` is frontier, vps, eigen, random or a function of your own, or a control that has no
    options: primitive, ez-greedy or rnd. `start` fixes the start on a map, as (row, column).
    `overrides` are fields of `ExploreSettings`, such as `steps`. With `out`, the run is saved
    there: calling again continues it, extends it to more `steps`, or just loads it.
    """
    if is_paper(preset):
        raise InputError("neither paper has `explore`, so it has no paper preset.")
    if "num_options" in overrides:  # As `discover` calls it. In `train` that name is taken.
        overrides["explore_options"] = overrides.pop("num_options")
    problem = with_task(resolve(env, columns), start)
    seed, explorer = checked("seed", seed, int, SEED), find_explorer(method, problem)
    settings = ExploreSettings().override(overrides)
    refuse_unknown(overrides, settings)
    expedition = Expedition.of(problem, explorer, settings, seed)
    recorded = {"method": method_label(method), **settings.as_dict()}
    job: Any = {"command": "explore", "seed": seed, "callback": callback, "extendable": ("steps",)}
    with open_run(out, **job, **known_as(problem, out), settings=recorded) as run:
        if run.folder and run.finished:
            return load_exploration(run.folder)
        known, record, metrics = explore_recording(expedition, problem, settings.steps, run)
        options = expedition.rounds.last_options(known).made_for(problem)
        result = Exploration(options, metrics, problem.name, recorded["method"])
        if run.output:
            _write(run.output, problem, result, known.atlas, record, seed)
    return result


def load_exploration(folder: PathLike) -> Exploration:
    """What `explore` returned for a finished run."""
    config, metrics = (
        read_config(folder, "explore"),
        load_table(Path(folder, "metrics.csv"), "step"),
    )
    return Exploration(load_options(folder), metrics, config["env"], config["settings"]["method"])


def _write(
    folder: Path, problem: Problem, result: Exploration, atlas: Atlas, record: Record, seed: int
) -> None:
    from jaxvps.commands.plots import plot_curve
    from jaxvps.report import exploring, frames
    from jaxvps.report.style import figure

    metrics = result.metrics
    result.options.write(folder)
    save_table(folder / "metrics.csv", metrics)
    with figure(folder / "coverage") as (axes,):
        plot_curve(result, ax=axes)
    if has_trails(problem):
        kept = record.ends > 0
        exploring.draw_rounds(
            folder / "rounds",
            problem.name,
            record.trails[kept],
            record.ends[kept],
            grid_of(problem),
        )
    else:
        shown = np.unique(np.linspace(0, len(metrics["step"]) - 1, frames.SHEET_SIZE, dtype=int))
        newest = np.minimum(metrics["landmarks"][shown], atlas.size) - 1
        captions = [f"New by step {step:,}" for step in metrics["step"][shown]]
        frames.contact_sheet(folder / "rounds", atlas.examples[newest], captions, problem.name)
    if isinstance(problem.observation_space, Box) and atlas.size > 1:
        vps_of_atlas(atlas, problem, seed).save(folder)

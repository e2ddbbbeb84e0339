"""Train an agent, and load its policy."""

import contextlib
import dataclasses
import logging
import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxvps.agents.base import Agent, LoopSettings
from jaxvps.agents.format_1 import migrate
from jaxvps.agents.guidance import GuidanceSettings
from jaxvps.agents.guided import Exploring, population_for
from jaxvps.agents.policy import Policy, policy_arrays, simulator_arrays
from jaxvps.agents.registry import AGENTS, agent_class, agent_name, agent_settings
from jaxvps.commands.exploring import exploring_for, guidance_names
from jaxvps.commands.identity import known_as
from jaxvps.core.frames import HasTable
from jaxvps.core.loop import Callback, Run
from jaxvps.core.settings import SEED, Groups, checked
from jaxvps.envs import fingerprints
from jaxvps.envs.goals import Place, with_task
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import Columns, resolve
from jaxvps.errors import InputError
from jaxvps.evaluate.tasks import return_bounds
from jaxvps.files import (
    PathLike,
    Table,
    load_arrays,
    load_table,
    save_arrays,
    save_table,
    write_table,
)
from jaxvps.methods.registry import EXPLORERS as EXPLORERS
from jaxvps.report import training
from jaxvps.report.statistics import Bounds, mean_interval
from jaxvps.runs.folder import open_run, read_config

logger = logging.getLogger(__name__)

# The help shows the last class's default, which is the default agent's.
SETTINGS: Groups = {
    "settings (the default may depend on agent and environment)": [
        kind.Settings for kind in reversed(AGENTS.values())
    ],
    "settings for --options (default)": [GuidanceSettings],
}
_CODE = "agent's fingerprint"  # Recorded among the settings of a user's agent.


@dataclasses.dataclass(frozen=True)
class TrainResult(HasTable):
    """A finished run of `train`. `metrics` holds the columns of metrics.csv."""

    env: str
    agent: str
    settings: Any
    metrics: Table = dataclasses.field(repr=False)
    arrays: dict[str, Any] = dataclasses.field(repr=False)
    agent_class: type[Agent] = dataclasses.field(repr=False)

    @property
    def table(self) -> Table:
        return self.metrics

    def policy(self, seed: int | None = None) -> Policy:
        """The policy that `seed` ended with. By default, the run's first seed."""
        return Policy(self.agent_class, self.settings, self.arrays, seed)

    def figures(self) -> dict[str, np.ndarray]:
        """For each seed, the return in the last 5% of the run, and the curve's mean height."""
        return {
            "final_return": training.final_returns(self.metrics),
            "area_under_curve": training.areas_under_curves(self.metrics),
        }

    @property
    def return_bounds(self) -> Bounds:
        """The range that intervals stay in: a finite MDP's, or what the returns suggest."""
        least, most = self.arrays.get("return_bounds", training.apparent_bounds(self.metrics))
        return float(least), float(most)

    def summary(self) -> str:
        seeds, steps = self.settings.seeds, self.settings.steps
        lines = [f"{self.agent} on {self.env}: {seeds} seed{'s' * (seeds > 1)} of {steps:,} steps"]
        for name, values in self.figures().items():
            mean, low, high = mean_interval(values, self.return_bounds)
            interval = f" (95% interval {low:.3f} to {high:.3f})" if seeds > 1 else ""
            unknown = "unknown until the first episodes have all ended, if need be by a time limit"
            figure = f"{mean:.3f}{interval}" if np.isfinite(mean) else unknown
            lines.append(f"{name.replace('_', ' ')}: {figure}")
        return "\n".join([*lines, *self.doubts()])

    def doubts(self) -> list[str]:
        """A line for a run in which any seed never met a reward."""
        unrewarded = np.sum(~self.arrays["seeds"].get("met_reward", np.ones(1, bool)))
        seeds = f" in {unrewarded} of {self.settings.seeds} seeds" * (self.settings.seeds > 1)
        doubt = f"Training never met a reward{seeds}: every step paid the same."
        advice = (
            "more steps" if self.arrays.get("had_options") else 'more steps, or options="frontier"'
        )
        return [f"{doubt} Give it {advice}."] if unrewarded else []


def train(
    env: Any,
    agent: str | type[Agent] = "cradol",
    *,
    options: Any = None,
    start: Place | None = None,
    goal: Place | None = None,
    seed: int = 0,
    preset: str = "default",
    out: PathLike | None = None,
    callback: Callback | None = None,
    columns: Columns | None = None,
    **overrides: Any,
) -> TrainResult:
    """Trains `agent` (cradol, oc, sac, a2c, a2c-rim, dqn, q or your `Agent`) for several seeds.

    `env` is a name or id, a finite MDP, a gymnax environment, or a Gymnasium one or its factory.
    `options` explore for an agent that learns off policy. They are a method, which discovers them
    on the way, a set of options or its folder, or a control: "ez-greedy" or "rnd". On a map,
    `start` and `goal` set a task, each as (row, column).

    `overrides` are fields of the agent's settings, such as `steps` and `seeds`, or of
    `GuidanceSettings`. With `out`, the run is saved there: calling again continues it, extends it
    to more `steps`, or just loads it.
    `callback` gets each row of metrics as a dict. `columns` names a log's columns.
    """
    kind, problem = agent_class(agent), with_task(resolve(env, columns), start, goal)
    exploring, overrides = exploring_for(problem, kind, options, seed, overrides)
    settings = agent_settings(kind, env, preset, overrides)
    return train_together(problem, kind, exploring, [settings], [out], seed, callback)[0]


def recorded(
    kind: type[Agent], exploring: Exploring | None, settings: LoopSettings
) -> dict[str, Any]:
    """What a folder knows an agent and its settings by. A user's agent may be edited."""
    code = "" if kind in AGENTS.values() else fingerprints.of_objects(kind)
    record = {"agent": agent_name(kind), _CODE: code, "options": exploring and exploring.name}
    return record | settings.as_dict() | (exploring.settings.as_dict() if exploring else {})


def train_together(
    problem: Problem,
    kind: type[Agent],
    exploring: Exploring | None,
    points: Sequence[LoopSettings],
    outs: Sequence[PathLike | None],
    seed: int,
    callback: Callback | None = None,
    shared: tuple[Run, str] | None = None,
) -> list[TrainResult]:
    """Trains at several `points` that differ only in floats side by side, each into its `out`.

    More than one point need a `shared` run, and a name in it for their checkpoints and log.
    """
    records = [recorded(kind, exploring, point) for point in points]
    population = population_for(problem, kind, exploring, checked("seed", seed, int, SEED), *points)
    same = known_as(problem, outs[0])
    same.update(command="train", seed=seed, extendable=("steps",))
    with contextlib.ExitStack() as stack:
        runs = [
            stack.enter_context(open_run(out, settings=record, **same))
            for record, out in zip(records, outs, strict=True)
        ]
        if all(run.finished for run in runs):
            return [load_training(run.folder, kind) for run in runs if run.folder]
        lanes = np.arange(len(population.seeds)).reshape(len(points), -1)
        folders = [Path(out).name if out else f"point-{k}" for k, out in enumerate(outs)]
        labels = [f"{seed + k}-of-{folder}" for folder in folders for k in range(lanes.shape[1])]

        def advance(states: Any, start: int, stop: int) -> tuple[Any, Table]:
            states, rows = population.advance(states, start, stop)
            if shared:  # A joint log must tell one seed's lanes apart.
                rows["seed"] = np.resize(labels, len(rows["seed"]))
            return states, rows

        loop, stage = shared or (runs[0], "train")
        states, metrics = dataclasses.replace(loop, callback=callback).chunks(
            stage,
            advance,
            population.start(),
            total=points[0].steps,
            chunk=population.chunk,
            metrics_file=f"{stage}.csv" if shared else "metrics.csv",
            migrate=migrate,
        )
        metrics["seed"] = np.resize(population.seeds.astype(int), len(metrics["seed"]))
        results, arrays = [], policy_arrays(population.trained(states), population.env)
        arrays["had_options"] = bool(exploring and exploring.name)
        if problem.is_table and (mdp := problem.mdp).observations is not None:
            arrays |= simulator_arrays(mdp)
        if problem.is_finite and population.env.pure:
            arrays["return_bounds"] = np.array(return_bounds(problem.mdp, problem.mdp.max_steps))
        for point, run, own in zip(points, runs, lanes, strict=True):
            rows = {
                key: cells.reshape(-1, lanes.size)[:, own].ravel() for key, cells in metrics.items()
            }
            policies = arrays | {"seeds": jax.tree.map(operator.itemgetter(own), arrays["seeds"])}
            results.append(TrainResult(problem.name, agent_name(kind), point, rows, policies, kind))
            for doubt in results[-1].doubts():
                logger.warning(doubt)
            if run.output:
                _write(run.output, results[-1])
    return results


def load_training(folder: PathLike, agent: type[Agent] | None = None) -> TrainResult:
    """Reads the finished `train` run in `folder`. A folder holds no code: pass your own `agent`."""
    config = read_config(folder, "train")
    kind, settings = _stored_agent(folder, config["settings"], agent)
    metrics = load_table(Path(folder, "metrics.csv"), "step", "seed")
    arrays = load_arrays(Path(folder, "policy.npz"))
    return TrainResult(config["env"], agent_name(kind), settings, metrics, arrays, kind)


def load_policy(
    folder: PathLike, seed: int | None = None, agent: type[Agent] | None = None
) -> Policy:
    """The trained policy of one seed of the run in `folder`. By default, its first seed.

    A folder holds no code, so for a run of your own agent, pass its class as `agent`.
    """
    kind, settings = _stored_agent(folder, read_config(folder, "train")["settings"], agent)
    return Policy(kind, settings, load_arrays(Path(folder, "policy.npz")), seed)


def _stored_agent(
    folder: PathLike, record: Mapping[str, Any], agent: type[Agent] | None
) -> tuple[type[Agent], LoopSettings]:
    name = record["agent"]
    if record.get(_CODE) and agent is None:
        raise InputError(f"{folder} holds a run of your own agent. Pass its class: agent={name}.")
    kind = agent_class(agent or name)
    if agent_name(kind) != name:
        raise InputError(f"{folder} holds a run of the agent {name}, not {agent_name(kind)}.")
    guidance = guidance_names(kind)
    values = {
        key: tuple(value) if isinstance(value, list) else value  # JSON has no tuples.
        for key, value in record.items()
        if key not in ("agent", _CODE, "options", *guidance)
    }
    return kind, agent_settings(kind, "", "default", values)


def _write(folder: Path, result: TrainResult) -> None:
    from jaxvps.commands.plots import plot_curve
    from jaxvps.report.curves import curve_table
    from jaxvps.report.style import figure

    save_table(folder / "metrics.csv", result.metrics)
    save_arrays(folder / "policy.npz", result.arrays)
    curve = curve_table(*training.learning_curves(result.metrics), result.return_bounds)
    write_table(folder / "learning_curve.csv", {"step": curve.pop("x")} | curve)
    with figure(folder / "learning_curve") as (axes,):
        plot_curve(result, ax=axes)

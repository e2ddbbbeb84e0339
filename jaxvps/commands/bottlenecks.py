"""`jaxvps bottlenecks`: where an environment's value changes concentrate."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.commands.identity import known_as
from jaxvps.commands.sources import tabulated_if_small
from jaxvps.core.loop import Callback
from jaxvps.core.settings import DEEP, FINITE, Groups, refuse_unknown
from jaxvps.deep import vps as networks
from jaxvps.deep.experience import gather
from jaxvps.deep.settings import DeepSettings
from jaxvps.deep.vps import DeepVPS, learn_vps, with_subgoals
from jaxvps.envs.branches import recording_digest, with_recording
from jaxvps.envs.goals import Place, with_task
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import Columns, resolve
from jaxvps.files import PathLike, load_arrays, save_arrays, write_table
from jaxvps.runs.folder import open_run, read_config
from jaxvps.tabular.scores import Bottlenecks, score_states
from jaxvps.tabular.settings import BottleneckSettings

SETTINGS: Groups = {FINITE: [BottleneckSettings], DEEP: [DeepSettings]}
_ARRAYS = "bottlenecks.npz"


def find_bottlenecks(
    env: Any,
    *,
    seed: int = 0,
    start: Place | None = None,
    starts: Any = None,
    preset: str = "default",
    out: PathLike | None = None,
    callback: Callback | None = None,
    columns: Columns | None = None,
    directed: bool = False,
    day_first: bool | None = None,
    **overrides: Any,
) -> Any:
    """Scores the states of `env`, and fills the run folder `out` if one is given.

    A finite MDP gives `Bottlenecks`, and takes the fields of `BottleneckSettings` as keywords.
    So does a small discrete simulator, which is tabulated. Any other environment gives trained
    networks, and takes those of `DeepSettings`. `start` fixes the start on a map. `starts` is a
    recording of actions, or its .npy file, along which the random walks begin. `columns`,
    `directed` and `day_first` are those of `load_mdp`.
    """
    problem = resolve(env, columns, directed, day_first)
    if starts is None:
        problem = tabulated_if_small(problem, SETTINGS, overrides, seed)
    problem = with_recording(with_task(problem, start), starts)
    find = _on_table if problem.is_finite else _on_arrays
    job = {"out": out, "command": "bottlenecks", "seed": seed, "callback": callback}
    return find(problem, preset, overrides, job)


def load_bottlenecks(folder: PathLike) -> Any:
    """What `find_bottlenecks` returned, or the networks that another command or `save` left."""
    has_networks = Path(folder, networks.FILE_NAME).exists()
    if Path(folder, "config.json").exists() or not has_networks:
        read_config(folder, "bottlenecks", *["discover", "explore"] * has_networks)
    if has_networks:
        return DeepVPS.load(folder)
    stored = load_arrays(Path(folder, _ARRAYS))
    texts = str(stored.get("reason", "")), tuple(map(str, stored.get("notes", ())))
    return Bottlenecks(stored["table"], stored["subgoals"], *texts, str(stored.get("edges", "")))


def _on_table(
    problem: Problem, preset: str, overrides: dict[str, Any], job: dict[str, Any]
) -> Bottlenecks:
    mdp = problem.mdp
    settings = BottleneckSettings.of(mdp, preset, overrides)
    refuse_unknown(overrides, settings)
    with open_run(
        **job, env=mdp.name, fingerprint=mdp.fingerprint, settings=settings.as_dict()
    ) as run:
        if run.folder and run.finished:
            return load_bottlenecks(run.folder)
        result = score_states(mdp, settings, int(job["seed"]), run)
        if run.output:
            _write(run.output, mdp, result)
    return result


def _on_arrays(
    problem: Problem, preset: str, overrides: dict[str, Any], job: dict[str, Any]
) -> DeepVPS:
    settings = DeepSettings.of(problem, preset, overrides)
    refuse_unknown(overrides, settings)
    problem = settings.applied_to(problem)
    recorded = {"starts": recording_digest(problem), **settings.as_dict()}
    with open_run(
        **job, **known_as(problem, job["out"]), settings=recorded, extendable=("steps",)
    ) as run:
        if run.folder and run.finished:
            return load_bottlenecks(run.folder)
        experience = gather(problem, settings, int(job["seed"]), run)
        model = learn_vps(experience, settings, int(job["seed"]), run)
        model = with_subgoals(model, experience, int(job["seed"]))
        if run.output:
            from jaxvps.commands.pictures import draw_vps

            write_table(run.output / "subgoals.csv", model.subgoal_table())
            save_arrays(run.output / networks.FILE_NAME, model.as_arrays())
            draw_vps(run.output, problem, model, experience.observations)
    return model


def _write(folder: Path, mdp: FiniteMDP, result: Bottlenecks) -> None:
    from jaxvps.commands.pictures import draw_scores

    table = result.table
    write_table(folder / "bottlenecks.csv", table)
    ranked = {name: cells[result.subgoals] for name, cells in table.items()}
    write_table(folder / "subgoals.csv", {"rank": 1 + np.arange(len(result.subgoals)), **ranked})
    save_arrays(folder / _ARRAYS, vars(result))
    draw_scores(folder, mdp, result)

"""`jaxvps discover`: a set of options for an environment."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.commands.identity import function_identity, known_as, method_identity
from jaxvps.commands.sources import tabulated_if_small
from jaxvps.core.loop import Callback
from jaxvps.core.settings import DEEP, FINITE, Groups, is_paper, refuse_unknown
from jaxvps.deep import vps as networks
from jaxvps.deep.settings import DeepOptionSettings
from jaxvps.envs.branches import recording_digest, with_recording
from jaxvps.envs.goals import Place, with_task
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import Columns, load_mdp, resolve
from jaxvps.errors import InputError
from jaxvps.files import PathLike, write_table
from jaxvps.methods.arrays import array_request, discover_networks
from jaxvps.methods.registry import METHODS as METHODS
from jaxvps.methods.registry import TABLE_SETTINGS, find_method
from jaxvps.methods.tables import discover_sets, table_request
from jaxvps.options.deep import DeepOptions
from jaxvps.options.domain import Domain
from jaxvps.options.landmarks import LandmarkOptions
from jaxvps.options.option_set import OptionSet
from jaxvps.runs.folder import open_run, read_config
from jaxvps.tabular.settings import OptionSettings

SETTINGS: Groups = {FINITE: TABLE_SETTINGS, DEEP: [DeepOptionSettings]}
# Selection plans its own candidates, and would ignore these.
_LEARNER_SETTINGS = OptionSettings().as_dict().keys() - {"num_options", "option_length"}


def discover(
    env: Any,
    method: Any = None,
    num_options: int | None = None,
    seed: int = 0,
    *,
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
    """Discovers options in `env`, and fills the run folder `out` if one is given.

    A finite MDP gives an `OptionSet`, and takes the fields of `OptionSettings` and of the method's
    own settings as keywords. So does a small discrete simulator, which is tabulated. Any other
    environment gives option networks, and takes those of `DeepOptionSettings`. The other keywords
    are those of `find_bottlenecks`.

    `method` is a name or a function of your own. The default is "vps-select" on a finite MDP. It
    is "vps" elsewhere, under the paper's preset, and with a setting that selection does not use.
    """
    if num_options is not None:
        overrides["num_options"] = num_options
    problem = resolve(env, columns, directed, day_first)
    if starts is None:
        problem = tabulated_if_small(problem, SETTINGS, overrides, seed)
    problem = with_recording(with_task(problem, start), starts)
    if method is None:
        is_plain = is_paper(preset) or not problem.is_finite or _LEARNER_SETTINGS & set(overrides)
        method = "vps" if is_plain else "vps-select"
    find = _on_table if problem.is_finite else _on_arrays
    job = {"out": out, "command": "discover", "seed": seed, "callback": callback}
    return find(problem, method, preset, overrides, job)


def load_options(folder: PathLike) -> Any:
    """The options, of any kind, that `discover`, `explore` or their own `save` left in a folder."""
    if Path(folder, "config.json").exists() or not any(Path(folder).glob("option*.npz")):
        read_config(folder, "discover", "explore")
    for kind in (OptionSet, LandmarkOptions):
        if Path(folder, kind.FILE_NAME).exists():
            return kind.load(folder)
    return DeepOptions.load(folder)


def draw_options(env: Any, options: OptionSet, path: PathLike) -> None:
    """Draws the first tabular options to PATH.png and PATH.pdf: 40 on a map, and 20 on a graph."""
    from jaxvps.commands.pictures import draw_table_options

    if not isinstance(options, OptionSet):
        raise InputError("draw_options takes tabular options. plot_option draws one of any kind.")
    if not len(options):
        raise InputError("there are no options to draw.")
    draw_table_options(Path(path), mdp := load_mdp(env), options.fitted_to(mdp))


def _on_table(
    problem: Problem, chosen: Any, preset: str, overrides: dict[str, Any], job: dict[str, Any]
) -> OptionSet:
    mdp, method = problem.mdp, find_method(chosen)
    request = table_request(mdp, method, job["seed"], preset, overrides)
    refuse_unknown(overrides, *(kind() for kind in TABLE_SETTINGS))
    if callable(chosen):
        result = chosen(mdp, request)
        identity = "" if job["out"] is None else function_identity(result)
        method = find_method(lambda *_: result)
    else:
        identity = method_identity(chosen, method, request)
    recorded = {"method": identity, **request.settings.as_dict()}
    with open_run(**job, env=mdp.name, fingerprint=mdp.fingerprint, settings=recorded) as run:
        if run.folder and run.finished:
            return load_options(run.folder).made_for(mdp)
        (options,) = discover_sets(mdp, method, [dataclasses.replace(request, run=run)])
        options = options.made_for(mdp)
        if run.output:
            _write(run.output, mdp, options)
    return options


def _on_arrays(
    problem: Problem, chosen: Any, preset: str, overrides: dict[str, Any], job: dict[str, Any]
) -> DeepOptions:
    method = find_method(chosen)
    request = array_request(problem, method, job["seed"], preset, overrides)
    refuse_unknown(overrides, request.settings)
    identity = function_identity(chosen) if callable(chosen) else chosen
    recorded = {
        "method": identity,
        "starts": recording_digest(problem),
        **request.settings.as_dict(),
    }
    with open_run(
        **job, **known_as(problem, job["out"]), settings=recorded, extendable=("option_steps",)
    ) as run:
        if run.folder and run.finished:
            return load_options(run.folder)
        request = dataclasses.replace(request, run=run)
        if (options := discover_networks(method, request)) is None:
            raise InputError(f"{identity} has no option networks. It is a control for `compare`.")
        if run.output and run.folder:
            from jaxvps.commands.pictures import draw_rollouts, draw_vps

            options.write(run.output)
            if (run.folder / networks.FILE_NAME).exists():  # The method learned VPS on its way.
                model = networks.DeepVPS.load(run.folder)
                draw_vps(run.output, request.problem, model, request.observations)
            if problem.simulator:
                draw_rollouts(run.output, request.problem, options, request.seed)
    return options


def _write(folder: Path, mdp: FiniteMDP, options: OptionSet) -> None:
    options.write(folder)
    if (
        mdp.is_graph or mdp.state_ids is not None or mdp.action_ids is not None
    ):  # The arrays only index these.
        option, state = np.indices(options.policy.shape).reshape(2, -1)
        table = {
            "option": option,
            "state": mdp.state_names[state],
            "action": Domain.of(mdp).action_ids[options.policy.ravel()],
            "termination": options.termination.ravel(),
            "initiation": options.initiation.ravel(),
        }
        if mdp.is_graph:  # An action only counts a node's neighbours.
            from jaxvps.commands.plots import table_view

            targets = table_view(mdp, options)[1].ravel()
            table["next_state"] = np.where(targets < 0, "", mdp.state_names.astype(object)[targets])
        write_table(folder / "options.csv", table)
    if len(options):
        draw_options(mdp, options, folder / "options")

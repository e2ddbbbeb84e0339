"""`jaxvps compare`: discovery methods side by side, in one environment or several."""

from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxvps.commands import subjects
from jaxvps.commands.entries import entries_of
from jaxvps.commands.sources import tabulated_if_small
from jaxvps.commands.study import Comparison, Shelves, key_of
from jaxvps.core.loop import Callback
from jaxvps.core.settings import DEEP, FINITE, SEED, Groups, checked, refuse_unknown
from jaxvps.deep.settings import DeepOptionSettings
from jaxvps.envs.goals import Place, with_task
from jaxvps.envs.registry import Columns, resolve
from jaxvps.errors import InputError
from jaxvps.evaluate.arrays import DeepCompareSettings
from jaxvps.evaluate.settings import CompareSettings
from jaxvps.files import PathLike
from jaxvps.methods.registry import EXPLORERS as EXPLORERS
from jaxvps.methods.registry import METHODS as METHODS
from jaxvps.methods.registry import TABLE_SETTINGS
from jaxvps.options.base import Options
from jaxvps.report import documents
from jaxvps.runs.folder import FolderRun, open_run, read_config

SETTINGS: Groups = {
    FINITE: [*TABLE_SETTINGS, CompareSettings],
    DEEP: [DeepOptionSettings, DeepCompareSettings],
}
_GROWING = ("methods", "directories", "method_identities", "sets", "batches")


def compare(
    envs: Any,
    methods: Any = None,
    *,
    seed: int = 0,
    start: Place | None = None,
    goal: Place | None = None,
    preset: str = "default",
    out: PathLike | None = None,
    callback: Callback | None = None,
    columns: Columns | None = None,
    directed: bool = False,
    day_first: bool | None = None,
    **overrides: Any,
) -> Comparison:
    """Measures `methods` in one environment or a list of them, and writes a report to `out`.

    A method is a name, a function of your own, or a set of options or its folder. It has settings
    of its own as `("vps", {"num_options": 4})` or `"vps:num_options=4"`. A mapping gives labels.
    The default is the VPS paper's methods. Further ones, or more `sets`, add to a study in `out`.

    Keywords are the fields of `OptionSettings` and `CompareSettings`, or where there is no table of
    `DeepOptionSettings` and `DeepCompareSettings`. `start` and `goal` set a task on a map.
    `columns`, `directed` and `day_first` are those of `load_mdp`.
    """
    sources = list(envs) if isinstance(envs, list | tuple) else [envs]
    seed = checked("seed", seed, int, SEED)
    if not sources:
        raise InputError("there is no environment to compare in.")
    entries = entries_of("vps" if methods is None else methods)
    problems = [resolve(each, columns, directed, day_first) for each in sources]
    if not any(map(subjects.only_steps, entries.values())):
        asked = ChainMap(overrides, *(each.settings for each in entries.values()))
        problems = [tabulated_if_small(each, SETTINGS, asked, seed) for each in problems]
    problems = [with_task(problem, start, goal) for problem in problems]
    if methods is None:
        has_tables = all(problem.is_finite for problem in problems)
        entries = entries_of(["primitive", "random", *["eigen"] * has_tables, "vps"])
    stored = _stored_study(out)
    if _predates_q(stored):  # Its remaining methods must be measured as its first ones were.
        overrides = {"task_learner": "smdp", "solve_pairs": 0} | overrides
    studied = _by_name(
        [
            (subjects.on_table if each.is_finite else subjects.on_arrays)(
                each, entries, seed, preset, overrides
            )
            for each in problems
        ]
    )
    refuse_unknown(overrides, *(group for each in studied.values() for group in each.settings))
    shelves, recorded = _planned(studied, list(entries), stored, is_kept=out is not None)
    may_grow = stored and stored["format_version"] > 1  # Format 1 was measured in other ways.
    growing = [key for key in recorded if may_grow and key.rpartition(": ")[2] in _GROWING]
    job: Any = {"command": "compare", "env": ", ".join(studied), "seed": seed, "callback": callback}
    with open_run(out, **job, settings=recorded, extendable=growing) as run:
        result = _measured(run, shelves, studied, set(entries))
        if run.output and not run.finished:
            documents.write_comparison(run.output, result.measurements)
    return result


def _stored_study(out: PathLike | None) -> Mapping[str, Any] | None:
    config = read_config(out) if out and Path(out, "config.json").is_file() else None
    return config if config and config["command"] == "compare" else None


def _predates_q(stored: Mapping[str, Any] | None) -> bool:
    """Whether it is a comparison on tables from when there was only the SMDP learner."""
    names = {name.rpartition(": ")[2] for name in stored["settings"]} if stored else set()
    return "task_rate" in names and "task_learner" not in names


def _by_name(studied: list[subjects.Subject]) -> dict[str, subjects.Subject]:
    names = [subject.name for subject in studied]
    return {
        f"{each.name} ({place})" if names.count(each.name) > 1 else each.name: each
        for place, each in enumerate(studied, start=1)
    }


def _planned(
    studied: Mapping[str, subjects.Subject],
    labels: list[str],
    stored: Mapping[str, Any] | None,
    is_kept: bool,
) -> tuple[Shelves, dict[str, Any]]:
    """The whole study, with what its folder already holds, and the settings that record it."""
    envs, sets = list(studied), [each.settings[-1].as_dict()["sets"] for each in studied.values()]
    shelves = Shelves(envs, labels, list(map(str, range(len(labels)))), [[each] for each in sets])
    identities = {env: each.identify() for env, each in studied.items() if is_kept}
    before = stored["settings"] if stored and stored["settings"]["environments"] == envs else {}
    if stored and before:
        earlier = Shelves.recorded_in(before)
        known_as = {
            each: repr([(env, own[each]) for env, own in identities.values()]) for each in labels
        }
        shelves = earlier.grown(known_as, sets)
        unlisted = ", ".join(label for label in earlier.methods if label not in labels)
        if unlisted and (shelves.batches != earlier.batches or not stored["finished"]):
            raise InputError(
                f"the study in this folder has sets of {unlisted} to measure too. List them."
            )
    recorded: dict[str, Any] = {
        "environments": envs,
        "methods": shelves.methods,
        "directories": shelves.directories,
    }
    for (env, (known, own)), batches in zip(identities.items(), shelves.batches, strict=False):
        kept = before.get(key_of(envs, env, "method_identities"), [])
        own = dict(zip(shelves.methods, kept, strict=False)) | own
        values = known | {"method_identities": list(own.values()), "batches": batches}
        recorded |= {key_of(envs, env, name): value for name, value in values.items()}
    return shelves, before | recorded


def _measured(
    run: FolderRun, shelves: Shelves, studied: Mapping[str, subjects.Subject], listed: set[str]
) -> Comparison:
    """A folder measures each batch of a method's sets only once."""
    sets = shelves.folders(run.folder) if run.folder else {}

    def batch(env: str, label: str, directory: str, numbers: range) -> dict[str, Any]:
        part = run.part(directory)

        def keep(number: int, options: Options) -> None:
            if not run.folder:
                sets[env, label, number] = options
            else:
                part.part(f"set-{number}").once(Path(options.FILE_NAME).stem, options.as_arrays)

        def measure() -> dict[str, Any]:
            if label not in listed:
                raise InputError(f"the folder has lost its measurements of {label}. List it again.")
            return studied[env].measure(part, label, numbers, keep).as_arrays()

        return part.once("measurements", measure)

    measurements = shelves.gathered(batch)
    if not run.finished:
        run.keep("measurements/*/option*.npz")
    return Comparison(measurements, sets)

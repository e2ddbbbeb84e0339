"""An environment of a comparison, ready to measure each entry in."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxvps.commands.entries import Entry
from jaxvps.commands.identity import function_identity, method_identity, set_identity
from jaxvps.commands.train import TrainResult, train
from jaxvps.core.loop import Run
from jaxvps.core.settings import Settings, is_paper, refuse_unknown
from jaxvps.deep.settings import DeepOptionSettings
from jaxvps.envs.goals import NO_GOAL
from jaxvps.envs.loose_ends import trimmed
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.evaluate import arrays, tables
from jaxvps.evaluate.measurements import Curve, Measurements
from jaxvps.evaluate.settings import CompareSettings
from jaxvps.methods.arrays import array_request
from jaxvps.methods.base import Method, Request
from jaxvps.methods.registry import EXPLORERS, METHODS, TABLE_SETTINGS, find_method
from jaxvps.methods.tables import table_request
from jaxvps.options.base import Options
from jaxvps.report.training import learning_curves

Entries = Mapping[str, Entry]
Keep = Callable[[int, Options], None]  # Takes each set, after its number.


class Subject(NamedTuple):
    name: str
    settings: Sequence[Settings]  # Those of discovering, and last those of measuring.
    identify: Callable[[], tuple[dict[str, Any], dict[str, str]]]  # Itself, and each entry.
    measure: Callable[[Run, str, range, Keep], Measurements]  # Some sets of the entry with a label.


def on_table(
    problem: Problem, entries: Entries, seed: int, preset: str, overrides: dict[str, Any]
) -> Subject:
    mdp = trimmed(problem.mdp)
    settings = CompareSettings.of(mdp, preset, overrides)
    methods, requests, shared = {}, {}, dict[str, Any]()
    for label, entry in entries.items():
        method = methods[label] = _as_method(entry, problem)
        own = {} if entry.is_saved else overrides | entry.settings
        requests[label] = table_request(mdp, method, seed, preset, own)
        refuse_unknown(entry.settings, requests[label].settings)
        tables.require_room(mdp, requests[label].settings, settings)
        shared |= method.settings.of(mdp, preset, overrides).as_dict()

    def identity(label: str) -> str:
        chosen, request = entries[label].method, requests[label]
        if isinstance(chosen, str):
            return method_identity(chosen, methods[label], request)
        return function_identity(methods[label].on_table(mdp, request))

    def identify() -> tuple[dict[str, Any], dict[str, str]]:
        known = {"fingerprint": mdp.fingerprint} | shared | settings.as_dict()
        return known, {label: entry.identity(identity(label)) for label, entry in entries.items()}

    def measure(run: Run, label: str, numbers: range, keep: Keep) -> Measurements:
        def keep_table(number: int, options: Options) -> None:
            keep(number, options.made_for(problem.mdp))

        measured = tables.measure(
            run, label, mdp, methods[label], requests[label], settings, numbers, keep_table
        )
        return _marked(measured, entries[label])

    return Subject(mdp.name, [*(kind() for kind in TABLE_SETTINGS), settings], identify, measure)


def on_arrays(
    problem: Problem, entries: Entries, seed: int, preset: str, overrides: dict[str, Any]
) -> Subject:
    if not problem.simulator:
        raise InputError(f"`compare` runs options, and the log {problem.name} has no simulator.")
    untrained = {"train_steps": 0} if problem.is_game or is_paper(preset) else {}
    settings = arrays.DeepCompareSettings().override(untrained | overrides)
    methods, requests = {}, {}
    for label, entry in entries.items():
        method = methods[label] = _for_arrays(entry, problem)
        requests[label] = array_request(problem, method, seed, preset, overrides | entry.settings)
        refuse_unknown(entry.settings, requests[label].settings)

    def identity(chosen: Any) -> str:
        if isinstance(chosen, str):
            return chosen
        return function_identity(chosen) if callable(chosen) else set_identity(chosen)

    def identify() -> tuple[dict[str, Any], dict[str, str]]:
        shared = DeepOptionSettings.of(problem, preset, overrides).as_dict()
        known = {"fingerprint": problem.fingerprint} | shared | settings.as_dict()
        return known, {
            label: each.identity(identity(each.method)) for label, each in entries.items()
        }

    def measure(run: Run, label: str, numbers: range, keep: Keep) -> Measurements:
        request, entry = dataclasses.replace(requests[label], run=run), entries[label]
        measured = _marked(arrays.measure(methods[label], request, settings, numbers, keep), entry)
        if not settings.train_steps or (problem.floor and problem.floor.task.goal == NO_GOAL):
            return measured
        job: Any = {
            "seed": seed + numbers.start,
            "seeds": len(numbers),
            "steps": settings.train_steps,
        }
        if "num_options" in overrides | entry.settings:
            job["explore_options"] = request.num_options
        return _with_learning(measured, train(request.problem, "dqn", options=entry.method, **job))

    return Subject(problem.name, [DeepOptionSettings(), settings], identify, measure)


def only_steps(entry: Entry) -> bool:
    """Whether it needs observations as arrays, and cannot be given a table."""
    if entry.is_saved:
        return not hasattr(entry.method, "policy")
    return isinstance(entry.method, str) and entry.method in EXPLORERS.keys() - METHODS.keys()


def _as_method(entry: Entry, problem: Problem) -> Method:
    """A saved set keeps its own number of options and their own ends."""
    if not entry.is_saved:
        return find_method(entry.method)
    options = entry.method.fitted_to(problem)

    def saved(mdp: Any, request: Request) -> Any:
        usable = mdp.offered[range(mdp.num_states), options.policy]  # Loose ends are cut off.
        return options.within(usable, usable)

    return Method(saved, own_number=True, own_termination=True)


def _for_arrays(entry: Entry, problem: Problem) -> Any:
    """A method that has no option networks discovers as it does in `explore`."""
    chosen = entry.method
    if entry.is_saved:
        return chosen.fitted_to(problem)
    if chosen in EXPLORERS and not (chosen in METHODS and METHODS[chosen].on_arrays):
        return EXPLORERS[chosen]
    return find_method(chosen)


def _marked(measured: Measurements, entry: Entry) -> Measurements:
    return (
        dataclasses.replace(measured, had_model=False, was_saved=True)
        if entry.is_saved
        else measured
    )


def _with_learning(measured: Measurements, trained: TrainResult) -> Measurements:
    if np.isnan((figures := trained.figures())["final_return"]).any():  # No test episode ended.
        return measured
    scalars = {"return": figures["area_under_curve"], "final_return": figures["final_return"]}
    met_reward = {"met_reward": 1.0 * trained.arrays["seeds"]["met_reward"]}
    curve = Curve(*learning_curves(trained.metrics), "Training steps", "Return of dqn")
    return dataclasses.replace(
        measured,
        scalars=measured.scalars | scalars | met_reward,
        curves=measured.curves | {"return": curve},
        bounds=dict.fromkeys(scalars, trained.return_bounds),
    )

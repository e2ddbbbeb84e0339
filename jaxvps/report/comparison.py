"""The tables of a comparison, from each method's figures for each option set."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxvps.evaluate.measurements import COUNTED, Measurements
from jaxvps.files import Table
from jaxvps.report.statistics import (
    NOT_NEGATIVE,
    SHARE,
    UNBOUNDED,
    Bounds,
    Estimate,
    interquartile_mean,
    mean_interval,
    middle_mean,
    probability_of_improvement,
)

Methods = Mapping[str, Measurements]
Results = Mapping[str, Methods]  # By environment.
# Environment, then method, then metric, then one figure for each option set.
Scores = Mapping[str, Mapping[str, Mapping[str, np.ndarray]]]
LOWER_BOUND = "_is_lower_bound"  # Ends the name of the column that says so of a time.


class Metric(NamedTuple):
    label: str
    meaning: str = ""
    bounds: Bounds = UNBOUNDED
    is_time: bool = False  # Lower is better, and environments compare by ratio.
    is_geometric: bool = False  # Its mean and interval are those of its logarithm.
    is_check: bool = False  # The share of runs that met their limit, which only qualifies a time.


_METRICS = {
    "coverage": Metric("Coverage", "the mean of the coverage curve", SHARE),
    "steps_to_cover": Metric(
        "Steps to 90%",
        "steps until a random walk has visited 90% of the states",
        NOT_NEGATIVE,
        True,
    ),
    "hitting_time": Metric(
        "Hitting time",
        "steps until it first visits a state, as a mean over states",
        NOT_NEGATIVE,
        True,
    ),
    "walks_finished": Metric(
        "Walks finished", "walks that reached 90% within their limit", SHARE, is_check=True
    ),
    "steps_to_solve": Metric(
        "Steps to solve",
        "steps until the greedy path of Q-learning is within 1.5 times the shortest, as a "
        "geometric mean over start-goal pairs at least half the diameter apart",
        (1, np.inf),
        is_time=True,
        is_geometric=True,
    ),
    "pairs_solved": Metric("Pairs solved", "pairs solved within the limit", SHARE, is_check=True),
    "return": Metric("Return", "the mean of the learning curves of Q-learning over all tasks"),
    "final_return": Metric("Final return", "the same over their last tenth"),
    "met_reward": Metric("Met a reward", "runs of dqn that met any", SHARE, is_check=True),
    "completion": Metric("Completion", "uniformly random episodes that complete the task", SHARE),
    **{
        name: Metric(name.capitalize(), f"distinct {name} seen, as a mean over time", (1, np.inf))
        for name in ("places", "positions", "rooms")
    },
}


def metric(name: str) -> Metric:
    return _METRICS.get(name.removeprefix(COUNTED), Metric(name.replace("_", " ").capitalize()))


def bounds_of(measured: Measurements, name: str) -> Bounds:
    """What a scalar or curve can be."""
    return measured.bounds.get(name, metric(name).bounds)


def estimate(measured: Measurements, name: str) -> Estimate:
    samples, (least, most) = measured.scalars[name], bounds_of(measured, name)
    if not metric(name).is_geometric:
        return mean_interval(samples, (least, most))
    logarithm = mean_interval(np.log(samples), (np.log(least), np.log(most)))
    return Estimate(*np.exp(logarithm).round(3))


def shared_metrics(methods: Methods) -> list[str]:
    """The names of the scalars that every method has."""
    names = _shared([each.scalars for each in methods.values()])
    return [name for name in names if not name.startswith(COUNTED)]


def shared_curves(methods: Methods) -> list[str]:
    return _shared([each.curves for each in methods.values()])


def _shared(parts: list[Mapping[str, Any]]) -> list[str]:
    return [name for name in parts[0] if all(name in part for part in parts)]


def best_methods(methods: Methods, name: str) -> set[str]:
    """The best in a metric, and those whose paired difference from it has 0 in its interval."""
    runs = {method: np.asarray(each.scalars[name], float) for method, each in methods.items()}
    if metric(name).is_time:  # A long tail would make any lead look uncertain.
        runs = {method: np.log1p(values) for method, values in runs.items()}
    sign = -1 if metric(name).is_time else 1
    best = max(runs.values(), key=lambda values: sign * values.mean())
    leads = {method: mean_interval(sign * (best - values)) for method, values in runs.items()}
    return {method for method, lead in leads.items() if np.fmin(lead.low, lead.value) <= 0}


def is_lower_bound(measured: Measurements, name: str) -> bool:
    return bool(np.any(measured.cut_off.get(name, False)))


def as_table(rows: Iterable[Mapping[str, Any]]) -> Table:
    """Rows as columns. A cell that a row lacks is NaN."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}


def interval_cells(
    samples: Mapping[str, np.ndarray], bounds: Bounds = UNBOUNDED
) -> dict[str, float]:
    """NAME, NAME_low and NAME_high: the mean and 95% interval of each [runs] array."""
    return {
        column: cell
        for name, runs in samples.items()
        for column, cell in _cells(name, mean_interval(runs, bounds)).items()
    }


def _cells(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, estimate), strict=True))


def summary_table(results: Results) -> Table:
    """A row for each environment and method."""

    def cells(measured: Measurements) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for name in measured.scalars:
            row |= _cells(name, estimate(measured, name))
        return row | {name + LOWER_BOUND: cut.any() for name, cut in measured.cut_off.items()}

    return as_table(
        {"method": method, "env": env, **cells(measured)}
        for env, methods in results.items()
        for method, measured in methods.items()
    )


def sets_table(results: Results) -> Table:
    """A row for each option set."""
    return as_table(
        {"method": method, "env": env, "set": number, **dict(zip(columns, cells, strict=True))}
        for env, methods in results.items()
        for method, each in methods.items()
        for columns in [each.scalars | {n + LOWER_BOUND: cut for n, cut in each.cut_off.items()}]
        for number, cells in enumerate(zip(*columns.values(), strict=True))
    )


class _Strata(NamedTuple):
    """An array [sets] for each environment."""

    runs: list[np.ndarray]
    at_most: list[np.ndarray]  # Infinite where a time was cut off.


def aggregate_table(results: Results) -> Table:
    """The interquartile mean of each metric and method over all environments."""

    def cells(strata: _Strata) -> dict[str, Any]:
        # A time that is cut off in the top quarter does not count, however long it really is.
        measured, at_most = (middle_mean(np.concatenate(runs)) for runs in strata)
        return _ends("iqm", interquartile_mean(strata.runs)) | {
            "is_lower_bound": at_most > measured
        }

    return as_table(
        {"metric": name, "method": method} | cells(strata)
        for name, methods in _strata(results).items()
        for method, strata in methods.items()
    )


def improvement_table(results: Results) -> Table:
    """For each metric and ordered pair of methods, the probability that the first is better."""

    def cells(higher: _Strata, lower: _Strata) -> dict[str, Any]:
        chance = probability_of_improvement(higher.runs, lower.runs)
        cut_off = np.isinf(np.concatenate(higher.at_most + lower.at_most)).any()
        return _ends("probability", chance) | {"from_lower_bounds": cut_off}

    return as_table(
        {"metric": name, "method": ours, "other": theirs}
        | cells(*(methods[each] for each in (ours, theirs)[:: -1 if metric(name).is_time else 1]))
        for name, methods in _strata(results).items()
        for ours, theirs in itertools.permutations(methods, 2)
    )


def _ends(name: str, estimate: Estimate) -> dict[str, Any]:
    return dict(zip((name, "low", "high"), map(float, estimate), strict=True))


def _strata(results: Results) -> dict[str, dict[str, _Strata]]:
    """By metric and then method, put on one scale if there are several environments.

    Times are divided by the first method's mean. The rest run from the worst set to the best.
    """
    strata: dict[str, dict[str, _Strata]] = {}
    for methods in results.values():
        for name in shared_metrics(methods):
            if metric(name).is_check:
                continue
            runs = np.array([each.scalars[name] for each in methods.values()], float)
            if len(results) > 1 and metric(name).is_time:
                runs = runs / (runs[0].mean() or 1)
            elif len(results) > 1:
                runs = (runs - runs.min()) / (np.ptp(runs) or 1)
            for (method, each), row in zip(methods.items(), runs, strict=True):
                own = strata.setdefault(name, {}).setdefault(method, _Strata([], []))
                own.runs.append(row)
                own.at_most.append(np.where(each.cut_off.get(name, False), np.inf, row))
    return strata

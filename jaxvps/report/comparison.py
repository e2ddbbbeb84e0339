"""The tables of a comparison, from each method's figures for each option set."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxvps.files import Table
from jaxvps.report.statistics import interquartile_mean, mean_interval, probability_of_improvement

# Environment, then method, then metric, then one figure for each option set.
Scores = Mapping[str, Mapping[str, Mapping[str, np.ndarray]]]


class Metric(NamedTuple):
    label: str
    meaning: str = ""
    is_time: bool = False  # Lower is better, and environments compare by ratio.


_METRICS = {
    "coverage": Metric("Coverage", "the mean of the coverage curve"),
    "steps_to_cover": Metric(
        "Steps to 90%", "steps until a random walk has visited 90% of the states", True
    ),
    "hitting_time": Metric(
        "Hitting time", "steps until it first visits a state, as a mean over states", True
    ),
    "walks_finished": Metric(
        "Walks finished",
        "walks that reached 90% within their limit; below 1, both times are lower bounds",
    ),
    "return": Metric("Return", "the mean of the learning curves of Q-learning over all tasks"),
    "final_return": Metric("Final return", "the same over their last tenth"),
    "completion": Metric("Completion", "uniformly random episodes that complete the task"),
}


def metric(name: str) -> Metric:
    return _METRICS.get(name, Metric(name.replace("_", " ").capitalize()))


def as_table(rows: Iterable[Mapping[str, Any]]) -> Table:
    """Rows as columns. A cell that a row lacks is NaN."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}


def interval_cells(samples: Mapping[str, np.ndarray]) -> dict[str, float]:
    """NAME, NAME_low and NAME_high: the mean and 95% interval of each [runs] array."""
    return {
        name + suffix: float(bound)
        for name, runs in samples.items()
        for suffix, bound in zip(("", "_low", "_high"), mean_interval(runs), strict=True)
    }


def summary_table(scores: Scores) -> Table:
    """A row for each environment and method."""
    return as_table(
        {"method": method, "env": env, **interval_cells(figures)}
        for env, methods in scores.items()
        for method, figures in methods.items()
    )


def sets_table(scores: Scores) -> Table:
    """A row for each option set."""
    return as_table(
        {"method": method, "env": env, "set": number, **dict(zip(figures, cells, strict=True))}
        for env, methods in scores.items()
        for method, figures in methods.items()
        for number, cells in enumerate(zip(*figures.values(), strict=True))
    )


def aggregate_table(scores: Scores) -> Table:
    """The interquartile mean of each metric and method over all environments."""
    return as_table(
        {"metric": name, "method": method} | _bounds("iqm", interquartile_mean(runs))
        for name, methods in _strata(scores).items()
        for method, runs in methods.items()
    )


def improvement_table(scores: Scores) -> Table:
    """For each metric and ordered pair of methods, the probability that the first is better."""
    return as_table(
        {"metric": name, "method": ours, "other": theirs}
        | _bounds(
            "probability",
            probability_of_improvement(*(methods[each] for each in (ours, theirs)[::order])),
        )
        for name, methods in _strata(scores).items()
        for order in [-1 if metric(name).is_time else 1]
        for ours, theirs in itertools.permutations(methods, 2)
    )


def _bounds(name: str, estimate: Iterable[Any]) -> dict[str, float]:
    return dict(zip((name, "low", "high"), map(float, estimate), strict=True))


def _strata(scores: Scores) -> dict[str, dict[str, list[np.ndarray]]]:
    """Metric, then method, then an array for each environment, put on one scale if several.

    Times are divided by the first method's mean. The rest run from the worst set to the best.
    """
    strata: dict[str, dict[str, list[np.ndarray]]] = {}
    for methods in scores.values():
        for name in next(iter(methods.values())):
            if name == "walks_finished":
                continue
            runs = np.array([figures[name] for figures in methods.values()], float)
            if len(scores) > 1 and metric(name).is_time:
                runs = runs / (runs[0].mean() or 1)
            elif len(scores) > 1:
                runs = (runs - runs.min()) / (np.ptp(runs) or 1)
            for method, row in zip(methods, runs, strict=True):
                strata.setdefault(name, {}).setdefault(method, []).append(row)
    return strata

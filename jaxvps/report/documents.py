"""A comparison as text for a terminal, a report and a paper, and as a folder of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.evaluate.measurements import COUNTED, Measurements
from jaxvps.files import Table, write_table, write_text
from jaxvps.report import comparison
from jaxvps.report.comparison import Methods, Results, estimate, is_lower_bound, metric
from jaxvps.report.latex import Cell, Sheet, latex_tables

Rows = Sequence[Sequence[str]]  # The header first.

_CUT_OFF = "≥ marks a lower bound: a walk was cut off at its limit, which walk_steps raises."
_UNSOLVED = "≥ in steps to solve: an unsolved pair counts as the limit, which solve_steps raises."
_MODEL = "The options of {} came from the exact model, which primitive and ez-greedy do not have."
_SAVED = "{} entered as one saved set, so its interval has only the noise of the tests."
_BOLD = "Bold marks the best, and those whose paired difference from it may be zero."
_COUNTED = "A counted row has no model: it discovers options from its own steps, which all count."
_ASSUMED = "Starts are assumed: the source gives none, so episodes start in any state that acts."


def number(value: float) -> str:
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 3 if 0 < size < 0.1 else 2}f}"


def with_interval(estimate: Iterable[Any], lower_bound: bool = False) -> str:
    """A value and, if it has one, its interval in brackets, to two digits of its half width."""
    value, low, high = map(float, estimate)
    texts = [number(each) for each in (value, low, high)]
    if 1e-6 * abs(value) < (half_width := (high - low) / 2) < np.inf:
        texts = [_rounded(each, 1 - _magnitude(half_width)) for each in (value, low, high)]
    return "≥" * bool(lower_bound) + texts[0] + f" [{texts[1]}, {texts[2]}]" * (not np.isnan(low))


def _rounded(value: float, decimals: int) -> str:
    """A wide interval rounds to tens or more, but never below two digits of the value itself."""
    if decimals <= 0 and value:
        decimals = max(decimals, min(1 - _magnitude(value), 1))
    return f"{round(value, decimals):z,.{max(decimals, 0)}f}"


def _magnitude(value: float) -> int:
    return int(np.floor(np.log10(abs(value))))


def summary_text(results: Results) -> str:
    """A table for each environment, for the terminal."""
    return "\n\n".join(
        "\n".join([_caption(env, methods), plain_table(score_rows(methods)), *_notes(methods)])
        for env, methods in results.items()
    )


def write_comparison(folder: Path, results: Results) -> None:
    """Writes every table, figure and document of a comparison."""
    from jaxvps.report.curves import (
        curves_table,
        plot_measurements,
    )  # Only a folder needs matplotlib.

    aggregate = comparison.aggregate_table(results)
    write_table(folder / "summary.csv", comparison.summary_table(results))
    write_table(folder / "sets.csv", comparison.sets_table(results))
    write_table(folder / "curves.csv", curves_table(results))
    write_table(folder / "aggregate.csv", aggregate)
    if improvement := comparison.improvement_table(results):
        write_table(folder / "improvement.csv", improvement)
    figures = {}
    for place, (env, methods) in enumerate(results.items(), start=1):
        stem = "comparison" + (f"-{place}" if len(results) > 1 else "")
        plot_measurements(folder / stem, env, methods)
        figures[env] = f"{stem}.png"
    write_text(folder / "summary.tex", latex_tables(paper_sheets(results, aggregate)))
    write_text(folder / "report.md", markdown_report(results, figures, aggregate, improvement))


def score_rows(methods: Methods) -> Rows:
    """One environment's table. A share of finished runs shows only if some did not finish."""
    rows = [(method, each, "") for method, each in methods.items()]
    rows += [(f"{method}, counted", methods[method], COUNTED) for method in _counted(methods)]
    names = [
        name
        for name in comparison.shared_metrics(methods)
        if not metric(name).is_check
        or any(np.min(each.scalars.get(prefix + name, 1)) < 1 for _, each, prefix in rows)
    ]

    def cell(each: Measurements, name: str) -> str:
        if name not in each.scalars:
            return ""
        return with_interval(estimate(each, name), is_lower_bound(each, name))

    return [["Method", *(metric(name).label for name in names)]] + [
        [label, *(cell(each, prefix + name) for name in names)] for label, each, prefix in rows
    ]


def plain_table(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def markdown_table(rows: Rows) -> str:
    header, *body = ([_markdown(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def paper_sheets(results: Results, aggregate: Table) -> list[Sheet]:
    """A table for each environment, and one of the interquartile means."""
    sheets = []
    for place, (env, methods) in enumerate(results.items(), start=1):
        best = {
            metric(name).label: comparison.best_methods(methods, name)
            for name in comparison.shared_metrics(methods)
            if not metric(name).is_check
        }
        words = re.findall("[a-z0-9]+", env.lower()) + [str(place)] * (len(results) > 1)
        caption = " ".join([f"{_caption(env, methods)}.", _BOLD, *_notes(methods)])
        sheets.append(_sheet("-".join(words) or "scores", caption, score_rows(methods), best))
    labels, best = np.array([metric(name).label for name in aggregate["metric"]]), {}
    for name in dict.fromkeys(aggregate["metric"]):
        rows, sign = aggregate["metric"] == name, -1 if metric(name).is_time else 1
        iqm, *ends = (sign * aggregate[column][rows] for column in ("iqm", "low", "high"))
        overlaps = np.fmax(iqm, np.fmax(*ends)) >= np.fmin(iqm, np.fmin(*ends))[iqm.argmax()]
        best[metric(name).label] = set(aggregate["method"][rows][overlaps])
    caption = " ".join(
        [
            f"Interquartile means over {_sets(next(iter(results.values())))} in each of: "
            f"{', '.join(results)}.",
            _bootstrap_note(results),
            "Bold marks the best, and those whose interval overlaps its own.",
        ]
    )
    label = f"{sheets[0].label}-aggregate"
    return [*sheets, _sheet(label, caption, _pivot(aggregate, "iqm", labels), best)]


def _sheet(label: str, caption: str, rows: Rows, best: Mapping[str, set[str]]) -> Sheet:
    (_, *methods), *columns = zip(*rows, strict=True)
    cells = {
        name: [
            Cell(text, method in best.get(name, ()))
            for method, text in zip(methods, texts, strict=True)
        ]
        for name, *texts in columns
    }
    return Sheet(label, caption, methods, dict(cells))


def markdown_report(
    results: Results, figures: Mapping[str, str], aggregate: Table, improvement: Table
) -> str:
    """The whole report. `figures` names each environment's picture."""
    parts = [
        "# Comparison of option discovery methods",
        "Each figure is a mean over independent option sets, with its 95% interval. Set i of "
        "every method has the same seed. Time is in primitive steps. Settings are in config.json.",
    ]
    for env, methods in results.items():
        parts += [f"## {_markdown(env)}", markdown_table(score_rows(methods))]
        parts += [
            *map(_markdown, _notes(methods)),
            f"![Curves for {_markdown(env)}]({figures[env]})",
        ]
    parts += ["## Interquartile means", _bootstrap_note(results)]
    labels = np.array([metric(name).label for name in aggregate["metric"]])
    parts.append(markdown_table(_pivot(aggregate, "iqm", labels)))
    if improvement:
        parts += ["## Probability that the row's method beats the column's"]
    for name in dict.fromkeys(improvement.get("metric", ())):
        part = {key: cells[improvement["metric"] == name] for key, cells in improvement.items()}
        parts += [f"### {metric(name).label}"]
        parts += [markdown_table(_pivot(part, "probability", part["other"]))]
        if part["from_lower_bounds"].any():
            parts += ["Some of these times are lower bounds, and are compared as they stand."]
    names = dict.fromkeys(
        name for methods in results.values() for name in comparison.shared_metrics(methods)
    )
    meanings = [f"- {each.label}: {each.meaning}." for each in map(metric, names) if each.meaning]
    return "\n\n".join([*parts, "## Definitions", "\n".join(meanings)]) + "\n"


def _sets(methods: Methods) -> str:
    count = next(iter(methods.values())).num_sets
    return f"{count} option set{'s' * (count > 1)}"


def _caption(env: str, methods: Methods) -> str:
    return f"{env}: means over {_sets(methods)}, with 95% intervals"


def _bootstrap_note(results: Results) -> str:
    scaled = (
        " Within each environment, times are divided by the first method's mean as measured, "
        "and other figures are scaled from 0 for the worst set to 1 for the best."
    )
    return "Brackets hold 95% intervals from a stratified bootstrap." + scaled * (len(results) > 1)


def _counted(methods: Methods) -> list[str]:
    return [method for method, each in methods.items() if COUNTED + "pairs_solved" in each.scalars]


def _notes(methods: Methods) -> list[str]:
    cut_off = {
        name.removeprefix(COUNTED)
        for each in methods.values()
        for name in each.cut_off
        if is_lower_bound(each, name)
    }
    planned = ", ".join(method for method, each in methods.items() if each.had_model)
    saved = ", ".join(method for method, each in methods.items() if each.was_saved)
    notes = {
        _SAVED.format(saved): saved,
        _CUT_OFF: cut_off - {"steps_to_solve"},
        _UNSOLVED: "steps_to_solve" in cut_off,
        _MODEL.format(planned): planned,
        _COUNTED: _counted(methods),
        _ASSUMED: any(each.starts_assumed for each in methods.values()),
    }
    return [note for note, applies in notes.items() if applies]


def _pivot(table: Table, value: str, columns: np.ndarray) -> Rows:
    methods = list(dict.fromkeys(table["method"]))
    header = methods if set(columns) == set(methods) else list(dict.fromkeys(columns))
    estimates = zip(table[value], table["low"], table["high"], strict=True)
    texts = map(
        with_interval, estimates, table.get("is_lower_bound", [False] * len(columns)), strict=False
    )
    cells = dict(zip(zip(table["method"], columns, strict=True), texts, strict=True))
    return [["Method", *header]] + [
        [method, *(cells.get((method, column), "") for column in header)] for method in methods
    ]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>$&]|\](?=\()", r"\\\g<0>", text)

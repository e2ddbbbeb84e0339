"""A comparison as terminal text, Markdown and LaTeX."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from jaxvps.files import Table
from jaxvps.report.comparison import Scores, metric
from jaxvps.report.statistics import mean_interval

Rows = Sequence[Sequence[str]]  # The header first.

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def number(value: float) -> str:
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 3 if 0 < size < 0.1 else 2}f}"


def plus_minus(samples: np.ndarray) -> str:
    """The mean, and the half-width of its 95% interval."""
    mean, low, _ = map(float, mean_interval(samples))
    return number(mean) if np.isnan(low) else f"{number(mean)} ± {number(mean - low)}"


def score_rows(methods: Mapping[str, Mapping[str, np.ndarray]]) -> Rows:
    """One environment's table. The share of finished walks shows only if some did not."""
    names = [
        name
        for name in next(iter(methods.values()))
        if name != "walks_finished" or any(each[name].min() < 1 for each in methods.values())
    ]
    return [["Method", *(metric(name).label for name in names)]] + [
        [method, *(plus_minus(figures[name]) for name in names)]
        for method, figures in methods.items()
    ]


def plain_table(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def markdown_table(rows: Rows) -> str:
    header, *body = ([_markdown(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def latex_tables(scores: Scores) -> str:
    """A `table` for each environment, in booktabs style."""
    lines = ["% Needs \\usepackage{booktabs}."]
    for env, methods in scores.items():
        rows = score_rows(methods)
        caption = f"{env}: means over option sets, with 95% confidence intervals."
        header_line, *body_lines = (" & ".join(map(_latex, row)) + r" \\{}" for row in rows)
        lines += [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{_latex(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule"]
        lines += [header_line[:-2], r"\midrule", *body_lines[:-1], body_lines[-1][:-2]]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def markdown_report(
    scores: Scores, figures: Mapping[str, str], aggregate: Table, improvement: Table
) -> str:
    """The whole report. `figures` names each environment's picture."""
    parts = [
        "# Comparison of option discovery methods",
        "Each figure is a mean over independent option sets, with Student's 95% interval. Set i of "
        "every method has the same seed. Time is in primitive steps. Settings are in config.json.",
    ]
    for env, methods in scores.items():
        parts += [f"## {_markdown(env)}", markdown_table(score_rows(methods))]
        parts += [f"![Curves for {_markdown(env)}]({figures[env]})"]
    parts += ["## Interquartile means", "Brackets hold 95% intervals from a stratified bootstrap."]
    if len(scores) > 1:
        parts[-1] += (
            " Within each environment, times are divided by the first method's mean, and other "
            "figures are scaled from 0 for the worst set to 1 for the best."
        )
    labels = np.array([metric(name).label for name in aggregate["metric"]])
    parts.append(markdown_table(_pivot(aggregate, "iqm", labels)))
    if improvement:
        parts += ["## Probability that the row's method beats the column's"]
    for name in dict.fromkeys(improvement.get("metric", ())):
        part = {key: cells[improvement["metric"] == name] for key, cells in improvement.items()}
        parts += [
            f"### {metric(name).label}",
            markdown_table(_pivot(part, "probability", part["other"])),
        ]
    names = dict.fromkeys(
        name for methods in scores.values() for name in next(iter(methods.values()))
    )
    meanings = [f"- {each.label}: {each.meaning}." for each in map(metric, names) if each.meaning]
    return "\n\n".join([*parts, "## Definitions", "\n".join(meanings)]) + "\n"


def _pivot(table: Table, value: str, columns: np.ndarray) -> Rows:
    methods = list(dict.fromkeys(table["method"]))
    header = methods if set(columns) == set(methods) else list(dict.fromkeys(columns))
    bounds = zip(table[value], table["low"], table["high"], strict=True)
    texts = ("{} [{}, {}]".format(*map(number, row)) for row in bounds)
    cells = dict(zip(zip(table["method"], columns, strict=True), texts, strict=True))
    return [["Method", *header]] + [
        [method, *(cells.get((method, column), "") for column in header)] for method in methods
    ]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>$&]|\](?=\()", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in text)

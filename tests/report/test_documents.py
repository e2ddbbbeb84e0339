import numpy as np
import pytest

from jaxvps.evaluate.measurements import Curve, Measurements
from jaxvps.files import read_table
from jaxvps.report import comparison, documents
from jaxvps.report.latex import latex_tables

CURVES = {"coverage": Curve(np.arange(2), np.ones((4, 2)), "Steps", "Share")}


def timed(times, cut_off=(), **details):
    marks = {"hitting_time": np.isin(np.arange(4), cut_off)}
    return Measurements({"hitting_time": np.array(times)}, CURVES, cut_off=marks, **details)


def test_a_shorter_time_is_better():
    def figures(level):
        return Measurements({"hitting_time": np.full(2, level), "return": np.full(2, level)}, {})

    table = comparison.improvement_table({"env": {"a": figures(1.0), "b": figures(2.0)}})
    assert table["probability"][table["method"] == "a"].tolist() == [1, 0]


def latex(results):
    sheets = documents.paper_sheets(results, comparison.aggregate_table(results))
    return latex_tables(sheets)


def test_a_users_names_stay_text(caplog):
    methods = {"a|b & $c [1]--": timed([1, 2, 3, 4])}
    assert r"a\textbar{}b \& \$c [1]-{}- &" in (text := latex({"100%_map": methods}))
    assert r"100\%\_map" in text and r"\label{tab:100-map}" in text and not caplog.text
    assert r"| a\|b \& \$c [1]-- |" in documents.markdown_table(documents.score_rows(methods))
    assert "no glyph for 迷路" in latex({"迷路": methods}) and "迷路" in caplog.text


def test_a_table_has_true_minus_signs_and_the_best_in_bold_with_its_ties():
    returns = {"best": [-1, -2, -3, -4], "tied": [-2, -1, -4, -3.4], "worse": [-2, -3, -4.1, -5]}
    methods = {k: Measurements({"return": np.array(v)}, CURVES) for k, v in returns.items()}
    means, aggregate = latex({"env": methods}).split(r"\end{table*}")[:2]
    bold = [line.split()[0] for line in means.splitlines() if "textbf" in line]
    assert bold == [r"\raggedright{}best", r"\raggedright{}tied"]
    assert "$-$2.5" in means and "4 option sets" in means
    assert r"\label{tab:env-aggregate}" in aggregate


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        ((0.97123, 0.96012, 0.98234), "0.971 [0.960, 0.982]"),
        ((12345.6, 11111.1, 13579.9), "12,300 [11,100, 13,600]"),
        ((-0.0001, -0.5, 0.5), "0.00 [-0.50, 0.50]"),
        ((2100, 412, 10900), "2,100 [410, 10,900]"),
        ((52, 1.2, 342_000), "52 [1.2, 340,000]"),
        ((5, np.nan, np.nan), "5.00"),
    ],
)
def test_digits_follow_the_interval(estimate, text):
    assert documents.with_interval(estimate) == text


def test_every_file_marks_a_time_that_was_cut_off(tmp_path):
    methods = {
        "free": timed([100, 200, 300, 400]),
        "once": timed([100, 200, 300, 1000], cut_off=[3]),
        "twice": timed([100, 200, 1000, 1000], cut_off=[2, 3]),
    }
    documents.write_comparison(tmp_path, {"env": methods})

    def marks(file, column):
        return read_table(tmp_path / f"{file}.csv")[column].nonzero()[0].tolist()

    assert marks("summary", "hitting_time_is_lower_bound") == [1, 2]
    assert marks("sets", "hitting_time_is_lower_bound") == [7, 10, 11]
    assert marks("aggregate", "is_lower_bound") == [2]  # One in four lies outside the middle half.
    assert len(marks("improvement", "from_lower_bounds")) == 6
    report, latex = ((tmp_path / f).read_text("utf-8") for f in ("report.md", "summary.tex"))
    for text in (report, latex.replace(r"$\geq$", "≥"), documents.summary_text({"env": methods})):
        assert all(part in text for part in ("≥400", "≥580", "lower bound"))
        assert "≥250" not in text
    assert "≥600" in report


def test_assumed_starts_are_named_and_nothing_else_is_noted():
    for assumed in (False, True):
        text = documents.summary_text({"env": {"a": timed([1, 2, 3, 4], starts_assumed=assumed)}})
        assert ("assumed" in text, "lower bound" in text) == (assumed, False)

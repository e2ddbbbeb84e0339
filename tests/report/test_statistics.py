import numpy as np
import pytest
from scipy import stats

from jaxvps.report import comparison, documents
from jaxvps.report.statistics import interquartile_mean, mean_interval, probability_of_improvement

RUNS = np.random.default_rng(0).normal(size=(2, 12))


def test_the_interval_is_students():
    np.testing.assert_allclose(
        mean_interval(RUNS[0])[1:], stats.ttest_1samp(RUNS[0], 0).confidence_interval()
    )


def test_the_interquartile_mean_pools_the_environments():
    value, low, high = interquartile_mean(list(RUNS))
    assert value == pytest.approx(stats.trim_mean(RUNS.ravel(), 0.25))
    assert low < value < high


def test_the_bootstrap_never_mixes_environments():
    assert interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_the_probability_of_improvement_is_mann_whitneys():
    expected = stats.mannwhitneyu(*RUNS).statistic / 144
    assert probability_of_improvement(RUNS[:1], RUNS[1:]).value == pytest.approx(expected)
    np.testing.assert_allclose(probability_of_improvement(RUNS, RUNS), 0.5)


def test_a_shorter_time_is_better():
    def figures(level):
        return {"hitting_time": np.full(2, level), "return": np.full(2, level)}

    table = comparison.improvement_table({"env": {"a": figures(1.0), "b": figures(2.0)}})
    assert table["probability"][table["method"] == "a"].tolist() == [1, 0]


def test_a_users_names_stay_text():
    scores = {"100%_map": {"a|b & $c": {"return": RUNS[0]}}}
    assert r"a\textbar{}b \& \$c &" in documents.latex_tables(scores)
    assert r"100\%\_map" in documents.latex_tables(scores)
    assert r"| a\|b \& \$c |" in documents.markdown_table(documents.score_rows(scores["100%_map"]))

import numpy as np
import pytest

import jaxvps
from jaxvps.core.loop import Run
from jaxvps.evaluate import tables
from jaxvps.evaluate.settings import CompareSettings
from jaxvps.evaluate.tasks import return_bounds
from jaxvps.methods.registry import find_method
from jaxvps.methods.tables import table_request
from jaxvps.report.comparison import estimate

BRIEF = {"sets": 3, "walks": 2, "pairs": 2, "task_runs": 1, "task_episodes": 200, "task_steps": 20}
LINE = np.clip(np.arange(10)[:, None] + [-1, 1], 0, 9)
IN_LAST = np.repeat(np.arange(10)[:, None] == 9, 2, axis=1)


def line(rewards, start=None, **more):
    return jaxvps.FiniteMDP.from_arrays(LINE, rewards=rewards, start=start, **more)


def measure(mdp, method="primitive", **overrides):
    method, overrides = find_method(method), BRIEF | overrides
    request = table_request(mdp, method, 0, "default", overrides)
    settings = CompareSettings.of(mdp, "default", overrides)
    return tables.measure(
        Run(), "test", mdp, method, request, settings, range(settings.sets), lambda *_: None
    )


@pytest.mark.parametrize(("rewards", "best"), [(1.0 * IN_LAST, 13), (IN_LAST - 2.0, -27)])
def test_rewards_without_terminations_are_the_task_from_its_own_start(rewards, best):
    measured = measure(line(rewards, start=np.eye(10)[2]), task_episodes=3000, epsilon=1.0)
    np.testing.assert_allclose(measured.scalars["final_return"], best)
    assert "completion" not in measured.scalars
    assert not measured.starts_assumed


def test_one_state_out_of_reach_cuts_off_the_hitting_time_alone():
    # A ring of 19, and a state beside its start that a walk all but never enters.
    mdp = jaxvps.FiniteMDP.from_outcomes(
        [*range(20), 0],
        0,
        [*range(1, 19), 0, 0, 19],
        [1 - 1e-9, *[1] * 19, 1e-9],
        start=np.eye(20)[0],
    )
    cut_off = measure(mdp).cut_off
    assert (cut_off["steps_to_cover"].any(), cut_off["hitting_time"].all()) == (False, True)


def test_intervals_stay_within_what_the_task_allows():
    measured = measure(line(0.0), sets=2)
    assert estimate(measured, "steps_to_cover").low > 8
    assert estimate(measured, "hitting_time").low > 5
    for name in ("return", "final_return"):
        assert -0.2 < estimate(measured, name).low < estimate(measured, name).high < 1


@pytest.mark.parametrize(
    ("mdp", "bounds"),
    [("taxi", (-2000, 20)), ("FrozenLake-v1", (0, 1)), (line(IN_LAST - 2.0), (-400, -200))],
)
def test_the_range_of_a_return(mdp, bounds):
    assert return_bounds(jaxvps.load_mdp(mdp), 200) == bounds


def test_a_curve_with_one_point_trains_only_the_episodes_asked_for():
    assert measure(line(0.0), test_interval=10**9).curves["return"].x.tolist() == [200]


def test_sets_of_different_sizes_score_as_they_do_unpadded(monkeypatch):
    def uneven(mdp, request):
        shape = (2 + request.seed % 3, 10)
        return jaxvps.OptionSet(
            np.ones(shape, int), np.ones(shape), np.ones(shape, bool), np.zeros(shape)
        )

    padded = measure(line(0.0), uneven, sets=2)
    monkeypatch.setattr(tables, "shared_size", lambda largest, asked: largest)
    np.testing.assert_equal(measure(line(0.0), uneven, sets=2).scalars, padded.scalars)


def test_a_stored_comparison_still_names_its_assumed_starts_and_lower_bounds(tmp_path):
    brief = BRIEF | {"coverage_steps": 5, "walk_steps": 5}
    result = jaxvps.compare(line(1.0 * IN_LAST), "primitive", out=tmp_path, **brief)
    assert jaxvps.load_comparison(tmp_path).summary() == result.summary()
    for text in (result.summary(), (tmp_path / "report.md").read_text("utf-8")):
        assert "Starts are assumed" in text
        assert "≥5.00" in text

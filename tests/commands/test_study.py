import numpy as np
import pytest

import jaxvps
from jaxvps.evaluate import tables
from tests.stored import make

BRIEF = {name: value for name, value in make.COMPARE.items() if name not in ("methods", "sets")}
BRIEF |= {"solve_pairs": 0}
MAP = "two-rooms.txt"


@pytest.fixture
def discovered(tmp_path, monkeypatch):
    """The seed of every set that is discovered."""
    monkeypatch.chdir(tmp_path)
    make.write_inputs(tmp_path)
    seeds, real = [], tables.discover_sets

    def counting(mdp, method, requests):
        seeds.extend(request.seed for request in requests)
        return real(mdp, method, requests)

    monkeypatch.setattr(tables, "discover_sets", counting)
    return seeds


def study(methods, sets=2, out="study"):
    return jaxvps.compare(MAP, methods, sets=sets, out=out, **BRIEF)


def test_more_methods_and_sets_add_only_the_new_work(discovered):
    study(["vps"])
    study(["random"])
    assert len(discovered) == 4
    grown = study(["random", "vps"], sets=3)
    assert len(discovered) == 6
    whole = study(["vps", "random"], sets=3, out=None)
    for each in (grown, jaxvps.load_comparison("study")):
        np.testing.assert_equal(each.table, whole.table)
        np.testing.assert_equal(each.options("vps", 2).tables, whole.options("vps", 2).tables)
    assert (whole.options("vps", 0).potential != whole.options("vps", 2).potential).any()


def test_an_addition_that_was_given_up_leaves_the_study_whole_and_taints_no_other(discovered):
    def failing(mdp, request):
        assert len(discovered) < 5
        return np.zeros((request.num_options, mdp.num_states))

    before = study(["vps"])
    with pytest.raises(AssertionError):
        study({"other": "random", "last": failing})
    np.testing.assert_equal(jaxvps.load_comparison("study").table, before.table)
    scores = study({"other": "eigen"}).scores[MAP]["other"]
    np.testing.assert_equal(scores, study(["eigen"], out=None).scores[MAP]["eigen"])


def test_a_method_has_settings_of_its_own_and_a_saved_set_enters_as_it_is(discovered):
    (saved := jaxvps.discover(MAP, "vps", 2, option_length=1000)).save("mine")
    result = study(["vps:num_options=2", ("random", {"num_options": 1}), "mine"])
    assert [len(result.options(label)) for label in result.scores[MAP]] == [2, 1, 2]
    np.testing.assert_equal(result.options("mine", 1).tables, saved.tables)
    assert "mine entered as one saved set" in result.summary()


@pytest.mark.parametrize(
    ("methods", "sets", "cause"),
    [
        ({"vps": "vps:num_options=2"}, 2, "different run: its method_identities"),
        (["random"], 3, "sets of vps to measure too"),
        (["vps"], 1, "its sets is 2, not 1"),
        (["vps:sets=3"], 2, "unknown setting for this job 'sets'"),
        (["vps:4"], 2, "as in vps:num_options=4"),
    ],
)
def test_what_would_falsify_a_study_is_refused(methods, sets, cause, discovered):
    study(["vps"])
    with pytest.raises(jaxvps.InputError, match=cause):
        study(methods, sets)

import json

import gymnasium
import pytest

import jaxvps
from experiments.planted import Warehouse
from jaxvps.envs.registry import resolve

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def played(*episodes):
    env = minari.DataCollector(
        gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=3)
    )
    for actions in episodes:
        env.reset(seed=0)
        for action in actions:
            env.step(action)
    return env


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    # A time-out at state 3, and then the hole at state 5.
    played([2, 2, 2], [1, 2]).create_dataset("lake/walk-v0")
    return tmp_path / "lake" / "walk-v0"


def test_no_edge_crosses_the_end_of_an_episode(folder):
    for source in (folder, "lake/walk-v0"):
        mdp = jaxvps.load_mdp(source)
        edges = zip(mdp.state.tolist(), mdp.next_state.tolist(), strict=True)
        assert [*edges] == [(0, 4), (0, 1), (1, 2), (2, 3), (4, 5)]
        assert mdp.terminated.tolist() == [False] * 4 + [True]
        assert mdp.start.tolist() == [1, 0, 0, 0, 0, 0]


def test_a_dataset_that_grew_is_read_again(folder):
    before = jaxvps.load_mdp(folder)
    played([1, 1, 1]).add_to_dataset(minari.load_dataset("lake/walk-v0"))
    assert jaxvps.load_mdp(folder).visits.sum() == before.visits.sum() + 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"minari_version": "9.0.0"}, "Minari 9.0.0"),
        ({"total_episodes": 3}, "damaged"),
        ({"total_episodes": 1}, "holds 3 steps, and its metadata says 5"),
        ({"total_steps": 10**10}, "limit"),
    ],
)
def test_metadata_that_does_not_fit_is_named(change, cause, folder):
    path = folder / "data" / "metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(jaxvps.InputError, match=cause):
        jaxvps.load_mdp(folder)


@pytest.mark.parametrize("name", ["metadata.json", "main_data.hdf5"])
def test_a_cut_off_or_lost_file_is_named(name, folder):
    path = folder / "data" / name
    for damage in (lambda: path.write_bytes(path.read_bytes()[:200]), path.unlink):
        damage()
        with pytest.raises(jaxvps.InputError, match="damaged"):
            jaxvps.load_mdp(folder)


def test_dict_observations_are_flattened(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gymnasium.wrappers.TimeLimit(Warehouse(side=2), 2))
    env.reset(seed=0)
    env.step(3), env.step(1)
    env.create_dataset("warehouse/walk-v0")
    problem = resolve("warehouse/walk-v0")
    places = [problem.layout.original(each)["place"].tolist() for each in problem.log.next_states]
    assert places == [[0, 1], [1, 1]]

import networkx as nx
import numpy as np
import pytest

import jaxvps
from experiments.planted import click_stream, communities
from jaxvps.envs.builtin.generated import room_grid
from jaxvps.envs.files.maps import parse_map
from jaxvps.tabular.one_way import arrivals


def rooms(count, side, seed):
    grid, doors = room_grid(count, count, side, seed)
    return jaxvps.grid_mdp(grid), np.cumsum(grid).reshape(grid.shape)[*doors.T] - 1


@pytest.mark.parametrize("side", [3, 4, 9])
def test_subgoals_are_the_doors_once_each(side):
    mdp, doors = rooms(4, side, seed=0)
    assert sorted(jaxvps.subgoals(mdp)) == sorted(doors)


@pytest.mark.parametrize(("count", "side"), [(19, 4), (10, 7), (4, 20), (3, 31)])
@pytest.mark.parametrize("seed", range(3))
def test_noise_drops_no_door_of_a_large_map_with_or_without_its_grid(count, side, seed):
    mdp, doors = rooms(count, side, seed)
    number = np.random.default_rng(seed).permutation(mdp.num_states)
    graph = jaxvps.FiniteMDP.from_outcomes(number[mdp.state], mdp.action, number[mdp.next_state])
    for source, expected in ((mdp, doors), (graph, number[doors])):
        found = jaxvps.find_bottlenecks(source, betweenness=False, seed=seed)
        assert "vps_error" in found.table
        assert len(np.setxor1d(found.subgoals, expected)) < 0.01 * len(expected)


def test_a_notch_in_a_wall_is_no_door():
    assert not len(
        jaxvps.subgoals(jaxvps.grid_mdp(parse_map("#.####.####\n" + "#..........\n" * 9)))
    )


def test_any_score_has_its_own_peaks_and_the_walls_add_none():
    mdp, _ = rooms(3, 6, seed=0)
    score = np.ones(mdp.num_states)
    assert not len(jaxvps.subgoals(mdp, score))
    score[[40, 200]] = 9, 10
    assert jaxvps.subgoals(mdp, score).tolist() == [200, 40]


def test_a_score_must_be_finite():
    with pytest.raises(jaxvps.InputError, match="state 3"):
        jaxvps.subgoals("four-rooms", np.where(np.arange(104) == 3, np.nan, 1))


def test_a_state_that_no_episode_is_in_is_no_subgoal():
    result = jaxvps.find_bottlenecks("CliffWalking-v1")
    assert result.vps.argmax() == 47  # The goal, which is only ever entered by terminating.
    assert result.table["reachable"][result.subgoals].all()
    assert not result.table["reachable"][47]


def test_the_doors_of_closets_are_found_beside_those_of_halls():
    grid = np.zeros((60, 133), bool)
    grid[:, :121], grid[:, 60], grid[10:13, 122:] = True, False, True
    grid[:, 125::4] = False
    doors = [11, 11, 11, 30], [121, 125, 129, 60]
    grid[doors] = True
    found = np.argwhere(grid)[jaxvps.subgoals(jaxvps.grid_mdp(grid))]
    assert sorted(found.tolist()) == np.transpose(doors).tolist()


@pytest.mark.parametrize(("count", "size", "degree"), [(3, 60, 4), (3, 2000, 2), (12, 100, 5)])
def test_the_connectors_between_communities_are_the_subgoals(count, size, degree):
    graph, planted = communities(count, size, degree, seed=0, connectors=2)
    assert sorted(jaxvps.find_bottlenecks(graph, betweenness=False).subgoal_names) == planted


def test_a_bridge_has_two_ends():
    graph = nx.disjoint_union(*(nx.barabasi_albert_graph(200, 4, seed) for seed in range(2)))
    graph.add_edge(50, 350)
    assert sorted(jaxvps.subgoals(graph)) == [50, 350]


@pytest.mark.parametrize(("count", "size"), [(4, 6), (4, 12), (8, 5)])
def test_the_ends_of_two_bridges_may_be_neighbours(count, size):
    graph = nx.ring_of_cliques(count, size)
    found = jaxvps.find_bottlenecks(graph).subgoal_names
    assert sorted(found) == sorted(node for node, degree in graph.degree if degree == size)


def test_stray_jumps_do_not_hide_a_login_page():
    assert jaxvps.find_bottlenecks(click_stream(80, 6, 8, 50_000, seed=0)).subgoal_names == [
        "/login"
    ]


def test_an_empty_list_has_its_reason_and_the_highest_states(caplog):
    result = jaxvps.find_bottlenecks(nx.florentine_families_graph())
    assert not len(result.subgoals) and "no subgoals: no state stands" in result.summary()
    assert not len(jaxvps.subgoals(nx.florentine_families_graph()))
    assert "Medici" in result.reason and result.reason in caplog.text


@pytest.mark.parametrize("delivers", [False, True])
def test_a_step_of_no_return_is_a_subgoal_and_a_clocks_ticks_are_none(delivers):
    floor = nx.grid_2d_graph(6, 6).to_directed()
    graph = nx.cartesian_product(floor, nx.empty_graph(2, nx.DiGraph))
    steps = [(((1, 1), 0), ((1, 1), 1)), (((4, 4), 1), ((4, 4), 0))][: 1 + delivers]
    graph.add_edges_from(steps)
    assert set(jaxvps.find_bottlenecks(graph).subgoal_names) == {after for _, after in steps}
    assert not len(
        arrivals(jaxvps.load_mdp(nx.cartesian_product(floor, nx.path_graph(3, nx.DiGraph))).graph)
    )

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import jaxvps
from jaxvps.cli.main import call
from jaxvps.cli.parser import parse

TRIANGLE = nx.Graph()
TRIANGLE.add_weighted_edges_from([("a", "b", 1), ("a", "c", 3), ("b", "c", 0.5), ("c", "c", 2)])
WEIGHTS = np.array([[0, 1, 3], [1, 0, 0.5], [3, 0.5, 2]])


def walk(mdp):
    steps = mdp.behaviour()[mdp.state, mdp.action] * mdp.probability
    return sparse.coo_array((steps, (mdp.state, mdp.next_state)), (mdp.num_states,) * 2).toarray()


def assert_follows(mdp, weights):
    totals = np.sum(weights, axis=1, keepdims=True)
    np.testing.assert_allclose(walk(mdp), weights / np.where(totals, totals, 1))


def edge_list(folder, text, **keywords):
    (path := folder / "graph.edgelist").write_text(text, encoding="utf-8", newline="")
    return jaxvps.load_mdp(path, **keywords)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.edgelist", nx.write_edgelist),
        ("g.EDGELIST", nx.write_weighted_edgelist),
        ("g.edgelist", lambda *both: nx.write_edgelist(*both, delimiter=",")),
        ("g.graphml", nx.write_graphml),
        ("g.npz", lambda graph, path: sparse.save_npz(path, nx.to_scipy_sparse_array(graph))),
    ],
)
def test_the_walk_follows_the_weights_in_every_kind_of_file(name, write, tmp_path):
    write(TRIANGLE, tmp_path / name)
    assert_follows(jaxvps.load_mdp(tmp_path / name), WEIGHTS)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# Roads\r\n\r\na  b 1\r\na c 3 # A remark\r\nb c .5\r\nc c 2e0\r\n",
        "Roads\nsource;target;weight\na;b;1\na;c;3\nb;c;0,5\nc;c;2\n",
        "a b 1\na c 3\nb c 0,5\nc c 2\n",
        "a a\tb b\t1\na a\tc\t3\nb b\tc\t0.5\nc\tc\t2\n",
        "a b {}\nc a {'Weight': np.float64(3.0), 'x': 9}\nb c {'weight': 0.5}\nc c {'weight': 2}",
        "a b\nb a\na c 1\na c 2\nb c 0.5\nc c 2\n",
    ],
)
def test_an_edge_list_as_people_save_it(text, tmp_path):
    assert_follows(edge_list(tmp_path, text), WEIGHTS)


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize(
    "nodes",
    [
        [f"node{n}" for n in range(6)],
        ["s", "source", "target", "c"],
        ["root", *range(14)],
        ["u", "v", "w"],
    ],
)
def test_no_first_edge_is_taken_for_a_header(nodes, data, tmp_path):
    nx.write_edgelist(nx.path_graph(nodes), tmp_path / "path.edgelist", data=data)
    assert jaxvps.load_mdp(tmp_path / "path.edgelist").num_states == len(nodes)


def test_a_header_is_none_of_the_nodes_and_a_hashtag_is_one(tmp_path):
    assert edge_list(tmp_path, "person1,person2\na,b\nb,c\n").num_states == 3
    assert edge_list(tmp_path, "# x y {}\n#ai ml {}\nml #ds {}\n").num_states == 3


def test_a_tiny_graph_gets_as_many_options_as_it_can():
    assert 0 < len(jaxvps.discover(nx.path_graph(3), "vps")) < 20


def test_direction_parallel_edges_and_the_choice_of_weight(tmp_path):
    graph = nx.MultiDiGraph([(0, 1, {"cost": 2}), (0, 1), (0, 2, {"weight": 6}), (1, 0)])
    assert_follows(jaxvps.load_mdp(graph), [[0, 2, 6], [1, 0, 0], [0, 0, 0]])
    assert_follows(jaxvps.load_mdp(graph, {"weight": "cost"}), [[0, 3, 1], [1, 0, 0], [0, 0, 0]])
    assert_follows(jaxvps.load_mdp(graph, {"weight": None}), [[0, 2, 1], [1, 0, 0], [0, 0, 0]])
    assert_follows(edge_list(tmp_path, "0 1\n1 2\n", directed=True), np.eye(3, k=1))
    flags = ["bottlenecks", str(tmp_path / "graph.edgelist"), "--directed", "--out"]
    assert call(parse([*flags, str(tmp_path / "run")])).vps[2] == 0


def test_a_map_has_the_vps_and_the_subgoals_of_its_graph():
    rooms = jaxvps.load_mdp("rooms")
    cells, graph = [*map(tuple, np.argwhere(rooms.grid).tolist())], nx.MultiDiGraph()
    graph.add_nodes_from(cells)
    graph.add_edges_from(
        (cells[a], cells[b]) for a, b in zip(rooms.state, rooms.next_state, strict=True)
    )
    found, expected = jaxvps.find_bottlenecks(graph), jaxvps.find_bottlenecks(rooms)
    np.testing.assert_allclose(found.vps, expected.vps, rtol=1e-8)
    assert found.subgoal_names == [cells[state] for state in expected.subgoals]


def test_any_names_come_back_from_a_folder_and_in_the_options(tmp_path):
    names = {4: ("gate", 1), 0: "=1+1", 1: 2.5, 2: "$a$"}
    graph = nx.relabel_nodes(nx.barbell_graph(4, 1), names)
    jaxvps.find_bottlenecks(graph, out=tmp_path / "doors")
    loaded = jaxvps.load_bottlenecks(tmp_path / "doors")
    assert loaded.table["state"].tolist() == list(graph) == loaded.to_pandas()["state"].tolist()
    assert loaded.subgoal_names == [("gate", 1)]
    assert loaded.to_polars()["state"][0] == "=1+1"
    assert "'=1+1" in (tmp_path / "doors" / "bottlenecks.csv").read_text()
    options = jaxvps.discover(graph, "vps", 2, out=tmp_path / "options")
    assert jaxvps.load_options(tmp_path / "options").domain == options.domain
    assert "next_state" in (tmp_path / "options" / "options.csv").read_text()
    with pytest.raises(jaxvps.InputError, match="a graph of 9 nodes"):
        options.fitted_to(jaxvps.load_mdp(np.zeros((9, 4), int)))


def test_tuples_in_an_edge_list_are_tuples(tmp_path):
    nx.write_edgelist(graph := nx.grid_2d_graph(2, 3), tmp_path / "grid.edgelist")
    assert jaxvps.load_mdp(tmp_path / "grid.edgelist").state_names.tolist() == list(graph)


def test_a_hub_costs_memory_by_its_edges_and_keeps_its_weights():
    leaves = np.arange(1, 50_001)
    star = sparse.coo_array((1.0 * leaves, (0 * leaves, leaves)), (50_001, 50_001))
    tracemalloc.start()
    mdp = jaxvps.load_mdp(star + star.T)
    steps = mdp.behaviour()[mdp.state, mdp.action] * mdp.probability
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    np.testing.assert_allclose(steps[mdp.state == 0], leaves / leaves.sum())
    assert peak < 200e6


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (nx.Graph(), "graph is empty"),
        (nx.empty_graph(3), "graph is empty"),
        (nx.Graph([("a", "b", {"weight": -1})]), "from 'a' to 'b' has the weight -1"),
        (nx.Graph([("a", "b", {"weight": "heavy"})]), "has the weight 'heavy'"),
        (sparse.csr_array((2, 3)), "square"),
        ("# Nothing\n", "graph is empty"),
        ("a b 1\nb c -2\n", "from 'b' to 'c' has the weight -2"),
        ("a b 1\nb a 2\n", "directed=True"),
        ("a b\n" * 9 + "Jean Valjean b\n", "line 10 reads 'Jean Valjean b'"),
        ("New York Boston {}\nBoston Albany {}\n", "line 1 reads"),
        ("a b 1\nb c nan\n", "line 2 has 'nan' for its weight"),
    ],
)
def test_a_bad_graph_is_named(source, cause, tmp_path):
    with pytest.raises(jaxvps.InputError, match=cause):
        edge_list(tmp_path, source) if isinstance(source, str) else jaxvps.load_mdp(source)


def test_a_missing_attribute_a_broken_file_and_a_huge_one_are_named(tmp_path):
    with pytest.raises(jaxvps.InputError, match=r"no attribute 'cost'\. They have: weight"):
        jaxvps.load_mdp(TRIANGLE, {"weight": "cost"})
    (path := tmp_path / "cut.graphml").write_text("<graphml><graph")
    with pytest.raises(jaxvps.InputError, match="not valid GraphML"):
        jaxvps.load_mdp(path)
    with path.open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(jaxvps.InputError, match="limit of 100 MB"):
        jaxvps.load_mdp(path)

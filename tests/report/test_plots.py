import networkx as nx
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import jaxvps
from jaxvps.evaluate.measurements import Curve, Measurements
from jaxvps.files import read_table
from jaxvps.methods.registry import METHODS
from jaxvps.report import documents, style

GRAPH = nx.relabel_nodes(nx.barbell_graph(4, 1), {4: r"$\gate$"})


def axes():
    return FigureCanvasAgg(Figure((3.3, 3.3), layout="constrained")).figure.subplots()


def key(ax):
    """The legend's texts, once it is known to lie outside the data and inside the page."""
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.bbox) and ax.figure.bbox.padded(1).count_contains(box.corners()) == 4
    return [text.get_text() for text in (ax.get_legend().get_title(), *ax.get_legend().texts)]


def comparison(*names):
    curves = {"return": Curve(np.arange(3), np.arange(6.0).reshape(2, 3), "Episodes", "Return")}
    measured = Measurements({"return": np.arange(2.0)}, curves)
    return jaxvps.Comparison({"$my_map": dict.fromkeys(names, measured)})


def test_a_graphs_drawing_names_its_subgoals_as_text():
    ax = jaxvps.plot_bottlenecks(GRAPH, jaxvps.find_bottlenecks(GRAPH), given := axes())
    assert ax is given and key(ax) == ["Subgoals", r"A: $\gate$"]


@pytest.mark.parametrize("env", ["four-rooms", GRAPH], ids=["map", "graph"])
def test_an_option_is_drawn_with_a_key_and_filmed_to_its_end(env, tmp_path):
    options = jaxvps.discover(env, "vps", 2)
    ax = jaxvps.plot_option(env, options, 1, axes())
    assert key(ax)[1:] == ["offered", "only passes", "ends"] and "option 1" in ax.get_title()
    moments = jaxvps.record_option(env, options, 1, tmp_path / "option.gif")
    assert Image.open(tmp_path / "option.gif").n_frames == len(moments) > 1
    assert options.termination[1, jaxvps.load_mdp(env).state_of(moments[-1].observation)] == 1


def test_a_method_keeps_its_look_in_every_study_and_the_band_is_explained():
    looks = []
    for names in (("vps", "_mine"), ("eigen", "_mine", "vps")):
        ax = jaxvps.plot_curve(comparison(*names), ax=axes())
        assert key(ax) == ["Mean of 2 option sets, in its 95% interval", *names]
        looks.append({line.get_label(): (line.get_color(), line.get_ls()) for line in ax.lines})
    assert looks[0].items() <= looks[1].items() and ax.get_title() == "$my_map"
    names = [*METHODS, "frontier", "rnd", "cradol", "oc", "sac", "dqn"]
    assert len({str(style.look(name)) for name in names}) == len(names)


def test_a_folders_figure_fits_a_page_and_its_curves_are_a_table(tmp_path, caplog):
    documents.write_comparison(tmp_path, comparison("vps", "迷").measurements)
    assert Image.open(tmp_path / "comparison.png").width <= 200 * style.PAGE
    assert read_table(tmp_path / "curves.csv")["mean"].tolist() == [1.5, 2.5, 3.5] * 2
    assert "The font has no glyph for 迷" in caplog.text

import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import jaxvps
from jaxvps.cli import parser
from jaxvps.cli.main import main
from jaxvps.methods.registry import METHODS

BRIEF = ["--sets", "2", "--pairs", "2", "--task-episodes", "5"]


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_bottlenecks_writes_what_the_function_returns_and_then_only_reports(tmp_path, capsys):
    command = ["bottlenecks", "four-rooms", "--gamma", "0.9", "--out", str(tmp_path)]
    assert main(command) == 0
    table, printed = rows(tmp_path / "bottlenecks.csv"), capsys.readouterr().out
    assert [float(row["vps"]) for row in table] == jaxvps.vps("four-rooms", gamma=0.9).tolist()
    assert [table[25][name] for name in ("state", "row", "col")] == ["25", "3", "6"]
    assert (tmp_path / "bottlenecks.pdf").read_bytes().startswith(b"%PDF")
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["format_version"], config["seed"], config["settings"]["gamma"]) == (2, 0, 0.9)
    written = (tmp_path / "bottlenecks.png").stat().st_mtime_ns
    assert main(command) == 0
    assert capsys.readouterr().out == printed
    assert (tmp_path / "bottlenecks.png").stat().st_mtime_ns == written


def test_an_edited_map_is_a_different_run(tmp_path, capsys):
    command = [
        "discover",
        str(path := tmp_path / "a.map"),
        "--num-options",
        "2",
        "--out",
        str(tmp_path / "run"),
    ]
    path.write_text("....\n.#..")
    assert main(command) == 0
    np.testing.assert_equal(
        vars(jaxvps.load_options(tmp_path / "run")), vars(jaxvps.discover(path, num_options=2))
    )
    path.write_text("....\n..#.")
    assert main(command) == 2
    assert "different run" in capsys.readouterr().err


def test_compare_reports_on_several_environments(tmp_path):
    methods = ["--methods", "primitive", "vps"]
    assert (
        main(["compare", "four-rooms", "FrozenLake-v1", *methods, *BRIEF, "--out", str(tmp_path)])
        == 0
    )
    summary = rows(tmp_path / "summary.csv")
    assert [row["method"] for row in summary] == ["primitive", "vps"] * 2
    assert all(
        float(row["coverage_low"]) < float(row["coverage"]) < float(row["coverage_high"])
        for row in summary
    )
    assert jaxvps.load_comparison(tmp_path).table["return"].tolist() == [
        float(row["return"]) for row in summary
    ]
    assert "(comparison-2.png)" in (tmp_path / "report.md").read_text()
    assert (tmp_path / "summary.tex").read_text().count("means over 2 option sets") == 3


def test_a_sweep_gives_one_table(tmp_path):
    grid = ["--grid", "option-gamma=0.5,0.9", "epsilon=0.1"]
    assert (
        main(
            [
                "sweep",
                "compare",
                "four-rooms",
                "--methods",
                "vps",
                *grid,
                *BRIEF,
                "--out",
                str(tmp_path),
            ]
        )
        == 0
    )
    table = rows(tmp_path / "sweep.csv")
    assert [row["option_gamma"] for row in table] == ["0.5", "0.9"]
    alone = jaxvps.compare(
        "four-rooms", ["vps"], sets=2, pairs=2, task_episodes=5, option_gamma=0.5
    )
    assert (
        float(table[0]["hitting_time"])
        == alone.table["hitting_time"][0]
        != float(table[1]["hitting_time"])
    )


def test_a_changed_function_is_a_different_run(tmp_path):
    def run(sign):
        def slope(mdp, request):
            return sign * np.arange(mdp.num_states)[None]

        return jaxvps.discover("maze", slope, 1, out=tmp_path)

    np.testing.assert_array_equal(run(1).policy, run(1).policy)
    with pytest.raises(jaxvps.InputError, match="different run"):
        run(-1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("bottlenecks room", "Did you mean 'rooms'"),
        ("bottlenecks rooms --gamma 1", "below 1"),
        ("bottlenecks rooms --steps 5", "unknown setting for this job 'steps'"),
        ("bottlenecks nothing.csv", "No such file"),
        ("discover rooms --method eigen --num-options 400", "at most 280"),
        ("discover rooms --num-options 2.5", "whole number"),
        ("discover rooms --seed -1", "seed must be"),
        ("compare rooms --methods vps vps", "twice"),
        ("compare rooms --methods vps nonsense", "unknown method"),
        ("compare rooms --sets 1000000000", "GB"),
        ("sweep compare rooms --grid gamma", "looks like"),
        ("bottlenecks rooms --coordinator localhost:1", "together"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_folder_free(command, cause, tmp_path, capsys):
    assert main([*command.split(), "--out", str(tmp_path)]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not (tmp_path / "config.json").exists()


def test_the_help_names_every_method(capsys):
    with pytest.raises(SystemExit):
        parser.parse(["compare", "--help"])
    text = "".join(capsys.readouterr().out.split())
    assert all(name in text for name in METHODS)


def test_imports_are_lazy_and_change_no_jax_setting():
    script = """
import sys, jaxvps.cli.main
assert not {"jax", "numpy"} & set(sys.modules)
import jax
before = dict(jax.config.values)
jaxvps.vps("rooms"), jaxvps.discover, jaxvps.compare
assert before == dict(jax.config.values)
print(*sorted({"matplotlib", "envpool", "gymnax", "orbax"} & set(sys.modules)), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""

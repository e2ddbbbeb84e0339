import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxvps
from jaxvps.envs.files import log_archives
from jaxvps.envs.files.logs import read_log

CLEAN = """state,action,next_state,terminated
hall,go,door,0
door,go,yard,1
door,back,hall,0
hall,go,hall,0
"""
HEADER = CLEAN.splitlines(keepends=True)[0]


def joined(text, between):
    return text.replace("door,back", between + "door,back")


def noted(text, note):
    header, first, others = text.split("\n", 2)
    return f"{header},note\n{first},{note}\n" + others.replace("\n", ",\n")


SAVINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "typed header": lambda text: text.replace("state,action,next_state", "State,ACTION,Next State"),
    "title": lambda text: "My log of state changes,,,\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n \n"),
    "words": lambda text: text.replace(",0", ",FALSE").replace(",1", ",True"),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "quotes after spaces": lambda text: '"' + text.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "a rule": lambda text: text.replace("\n", "\n---,---,---,---\n", 1),
    "a comment": lambda text: text.replace("door,back", "# second run\ndoor,back"),
    "totals": lambda text: text + "\nTotal,,,1\n",
    "counts as totals": lambda text: text + "Grand Total,4,4,1\n",
    "unlabelled totals": lambda text: text + ",,,1\n",
    "a footer": lambda text: text + "(4 rows)\n",
    "joined": lambda text: joined(text, HEADER),
    "joined with marks": lambda text: joined(text, "\ufeff" + HEADER.title()),
    "joined with titles": lambda text: joined(text, "Total,,,1\n\nRun two,May\n" + HEADER),
    "joined in another order": lambda text: (
        text.split("door,back")[0] + "next_state,terminated,action,state\nhall,0,back,door\n"
        "hall,0,go,hall\n"
    ),
    "trailing commas": lambda text: text.replace("0\n", "0,,\n"),
    "a header of two lines": lambda text: text.replace("next_state", '"next\nstate"'),
    "is_terminal": lambda text: text.replace("terminated", "is_terminal"),
    "notes left out": lambda text: noted(text, "").replace(",\n", "\n"),
    "notes of two lines": lambda text: noted(text, '"well, it was dark, cold, and\nwet, too"'),
    "notes with inches": lambda text: noted(text, 'a 5" gap'),
    "a huge note": lambda text: noted(text, "x" * 9_000_000),
    "harmless columns": lambda text: text.replace("\n", ",7,0,0.25,3\n").replace(
        "7,0,0.25,3", "timestamp,truncated,action_prob,step_count", 1
    ),
    "index column": lambda text: "".join(
        f"{at or ''},{line}\n" for at, line in enumerate(text.split())
    ),
}


def load(tmp_path, text, name="log.csv", **columns):
    (tmp_path / name).write_bytes(text.encode())
    return jaxvps.load_mdp(tmp_path / name, columns)


def test_a_log_gives_frequencies_and_offers_only_the_actions_seen(tmp_path):
    mdp = load(tmp_path, CLEAN)
    assert mdp.state_ids.tolist() == ["door", "hall", "yard"]
    assert mdp.action_ids.tolist() == ["back", "go"]
    assert mdp.visits.tolist() == [[1, 1], [0, 2], [0, 0]]
    assert mdp.offered.tolist() == [[True, True], [False, True], [False, False]]
    assert mdp.probability.tolist() == [1, 1, 0.5, 0.5]
    assert mdp.terminated.tolist() == [False, True, False, False]


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_log_as_people_save_it(saving, tmp_path):
    assert (
        load(tmp_path, SAVINGS[saving](CLEAN), "journal é.CSV").fingerprint
        == load(tmp_path, CLEAN).fingerprint
    )


@given(rows=st.lists(st.tuples(*[st.integers(-5, 30)] * 3), min_size=1, max_size=20))
def test_csv_and_npz_agree_whatever_the_order_of_rows(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    np.savez(
        folder / "log.npz",
        **dict(zip(("state", "action", "next_state"), np.transpose(rows), strict=True)),
    )
    text = "state,action,next_state\n" + "".join(f"{s},{a},{n}\n" for s, a, n in reversed(rows))
    assert load(folder, text).fingerprint == jaxvps.load_mdp(folder / "log.npz").fingerprint


def test_every_move_of_a_map_gives_its_exact_vps(tmp_path):
    rooms = jaxvps.load_mdp("rooms")
    ids = {"state": 10 * rooms.state + 7, "next_state": 10 * rooms.next_state + 7}
    np.savez(tmp_path / "log.npz", action=rooms.action, **ids)
    result = jaxvps.find_bottlenecks(tmp_path / "log.npz")
    np.testing.assert_allclose(result.vps, jaxvps.vps(rooms), rtol=1e-9)
    assert result.table["state"].tolist() == list(range(7, 1417, 10))
    assert result.table["thin_evidence"].all()


def test_ids_come_back_unchanged_and_never_as_formulas(tmp_path):
    load(tmp_path, "state,action,next_state\n007,a,7\n7,a,=1+1\n=1+1,a,$x^$\n$x^$,a,007\n")
    jaxvps.find_bottlenecks(tmp_path / "log.csv", out=tmp_path / "run")
    lines = (tmp_path / "run" / "bottlenecks.csv").read_text().split()
    assert [line.split(",")[0] for line in lines[1:]] == ["$x^$", "007", "7", "'=1+1"]


def test_two_spellings_of_a_number_are_one_state(tmp_path):
    mdp = load(tmp_path, "state,action,next_state\n9,0,10.0\n1E+01,0,9\n")
    assert mdp.state_ids.tolist() == [9, 10]


def rooms_log(tmp_path, extra=""):
    rooms = jaxvps.load_mdp("four-rooms")
    rows = zip(rooms.state, rooms.action, rooms.next_state, strict=True)
    return load(
        tmp_path,
        "state,action,next_state\n" + "".join(f"{s},{a},{n}\n" for s, a, n in rows) + extra,
    )


@pytest.mark.parametrize("tail", ["", "900,0,900\n", "900,1,901\n901,0,902\n902,1,901\n"])
def test_the_end_of_a_recording_is_neither_a_bottleneck_nor_a_trap(tail, tmp_path):
    mdp = rooms_log(tmp_path, "0,0,900\n" + tail)
    assert set(jaxvps.subgoals(mdp)[:4]) == {25, 51, 62, 88}
    brief = {"sets": 2, "pairs": 2, "task_episodes": 5}
    np.testing.assert_array_equal(
        jaxvps.compare(mdp, ["primitive"], **brief).table["steps_to_cover"] < 3000, [True]
    )


def test_only_terminations_complete_a_logs_task(tmp_path):
    text = "state,action,next_state,terminated,reward\na,go,b,0,-1\nb,go,,1,-1\na,off,z,0,\n"
    table = jaxvps.compare(load(tmp_path, text), ["primitive"], sets=2, task_episodes=10).table
    assert table["completion"][0] == 1
    assert -2 <= table["final_return"][0] <= -1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("state,action,next_state\n", "no transitions"),
        ("state,action\n1,2\n", "'next_state' is missing"),
        (CLEAN + "\nhall,go", "line 7 is cut off"),
        (CLEAN + "hall,go,,0\n", "line 6 has no next_state"),
        (CLEAN + "hall,go,door,maybe\n", "line 6 has 'maybe'"),
        ("state,action,next_state\n1,0,2\n2,0,NaN\n", "line 3 has no next_state: it reads 'NaN'"),
        (
            "state,action,next_state\n" + "".join(f"0.{n},0,0.{n + 1}\n" for n in range(100, 300)),
            "measurements",
        ),
        (CLEAN.replace("terminated", "done"), "time-outs"),
        (CLEAN + "hall", "line 6 is cut off"),
        (CLEAN + "hall;go;far door;0\n", "line 6 is cut off"),
        (CLEAN + "hall,go,door,0,5\n", "line 6 is too long"),
        (joined(CLEAN, "yard,,hall,0\n"), "line 4 has no action"),
        (joined(CLEAN, "state,action,next_state\n"), "line 4 starts another file"),
        (CLEAN + "hall,go,None,0\n", "line 6 has no next_state"),
        (CLEAN + "#REF!,go,hall,0\n", "line 6 has no state"),
        (noted(CLEAN, "").replace("note", '"note'), "opens a quote"),
        (noted(CLEAN, '"oops\nattic,climb,roof,0,5"'), "line 2 opens a quote"),
        (noted(CLEAN, '"oops'), "line 2 opens a quote"),
        (noted(CLEAN, '"oops').replace("hall,0,\n", 'hall,0,5"\n', 1), "line 2 opens a quote"),
        (CLEAN.replace("door,go", '"door,go'), "line 3 opens a quote"),
        (CLEAN.replace(",go", ',"go', 2), "line 2 opens a quote"),
        ("state,action,next_state\n1,0,2\n2,0,-nan\n", "line 3 has no next_state"),
        ("state,action,next_state\n1,0,1.15292E+18\n", "lost digits"),
        ("state;action;next_state;reward\na;0;b;1,250\n", "line 2 has '1,250'"),
        ("state,action,next_state,weight\na,0,b,-1\n", "line 2 has '-1'"),
        ("state,action,next_state,count\na,0,b,\n", "line 2 has '' for its count"),
        ("state,action,next_state,count\na,0,b,0\n", "every count is 0"),
        ("state,action,next_state,prob\na,0,b,.5\na,1,a,.5\n", "does not sum to 1"),
        (
            "state,action,next_state,count\n" + "".join(f"a,0,a,{n}\n" for n in range(20)),
            "goes up by one",
        ),
        ("who,moment,site\n1,2,home\n", "Each row needs a state, an action and a next state"),
        ("state,State,action,next_state\n1,1,1,1\n", "two columns"),
    ],
)
def test_a_bad_csv_names_the_column_or_line(text, cause, tmp_path):
    with pytest.raises(jaxvps.InputError, match=cause):
        load(tmp_path, text)


def test_a_bad_npz_names_its_fault(tmp_path):
    np.savez(path := tmp_path / "log.npz", state=[0, 1], action=[0], next_state=[1, 0])
    with pytest.raises(jaxvps.InputError, match="'action' has 1 rows"):
        read_log(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(jaxvps.InputError, match="cut off"):
        read_log(path)


@pytest.mark.parametrize(
    ("header", "role"),
    [
        *((name, "terminated") for name in ("Done", "is_done", "game over", "ended", "absorbing")),
        *((name, "reward") for name in ("r", "cost", "Reward (points)", "payoff", "step_reward")),
        *((name, "weight") for name in ("n", "times", "visit count", "sample_weight", "chance")),
    ],
)
def test_a_column_that_may_matter_is_named_or_ignored_by_the_user(header, role, tmp_path):
    text = "state,action,next_state,{}\na,0,b,1\na,0,a,0\nb,0,a,1\n".format
    with pytest.raises(jaxvps.InputError, match=f"its column .* may be the column '{role}'"):
        load(tmp_path, text(header))
    named, ignored = (load(tmp_path, text(header), **{role: name}) for name in (header, None))
    assert named.fingerprint == load(tmp_path, text(role)).fingerprint
    assert ignored.fingerprint == load(tmp_path, text("note")).fingerprint != named.fingerprint


def test_named_columns_come_before_the_usual_spellings(tmp_path, caplog):
    text = "My log\nstate,from,a,from',speed\nOhio,1,0,2,9\nIowa,2,0,3,9\n"
    mdp = load(tmp_path, text, state="from", action="A", next_state="from'")
    assert (mdp.state.tolist(), mdp.next_state.tolist()) == ([0, 1], [1, 2])
    assert "not used: speed." in caplog.text
    with pytest.raises(jaxvps.InputError, match="'pay' is missing"):
        load(tmp_path, CLEAN, reward="pay")
    with pytest.raises(jaxvps.InputError, match="Did you mean 'reward'"):
        load(tmp_path, CLEAN, rewards="pay")


def test_counted_rows_are_repeated_rows(tmp_path):
    rows = {"a,0,b,1": 3, "a,0,b,5": 1, "a,0,a,0": 1200, "b,1,a,0": 2, "b,0,a,0": 0}
    header = "state,action,next_state,reward"
    repeated = load(tmp_path, header + "".join(f"\n{row}" * n for row, n in rows.items()))
    counted = header + ",Count" + "".join(f'\n{row},"{n:,}"' for row, n in rows.items())
    assert load(tmp_path, counted).fingerprint == repeated.fingerprint
    assert repeated.reward.tolist() == [0, 2, 0]


@pytest.mark.parametrize(
    ("header", "cells"),
    [("probability", "0.25 0.75 1"), ("P", "25% 75% 100%"), ("weight", "0,5 1,5 7")],
)
def test_weights_give_the_probabilities(header, cells, tmp_path):
    text = "state;action;next_state;{}\na;0;a;{}\na;0;b;{}\nb;0;a;{}\n"
    assert load(tmp_path, text.format(header, *cells.split())).probability.tolist() == [
        0.25,
        0.75,
        1,
    ]


@pytest.mark.parametrize(
    ("cells", "rewards"),
    [
        (["1,125", "-1,25"], [1.125, -1.25]),
        (["1,125", "-1.25"], [1125, -1.25]),
        (["1.125", "2"], [1.125, 2]),
        (["1.125", ""], [1.125, 0]),
        (["1.125,5", "\N{MINUS SIGN}2"], [1125.5, -2]),
        (["0.5", "1,5E+02"], [0.5, 150]),
    ],
)
def test_a_columns_other_cells_show_what_a_comma_is(cells, rewards, tmp_path):
    text = "state;action;next_state;reward\na;0;b;{}\nb;0;a;{}\n".format(*cells)
    assert load(tmp_path, text).reward.tolist() == rewards


@pytest.mark.parametrize("last", ["", "None", "NaN", "null", "END", "<end>", "-"])
@pytest.mark.parametrize("zeros", ["", ".0", ",0"])
def test_nothing_follows_a_termination(last, zeros, tmp_path):
    text = f"state;action;next_state;terminated\n9;0;10{zeros};0{zeros}\n10;0;{last};1{zeros}\n"
    mdp = load(tmp_path, text)
    assert (mdp.state_ids.tolist(), mdp.next_state.tolist()) == ([9, 10], [1, 1])


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        ("home;0;1.0\n1;0;home", ["1", "home"]),
        ("1.1;0;1.10\n1.10;0;2.0", ["1.1", "1.10", "2.0"]),
        ("1;0;2.\n2;0;-0.0", [0, 1, 2]),
        ("0,0;0;1,0", ["0,0", "1,0"]),
        ("none;0;total\ntotal;0;end", ["end", "none", "total"]),
        (f"{2**55 + 1};0;{2**55}.0", [2**55, 2**55 + 1]),
        (f"{2**63 + 1};0;{2**63}", [str(2**63), str(2**63 + 1)]),
    ],
)
def test_ids_merge_only_where_they_are_one_number(rows, ids, tmp_path):
    assert load(tmp_path, "state;action;next_state\n" + rows).state_ids.tolist() == ids


def test_a_label_beside_numbers_is_a_total_only_at_the_end(tmp_path):
    text = "kind,state,action,next_state\n{},0,0,1\nb,1,0,2\nTotal,1,0,3\n"
    for first in ("a", "average"):
        assert load(tmp_path, text.format(first)).state_ids.tolist() == [0, 1, 2]
    assert load(tmp_path, text.format("Total")).state_ids.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("state", "next_state"),
    [("u8", "i8"), ("i8", ">u8"), ("i8", "U"), ("S", "u8")],
)
def test_large_ids_of_two_types_stay_apart(state, next_state, tmp_path):
    ids = 2**58 + np.arange(4)
    columns = {"state": ids.astype(state), "next_state": np.roll(ids, 1).astype(next_state)}
    np.savez(path := tmp_path / "log.npz", action=[0] * 4, time=1.5, **columns)
    assert jaxvps.load_mdp(path).state_ids.tolist() == ids.tolist()
    np.savez(path, state=ids, action=[0] * 4, next_state=ids.astype(float))
    with pytest.raises(jaxvps.InputError, match="too large an id for float64"):
        read_log(path)


def test_vectors_keep_their_precision_and_take_no_weights(tmp_path):
    points = 48.85 + 1e-9 * np.arange(8).reshape(4, 2)
    columns = {"state": points[:-1], "action": [0] * 3, "next_state": points[1:]}
    np.savez(path := tmp_path / "log.npz", weights=[1, 2, 3], **columns)
    np.testing.assert_array_equal(read_log(path, {"weight": None}).states, points[:-1])
    with pytest.raises(jaxvps.InputError, match="only discrete states"):
        read_log(path)


def test_an_edited_log_is_read_again_whatever_its_size_and_time(tmp_path):
    before, status = load(tmp_path, CLEAN), (path := tmp_path / "log.csv").stat()
    path.write_text(CLEAN.replace("yard", "shed"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert jaxvps.load_mdp(path).fingerprint != before.fingerprint


def test_the_limit_on_size_counts_unpacked_bytes(tmp_path, monkeypatch):
    zeros = np.zeros(10_000, int)
    np.savez_compressed(path := tmp_path / "log.npz", state=zeros, action=zeros, next_state=zeros)
    monkeypatch.setattr(log_archives, "MAX_BYTES", 100_000)
    with pytest.raises(jaxvps.InputError, match="limit"):
        read_log(path)


def test_logs_keep_the_digests_by_which_stored_runs_know_them(tmp_path):
    rows = "b,go,a,0.1,0,x\nb,go,c,2,0,\nb,go,c,0.3,0,\na,7,,1,1,\n"
    mdp = load(tmp_path, "state,action,next_state,reward,terminated,note\n" + rows)
    points = np.arange(8.0).reshape(4, 2)
    np.savez(tmp_path / "log.npz", state=points[:-1], action=[0, 1, 0], next_state=points[1:])
    assert mdp.fingerprint == "f0e0e24a88b4c7ff"
    assert read_log(tmp_path / "log.npz").fingerprint == "40d9a9573c1bddbd"

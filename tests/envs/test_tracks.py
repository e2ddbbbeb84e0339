import contextlib
import datetime
import uuid

import hypothesis
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import strategies

import jaxvps
from jaxvps.envs.registry import resolve
from tests.envs.test_graphs import assert_follows

# The times cross noon, midnight, a month's end and a year's, where text sorts wrongly.
BEGIN = datetime.datetime(2023, 12, 31, 9, 59, 58)
HOURS = (0, 0.01, 2.5, 4, 14.5, 24 * 40)
PATHS = {"ann": "abacab", "bob": "bbc"}
COUNTS = [[0, 2, 1], [1, 1, 1], [1, 0, 0]]
ROWS = [
    (user, BEGIN + datetime.timedelta(hours=hours), page)
    for user, pages in PATHS.items()
    for hours, page in zip(HOURS, pages, strict=False)
]
SHUFFLED = [ROWS[at] for at in np.random.default_rng(0).permutation(len(ROWS))]
HEADER = ["user", "when", "page"]


def load(folder, text, **keywords):
    (path := folder / "clicks.csv").write_text(text, encoding="utf-8")
    return jaxvps.load_mdp(path, **keywords)


def text_of(form, rows=SHUFFLED, header="user;when;page"):
    return "\n".join([header, *(f"{user};{when:{form}};{page}" for user, when, page in rows)])


@pytest.mark.parametrize(
    "form",
    [
        "%s",
        "%s,5",
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M:%S",
        "%-m/%-d/%y %-I:%M:%S %p",
        "%d.%m.%Y, %H:%M:%S",
        "%d/%b/%Y:%H:%M:%S +0100",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %-d, %Y at %-I:%M:%S%P",
        "[%d/%b/%Y:%H:%M:%S +0000]",
        "%a %b %e %H:%M:%S %Y",
        "%a %b %d %Y %H:%M:%S GMT+0100 (CET)",
        "%d.%m.%Y %H.%M.%S",
    ],
)
def test_the_walk_follows_the_counts_whatever_the_form_of_the_times(form, tmp_path):
    mdp = load(tmp_path, text_of(form))
    assert_follows(mdp, COUNTS)
    assert (mdp.state_names.tolist(), mdp.start.tolist()) == (["a", "b", "c"], [0.5, 0.5, 0])


@hypothesis.given(strategies.permutations(ROWS))
def test_the_order_of_the_rows_changes_nothing(rows):
    assert_follows(jaxvps.load_mdp(pd.DataFrame(rows, columns=HEADER)), COUNTS)


def test_parquet_polars_and_categories_give_the_same(tmp_path):
    frame = pl.DataFrame(SHUFFLED, HEADER, orient="row")
    frame.write_parquet(tmp_path / "clicks.parquet")
    categories = (
        frame.cast({"page": pl.Categorical}),
        frame.to_pandas().astype({"page": "category"}),
    )
    for source in (frame, tmp_path / "clicks.parquet", *categories):
        assert_follows(jaxvps.load_mdp(source), COUNTS)


def test_titles_totals_and_other_headers(tmp_path):
    text = "Visits in 2024\n\n" + text_of("%s", header="Who;At;Seen") + "\n\nTotal;;9\n"
    columns = {"episode": "who", "time": "at", "state": "seen"}
    assert_follows(load(tmp_path, text, columns=columns), COUNTS)
    with pytest.raises(jaxvps.InputError, match=r"'moment' is missing\. It has: Who, At, Seen"):
        load(tmp_path, text, columns=columns | {"time": "moment"})


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("Jan 30 2024 9am|Jan 30 2024 11am|Jan 30 2024 1pm", None),
        ("0 days 23:00:00|1 days 01:00:00|10 days 00:00:00", None),
        ("9:05|10:00|13:30", None),
        ("24-01-05|24-01-09|24-02-01", "no one order"),
        ("Dec 30 10:00|Dec 31 10:00|Jan 1 10:00", "no year"),
        ("23:58:00|23:59:00|00:02:00", "no date"),
        ("58:30|59:30|1:00:05", "ambiguous"),
        ("30.01|31.01|01.02", "may be dates"),
        ("30012024|31012024|01022024", "may be dates"),
    ],
)
def test_times_are_put_in_order_or_refused(times, cause, tmp_path):
    rows = [f"1,{time},{page}" for time, page in zip(times.split("|"), "abc", strict=True)]
    with pytest.raises(jaxvps.InputError, match=cause) if cause else contextlib.nullcontext():
        assert_follows(load(tmp_path, "\n".join(["user,when,page", *rows[::-1]])), np.eye(3, k=1))


def test_a_date_and_a_user_in_columns_of_their_own_count(tmp_path):
    rows = (f"{user};1;{when:%Y-%m-%d;%H:%M:%S};{page}" for user, when, page in SHUFFLED)
    assert_follows(
        load(tmp_path, text := "\n".join(["user;session;date;time;page", *rows])), COUNTS
    )
    columns = {"episode": ["user", "session"], "time": "date,time"}
    assert_follows(load(tmp_path, text, columns=columns), COUNTS)
    logging_in = "user,session,time,page\n,1,1,a\nann,1,2,b\nann,1,3,c"
    assert_follows(load(tmp_path, logging_in), np.eye(3, k=1))


def test_pandas_may_keep_the_times_as_its_index_and_anything_in_other_columns():
    frame = pd.DataFrame(SHUFFLED, columns=HEADER).set_index("when").rename_axis(None)
    frame["note"], frame["user"] = (
        [1.5, "x", None] * 3,
        frame["user"].map(lambda name: uuid.uuid5(uuid.NIL, name)),
    )
    assert_follows(jaxvps.load_mdp(frame), COUNTS)
    small = {"user": 1, "time": np.int16([30000, 50, -30000]), "page": list("cba")}
    assert_follows(jaxvps.load_mdp(pl.DataFrame(small).lazy()), np.eye(3, k=1))


def test_offsets_count(tmp_path):
    text = "user,when,page\n1,2024/03/31 10:00 +02:00,a\n1,2024/03/31 09:30 +01:00,b\n"
    assert_follows(load(tmp_path, text), [[0, 1], [0, 0]])


def test_an_ambiguous_date_needs_its_order(tmp_path):
    text = "user,when,page\n1,01/02/2024,a\n1,02/01/2024,b\n"
    with pytest.raises(jaxvps.InputError, match=r"ambiguous: '01/02/2024'.*day_first"):
        load(tmp_path, text)
    assert_follows(load(tmp_path, text, day_first=False), [[0, 1], [0, 0]])
    assert_follows(load(tmp_path, text, day_first=True), [[0, 0], [1, 0]])


@pytest.mark.parametrize("newest_first", [False, True])
def test_rows_of_one_time_keep_the_files_direction(newest_first, tmp_path):
    rows = ["1,1,a", "1,2,b", "1,2,c", "1,3,d"][:: -1 if newest_first else 1]
    assert_follows(load(tmp_path, "\n".join(["user,when,page", *rows])), np.eye(4, k=1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,when,page\n1,2,a\n1,soon,b", "line 3 has 'soon' for its time"),
        ("user,when,page\n1,2024-01-01,a\n1,,b", "line 3 has '' for its time"),
        ("user,when,page\n1,13/01/2024,a\n1,01/13/2024,b", "no one order"),
        ("user,when,page\n1,1,a\n1,2,\n1,3,b", "line 3 has no state"),
        ("user,when,page\n1,1,a\n1,2,b\n,3,b", "line 4 has no episode"),
        ("user,when,page\n1,2,a\n1,1,b\n1,2,c\n1,3,d\n1,0,e", "which came first"),
        ("who,when,page\n1,1,a\n2,2,b", "'who' may be that"),
        ("user,when,page\n1,1,a\n2,2,b", "no episode has two rows"),
    ],
)
def test_a_bad_click_stream_is_named(text, cause, tmp_path):
    with pytest.raises(jaxvps.InputError, match=cause):
        load(tmp_path, text)


@pytest.mark.parametrize("columns", [None, {"state": ["x", "y"]}, {"state": "x,y"}])
def test_several_columns_are_one_vector(columns, tmp_path):
    (path := tmp_path / "tracks.csv").write_text(
        "track;t;x;y\nb;2;0,5;7\na;1;1,5;2\nb;1;0,25;6\na;2;3;4\n"
    )
    log = resolve(path, columns).log
    assert sorted(np.hstack([log.states, log.next_states]).tolist()) == [
        [0.25, 6, 0.5, 7],
        [1.5, 2, 3, 4],
    ]
    with pytest.raises(jaxvps.InputError, match="no actions"):
        jaxvps.discover(path, columns=columns)


def test_transitions_can_come_without_actions_or_in_a_frame(tmp_path):
    columns = {"state": "from", "next_state": "to", "action": None}
    text = "from,to,count\na,b,3\na,a,1\nb,a,2\n"
    assert_follows(load(tmp_path, text, columns=columns), [[1, 3], [1, 0]])
    frame = pd.DataFrame({"state": [[0.5, 1]], "action": [1], "next_state": [[2, 3.0]]})
    assert resolve(frame).log.next_states.tolist() == [[2, 3]]

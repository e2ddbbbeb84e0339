import os
import signal

import numpy as np
import pytest

import jaxvps
from jaxvps.files import read_table
from jaxvps.runs import checkpoints
from jaxvps.runs.folder import open_run
from jaxvps.runs.loop import run_chunks


@pytest.fixture(autouse=True)
def save_every_chunk(monkeypatch):
    monkeypatch.setenv("JAXVPS_CHECKPOINT_SECONDS", "0")


def count(out, steps=4, at_step=lambda step: 0.0, callback=None, seed=0):
    """Sums the step numbers, and returns the sum and the steps that it ran."""
    ran = []

    def advance(state, start, stop):
        ran.append(stop)
        rows = {"seed": [7], "step": [stop], "return": [np.nan], "loss": [at_step(stop) or 0.0]}
        return {"sum": state["sum"] + stop, "nothing": state["nothing"]}, rows

    identity = {"command": "count", "env": "none", "seed": seed, "settings": {"steps": steps}}
    with open_run(out, **identity, extendable=("steps",), callback=callback) as run:
        start = {"sum": np.zeros(()), "nothing": np.zeros(0)}
        state, metrics = run_chunks(run, "count", advance, start, total=steps, chunk=1)
    assert metrics["step"].tolist() == read_table(out / "metrics.csv")["step"].tolist()
    assert metrics["step"].tolist() == list(range(1, steps + 1))
    return state["sum"], ran


def test_a_finished_run_is_extended_but_never_shortened(tmp_path):
    rows = []
    assert count(tmp_path, callback=rows.append) == (10, [1, 2, 3, 4])
    assert [row["step"] for row in rows] == [1, 2, 3, 4]
    assert count(tmp_path, steps=5) == (15, [5])
    with pytest.raises(jaxvps.InputError, match="its steps is 5, not 3"):
        count(tmp_path, steps=3)


def test_losses_reach_tensorboard(tmp_path):
    count(tmp_path)
    (events,) = (tmp_path / "tensorboard" / "metrics" / "seed-7").iterdir()
    assert events.read_bytes().count(b"loss") == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(number, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXVPS_CHECKPOINT_SECONDS", "1000")
    with pytest.raises(jaxvps.RunStopped, match="saved at step 2") as stop:
        count(tmp_path, at_step=lambda step: step == 2 and os.kill(os.getpid(), number))
    assert stop.value.exit_status == 128 + number
    assert count(tmp_path) == (10, [3, 4])


def test_a_nan_loss_names_step_and_seed_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(jaxvps.RunStopped, match="nan by step 3 of seed 7"):
        count(tmp_path, at_step=lambda step: np.nan if step == 3 else 0.0)
    assert count(tmp_path) == (10, [3, 4])


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b""])
def test_a_damaged_checkpoint_costs_only_the_work_since_the_one_before(damage, tmp_path):
    count(tmp_path)
    for path in filter(os.path.isfile, (tmp_path / "checkpoints" / "count" / "4").rglob("*")):
        path.write_bytes(damage(path.read_bytes()))
    with (tmp_path / "metrics.csv").open("a") as file:
        file.write("7,5")  # Half a row, as a kill leaves.
    assert count(tmp_path, steps=5) == (15, [4, 5])


def test_a_full_disk_costs_only_the_work_since_the_last_checkpoint(tmp_path, monkeypatch):
    def no_space(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(jaxvps.RunStopped, match="No space left"):
        manager = checkpoints.ocp.CheckpointManager
        count(tmp_path, at_step=lambda step: step == 3 and patch.setattr(manager, "save", no_space))
    assert count(tmp_path) == (10, [3, 4])


def test_a_folder_in_use_or_of_another_run_is_refused(tmp_path):
    with pytest.raises(jaxvps.InputError, match="another process"):
        count(tmp_path, at_step=lambda step: count(tmp_path))
    count(tmp_path)
    with pytest.raises(jaxvps.InputError, match="its seed is 0, not 1"):
        count(tmp_path, seed=1)


@pytest.mark.parametrize("name", ["metrics.csv", "config.json"])
def test_a_users_files_are_never_overwritten(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(jaxvps.InputError, match=name):
        count(tmp_path)
    assert (tmp_path / name).read_text() == "mine"

"""Deep `bottlenecks`, `discover`, `compare` and `score`, most of them on one small noisy map."""

import json
import os
import signal
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from PIL import Image

import jaxvps
from experiments import exact_on_maps
from jaxvps.commands.score import score
from jaxvps.deep.scoring import find_peaks
from jaxvps.envs.registry import make_env, resolve
from jaxvps.errors import InputError, RunStopped
from jaxvps.evaluate.rollouts import explore
from jaxvps.files import read_table

TWO_ROOMS = "...#...\n.......\n...#..."
SMALL = {"frames": 4096, "num_envs": 16, "batch_size": 64, "steps": 1000, "num_rewards": 2}
DISCOVERY = SMALL | {"pixel_noise": 0.05, "option_steps": 2000, "option_learning_rate": 0.003}


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "two rooms é.map"
    path.write_text(TWO_ROOMS)
    return f"pixels:{path}"


@pytest.fixture(scope="module")
def world(env):
    return make_env(env, 16, 0, pixel_noise=0.05).env


@pytest.fixture(scope="module")
def folder(env, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    jaxvps.discover(env, out=out, **DISCOVERY)
    return out


@pytest.fixture(scope="module")
def model(folder):
    return jaxvps.load_bottlenecks(folder)


@pytest.fixture(scope="module")
def frames(world):
    return np.asarray(world.survey()[1])


def test_vps_learned_from_noisy_pixels_is_the_exact_one(world, model, frames):
    values, vps = exact_on_maps.exact_vps(world, model.rewards, 0.99)
    assert exact_on_maps.mean_correlation(model.values(frames), values) > 0.98
    assert exact_on_maps.mean_correlation(model.vps(frames), vps) > 0.97
    assert model.vps(frames).mean() == pytest.approx(vps.mean(), rel=0.2)


def test_options_climb_and_descend_as_well_as_planned_ones(world, model, folder, frames):
    options, after = jaxvps.load_options(folder), exact_on_maps.successors(world)
    action, termination, initiation = jax.device_get(jax.vmap(options.at)(frames))
    gain = np.max(jax.vmap(options.action_values)(frames), axis=-1)
    assert len(options) == 4
    np.testing.assert_array_equal(initiation, gain >= options.tolerance)
    np.testing.assert_allclose(termination, np.where(initiation, 1 / 15, 1))
    for k in range(4):
        potential = (-1) ** k * model.vps(frames)[:, k // 2]
        own = exact_on_maps.intrinsic_return(after, potential, 0.9, action[:, k], ~initiation[:, k])
        assert own > 0.9 * exact_on_maps.intrinsic_return(after, potential, 0.9)
        # Nothing is left to gain at the peak, up to the network's error.
        assert gain[potential.argmax(), k] < 0.1 * gain[:, k].max()


def test_a_finished_run_holds_its_pictures_and_is_only_loaded(env, folder):
    assert Image.open(folder / "options.gif").n_frames > 1
    assert {"bottlenecks.pdf", "options.png"} <= {path.name for path in folder.iterdir()}
    rows = []
    again = jaxvps.discover(env, out=folder, callback=rows.append, **DISCOVERY)
    assert not rows and "4 option DQNs over 4 actions" in again.summary()


def test_a_walk_with_options_dwells_at_their_peaks(env, folder, model, frames):
    options, vps = jaxvps.load_options(folder), model.vps(frames)
    peaks, problem = [vps.argmax(axis=0), vps.argmin(axis=0)], resolve(env)
    plain, guided = (
        np.isin(explore(problem.configured(pixel_noise=0.05), each, 16, 200, 0), peaks).mean()
        for each in (None, options)
    )
    assert guided > 1.3 * plain


@pytest.mark.slow
def test_compare_measures_each_set_once(tmp_path, monkeypatch):
    def compare():
        sizes = {"sets": 2, "walks": 4, "walk_length": 30, "train_steps": 0}
        return jaxvps.compare("CartPole-v1", ["primitive"], out=tmp_path, **sizes)

    first = compare().measurements["CartPole-v1"]["primitive"]
    assert first.curves["places"].y.shape == (2, 31)
    assert 1 < first.scalars["places"].min() < first.scalars["places"].max()
    monkeypatch.setattr("jaxvps.evaluate.arrays.coverage", None)
    chex.assert_trees_all_equal(compare().scores["CartPole-v1"]["primitive"], first.scalars)


def test_an_interrupted_run_ends_as_one_left_alone_and_can_be_extended(tmp_path):
    def learn(**more):
        return jaxvps.find_bottlenecks("point-rooms", **SMALL | more)

    with pytest.raises(RunStopped, match="saved at update 500"):
        learn(out=tmp_path, callback=lambda row: os.kill(os.getpid(), signal.SIGINT))
    chex.assert_trees_all_equal(learn(out=tmp_path).params, learn().params)
    learn(out=tmp_path, steps=1500)
    assert read_table(tmp_path / "metrics.csv")["step"].tolist() == [500, 1000, 1500]
    with pytest.raises(InputError, match="observed as vectors"):
        score(tmp_path, tmp_path / "bottlenecks.png")


@pytest.mark.slow
def test_a_shuffled_log_of_vectors_gives_its_chains_vps(tmp_path):
    """A walk on 0-1-2, which ends on leaving 2."""
    state, after = np.tile([[0.0, 0, 1, 1, 2, 2], [0, 1, 0, 2, 1, 3]], 50)[..., None]
    path = tmp_path / "log.npz"
    np.savez(
        path, state=state, action=np.arange(300) % 2, next_state=after, terminated=after[:, 0] == 3
    )
    settings = SMALL | {"gamma": 0.5}
    options = jaxvps.discover(path, out=tmp_path / "run", option_steps=500, **settings)
    model = jaxvps.load_bottlenecks(tmp_path / "run")
    walk = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 0]]) / 2
    values = np.linalg.solve(np.eye(3) - 0.5 * walk, model.rewards(state[:6:2]))
    beyond = np.vstack([values, [0, 0]])[after[:6, 0].astype(int)].reshape(3, 2, 2)
    vps = np.mean((beyond - values[:, None]) ** 2, axis=1)
    np.testing.assert_allclose(model.vps(state[:6:2]), vps, rtol=0.15, atol=0.05)
    assert len(read_table(tmp_path / "run" / "bottlenecks.csv")["vps"]) == 300
    assert options.at(state[0]).action.shape == (4,)


@pytest.mark.slow
def test_the_paper_preset_trains_the_nature_cnn(env, frames):
    rows, tiny = [], {"frames": 64, "num_envs": 16, "batch_size": 4, "steps": 2}
    model = jaxvps.find_bottlenecks(env, preset="paper", callback=rows.append, **tiny)
    assert model.params["encoder"]["Dense_0"]["kernel"].shape == (3136, 512)
    assert np.isfinite(rows[0]["value_loss"]) and model.vps(frames).shape == (19, 8)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Pendulum-v1", {}, "continuous actions, and an option DQN needs discrete"),
        ("point-rooms", {"pixel_noise": 0.1}, "pixel_noise applies only"),
        (
            "point-rooms",
            {"method": "eigen"},
            "needs a transition table.*Choose from: primitive, random, vps",
        ),
        ("point-rooms", {"num_options": 4, "num_rewards": 8}, "4 options take 2 rewards"),
        ("point-rooms", {"step": 4}, "Did you mean 'steps'"),
    ],
)
def test_a_job_that_cannot_be_done_leaves_no_folder(tmp_path, name, settings, message):
    with pytest.raises(InputError, match=message):
        jaxvps.discover(name, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_score_gives_every_frame_a_row_across_blocks(folder, model, frames, tmp_path):
    vps = model.vps(frames).mean(axis=1)
    cells = np.full(1100, vps.argmin())
    cells[[40, 1090]] = vps.argmax()
    np.save(tmp_path / "play.npy", frames[cells])
    scores = score(folder, tmp_path / "play.npy", out=tmp_path / "out")
    table = read_table(tmp_path / "out" / "scores.csv")
    assert table["frame"].tolist() == list(range(1100))
    np.testing.assert_allclose(table["vps"], vps[cells], rtol=1e-4)
    assert sorted(scores.peaks[:2]) == [40, 1090] and (tmp_path / "out" / "peaks.png").exists()
    chex.assert_trees_all_equal(score(folder, tmp_path / "play.npy", out=tmp_path / "out"), scores)
    with pytest.raises(InputError, match="different run"):
        score(folder, frames, out=tmp_path / "out")


def test_colour_size_and_scale_of_frames_change_nothing(folder, frames, caplog):
    large = np.kron(frames[..., None], np.ones((1, 2, 3, 3), np.uint8))
    for other in (large, frames / 255, frames.astype(float)):
        np.testing.assert_allclose(score(folder, other).vps, score(folder, frames).vps, rtol=1e-4)
    assert not caplog.records
    score(folder, 255 - frames)
    assert "another environment" in caplog.text


@pytest.mark.parametrize(("name", "rate", "side"), [("a.mp4", 60, 200), ("b é.mkv", 7, 84)])
def test_a_video_of_any_size_and_rate_gives_its_frames_scores(
    folder, frames, tmp_path, name, rate, side
):
    av = pytest.importorskip("av")
    with av.open(tmp_path / name, "w") as video:
        stream = video.add_stream("libx264", rate, width=side, height=side)
        for frame in frames:
            image = Image.fromarray(frame).resize((side, side)).convert("RGB")
            video.mux(stream.encode(av.VideoFrame.from_image(image)))
        video.mux(stream.encode())
    assert np.corrcoef(score(folder, tmp_path / name).vps, score(folder, frames).vps)[0, 1] > 0.97


def test_actions_are_replayed_past_the_end_of_an_episode(folder, model, frames):
    scores = score(folder, np.tile([0, 2], 260)).vps
    corners = model.vps(frames).mean(axis=1)[[0, 3]]  # Up and left ends in either room's corner.
    assert len(scores) == 520
    assert np.abs(scores[[490, 519], None] / corners - 1).min(axis=1).max() < 0.1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.array([0, 17]), "action 1 of the recording is 17.*another environment"),
        (np.array([0.5]), "whole numbers"),
        (np.zeros((5, 4)), r"shape \[5, 4\].*another environment"),
        (np.zeros((0, 84, 84)), "no frames"),
        (np.full((1, 9, 9), np.nan), "NaN"),
        (np.array([{}]), "cannot read.*array of numbers"),
        (b"not a video", "cannot read the video"),
        (None, "no recording at"),
    ],
)
def test_a_bad_recording_is_named(folder, tmp_path, content, message):
    path = tmp_path / ("play.npy" if isinstance(content, np.ndarray) else "play.mp4")
    if isinstance(content, bytes):
        pytest.importorskip("av")
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    with pytest.raises(InputError, match=message):
        score(folder, path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_peaks_keep_their_distance():
    assert find_peaks(np.array([1, 9, 8, 0, 2, 0, 0, 3]), 5, 3).tolist() == [1, 7, 4]


def test_atari_from_the_emulator_to_scores_and_coverage(tmp_path):
    pytest.importorskip("envpool")
    tiny = SMALL | {"frames": 256, "num_envs": 2, "steps": 500}
    jaxvps.find_bottlenecks("ALE/Venture-v5", out=tmp_path, **tiny)
    assert json.loads((tmp_path / "config.json").read_text())["env"] == "Venture-v5"
    vps = score(tmp_path, np.arange(50) % 18, frame_skip=4).vps
    assert vps.shape == (50,) and vps.min() > 0 and np.ptp(vps) > 0
    result = jaxvps.compare("Venture-v5", ["primitive"], sets=1, walks=1, walk_length=100)
    curves = {
        k: each.y[0] for k, each in result.measurements["Venture-v5"]["primitive"].curves.items()
    }
    assert curves["positions"][-1] > 5 > curves["rooms"][-1]


def test_actions_are_not_replayed_in_a_map_that_was_edited(env, folder):
    path = Path(env.removeprefix("pixels:"))
    path.write_text(TWO_ROOMS.replace("#", ".", 1))
    try:
        with pytest.raises(InputError, match="not what the run learned from"):
            score(folder, np.zeros(3, int))
    finally:
        path.write_text(TWO_ROOMS)

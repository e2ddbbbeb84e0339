"""Whole runs. Tests share environments and sizes where they can, and so share compiled code."""

import re

import gymnasium
import jax
import numpy as np
import pytest
from PIL import Image

from jaxvps.agents.training import Trainer
from jaxvps.commands.films import record_episode
from jaxvps.commands.sweep import sweep
from jaxvps.commands.train import load_policy, load_training, train
from jaxvps.envs.minigrid import farama
from jaxvps.envs.registry import make_env
from jaxvps.errors import InputError, RunStopped
from jaxvps.files import read_table
from jaxvps.report import training
from jaxvps.report.style import COLOURS
from tests.agents.tasks import Fork

EMPTY = "MiniGrid-Empty-Random-6x6-v0"
SHORT = {"seeds": 2, "replay_size": 8000, "log_every": 1000}


class Corridor(gymnasium.Env):
    """Pays 1 a step and stops after 4. Its spaces do not count from zero."""

    observation_space = gymnasium.spaces.Discrete(5, start=10)
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 10, {}

    def step(self, action):
        assert action in (-1, 0)
        self.time += 1
        return 10 + self.time, 1.0, False, self.time == 4, {}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("train") / "run"
    train(EMPTY, steps=40_000, out=out, **SHORT)
    return out


@pytest.mark.parametrize("agent", ["oc", "a2c"])
@pytest.mark.slow
def test_continuous_actions_find_the_better_way(agent):
    assert train(Fork(continuous=True), agent, steps=30_000).figures()["final_return"] > -0.05


@pytest.mark.parametrize("name", [EMPTY, "moving-bandit"])
def test_advancing_keeps_the_states_types_so_that_it_compiles_once(name):
    env = make_env(name, 16, 0)
    before = jax.eval_shape(env.reset, jax.random.key(0))
    after = jax.eval_shape(env.step, jax.random.key(0), before[0], np.zeros(16, np.int32))
    assert jax.tree.leaves(after) == jax.tree.leaves(before)


def test_cradol_learns_and_writes_its_files(folder):
    metrics = read_table(folder / "metrics.csv")
    assert list(metrics)[:3] == ["seed", "step", "return"]
    assert metrics["seed"][-2:].tolist() == [0, 1]
    assert metrics["step"][-1] == 40_000
    assert training.final_returns(metrics).min() > 0.94
    assert len(set(metrics["loss"][-2:])) == 2
    for name in ("policy.npz", "learning_curve.png", "learning_curve.pdf", "checkpoints"):
        assert (folder / name).exists()


def test_a_finished_run_is_only_loaded(folder):
    rows = []
    result = train(EMPTY, steps=40_000, out=folder, callback=rows.append, **SHORT)
    assert not rows
    assert "final return: 0.9" in result.summary()


def test_stopping_and_extending_change_no_number(folder, tmp_path, monkeypatch):
    def interrupt(row):
        if row["step"] > 20_000:
            raise KeyboardInterrupt

    monkeypatch.setenv("JAXVPS_CHECKPOINT_SECONDS", "0")
    train(EMPTY, steps=3_000, out=tmp_path, **SHORT)
    with pytest.raises(KeyboardInterrupt):
        train(EMPTY, steps=40_000, out=tmp_path, callback=interrupt, **SHORT)
    train(EMPTY, steps=40_000, out=tmp_path, **SHORT)
    assert (tmp_path / "metrics.csv").read_text() == (folder / "metrics.csv").read_text()


def test_seeds_rates_and_rows_neither_recompile_nor_touch_other_seeds(folder, monkeypatch):
    monkeypatch.setattr(Trainer, "advance", None)  # Tracing it again would fail.
    train(EMPTY, steps=100, gamma=0.5, learning_rate=0.1, **SHORT)
    # One block of many updates equals many blocks of few.
    fine, coarse = (
        train(EMPTY, steps=2000, seed=seed, **SHORT | {"log_every": rows}).policy(1).params
        for seed, rows in ((0, 32), (1, 2000))
    )
    jax.tree.map(np.testing.assert_array_equal, fine, coarse)


def test_a_sweeps_points_equal_separate_runs_and_continue_together(folder, tmp_path):
    grid, sizes = {"learning_rate": [0.001, 0.004]}, SHORT | {"seeds": 1, "seed": 5}
    sweep("train", EMPTY, grid, steps=2000, out=tmp_path, **sizes)
    rows = []
    swept = sweep("train", EMPTY, grid, steps=3000, out=tmp_path, callback=rows.append, **sizes)
    assert [row["seed"] for row in rows] == ["5-of-point-0", "5-of-point-1"]
    assert swept.table["learning_rate"].tolist() == grid["learning_rate"]
    for number, rate in enumerate(grid["learning_rate"]):
        alone = train(EMPTY, steps=3000, seed=5, learning_rate=rate, **SHORT)
        point = load_training(tmp_path / f"point-{number}")
        for name, cells in alone.metrics.items():
            np.testing.assert_array_equal(point.metrics[name], cells[::2])
        jax.tree.map(np.testing.assert_array_equal, point.policy().params, alone.policy().params)


@pytest.mark.slow
def test_a_run_saved_on_two_devices_continues_on_one(launch, tmp_path):
    sizes = {"seeds": 3, "num_envs": 4, "rollout": 4, "encoder_size": 8, "log_every": 160}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in sizes.items()]
    flags += ["--agent=a2c", "--steps=320", f"--out={tmp_path}"]
    process = launch("train", "moving-bandit", *flags, JAX_NUM_CPU_DEVICES="2")
    assert process.wait() == 0, process.stdout.read()
    rows = []
    continued = train(
        "moving-bandit", "a2c", steps=640, out=tmp_path, callback=rows.append, **sizes
    )
    assert {row["step"] for row in rows} == {480, 640}
    alone = train("moving-bandit", "a2c", steps=640, **sizes)
    jax.tree.map(np.testing.assert_array_equal, continued.metrics, alone.metrics)


def test_divergence_names_the_step_and_seed(folder):
    with pytest.raises(RunStopped, match=r"loss became \w+ by step \d+ of seed 0"):
        train(EMPTY, steps=3000, learning_rate=1e30, **SHORT)


def test_the_saved_policy_scores_the_same_in_faramas_environment(folder):
    policy, env, returns, options = load_policy(folder, seed=1), farama(EMPTY).env, [], set()
    for seed in range(100):
        policy.reset()
        (observation, _), terminated, truncated = env.reset(seed=seed), False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            options.add(policy.option)
        returns.append(reward)
    trained = training.final_returns(read_table(folder / "metrics.csv"))[1]
    assert np.mean(returns) == pytest.approx(trained, abs=0.02)
    assert options == {0, 1, 2}
    with pytest.raises(InputError, match="shape"):
        policy(np.zeros(3))
    with pytest.raises(InputError, match="seeds 0 to 1"):
        load_policy(folder, seed=2)


def test_the_gif_has_the_options_colour(folder, tmp_path):
    policy, path = load_policy(folder), tmp_path / "episode.gif"
    assert record_episode(policy, farama(EMPTY, "rgb_array"), path) > 0.9
    with Image.open(path) as gif:
        gif.seek(gif.n_frames - 1)
        assert "#" + bytes(gif.convert("RGB").getpixel((0, 0))).hex() == COLOURS[policy.option]


def test_on_an_emulator_learning_continues_and_episodes_restart(tmp_path):
    sizes = {"num_envs": 2, "rollout": 3, "log_every": 48, "out": tmp_path}
    first = train(Corridor, "a2c", steps=96, **sizes)
    second = train(Corridor, "a2c", steps=192, **sizes)
    assert second.metrics["step"].tolist() == [48, 96, 144, 192]
    assert set(second.metrics["return"]) == {4}
    assert [result.policy().scales.count for result in (first, second)] == [59, 118]
    policy = second.policy()
    assert {policy(14) for _ in range(40)} == {-1, 0}
    assert policy.option is None


def test_two_seeds_intervals_stay_possible(folder):
    result = train(EMPTY, steps=6000, **SHORT)
    assert result.return_bounds == (0, 1)
    ends = [float(end) for end in re.findall(r"-?\d+\.\d+", result.summary())]
    assert len(ends) == 6
    assert 0 <= min(ends) <= max(ends) <= 1


def with_actions(space):
    return type("Odd", (Corridor,), {"action_space": space})


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        (EMPTY, {"top_k": 5}, "top_k is 5"),
        (EMPTY, {"batch_size": 200, "replay_size": 100}, "replay holds only 100"),
        (EMPTY, {"agent": "cradle"}, "Did you mean 'cradol'"),
        (EMPTY, {"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        (EMPTY, {"agent": "a2c", "top_k": 0}, "top_k must be"),
        (EMPTY, {"num_options": 10**6}, "num_options must be"),
        (EMPTY, {"replay_size": 2 * 10**9}, "Lower replay_size"),
        (with_actions(gymnasium.spaces.MultiBinary(2)), {}, "MultiBinary"),
        (with_actions(gymnasium.spaces.Box(-np.inf, np.inf)), {}, "unbounded"),
    ],
)
def test_bad_jobs_are_refused_before_anything_is_written(env, arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(env, out=tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()

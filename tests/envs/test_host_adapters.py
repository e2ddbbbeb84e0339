import sys

import gymnasium
import jax
import numpy as np
import pytest

import jaxvps
from jaxvps.envs.adapters import atari
from jaxvps.envs.adapters.from_gymnasium import GymnasiumVectorEnv
from jaxvps.envs.adapters.from_gymnax import GymnaxVectorEnv
from jaxvps.envs.files.pictures import Picture
from jaxvps.envs.registry import make_env
from jaxvps.errors import InputError, RunStopped

KEY = jax.random.key(0)


class Counter(gymnasium.Env):
    """Adds up its actions, which are 1 or 2, and ends at 4."""

    observation_space = gymnasium.spaces.Box(0, 9, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        self.count = 0.0
        return np.array([self.count]), {}

    def step(self, action):
        self.count += action
        return np.array([self.count]), 1.0, self.count >= 4, False, {}


def run(env, actions):
    def walk():
        state, first = env.reset(KEY)
        return first, jax.lax.scan(lambda s, a: env.step(KEY, s, a), state, np.array(actions))[1]

    steps = jax.device_get(jax.jit(walk)())
    env.raise_errors()
    return steps


class Faulty(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, space, result):
        self.observation_space, self.result = space, result

    def reset(self, *, seed=None, options=None):
        return np.ones(self.observation_space.shape, self.observation_space.dtype), {}

    def step(self, action):
        return *self.result(), False, False, {}


BYTES = gymnasium.spaces.Box(0, 255, (2, 3), np.uint8)
FLOATS, STATES = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(3, start=1)


@pytest.mark.parametrize(
    ("space", "observation", "reward", "message"),
    [
        (STATES, 1, np.nan, "a reward that is NaN or infinite"),
        (STATES, 1, 1e300, "a reward that does not fit float32"),
        (STATES, 1, None, "a reward that is not float32 numbers"),
        (STATES, 0, 0, "observation 0, and its space declares 1 to 3"),
        (STATES, 1.5, 0, "an observation that does not fit int32: 1.5"),
        (FLOATS, [np.inf], 0, "an observation that is NaN or infinite"),
        (BYTES, np.full((2, 3), 256), 0, "does not fit uint8: 256"),
        (BYTES, np.zeros((3, 2), np.uint8), 0, r"of the shape \(2, 3\)"),
    ],
)
def test_a_value_that_would_be_falsified_is_named(space, observation, reward, message):
    env = GymnasiumVectorEnv(lambda: Faulty(space, lambda: (observation, reward)), 2, 0)
    env.reset_on_host([0])
    with pytest.raises(InputError, match=message):
        env.step_on_host([0, 0])


def test_float64_observations_keep_what_float32_rounds_away():
    degrees = gymnasium.spaces.Box(0, 180, (1,), np.float64)
    env = GymnasiumVectorEnv(lambda: Faulty(degrees, lambda: ([122.350001], 0)), 1, 0)
    _, steps = run(env, [[0]])
    assert abs(steps.observation.item() + steps.info["remainder"].item() - 122.350001) < 1e-11


def test_an_environments_own_error_is_named_and_spoils_no_later_run(capfd, caplog):
    with pytest.raises(RunStopped, match=r"raised ZeroDivisionError.*test_host_adapters.py, line"):
        run(GymnasiumVectorEnv(lambda: Faulty(STATES, lambda: 1 / 0), 1, 0), [[0]] * 3)
    assert not capfd.readouterr().err
    assert not caplog.records
    _, steps = run(GymnasiumVectorEnv(lambda: Faulty(STATES, lambda: (3, 1)), 1, 0), [[0]])
    assert steps.observation.tolist() == [[2]]


def test_options_under_a_wrapper_report_their_steps_and_plain_rewards():
    road = jaxvps.FiniteMDP.from_arrays([[1], [2], [2]], rewards=1, start=[1, 0, 0])
    ends = np.eye(3)[[2]]
    dash = jaxvps.OptionSet(np.zeros((1, 3), np.int32), ends, ends == 0, ends)

    def make():
        env = jaxvps.GymnasiumOptions(jaxvps.GymnasiumEnv(road), dash, gamma=0.5)
        return gymnasium.wrappers.TimeLimit(env, 2)

    first, steps = run(GymnasiumVectorEnv(make, 1, 0), [[1], [0], [1], [1]])
    assert first.info == {"duration": [1], "undiscounted_reward": [0]}
    assert steps.info["duration"].ravel().tolist() == [2, 1, 1, 2]
    assert steps.info["undiscounted_reward"].ravel().tolist() == [2, 1, 0, 2]


def test_gymnasium_shows_the_last_observation_and_then_the_next_start():
    env = make_env(lambda: gymnasium.wrappers.TimeLimit(Counter(), 3), 2, 0)
    _, steps = run(env, [[0, 1]] * 5)
    assert steps.observation[..., 0].T.tolist() == [[1, 2, 3, 0, 1], [2, 4, 0, 2, 4]]
    assert steps.truncated.T.tolist() == [[0, 0, 1, 0, 0], [0] * 5]
    assert steps.terminated.T.tolist() == [[0] * 5, [0, 1, 0, 0, 1]]
    assert steps.first.T.tolist() == [[0, 0, 0, 1, 0], [0, 0, 1, 0, 0]]
    np.testing.assert_array_equal(steps.reward, ~steps.first)


def test_every_copy_of_every_seed_has_its_own_stream():
    def starts(seed):
        return make_env("gymnasium:CartPole-v1", 2, seed).reset(KEY)[1].observation[:, 0].tolist()

    assert starts(0) == starts(0)
    assert len({*starts(0), *starts(1)}) == 4


def test_an_id_that_both_libraries_have_means_gymnax():
    assert isinstance(make_env("CartPole-v1", 1, 0), GymnaxVectorEnv)
    assert isinstance(make_env("gymnasium:CartPole-v1", 1, 0), GymnasiumVectorEnv)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("visual-coridor", "Did you mean 'visual-corridor'"),
        ("gymnasium:Nothing-v0", "Gymnasium cannot make Nothing-v0"),
        ("pixels:taxi", "not a map"),
    ],
)
def test_unusable_sources_are_named(source, message):
    with pytest.raises(InputError, match=message):
        make_env(source, 1, 0)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    with pytest.raises(InputError, match=r"Venture-v5 needs the 'envpool' extra"):
        make_env("Venture-v5", 1, 0)


def test_an_unknown_game_is_named():
    pytest.importorskip("envpool")
    with pytest.raises(InputError, match=r"unknown Atari game 'Ventur-v5'\. Did you mean 'Vent"):
        make_env("ALE/Ventur-v5", 1, 0)


def test_the_emulator_steps_from_compiled_code_and_replays_to_the_same_frames():
    pytest.importorskip("envpool")
    env = atari.make("ALE/Freeway-v5", 1, 0, noop_max=1, max_episode_steps=20)
    first, steps = run(env, [[1]] * 21)
    assert (first.observation.shape, first.observation.dtype) == ((1, 84, 84), np.uint8)
    assert (steps.truncated.argmax(), steps.first.argmax()) == (19, 20)
    height = steps.info["ram"][:, 0, atari.ADDRESSES["Freeway-v5"].y]
    assert height[10] > height[0]

    # envpool opened with one idle frame.
    screen, ram = list(atari.replay("Freeway-v5", np.array([0] + [1] * 80)))[-1]
    np.testing.assert_array_equal(ram, steps.info["ram"][19, 0])
    frame = Picture((84, 84), 255).convert(screen)
    np.testing.assert_allclose(frame, steps.observation[19, 0], atol=1)


def test_every_game_has_a_rom_to_replay_in():
    envpool = pytest.importorskip("envpool")
    from ale_py import roms

    specs = envpool.registration.registry.specs
    games = [task for task, (module, *_) in specs.items() if module == "envpool.atari"]
    assert len(games) > 100
    assert {atari.rom_name(game) for game in games} <= set(roms.get_all_rom_ids())

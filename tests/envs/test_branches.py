import threading

import gymnasium
import jax
import numpy as np
import pytest

import jaxvps
from jaxvps.core.loop import Run
from jaxvps.deep.transitions import random_walk
from jaxvps.envs.adapters import atari
from jaxvps.envs.branches import branching, with_recording
from jaxvps.envs.goals import with_task
from jaxvps.envs.registry import resolve


class Line(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-100, 100, (1,))
    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(1, np.float32)
        return self.place, {}

    def step(self, action):
        self.place = self.place + np.float32(action)
        return self.place, 0.0, False, False, {}


class Locked(Line):
    def __init__(self):
        self.lock = threading.Lock()


class Forgetful(Line):
    """Its copy starts over, as an emulator's does."""

    def __deepcopy__(self, memo):
        (twin := Forgetful()).reset()
        return twin


def walks(problem, actions, frames=600, length=3):
    env = branching(with_recording(problem, actions), 4, 0, length, 1)
    return jax.device_get(random_walk(env, frames, 0, Run()).steps)


@pytest.mark.parametrize("env", [Line, Locked, Forgetful])
def test_short_walks_begin_all_along_the_recording(env):
    steps = walks(resolve(env), np.ones(9, int))
    assert set(steps.observation[steps.first].ravel()) == set(range(10))
    assert steps.first[:, 0].tolist() == [time % 4 == 0 for time in range(150)]
    assert (np.diff(steps.observation[..., 0], axis=0) == steps.action[:-1] - 1)[
        ~steps.first[1:]
    ].all()


def test_they_do_so_in_jax_too():
    steps = walks(with_task(resolve("point-rooms"), (3, 1)), [3] * 5, 2000)
    columns = np.unique(steps.observation[steps.first][:, 1])
    assert len(columns) == 6 and columns[0] == 1.5 and columns[-1] > 3.5
    assert steps.first[:, 0].tolist() == [time % 4 == 0 for time in range(500)]


@pytest.mark.parametrize(
    ("env", "starts", "cause"),
    [
        (Line, [0, 2], "action 1 of the recording"),
        (Line, [[0, 1]], "must be actions"),
        (Line, [0.5], "fraction"),
        (Line, np.zeros(0), "1 to 2,000,000 actions"),
        (Line, "nothing.npy", "cannot read"),
        ("rooms", [0], "a table"),
    ],
)
def test_a_recording_that_does_not_fit_is_named(env, starts, cause):
    with pytest.raises(jaxvps.InputError, match=cause):
        jaxvps.find_bottlenecks(env, starts=starts)


def test_ale_shows_envpools_frames():
    pytest.importorskip("envpool")
    pool, console = atari.make("Freeway-v5", 1, 0, noop_max=1), atari.Console("Freeway-v5")
    ram = pool.reset_on_host([0]).info["ram"][0]
    assert any(console.play(0, 1) or (console.ale.getRAM() == ram).all() for _ in range(10))
    for action in np.random.default_rng(0).integers(3, size=50):
        expected = pool.step_on_host([action]).observation[0]
        assert np.abs(console.step(action)[0] - expected.astype(int)).max() <= 1


@pytest.mark.slow
def test_a_game_is_restored_along_its_recording_and_refuses_anothers():
    pytest.importorskip("envpool")
    steps = walks(resolve("Freeway-v5"), np.ones(40, int), 200)
    played = atari.Console("Freeway-v5")
    frames = {played.observe().tobytes() for _ in range(40) if not played.play(1, 1)}
    assert len(begun := set(map(bytes, steps.observation[steps.first]))) > 5 and begun <= frames
    with pytest.raises(jaxvps.InputError, match="does not fit MontezumaRevenge-v5"):
        walks(resolve("MontezumaRevenge-v5"), np.full(3000, 4))

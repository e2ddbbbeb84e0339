import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxvps

# Reward 1 a step along a line. The option runs from state 0 to 3, and is not offered there.
LINE = jaxvps.FiniteMDP.from_outcomes(
    np.arange(6), 0, [1, 2, 3, 4, 5, 5], reward=1.0, start=np.eye(6)[0], max_steps=6
)
ENDS = np.eye(6)[[3]]
DASH = jaxvps.OptionSet(np.zeros((1, 6), np.int32), ENDS, ENDS == 0, ENDS)
# (state, reward, duration, truncated) for three picks of the option in a row.
EXPECTED = [(3, 1.75, 3, False), (4, 1, 1, False), (5, 1.5, 2, True)]


def test_the_gymnasium_wrapper_reports_duration_and_discount():
    env = jaxvps.GymnasiumOptions(jaxvps.GymnasiumEnv(LINE), DASH, gamma=0.5)
    env.reset(seed=0)
    for expected in EXPECTED:
        state, reward, _, truncated, info = env.step(1)
        assert (state, reward, info["duration"], truncated) == expected
        assert info["discount"] == 0.5 ** info["duration"]
        assert info["action_mask"].tolist() == [1, state != 3]


def test_the_gymnax_wrapper_agrees():
    env, key = jaxvps.GymnaxOptions(jaxvps.MDPEnv(LINE), DASH, gamma=0.5), jax.random.key(0)
    _, state = env.reset(key)
    for expected in EXPECTED:
        _, state, reward, _, truncated, info = env.step(key, state, 1)
        assert (info["final_observation"], reward, info["duration"], truncated) == expected
        assert info["discount"] == 0.5 ** info["duration"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make", [lambda: gymnasium.make("Taxi-v4"), lambda: jaxvps.GymnasiumEnv("taxi")]
)
def test_the_gymnasium_wrapper_passes_check_env(make):
    env = jaxvps.GymnasiumOptions(make(), jaxvps.discover("taxi"))
    check_env(env, skip_render_check=True)
    assert env.action_space.n == 26


def test_options_for_another_environment_are_refused():
    with pytest.raises(jaxvps.InputError, match="6 numbered states"):
        jaxvps.GymnasiumOptions(gymnasium.make("Taxi-v4"), DASH)
    with pytest.raises(jaxvps.InputError, match="continuous"):
        jaxvps.GymnasiumOptions(gymnasium.make("Pendulum-v1"), DASH)

import pickle

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnax.environments import spaces as gymnax_spaces

import jaxvps
from jaxvps.core.layout import Layout
from jaxvps.envs.builtin.point_rooms import PointRooms

NESTED = spaces.Dict(
    place=spaces.Box(-1, np.array([1, np.inf], np.float32)),
    bag=spaces.Tuple([spaces.MultiBinary([2, 1]), spaces.Dict({7: spaces.Discrete(3, start=-1)})]),
    dials=spaces.MultiDiscrete([2, 3], start=[5, 0]),
)
DEEP = {"frames": 1024, "num_envs": 4, "steps": 20}


class Dials(gymnasium.Env):
    observation_space, action_space = NESTED, spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = {"place": np.zeros(2, np.float32), "bag": (np.zeros((2, 1), np.int8), {7: -1})}
        return self.step(0)[0], {}

    def step(self, action):
        place = np.clip(self.shown["place"] + self.np_random.normal(0, 0.1, 2), -1, 1)
        self.shown = self.shown | {"place": place.astype("f"), "dials": np.array([5 + action, 2])}
        return self.shown, float(action), False, self.np_random.random() < 0.05, {}


@pytest.mark.parametrize("space", [NESTED, spaces.MultiDiscrete([[2, 3]]), spaces.MultiBinary(3)])
def test_the_vector_is_gymnasiums_on_the_host_under_jit_and_after_storing(space):
    layout = pickle.loads(pickle.dumps(Layout.of(space)))
    space.seed(0)
    seen = [space.sample() for _ in range(3)]
    expected = np.array([spaces.flatten(space, each) for each in seen], np.float32)
    assert layout.space == space
    np.testing.assert_array_equal(layout.batch(seen), expected)
    np.testing.assert_array_equal(jax.jit(layout.flat)(seen[0]), expected[0])
    assert data_equivalence(layout.original(expected[0]), seen[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"dials": np.array([7, 0])},
            r"observation\['dials'\] is array\(\[7, 0\]\), which is not in",
        ),
        ({"bag": (np.zeros((2, 1)), {})}, r"there is no observation\['bag'\]\[1\]\[7\]"),
        ({"place": np.zeros(3)}, r"observation\['place'\]"),
    ],
)
def test_an_observation_outside_its_space_is_named(change, cause):
    with pytest.raises(jaxvps.InputError, match=cause):
        Layout.of(NESTED).flat(NESTED.sample() | change)


def test_a_space_that_is_no_set_of_numbers_is_named():
    with pytest.raises(jaxvps.InputError, match=r"observation\['order'\] is a Text"):
        Layout.of(spaces.Dict(order=spaces.Text(5), place=spaces.Discrete(2)))


def test_a_policy_takes_the_users_own_observation(tmp_path):
    jaxvps.train(Dials, "dqn", steps=1600, warm_up=200, out=tmp_path)
    assert jaxvps.load_policy(tmp_path)(Dials().reset()[0]) == 1


def test_options_and_the_wrapper_take_and_give_the_users_own_observation(tmp_path):
    jaxvps.explore(Dials, steps=512).options.save(tmp_path)
    env = jaxvps.GymnasiumOptions(Dials(), options := jaxvps.load_options(tmp_path))
    observation, info = env.reset(seed=0)
    assert info["action_mask"][2:].tolist() == options.at(observation).initiation.tolist()
    assert env.step(2)[0] is env.unwrapped.shown
    assert env.observation_space == NESTED


@pytest.mark.slow
def test_deep_vps_and_its_options_take_the_users_own_observations(tmp_path):
    jaxvps.discover(Dials, num_options=2, option_steps=20, out=tmp_path, **DEEP)
    model, seen = jaxvps.load_bottlenecks(tmp_path), Dials().reset()[0]
    np.testing.assert_array_equal(model.vps([seen]), model.vps(spaces.flatten(NESTED, seen)[None]))
    assert jaxvps.load_options(tmp_path).at(seen).action.shape == (2,)


def test_a_gymnax_dict_works_in_its_wrapper_under_jit():
    class Parts(PointRooms):
        def observation_space(self, params=None):
            parts = {"place": super().observation_space(), "time": gymnax_spaces.Discrete(2)}
            return gymnax_spaces.Dict(parts)

        def reset_env(self, key, params):
            place, state = super().reset_env(key, params)
            return {"place": place, "time": state.time % 2}, state

        def step_env(self, *arguments):
            place, state, *rest = super().step_env(*arguments)
            return {"place": place, "time": state.time % 2}, state, *rest

    inner = Parts(np.ones((3, 3), bool))
    env, key = (
        jaxvps.GymnaxOptions(inner, jaxvps.explore(inner, steps=512).options),
        jax.random.key(0),
    )
    observation, *_, info = env.step(key, env.reset(key)[1], 4)
    assert observation["time"] == info["duration"] % 2 and observation["place"].shape == (2,)

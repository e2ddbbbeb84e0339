import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import jaxvps
from experiments.planted import Warehouse
from jaxvps.envs import registry


def rooms():
    return wrappers.TimeLimit(jaxvps.GymnasiumEnv("rooms"), 30)


class Slope(gymnasium.Env):
    """A line of five states from 10, on which a push may slip, or keep the last one's speed."""

    observation_space, action_space = spaces.Discrete(5, start=10), spaces.Discrete(2, start=1)

    def __init__(self, slip=0.0, momentum=False):
        self.slip, self.momentum = slip, momentum

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = 10, 0
        return self.place, {}

    def step(self, action):
        push = (2 * action - 3) * (self.np_random.random() >= self.slip)
        move, self.speed = self.speed if self.momentum and self.speed else push, push
        self.place = min(max(self.place + move, 10), 14)
        return self.place, np.array([0.5]), False, False, {}


def test_a_simulator_gives_its_maps_table_within_its_time_limit():
    counted, exact = jaxvps.load_mdp(rooms), jaxvps.load_mdp("rooms")
    assert counted.next_state.tolist() == exact.next_state.tolist()
    assert (counted.max_steps, counted.notes) == (30, ())


def test_odds_rewards_and_numbers_are_the_environments():
    mdp = jaxvps.load_mdp(Slope(slip=0.2))
    stays = (mdp.state == mdp.next_state) & (mdp.state % 4 > 0)
    np.testing.assert_allclose(mdp.probability[stays], 0.2, atol=0.02)
    assert (mdp.state_names[0], mdp.action_ids[0], mdp.reward[0], mdp.notes) == (10, 1, 0.5, ())
    assert mdp.start.tolist() == [1, 0, 0, 0, 0]


class Endless(Warehouse):
    def step(self, action):
        return super().step(action)[0], 0.0, False, False, {}


class Timed(wrappers.TimeLimit):
    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, reward, truncated, False, info


@pytest.mark.parametrize(
    "env",
    [
        Warehouse(shows_key=False),
        Endless(shows_key=False),
        Slope(momentum=True),
        Timed(Slope(), 40),
    ],
)
def test_observations_that_hide_a_part_of_the_state_are_noticed(env, caplog):
    assert "not its whole state" in jaxvps.load_mdp(env).notes[-1]
    assert "not its whole state" in caplog.text


def test_a_short_budget_reports_what_is_left():
    mdp = jaxvps.load_mdp(Warehouse, steps=300)
    assert 200 < mdp.visits.sum() <= 300
    assert "unexplored" in mdp.notes[0] and "raise `steps`" in mdp.notes[0]


def test_states_keep_their_observations_and_options_run_in_the_simulator(tmp_path):
    found = jaxvps.find_bottlenecks(Warehouse)
    assert found.subgoal_names == [{"key": 1, "place": (3, 7)}, {"key": 1, "place": (6, 0)}]
    mdp = jaxvps.load_mdp(Warehouse)
    jaxvps.discover(mdp, "vps", 4).save(tmp_path)
    options = jaxvps.load_options(tmp_path)
    start, *steps = jaxvps.follow_option(Warehouse(), options, 0)
    states = [mdp.state_of(moment.observation) for moment in (start, *steps)]
    assert [moment.action for moment in steps] == options.policy[0, states[:-1]].tolist()
    assert options.termination[0, states[-1]] == 1
    unknown = options.at({"place": np.array([0, 7]), "key": 0})  # A wall.
    assert unknown.termination.all() and not unknown.initiation.any()
    with pytest.raises(jaxvps.InputError, match="these options are for"):
        jaxvps.GymnasiumOptions(Warehouse(side=5), options)


def test_a_policy_from_the_table_acts_in_the_simulator():
    policy = jaxvps.train(jaxvps.load_mdp(Warehouse(side=3)), "q", steps=10_000).policy()
    observation, _ = (env := Warehouse(side=3)).reset()
    for _ in range(10):
        observation, reward, *_ = env.step(policy(observation))
    assert reward == 1


def test_a_masked_action_is_never_taken():
    class Masked(Slope):
        def action_masks(self):
            return [self.place > 10, True]

        def step(self, action):
            assert self.action_masks()[action - 1]
            return super().step(action)

    assert jaxvps.load_mdp(Masked).offered[:2].tolist() == [[False, True], [True, True]]


def test_too_many_states_fractions_and_a_failing_step_are_named(monkeypatch):
    class Failing(Slope):
        def step(self, action):
            return super().step(action) if self.place < 12 else 1 / 0

    with pytest.raises(jaxvps.RunStopped, match=r"by step \d+, .*ZeroDivisionError"):
        jaxvps.load_mdp(Failing)
    with pytest.raises(jaxvps.InputError, match="not discrete states"):
        jaxvps.load_mdp("gymnasium:CartPole-v1")
    monkeypatch.setattr(registry, "MOST_STATES", 100)
    with pytest.raises(jaxvps.InputError, match="too many states to tabulate: over 100"):
        jaxvps.load_mdp(Warehouse)

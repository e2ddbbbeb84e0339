import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

import jaxvps
from jaxvps.tabular import exact, linear
from jaxvps.tabular.expected import expected_vps
from jaxvps.tabular.settings import BottleneckSettings

FOUR_ROOMS = jaxvps.load_mdp("four-rooms")
DOORS = {25, 51, 62, 88}
seeds = st.integers(0, 10_000)


def random_tables(seed, size=6):
    generator = np.random.default_rng(seed)
    transitions = generator.dirichlet(np.full(size, 0.5), (size, 3))
    return transitions, generator.random(transitions.shape) < 0.1, generator.normal(size=(2, size))


@given(seeds, st.sampled_from([0, 0.9, 0.999]))
def test_vps_is_equation_12_with_value_zero_after_the_end(seed, gamma):
    transitions, ends, rewards = random_tables(seed)
    policy = np.random.default_rng(seed).dirichlet(np.ones(3), 6)
    weight = policy[..., None] * transitions
    value = np.linalg.solve(np.eye(6) - gamma * (weight * ~ends).sum(axis=1), rewards[0])
    expected = np.sum(weight * (value[:, None, None] - value * ~ends) ** 2, axis=(1, 2))
    mdp = jaxvps.FiniteMDP.from_arrays(transitions, terminated=ends)
    np.testing.assert_allclose(
        jaxvps.vps(mdp, rewards[0], gamma=gamma, policy=policy), expected, rtol=1e-8
    )


@given(seeds, st.floats(-100, 100))
def test_vps_is_never_negative_scales_as_a_square_and_follows_a_renumbering(seed, scale):
    transitions, _, rewards = random_tables(seed)
    vps, order = jaxvps.vps(transitions, rewards), np.random.default_rng(seed).permutation(6)
    assert (vps >= 0).all()
    np.testing.assert_allclose(
        jaxvps.vps(transitions, scale * rewards), scale**2 * vps, 1e-6, 1e-12
    )
    renumbered = jaxvps.vps(transitions[order][..., order], rewards[:, order])
    np.testing.assert_allclose(renumbered, vps[:, order], rtol=1e-6)


def test_equation_8_node_powers_sum_to_the_dirichlet_energy():
    potential = np.random.default_rng(0).normal(size=104)
    # Each edge has probability 1/4, and Eq. 7 halves. The printed 1/2 before U'LU does not hold.
    node_power = 4 / 2 * exact.Chain(FOUR_ROOMS, 0.99).value_power(potential[None])
    assert node_power.sum() == pytest.approx(
        potential @ csgraph.laplacian(FOUR_ROOMS.graph) @ potential
    )


def test_lemma_1_and_theorem_1():
    chain, gamma = exact.Chain(FOUR_ROOMS, 0.99), 0.99
    mu, vectors = np.linalg.eigh(np.eye(104) - chain.transitions.toarray())
    np.testing.assert_allclose(
        chain.bellman @ vectors, vectors * (1 - gamma * (1 - mu)), atol=1e-12
    )
    stationary, reward = np.full(104, 1 / 104), np.random.default_rng(0).normal(size=104)
    basis = vectors / np.sqrt(stationary)[:, None]
    spectral = basis @ ((stationary * reward) @ basis / (1 - gamma * (1 - mu)))
    np.testing.assert_allclose(chain.values(reward[None])[0], spectral, atol=1e-9)


def test_expected_vps_peaks_at_the_doors_and_tracks_current_flow():
    vps = jaxvps.vps(FOUR_ROOMS)
    assert set(np.argsort(vps)[-4:]) == set(jaxvps.subgoals(FOUR_ROOMS)) == DOORS
    assert np.corrcoef(vps, jaxvps.current_flow_betweenness(FOUR_ROOMS))[0, 1] > 0.96


@pytest.mark.parametrize("mdp", [FOUR_ROOMS, FOUR_ROOMS.next_state.reshape(-1, 4), "taxi"])
@pytest.mark.parametrize("num_rewards", [15, 64, 600])
def test_the_estimate_is_unbiased_and_as_far_off_as_its_error_says(mdp, num_rewards):
    mdp, settings = (
        jaxvps.load_mdp(mdp),
        BottleneckSettings(exact_states=0, num_rewards=num_rewards),
    )
    estimates, errors = np.stack([expected_vps(mdp, settings, seed) for seed in range(12)], axis=1)
    truth = jaxvps.vps(mdp)
    assert 0.85 < np.mean(np.abs(estimates - truth) <= 2 * errors) < 0.995
    assert np.std(estimates / truth) < np.sqrt(2 / num_rewards)
    assert np.mean(estimates / truth) == pytest.approx(1, abs=0.25 / np.sqrt(num_rewards))


def test_the_error_of_the_online_estimate_is_that_of_a_mean():
    settings = BottleneckSettings(estimator="online", num_rewards=41, episodes=500)
    estimate, error = expected_vps(FOUR_ROOMS, settings)
    assert np.median(error / estimate) == pytest.approx(0.14, abs=0.05)


@pytest.mark.parametrize("width", [3, 1], ids=["mixing", "cycles"])
def test_a_graph_too_wide_to_factorise_is_solved_as_exactly(width, monkeypatch):
    generator = np.random.default_rng(0)
    table = np.transpose([generator.permutation(200) for _ in range(width)])
    rewards = generator.normal(size=(20, 200)) * np.geomspace(1e-6, 1e6, 20)[:, None]
    factorised = jaxvps.vps(table, rewards), jaxvps.vps(table)
    monkeypatch.setattr(linear, "_fills_in", lambda matrix: True)
    np.testing.assert_allclose(jaxvps.vps(table, rewards), factorised[0], rtol=1e-3)
    np.testing.assert_allclose(jaxvps.vps(table), factorised[1], rtol=1e-8)


def test_a_reward_depends_only_on_its_seed_and_number():
    rewards = jaxvps.gaussian_rewards(3, 4, 5000)
    np.testing.assert_array_equal(jaxvps.gaussian_rewards(3, 2, 5000, first=2), rewards[2:])
    np.testing.assert_allclose(np.cov(rewards), np.eye(4), atol=0.06)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"gamma": 1}, "below 1"),
        ({"rewards": np.full(104, np.nan)}, "NaN"),
        ({"rewards": np.zeros((104, 2))}, "shape"),
        ({"policy": np.ones((104, 4))}, "sum to 1"),
    ],
)
def test_bad_arguments_name_their_fault(keywords, cause):
    with pytest.raises(jaxvps.InputError, match=cause):
        jaxvps.vps(FOUR_ROOMS, **keywords)

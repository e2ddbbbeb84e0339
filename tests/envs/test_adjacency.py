import numpy as np
import pytest

import jaxvps

KITE = np.array([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]])
WEIGHTS = KITE * [1, 2, 3, 9]


def walk(mdp):
    matrix = np.zeros((mdp.num_states,) * 2)
    steps = mdp.behaviour()[mdp.state, mdp.action] * mdp.probability
    np.add.at(matrix, (mdp.state, mdp.next_state), steps)
    return matrix


@pytest.mark.parametrize(
    ("matrix", "actions"),
    [
        (KITE, 3),
        (KITE.tolist(), 3),
        (KITE > 0, 3),
        (KITE * 1.0, 3),
        (KITE + np.eye(4, dtype=int), 4),
        (np.triu(KITE), 2),
        (WEIGHTS, 3),
        (np.minimum(WEIGHTS, 3.0), 3),
        (WEIGHTS / WEIGHTS.sum(axis=1, keepdims=True), 3),
    ],
)
def test_the_walk_follows_an_adjacency_matrix(matrix, actions):
    mdp = jaxvps.load_mdp(matrix)
    totals = np.sum(matrix, axis=1, keepdims=True)
    np.testing.assert_allclose(walk(mdp), matrix / np.where(totals, totals, 1))
    assert mdp.num_actions == actions


@pytest.mark.parametrize(
    "table",
    [
        [[0, 1], [1, 0]],
        [[0, 1, 2], [1, 2, 0], [2, 0, 1]],
        np.subtract.outer(range(5), range(5)) % 5,
        [[1, 0, 0, 0], [0, 0, 2, 0], [0, 3, 0, 0], [0, 0, 0, 3]],
    ],
)
def test_a_square_table_of_next_states_stays_one(table):
    assert jaxvps.load_mdp(table).next_state.tolist() == np.ravel(table).tolist()


def test_rewards_belong_to_edges():
    mdp = jaxvps.FiniteMDP.from_arrays(KITE, rewards=WEIGHTS)
    assert mdp.reward.tolist() == WEIGHTS[KITE > 0].tolist()


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.minimum(WEIGHTS, 3), "could be next states"),
        ([[1, 1, 0], [0, 1, 1], [1, 0, 1]], "could be next states"),
        (np.eye(8, dtype=int) * 3 + np.eye(8, k=1, dtype=int), "could be next states"),
        (KITE * 2 + np.diag([1, 0, 3, 0]), "could be next states"),
        (KITE * np.nan, "NaN"),
        (np.diag(KITE.sum(axis=0)) - KITE * 1.5, "negative"),
        ([[1, 2, 3], [2, 3, 1], [1, 1, 3]], "out of range"),
    ],
)
def test_an_unclear_matrix_is_refused(matrix, cause):
    with pytest.raises(jaxvps.InputError, match=cause):
        jaxvps.load_mdp(matrix)

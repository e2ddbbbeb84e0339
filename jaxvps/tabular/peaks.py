"""The peaks of a score on a graph like a map: one state for each doorway."""

import numpy as np
from scipy import sparse

from jaxvps.envs.mdp import FiniteMDP

_SLOPE = 1.1  # Beside a state that is this many times as high, a bump is part of its slope.
# A doorway's. Less would make a peak of every state that is slow to leave.
_LEAST_MOVING_SHARE = 0.5


def peaks(
    mdp: FiniteMDP,
    near: sparse.csr_array,
    score: np.ndarray,
    prominence: float,
    is_eligible: np.ndarray,
) -> np.ndarray:
    """The score is taken per step that leaves the state, since half those in a doorway hit a wall.

    At a peak, both that and its average with the neighbours' are `prominence` times the background,
    a wider average that leaves out the peaks' tops. Of adjacent peaks, the one whose lowest
    neighbour is highest stays: the doorway, and not one of its mouths.
    """
    is_passage = np.diff(near.indptr) > 2  # Or every notch in a wall would be a peak.
    height = np.where(is_passage, score / _moving_share(mdp), score)
    smooth = _averaged(near, height, times=1)
    # With their tops left in, the doors of small rooms would hide each other.
    background = _averaged(near, np.minimum(height, prominence * _averaged(near, height)))
    is_peak = np.minimum(height, smooth) > prominence * background
    is_peak &= score > _averaged(near, score)  # Walls alone make no peak.
    own, other = near.nonzero()
    is_peak[own[(height[other] > height[own]) & (smooth[other] > _SLOPE * smooth[own])]] = False
    lowest = np.minimum.reduceat(height[near.indices], near.indptr[:-1])
    found = np.flatnonzero(is_peak & is_eligible)
    found = found[np.lexsort((-smooth[found], -lowest[found]))]
    return first_of_adjacent(found, near)


def first_of_adjacent(states: np.ndarray, near: sparse.csr_array) -> np.ndarray:
    """`states`, without each that is near an earlier one."""
    own, other = near[states][:, states].nonzero()
    return np.delete(states, own[other < own])


def _moving_share(mdp: FiniteMDP) -> np.ndarray:
    """[S]: the chance that a random step leaves each state or ends the episode, within limits."""
    stays = (mdp.state == mdp.next_state) & ~mdp.terminated
    chance = mdp.behaviour()[mdp.state[stays], mdp.action[stays]] * mdp.probability[stays]
    staying = np.bincount(mdp.state[stays], chance, mdp.num_states)
    return np.maximum(1 - staying, _LEAST_MOVING_SHARE)


def _averaged(near: sparse.csr_array, values: np.ndarray, times: int = 11) -> np.ndarray:
    sizes = np.diff(near.indptr)
    for _ in range(times):
        values = near @ values / sizes
    return values

"""Distinct bottlenecks: one state for each doorway."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxvps.bottlenecks.expected import vps
from jaxvps.envs.finite import load_mdp
from jaxvps.errors import InputError

_SURROUNDINGS = 3  # Steps.


def subgoals(mdp: Any, score: ArrayLike | None = None, *, prominence: float = 1.5) -> np.ndarray:
    """The states at distinct peaks of `score` [S], highest first. The default is expected VPS.

    The score is averaged with its neighbours', which centres a peak on a doorway and not on one
    of its mouths. A peak must be `prominence` times the lowest score within three steps, which a
    ripple in a room is not.
    """
    mdp = load_mdp(mdp)
    score = vps(mdp) if score is None else np.asarray(score, float)
    if score.shape != (mdp.num_states,):
        raise InputError(f"the score must have the shape [{mdp.num_states}], not {[*score.shape]}.")
    graph = mdp.undirected_graph
    tails, heads = graph.nonzero()

    def lowest_nearby(values: np.ndarray, steps: int) -> np.ndarray:
        values = values.copy()
        for _ in range(steps):
            np.minimum.at(values, tails, values[heads])
        return values

    smooth = (score + graph @ score) / (1 + graph.sum(axis=1))
    order = np.argsort(-smooth, kind="stable")
    rank = np.argsort(order)
    is_peak = rank == lowest_nearby(rank, 1)
    is_peak &= smooth > prominence * lowest_nearby(score, _SURROUNDINGS)
    peaks = order[is_peak[order]]
    return peaks[np.argsort(-score[peaks], kind="stable")]

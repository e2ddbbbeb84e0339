"""Distinct peaks of deep VPS: one observation for each bottleneck."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxvps.core.layout import Layout
from jaxvps.core.spaces import Box
from jaxvps.exploration.atlas import Atlas, Moves

_MOST_MOVES, _MOST_NUMBERS, _LANDMARKS = 60_000, 60e6, 4096
_OUTCOME_SLOTS = 4  # The atlas keeps so many times four outcomes for each landmark.
_SPACING = 0.7
_DIP = 1.5  # A peak is this many times as high as the pass to any higher one,
_PROMINENCE = 1.4  # and this many times as high as its surroundings.
_BACKGROUND_MOVES = 40


class Subgoals(NamedTuple):
    """Distinct bottlenecks, highest first."""

    vectors: np.ndarray  # [N, ...]: their observations, as the networks take them.
    vps: np.ndarray  # [N]: the mean over the rewards.
    layout: Layout | None = None

    def __bool__(self) -> bool:
        return bool(len(self.vps))

    @property
    def observations(self) -> Any:
        """In the environment's own form: an array [N, ...], or a list of dicts or tuples."""
        return [*map(self.layout.original, self.vectors)] if self.layout else self.vectors


def find_subgoals(
    observations: np.ndarray,
    first: np.ndarray,
    vps_of: Callable[[np.ndarray], np.ndarray],
    seed: int,
) -> Subgoals:
    """From steps [T, E, ...], of which those that are `first` [T, E] follow no move.

    They are summarised as landmarks, joined where a move led from one to another. So two places
    are near only if the agent can get between them, whatever their observations look like.
    """
    times, copies = np.nonzero(~first[1:])
    if not len(times):
        return Subgoals(observations[0, :0], np.zeros(0))
    count = int(min(len(times), _MOST_MOVES, _MOST_NUMBERS // observations[0, 0].size))
    chosen = np.random.default_rng(seed).choice(len(times), count, replace=False)
    before, after = (observations[times[chosen] + later, copies[chosen]] for later in (0, 1))
    no, space = np.zeros(count, bool), Box(before[0], before[0])
    atlas = Atlas.blank(space, _OUTCOME_SLOTS, _LANDMARKS, seed)
    atlas = atlas.extended(Moves(before, no.astype(int), after, no, no), _SPACING)
    vectors = atlas.observations.astype(observations.dtype)
    near = atlas.model(1).undirected_graph + sparse.eye_array(len(vectors), format="csr")
    found = _peaks(near, vps := vps_of(vectors))
    return Subgoals(vectors[found], vps[found])


def _peaks(near: sparse.csr_array, vps: np.ndarray) -> np.ndarray:
    background = np.log(vps + 1e-30)  # A geometric mean, which the peaks hardly raise.
    for _ in range(_BACKGROUND_MOVES):
        background = near @ background / np.diff(near.indptr)
    found = np.flatnonzero(
        vps > np.maximum(_PROMINENCE * np.exp(background), _DIP * _passes(near, vps))
    )
    return found[np.argsort(-vps[found])]


def _passes(near: sparse.csr_array, heights: np.ndarray) -> np.ndarray:
    """[L]: how far down one must go to reach something higher. Islands join as a flood falls."""
    passes, summit = np.zeros(len(heights)), np.full(len(heights), -1)
    for at in np.argsort(-heights):
        summit[at] = at
        met = np.unique(summit[near.indices[near.indptr[at] : near.indptr[at + 1]]])
        met = met[met >= 0]
        top = met[heights[met].argmax()]
        passes[met[met != top]] = heights[at]
        summit[np.isin(summit, met)] = top
    return passes

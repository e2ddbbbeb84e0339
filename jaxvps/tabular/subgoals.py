"""Distinct bottlenecks: doorways, connectors between communities, and steps of no return."""

import dataclasses
import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.core.settings import NON_NEGATIVE, checked
from jaxvps.envs.loose_ends import loose_ends
from jaxvps.envs.mdp import ENOUGH_VISITS, FiniteMDP
from jaxvps.envs.registry import load_mdp
from jaxvps.errors import InputError
from jaxvps.tabular import one_way, seams
from jaxvps.tabular.expected import vps
from jaxvps.tabular.peaks import first_of_adjacent, peaks

logger = logging.getLogger(__name__)

PROMINENCE = 1.3
_STRAY = 0.05  # An edge with less than this of the busiest at each of its ends is no way.
_ACCIDENT = 0.005
_NAMED = 5


class Subgoals(NamedTuple):
    states: np.ndarray  # Highest first.
    reason: str  # Why there are none, or else empty.


def subgoals(
    mdp: Any, score: ArrayLike | None = None, *, prominence: float = PROMINENCE
) -> np.ndarray:
    """The numbers of the distinct bottlenecks, highest in VPS first. If there is none, it logs why.

    They are the doorways, where VPS stands `prominence` times above its surroundings; in a graph
    far from planar, the connectors between its communities; and the states just after a step of no
    return. With a `score` [S] of your own, they are that score's peaks alone.
    """
    mdp = load_mdp(mdp)
    prominence = checked("prominence", prominence, float, NON_NEGATIVE)
    values = vps(mdp) if score is None else np.asarray(score, float)
    if values.shape != (mdp.num_states,):
        raise InputError(
            f"the score must have the shape [{mdp.num_states}], not {[*values.shape]}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"the score of state {np.isfinite(values).argmin()} is NaN or infinite.")
    states, reason = find_subgoals(mdp, values, prominence, is_vps=score is None)
    if reason:
        logger.warning(reason)
    return states


def find_subgoals(
    mdp: FiniteMDP, score: np.ndarray, prominence: float = PROMINENCE, is_vps: bool = True
) -> Subgoals:
    near, is_eligible = _neighbours(mdp), mdp.start > 0
    if not is_eligible.all():
        is_eligible = mdp.reachable()
    if not (loose := loose_ends(mdp)).all():
        is_eligible &= ~loose
    after, has_doors_only = np.zeros(0, int), not is_vps or mdp.grid is not None
    if not has_doors_only:
        after = one_way.arrivals(moves := _usual_moves(mdp))
        starts = np.flatnonzero(mdp.start)
        is_eligible &= np.isfinite(csgraph.dijkstra(moves, indices=starts, min_only=True))
    if not has_doors_only and seams.is_wide(near):
        found = np.setdiff1d(seams.connectors(mdp.traffic, near), near[after].indices)
        lack = "its walk mixes quickly, and no few states carry the traffic between two parts"
    else:
        # Values also jump at a step of no return or an end, which raises false peaks around it.
        if has_doors_only or (walled := _walled_off(mdp, moves, after)) is mdp:
            found = peaks(mdp, near, score, prominence, is_eligible)
        else:
            heights = vps(walled, num_rewards=64)
            found = peaks(walled, _neighbours(walled), heights, prominence, is_eligible)
        lack = f"no state stands {prominence:g} times above its surroundings"
    after = after[is_eligible[after]]
    after = first_of_adjacent(after[np.argsort(-score[after], kind="stable")], near)
    if not len(found := np.union1d(found[is_eligible[found]], after)):
        return Subgoals(
            found, f"{mdp.name} has no subgoals: {lack}. {_highest(mdp, score * is_eligible)}"
        )
    return Subgoals(found[np.argsort(-score[found], kind="stable")], "")


def _highest(mdp: FiniteMDP, score: np.ndarray) -> str:
    states = np.argsort(-score, kind="stable")[:_NAMED]
    names = mdp.state_names[states].tolist()
    if mdp.grid is not None:
        names = [f"row {row}, column {column}" for row, column in np.argwhere(mdp.grid)[states]]
    listed = (f"{name} ({value:.3g})" for name, value in zip(names, score[states], strict=True))
    return f"The highest are {'; '.join(listed)}."


def _usual_moves(mdp: FiniteMDP) -> sparse.csr_array:
    """[S, S]. In a click-stream, one stray jump back would hide a step of no return."""
    if not (mdp.is_graph and mdp.visits is not None):
        return mdp.continuing_graph
    counts = mdp.visits[mdp.state, mdp.action] * mdp.probability * (mdp.state != mdp.next_state)
    busiest = np.zeros((2, mdp.num_states))  # Out of each state, and into it.
    np.maximum.at(busiest[0], mdp.state, counts)
    np.maximum.at(busiest[1], mdp.next_state, counts)
    # A rare link is still a way if it is how its page is usually reached, and no mere accident.
    is_usual_entry = counts >= _STRAY * busiest[1, mdp.next_state]
    is_usual_entry &= counts >= np.maximum(_ACCIDENT * busiest[0, mdp.state], ENOUGH_VISITS)
    kept = (counts > 0) & ((counts >= _STRAY * busiest[0, mdp.state]) | is_usual_entry)
    return sparse.csr_array(
        (np.ones(kept.sum()), (mdp.state[kept], mdp.next_state[kept])), mdp.graph.shape
    )


def _walled_off(mdp: FiniteMDP, moves: sparse.csr_array, arrivals: np.ndarray) -> FiniteMDP:
    """The MDP in which a step stays put if it is an end, one of no return, or no usual move."""
    is_blocked = np.isin(mdp.next_state, arrivals)
    if is_blocked.any():
        is_blocked &= moves[mdp.next_state, mdp.state] == 0
        is_blocked |= moves[mdp.state, mdp.next_state] == 0
    if not (is_blocked := is_blocked | mdp.terminated).any():
        return mdp
    next_state = np.where(is_blocked, mdp.state, mdp.next_state)
    return dataclasses.replace(mdp, next_state=next_state, terminated=np.zeros_like(is_blocked))


def ways(mdp: FiniteMDP) -> sparse.csr_array:
    """[S, S]: how busy each edge is, either way. A graph's stray edges are left out."""
    if not mdp.is_graph:
        return mdp.undirected_graph
    edges = mdp.undirected_graph.multiply(mdp.traffic).tocoo()
    busiest = edges.max(axis=1).toarray()
    is_way = edges.data >= _STRAY * np.minimum(busiest[edges.row], busiest[edges.col])
    return sparse.csr_array(
        (edges.data[is_way], (edges.row[is_way], edges.col[is_way])), edges.shape
    )


def _neighbours(mdp: FiniteMDP) -> sparse.csr_array:
    """[S, S]: each state, and those beside it."""
    return ways(mdp).sign() + sparse.eye_array(mdp.num_states, format="csr")

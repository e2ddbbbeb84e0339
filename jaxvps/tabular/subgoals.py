"""Distinct bottlenecks: doorways, connectors between communities, and steps of no return."""

import dataclasses
import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from jaxvps.core.settings import NON_NEGATIVE, checked
from jaxvps.envs.loose_ends import loose_ends
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.registry import load_mdp
from jaxvps.errors import InputError
from jaxvps.tabular import one_way, seams
from jaxvps.tabular.expected import vps
from jaxvps.tabular.peaks import first_of_adjacent, peaks

logger = logging.getLogger(__name__)

PROMINENCE = 1.3
_STRAY = 0.05  # An edge with less than this of the busiest at each of its ends is no way.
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
    may_be_more, after = is_vps and mdp.grid is None, np.zeros(0, int)
    if may_be_more:
        after = one_way.arrivals(mdp.continuing_graph)
    if may_be_more and seams.is_wide(near):
        found = seams.connectors(mdp.traffic, near)
        lack = "its walk mixes quickly, and no few states carry the traffic between two parts"
    else:
        # Values also jump at a step of no return or an end, which raises false peaks around it.
        walled = _walled_off(mdp, after) if may_be_more else mdp
        heights = score if walled is mdp else vps(walled, num_rewards=64)
        found = peaks(
            walled, near if walled is mdp else _neighbours(walled), heights, prominence, is_eligible
        )
        lack = f"no state stands {prominence:g} times above its surroundings"
    after = after[is_eligible[after]]
    after = first_of_adjacent(after[np.argsort(-score[after], kind="stable")], near)
    found = np.union1d(np.setdiff1d(found, near[after].indices), after)
    found = found[is_eligible[found]]
    highest = np.argsort(-np.where(is_eligible, score, -np.inf), kind="stable")[:_NAMED]
    names = ", ".join(f"{mdp.state_names[state]} ({score[state]:.3g})" for state in highest)
    reason = "" if len(found) else f"{mdp.name} has no subgoals: {lack}. The highest are {names}."
    return Subgoals(found[np.argsort(-score[found], kind="stable")], reason)


def _walled_off(mdp: FiniteMDP, arrivals: np.ndarray) -> FiniteMDP:
    """The MDP in which a step stays put if it would end the episode or be one of no return."""
    is_blocked = np.isin(mdp.next_state, arrivals)
    if is_blocked.any():
        is_blocked &= mdp.graph[mdp.next_state, mdp.state] == 0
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

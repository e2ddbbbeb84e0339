"""The states in which a recording trails off, and two ways to keep them from misleading.

A log stops somewhere: in a state that it never leaves, or in a few that it was never seen to get
out of. Taken as they stand, these trap the walk, and their entrance looks like a bottleneck.
"""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csgraph

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError

_EVIDENT_ARRIVALS = 3


def loose_ends(mdp: FiniteMDP) -> np.ndarray:
    """[S]: the states from which the walk can neither terminate nor reach a settled region.

    A region is a set of states that all lead to each other. It is settled if it has a tenth of the
    evidence of the largest in its component, or if all its actions are known and none leaves it.
    """
    if mdp.offered.all() or (mdp.is_graph and mdp.visits is None):  # Nothing is left unseen.
        return np.zeros(mdp.num_states, bool)
    graph = mdp.continuing_graph
    count, region = csgraph.connected_components(graph, connection="strong")
    component = csgraph.connected_components(graph, connection="weak")[1]
    tails, heads = region[np.array(graph.nonzero())]
    closed = np.bincount(tails[tails != heads], minlength=count) == 0
    moves = mdp.offered.sum(axis=1) if mdp.visits is None else mdp.visits.sum(axis=1)
    complete = np.bincount(region, (~mdp.offered).sum(axis=1)) == 0
    evidence = np.bincount(region, moves)[region] * (np.bincount(region)[region] > 1)
    largest = np.zeros(component.max() + 1)
    np.maximum.at(largest, component, evidence)
    settled = np.flatnonzero((closed & complete)[region] | (10 * evidence > largest[component]))
    if not len(goals := np.union1d(settled, mdp.state[mdp.terminated])):
        return np.ones(mdp.num_states, bool)
    return np.isinf(csgraph.dijkstra(graph.T, indices=goals, min_only=True))


def turning_back(mdp: FiniteMDP, policy: ArrayLike | None) -> tuple[FiniteMDP, ArrayLike | None]:
    """For VPS: a walk that, in a loose end, goes back the way it came half the time."""
    entering = loose_ends(mdp)[mdp.next_state] & ~mdp.terminated & (mdp.state != mdp.next_state)
    if not entering.any():
        return mdp, policy
    ends, origins = mdp.next_state[entering], mdp.state[entering]
    state = np.append(mdp.state, ends)
    forward = mdp.behaviour(policy)[mdp.state, mdp.action] * mdp.probability
    weight = np.append(forward, 1 / np.bincount(ends)[ends])
    chain = FiniteMDP.from_outcomes(
        state,
        0,  # The policy is folded into this one action.
        np.append(mdp.next_state, origins),
        weight / np.bincount(state, weight)[state],
        terminated=np.append(mdp.terminated, np.zeros(len(ends), bool)),
        start=mdp.start,
        num_states=mdp.num_states,
    )
    return chain, None


def trimmed(mdp: FiniteMDP) -> FiniteMDP:
    """For evaluation: the MDP without the moves into loose ends, whose outcome nobody knows."""
    loose = loose_ends(mdp := _with_evident_ends(mdp))
    kept, start = ~loose[mdp.state] & (mdp.terminated | ~loose[mdp.next_state]), mdp.start * ~loose
    if kept.all():
        return mdp
    if not start.any():
        raise InputError(f"every path in {mdp.name} trails off, so nothing can be run in it.")
    move = (mdp.state.astype(np.int64) * mdp.num_actions + mdp.action)[kept]
    columns = ("state", "action", "next_state", "probability", "reward", "terminated")
    rows = {name: getattr(mdp, name)[kept] for name in columns}
    rows["probability"] /= np.bincount(move, rows["probability"])[move]
    return dataclasses.replace(mdp, start=start / start.sum(), **rows)


def _with_evident_ends(mdp: FiniteMDP) -> FiniteMDP:
    """Where a task marks no ends, a dead end is one if it is often reached, or pays unusually."""
    stops = mdp.dead_ends[mdp.next_state]
    if not (mdp.has_task and stops.any()) or mdp.terminated.any():
        return mdp
    usual = mdp.reward[~stops] if not stops.all() else np.zeros(1)
    evident = (mdp.reward < usual.min()) | (mdp.reward > usual.max())
    if mdp.visits is not None:
        arrivals = np.bincount(mdp.next_state, mdp.visits[mdp.state, mdp.action] * mdp.probability)
        evident |= np.rint(arrivals)[mdp.next_state] >= _EVIDENT_ARRIVALS
    return dataclasses.replace(mdp, terminated=stops & evident)

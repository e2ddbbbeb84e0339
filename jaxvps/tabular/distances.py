"""Options that go to a target in the fewest expected steps, and end there.

The shared learner discounts and has a tolerance, so a far target fades from its sight. Here the
options of a batch are solved as one stochastic shortest-path problem, whose nodes are the pairs of
an option and a state that it runs in.
"""

import chex
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.core.memory import require_memory
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.options.option_set import OptionSet
from jaxvps.tabular.linear import solver

_MOST_ENTRIES = 2**25  # 440 MB of option tables.
_BATCH_OUTCOMES = 2**20
_ARRIVED, _FAILED = -2, -1  # The two nodes after the pairs.
_FAILURE_COST = 1000  # In longest paths. Evans and Simsek's rewards make it 2,000 steps.
_DISCOUNT = 1 - 1e-10  # Only so that a very slow first policy still has a solvable system.
_IMPROVEMENT = 1e-6  # The least share of its cost that a new action must save.
_MOST_ROUNDS = 100


def affordable_options(mdp: FiniteMDP) -> int:
    """The most that a method gives unasked, since each option has tables over all states."""
    return max(_MOST_ENTRIES // mdp.num_states, 20)


def options_to_targets(
    mdp: FiniteMDP, targets: np.ndarray, regions: np.ndarray, seed: int
) -> OptionSet:
    """Options that run within `regions` to `targets`, both [K, S].

    Each starts wherever it can arrive, ends everywhere else, and climbs minus the distance.
    `seed` chooses between equally short ways.
    """
    chex.assert_equal_shape([targets, regions])
    require_memory(
        30.0 * targets.size, "planning these options", "Lower num_options.", on_host=True
    )
    generator, runs = np.random.default_rng(seed), regions & ~targets
    policy, distance = np.zeros(runs.shape, np.int32), np.where(targets, 0, np.float32(np.inf))
    batch = np.cumsum(runs.sum(axis=1)) * len(mdp.state) // (mdp.num_states * _BATCH_OUTCOMES)
    for number in np.unique(batch):
        part = slice(*np.searchsorted(batch, [number, number + 1]))
        pairs = runs[part]
        policy[part][pairs], distance[part][pairs] = _plan(mdp, targets[part], pairs, generator)
    runs &= np.isfinite(distance)
    beyond = distance.max(axis=1, keepdims=True, where=runs, initial=0) + 1
    return OptionSet(policy, (~runs).astype(np.float32), runs, -np.minimum(distance, beyond))


def _plan(
    mdp: FiniteMDP, targets: np.ndarray, runs: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The action [N] of each pair in `runs`, and its fewest steps to the target with luck."""
    option, state = np.nonzero(runs)
    size, shape = len(state) + 2, (len(state), mdp.num_actions)
    node = np.where(targets, size + _ARRIVED, size + _FAILED)
    node[runs] = np.arange(len(state))
    rows = np.arange(len(mdp.state))
    outcomes = sparse.csr_array(
        (np.ones(len(rows)), (mdp.state, rows)), (mdp.num_states, len(rows))
    )
    tail, row = outcomes[state].nonzero()
    head = node[option[tail], mdp.next_state[row]]
    head[mdp.terminated[row] & (head != size + _ARRIVED)] = size + _FAILED
    backwards = sparse.csr_array((np.ones(len(head)), (head, tail)), (size, size))
    distance = csgraph.dijkstra(backwards, indices=size + _ARRIVED, unweighted=True)

    move = np.ravel_multi_index((tail, mdp.action[row]), shape)
    transitions = sparse.csr_array((mdp.probability[row], (move, head)), (np.prod(shape), size))
    can_arrive = np.isfinite(distance)
    cost = np.where(can_arrive, distance, _FAILURE_COST * (distance[can_arrive].max() + 1))
    # A policy that may come nearer at every step cannot run for ever.
    nears = np.bincount(move, distance[head] < distance[tail], np.prod(shape)) > 0
    lots = _IMPROVEMENT * generator.random(len(nears))
    policy = np.where(nears, transitions @ cost + lots, np.inf).reshape(shape).argmin(axis=1)
    running = np.flatnonzero(can_arrive[:_ARRIVED])
    if len(running) and len(mdp.state) > mdp.offered.sum():  # Some move has several outcomes.
        policy[running] = _improved(policy[running], running, transitions, cost, mdp.offered[state])
    return policy, distance[:_ARRIVED]


def _improved(
    policy: np.ndarray,
    running: np.ndarray,
    transitions: sparse.csr_array,
    cost: np.ndarray,
    offered: np.ndarray,
) -> np.ndarray:
    """Policy iteration over the `running` nodes. At the others, `cost` is that of ending there.

    Every step costs 1, so an improvement of a policy that ends is again one that ends.
    """
    cost = cost.copy()
    for _ in range(_MOST_ROUNDS):
        chosen = _DISCOUNT * transitions[running * offered.shape[1] + policy]
        cost[running] = 0
        bellman = sparse.eye_array(len(running)) - chosen[:, running]
        cost[running] = solver(bellman)(1 + chosen @ cost)
        costs = 1 + _DISCOUNT * (transitions @ cost).reshape(offered.shape)
        costs = np.where(offered, costs, np.inf)[running]
        better = costs.min(axis=1) < (1 - _IMPROVEMENT) * costs[np.arange(len(running)), policy]
        if not better.any():
            break
        policy = np.where(better, costs.argmin(axis=1), policy)
    return policy

"""Exact values and VPS.

This is SciPy in float64, since float32 loses the small differences between large values. A sparse
factorisation also beats a compiled dense solve, by far once compiling counts (benchmarks/exact.py).
"""

import functools
from concurrent.futures import ThreadPoolExecutor

import chex
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from jaxvps.envs.loose_ends import turning_back
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.tabular.linear import Solver, factorise, solver

_THREADS = 2  # SciPy's solves release the interpreter. Each thread holds a batch in memory.


class Chain:
    """The Markov chain of a behaviour policy, ready to evaluate any number of rewards."""

    def __init__(
        self,
        mdp: FiniteMDP,
        gamma: float,
        policy: ArrayLike | None = None,
        tolerance: float = 1e-10,
    ) -> None:
        self._tolerance = tolerance  # Of the values, where they are iterated.
        self._is_map, self._acts = mdp.grid is not None, ~mdp.dead_ends
        mdp, policy = turning_back(mdp, policy)
        size, outcomes = mdp.num_states, np.arange(len(mdp.state), dtype=np.int32)
        weight = mdp.behaviour(policy)[mdp.state, mdp.action] * mdp.probability
        # Each outcome reads the value that it leaves and, unless the episode ends, the next one.
        shape = (len(outcomes), size)
        leaves = sparse.csr_array((np.ones(shape[0]), (outcomes, mdp.state)), shape)
        enters = sparse.csr_array((1.0 - mdp.terminated, (outcomes, mdp.next_state)), shape)
        self._change = enters - leaves
        self._mean = sparse.csr_array((weight, (mdp.state, outcomes)), shape[::-1])
        self.transitions = self._mean @ enters
        self.bellman = (sparse.eye_array(size) - gamma * self.transitions).tocsc()  # Eq. 2

    def values(self, rewards: np.ndarray) -> np.ndarray:
        """The values [M, S] of rewards [M, S] (VPS, Eq. 3)."""
        chex.assert_shape(rewards, (None, len(self._acts)))
        return self._solve(np.asarray(rewards, np.float64).T).T

    def value_power(self, values: np.ndarray) -> np.ndarray:
        """The expected squared change of values [M, S] on leaving each state (VPS, Eq. 12)."""
        chex.assert_shape(values, (None, len(self._acts)))
        change = self._change @ values.T
        return (self._mean @ np.square(change, out=change)).T * self._acts

    def vps(self, rewards: np.ndarray) -> np.ndarray:
        """The VPS [M, S] of rewards [M, S]."""
        chex.assert_shape(rewards, (None, len(self._acts)))
        solve = self._solve  # Here, so that the threads share one factorisation.
        parts = np.split(rewards, range(self.batch_size, len(rewards), self.batch_size))
        with ThreadPoolExecutor(_THREADS) as pool:
            powers = pool.map(
                lambda part: self.value_power(solve(np.asarray(part.T, float)).T), parts
            )
            return np.concatenate(list(powers))

    @property
    def batch_size(self) -> int:
        """How many rewards to take at once, so that their changes stay near the cache."""
        return int(np.clip(2**20 // self._change.shape[0], 4, 32))

    @functools.cached_property
    def _solve(self) -> Solver:
        return (
            factorise(self.bellman).solve if self._is_map else solver(self.bellman, self._tolerance)
        )

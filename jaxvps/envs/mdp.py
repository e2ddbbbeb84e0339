"""A finite MDP, stored as the list of its outcomes."""

import dataclasses
import functools
import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.core.layout import Layout
from jaxvps.core.spaces import Discrete
from jaxvps.envs.adjacency import is_adjacency
from jaxvps.errors import InputError

ENOUGH_VISITS = 5  # A move that was seen less often is thin evidence.
_SUM_TOLERANCE = 1e-5  # Loose enough for probabilities that were float32.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FiniteMDP:
    """One row for each outcome of each action, in order of state and then action.

    An action with no row in a state is not offered there. After a `terminated` row the episode
    is over, and all values are 0. Build one with `load_mdp`, `from_arrays` or `from_outcomes`.
    """

    num_states: int
    num_actions: int
    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    start: np.ndarray  # [S]: the probability that an episode starts in each state.
    name: str = "arrays"
    max_steps: int = 200  # The time limit when it is stepped as an environment.
    grid: np.ndarray | None = None  # [H, W]: a map's free cells, which are its states, row by row.
    state_ids: np.ndarray | None = None  # [S]: the user's own names for the states.
    action_ids: np.ndarray | None = None  # [A]
    visits: np.ndarray | None = None  # [S, A]: how often a log shows each move.
    starts_assumed: bool = False  # Nothing said where episodes start, so `start` is uniform.
    edge_weights: np.ndarray | None = None  # [S, A]: of a graph, whose walk follows them.
    layout: Layout | None = (
        None  # Of a tabulated simulator's observations, unless they are numbers.
    )
    observations: np.ndarray | None = None  # [S, n]: the numbers in each state's observation.
    notes: tuple[str, ...] = ()  # What is in doubt about a tabulated simulator.

    def __repr__(self) -> str:
        return f"FiniteMDP({self.name!r}, {self.num_states} states, {self.num_actions} actions)"

    @classmethod
    def from_outcomes(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike = 1.0,
        reward: ArrayLike = 0.0,
        terminated: ArrayLike = False,
        *,
        start: ArrayLike | None = None,
        num_states: int | None = None,
        num_actions: int = 0,
        **details: Any,
    ) -> FiniteMDP:
        """Builds an MDP from columns, in any order of rows. Scalars stand for whole columns.

        Episodes start uniformly in the states that offer an action, unless `start` is given.
        """
        columns = _checked_columns(state, action, next_state, probability, reward, terminated)
        states, actions, next_states, probabilities, rewards, ends = columns
        highest = int(max(states.max(), next_states.max()))
        num_states, num_actions = (
            num_states or highest + 1,
            max(num_actions, int(actions.max()) + 1),
        )
        if highest >= num_states:
            raise InputError(f"state {highest} is out of range for {num_states} states.")
        move = states.astype(np.int64) * num_actions + actions
        totals = np.bincount(move, probabilities)[move]
        if (wrong := np.abs(totals - 1) > _SUM_TOLERANCE).any():
            row = wrong.argmax()
            raise InputError(
                f"the probabilities of state {states[row]}, action {actions[row]} "
                f"sum to {totals[row]:g}, not 1."
            )
        if start is None:
            details.setdefault("starts_assumed", True)
            acts = np.bincount(states, minlength=num_states) > 0
            start = acts / acts.sum()
        rows = np.flatnonzero(probabilities)
        rows = rows[np.argsort(move[rows], kind="stable")]
        return cls(
            num_states,
            num_actions,
            states[rows],
            actions[rows],
            next_states[rows],
            (probabilities / totals)[rows],
            rewards[rows],
            ends[rows],
            distribution(start, (num_states,), "the start distribution"),
            **details,
        )

    @classmethod
    def from_arrays(
        cls,
        transitions: ArrayLike,
        *,
        rewards: ArrayLike = 0.0,
        terminated: ArrayLike = False,
        start: ArrayLike | None = None,
    ) -> FiniteMDP:
        """Builds an MDP from next states [S, A], probabilities [S, A, S] or edges [S, S].

        `rewards` and `terminated` have the shape [S, A], or that of `transitions`.
        """
        table = np.asarray(transitions)
        index: tuple[np.ndarray, ...]
        edge_weights = None
        if table.ndim == 2 and is_adjacency(table):
            from jaxvps.envs.graphs import graph_mdp

            edge_weights = (graph := graph_mdp(table)).edge_weights
            outcomes = (graph.state, graph.action, graph.next_state, graph.probability)
            index = (graph.state, graph.next_state)
        elif table.ndim == 2:
            index = tuple(np.indices(table.shape).reshape(2, -1))
            outcomes = (index[0], index[1], table[index], np.ones(table.size))
        elif table.ndim == 3 and table.shape[0] == table.shape[2]:
            index = np.nonzero(distribution(table, table.shape, "the transitions"))
            outcomes = (index[0], index[1], index[2], table[index])
        else:
            raise InputError(f"transitions must be [S, A] or [S, A, S], not {list(table.shape)}.")

        def column(values: ArrayLike, name: str) -> np.ndarray:
            array = np.asarray(values)
            if array.shape not in ((), table.shape[:2], table.shape):
                raise InputError(f"{name} has the shape {list(array.shape)}, not [S, A].")
            return array[index[: array.ndim]]

        return cls.from_outcomes(
            *outcomes,
            column(rewards, "rewards"),
            column(terminated, "terminated"),
            start=start,
            num_states=len(table),
            edge_weights=edge_weights,
        )

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.num_states)

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.num_actions)

    @functools.cached_property
    def offered(self) -> np.ndarray:
        """[S, A]: whether each action can be taken in each state."""
        offered = np.zeros((self.num_states, self.num_actions), bool)
        offered[self.state, self.action] = True
        return offered

    @functools.cached_property
    def dead_ends(self) -> np.ndarray:
        """[S]: the states that offer no action, as where a log stops."""
        return np.bincount(self.state, minlength=self.num_states) == 0

    @functools.cached_property
    def graph(self) -> sparse.csr_array:
        """[S, S]: 1 where some action can lead from one state to another."""
        return self._graph_of(self.state != self.next_state)

    @functools.cached_property
    def continuing_graph(self) -> sparse.csr_array:
        """[S, S]: the edges of `graph` that do not end the episode."""
        if not self.terminated.any():
            return self.graph
        return self._graph_of((self.state != self.next_state) & ~self.terminated)

    def reachable(self, origins: ArrayLike | None = None) -> np.ndarray:
        """[S]: the states that an episode can be in before it ends, by default from any start."""
        origins = np.flatnonzero(self.start) if origins is None else origins
        return np.isfinite(csgraph.dijkstra(self.continuing_graph, indices=origins, min_only=True))

    @property
    def state_names(self) -> np.ndarray:
        """[S]: a log's ids, a graph's nodes or a simulator's observations. Or else numbers."""
        return np.arange(self.num_states) if self.state_ids is None else self.state_ids

    def state_of(self, name: Any) -> int:
        """The number of the state with this name, or this observation."""
        if self.layout and not isinstance(name, str):
            number = int(self.layout.find(name, self.observations))
        else:
            number = self._numbers.get(str(name), -1)
        if number < 0:
            first, last = self.state_names[[0, -1]]
            raise InputError(f"{self.name} has no state {name!r}. It has {first} and {last}, say.")
        return number

    @property
    def is_graph(self) -> bool:
        """Whether its actions are a graph's edges, as those of a click-stream are too."""
        return self.edge_weights is not None

    @property
    def has_task(self) -> bool:
        """Whether it has rewards of its own, as Taxi does."""
        return bool(self.reward.any())

    @property
    def has_episodic_task(self) -> bool:
        """Whether it has rewards, and episodes that end before the time limit."""
        return self.has_task and bool(self.terminated.any())

    @functools.cached_property
    def undirected_graph(self) -> sparse.csr_array:
        """[S, S]: 1 where some action leads between two states, either way."""
        return self.graph.maximum(self.graph.T).tocsr()

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the content, by which a run folder knows its MDP."""
        digest = hashlib.sha256()
        for name in ("state", "action", "next_state", "probability", "reward", "terminated"):
            digest.update(getattr(self, name).data)
        for array in (self.start, self.grid, self.visits, self.edge_weights):
            digest.update(b"" if array is None else array.tobytes())
        for ids in (self.state_ids, self.action_ids):
            digest.update(b"" if ids is None else repr(ids.tolist()).encode())
        return digest.hexdigest()[:16]

    def behaviour(self, policy: ArrayLike | None = None) -> np.ndarray:
        """[S, A]: `policy` ([S, A] or [A]) over the offered actions.

        The default is uniform or, in a graph, follows the weights.
        """
        weights = self.offered.astype(float)
        if policy is None and self.edge_weights is not None:
            weights *= self.edge_weights
        if policy is not None:
            shape = weights.shape[1:] if np.ndim(policy) == 1 else weights.shape
            weights *= distribution(policy, shape, "the policy")
        totals = weights.sum(axis=1, keepdims=True)
        if (stuck := ~self.dead_ends & (totals[:, 0] == 0)).any():
            raise InputError(f"the policy takes no action that state {stuck.argmax()} offers.")
        return np.divide(weights, np.where(totals > 0, totals, 1), out=weights)

    @functools.cached_property
    def traffic(self) -> sparse.csr_array:
        """[S, S]: a graph's weights, or else each step's chance, as a mean of both directions."""
        shares = self.behaviour() if self.edge_weights is None else self.edge_weights
        weights = shares[self.state, self.action] * self.probability * ~self.terminated
        flows = sparse.csr_array((weights, (self.state, self.next_state)), (self.num_states,) * 2)
        return (flows + flows.T).tocsr() / 2

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {str(name): number for number, name in enumerate(self.state_names.tolist())}

    def _graph_of(self, rows: np.ndarray) -> sparse.csr_array:
        edges = (self.state[rows], self.next_state[rows])
        return sparse.csr_array((np.ones(rows.sum()), edges), (self.num_states,) * 2).sign()


def distribution(values: ArrayLike, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Checks that `values` has `shape` and holds probabilities along its last axis."""
    array = np.asarray(values, float)
    if array.shape != shape:
        raise InputError(f"{name} must have the shape {list(shape)}, not {list(array.shape)}.")
    if not (array >= 0).all():
        raise InputError(f"a probability in {name} is negative or NaN.")
    totals = array.sum(axis=-1, keepdims=True)
    if len(wrong := np.argwhere(np.abs(totals - 1) > _SUM_TOLERANCE)):
        row = f"row {wrong[0, :-1].tolist()} of " if array.ndim > 1 else ""
        raise InputError(f"rows must sum to 1, but {row}{name} sums to {totals[*wrong[0]]:g}.")
    return array / totals


def _checked_columns(*columns: ArrayLike) -> list[np.ndarray]:
    try:
        *indices, probability, reward, terminated = map(np.ravel, np.broadcast_arrays(*columns))
    except ValueError as error:
        raise InputError("the columns of the outcomes differ in length.") from error
    if not probability.size:
        raise InputError("the MDP is empty: it has no transitions.")
    for name, column in zip(("state", "action", "next_state"), indices, strict=True):
        if column.dtype.kind not in "iu" or not 0 <= column.min() <= column.max() < 2**31:
            raise InputError(f"every {name} must be a whole number from 0 to 2**31 - 1.")
    if not (probability >= 0).all():
        raise InputError("a probability is negative or NaN.")
    if not np.isfinite(reward).all():
        raise InputError(
            f"a reward in state {indices[0][np.isfinite(reward).argmin()]} is NaN or infinite."
        )
    return [
        *(column.astype(np.int32) for column in indices),
        probability.astype(np.float64),
        reward.astype(np.float32),
        terminated.astype(bool),
    ]

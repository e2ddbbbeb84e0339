"""What options were made for, and whether another environment is the same place."""

import contextlib
import dataclasses
import functools
import hashlib
from typing import Any, Self

import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.core.nested_spaces import space_kind
from jaxvps.core.spaces import Discrete, Space
from jaxvps.envs.files.maps import grid_mdp
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.options.same_map import agree, lies_within, reordered

_OUTCOMES = ("state", "action", "next_state", "probability", "reward", "terminated")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Domain:
    """The states and actions of an environment, and as much of its map as it shows."""

    action_ids: np.ndarray  # [A]
    state_ids: np.ndarray | None = None  # [S], or None where observations are arrays.
    shape: tuple[int, ...] = ()  # Of such an array.
    logged: bool = False  # A log may show only a part, so its ids say which.
    grid: np.ndarray | None = None  # [H, W]: a map's free cells.
    outcomes: dict[str, np.ndarray] | None = None  # A table's columns, unless `grid` gives them.
    game: str = ""
    bounds: np.ndarray | None = None  # [2, ...]: of observations that are arrays, as declared.
    layout: Layout | None = None  # Of the user's own observations.
    observations: np.ndarray | None = None  # [S, n]: those of a tabulated simulator's states.
    is_graph: bool = False  # Its actions only count a node's neighbours.

    @classmethod
    def of(cls, source: Domain | FiniteMDP | Problem) -> Domain:
        if isinstance(source, Domain):
            return source
        if isinstance(source, FiniteMDP):
            return cls._of_table(source)
        if source.is_finite:
            return cls._of_table(source.mdp)
        game = source.name if source.is_game else ""
        domain = cls.of_spaces(source.observation_space, source.action_space, source.floor, game)
        if source.log:
            domain = cls(np.unique(source.log.actions), shape=domain.shape, logged=True)
        return dataclasses.replace(domain, layout=source.layout)

    @classmethod
    def of_spaces(
        cls,
        observations: Space,
        actions: Space,
        shown: Any = None,
        game: str = "",
        first: tuple[int, int] = (0, 0),
    ) -> Domain:
        """For a simulator, which may have `shown` a table or a floor.

        `first` has the numbers of its first state and its first action.
        """
        if not isinstance(actions, Discrete):
            raise InputError("options choose among discrete actions, and these are continuous.")
        action_ids = first[1] + np.arange(actions.size)
        if not isinstance(observations, Discrete):
            grid = shown.grid if hasattr(shown, "survey") else None
            bounds = np.array(observations, np.float32)
            return cls(action_ids, shape=observations.shape, grid=grid, game=game, bounds=bounds)
        if isinstance(shown, FiniteMDP) and shown.offered.shape == (*observations, *actions):
            return cls._of_table(shown)
        return cls(action_ids, first[0] + np.arange(observations.size))

    @classmethod
    def _of_table(cls, mdp: FiniteMDP) -> Domain:
        action_ids = np.arange(mdp.num_actions) if mdp.action_ids is None else mdp.action_ids
        outcomes = {name: getattr(mdp, name) for name in _OUTCOMES} if mdp.grid is None else None
        logged = mdp.visits is not None and not mdp.is_graph
        more = {name: getattr(mdp, name) for name in ("layout", "observations", "is_graph")}
        return cls(action_ids, mdp.state_names, (), logged, mdp.grid, outcomes, **more)

    @property
    def num_states(self) -> int:
        return 0 if self.state_ids is None else len(self.state_ids)

    def arrays(self) -> dict[str, Any]:
        """What `from_arrays` reads."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        fields["layout"] = self.layout and self.layout.text
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        scalars = {name: arrays[name].item() for name in ("logged", "game", "is_graph")}
        scalars["shape"] = tuple(map(int, arrays["shape"]))
        scalars["layout"] = Layout.stored(arrays.get("layout", ""))
        return cls(**arrays | scalars)

    def __hash__(self) -> int:  # By content, so that compiled code serves a second set of options.
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Domain) and self._digest == other._digest

    def __str__(self) -> str:
        seen = f"observations of the shape {list(self.shape)}"
        seen = seen if self.state_ids is None else f"{len(self.state_ids):,} numbered states"
        if self.is_graph:
            return f"a graph of {self.num_states:,} nodes"
        return f"{seen} and {len(self.action_ids)} actions"

    def positions_in(self, other: Domain) -> tuple[np.ndarray, np.ndarray]:
        """Each state's and action's index in `other`, or -1. Raises if that is another place.

        A log is matched by its ids, and all else by position.
        """
        if self.layout and other.layout and self.layout.outline != other.layout.outline:
            raise InputError(
                f"these options are for {self.layout.outline}, and the environment has "
                f"{other.layout.outline}."
            )
        by_id = self.logged or other.logged
        sizes = [(len(each.action_ids), each.num_states) for each in (self, other)]
        kinds = [(each.shape, each.state_ids is None, each.is_graph) for each in (self, other)]
        if self.is_graph and other.is_graph and sizes[0] != sizes[1]:
            raise InputError("these options were made for another graph, or its other direction.")
        if kinds[0] != kinds[1] or (sizes[0] != sizes[1] and not by_id):
            raise InputError(f"these options are for {self}, and the environment has {other}.")
        if self.game and other.game and self.game != other.game:
            raise InputError(f"these options are for {self.game}, not {other.game}.")
        states, actions = self._positions(other)
        if not other.logged or (actions < 0).all():
            _refuse_missing("action", self.action_ids[actions < 0], other.action_ids)
        if self.state_ids is not None and (states < 0).any() and not other.logged:
            _refuse_missing("state", self.state_ids[self._entered & (states < 0)], other.state_ids)
        if not self._has_map_of(other, states, actions):
            raise InputError(
                "these options were made for another map, or another transition table, than the "
                "environment's. Discover options in this one."
            )
        if self.bounds is not None and other.bounds is not None:
            _refuse_other_bounds(self.bounds, other.bounds)
        return states, actions

    def as_simulator(self) -> Domain:
        """For a table that was counted in a simulator: the spaces of that simulator."""
        assert self.layout
        is_box = space_kind(self.layout.space) == "Box"
        shape = self.layout.space.shape if is_box else self.layout.bounds.shape[1:]
        bounds = self.layout.bounds.reshape(2, *shape)
        return Domain(self.action_ids, shape=shape, layout=self.layout, bounds=bounds)

    def _positions(self, other: Domain) -> tuple[np.ndarray, np.ndarray]:
        def locate(ids: Any, among: Any, may_shift: bool) -> np.ndarray:
            if ids is None:
                return np.zeros(0, int)
            if not (self.logged or other.logged) or np.array_equal(ids, among):
                return np.arange(len(ids))
            return _by_id(ids, among, may_shift and self.logged != other.logged)

        is_numbering = not (self._ends_in_minus_one or other._ends_in_minus_one)
        states = locate(self.state_ids, other.state_ids, is_numbering)
        return states, locate(self.action_ids, other.action_ids, True)

    @property
    def _entered(self) -> np.ndarray:
        """[S]: all states but those that only follow an episode's end, and may be placeholders."""
        if not (table := self._table):
            return np.ones(self.num_states, bool)
        entered = np.union1d(table.state, table.next_state[~table.terminated])
        return np.isin(np.arange(self.num_states), entered)

    @property
    def _ends_in_minus_one(self) -> bool:
        ids = self.state_ids if self.logged else None
        return ids is not None and -1 in map(_plain, ids[~self._entered].tolist())

    def _has_map_of(self, other: Domain, states: np.ndarray, actions: np.ndarray) -> bool:
        if self.grid is not None and other.grid is not None:
            if np.array_equal(self.grid, other.grid):
                return True
            if self.state_ids is None:  # For a table, a border of walls may be all that differs.
                return False
        if not ((own := self._table) and (theirs := other._table)):
            return True
        if all(np.array_equal(getattr(own, name), getattr(theirs, name)) for name in _OUTCOMES):
            return True
        if reordered(own, theirs, states, actions):
            return False
        forth = lies_within(own, theirs, states, self.logged, other.logged and actions)
        back_states, back_actions = other._positions(self)
        back = lies_within(theirs, own, back_states, other.logged, self.logged and back_actions)
        if self.logged or other.logged:
            return (self.logged and forth) or (other.logged and back)
        return forth and back and agree(own, theirs)

    @property
    def _table(self) -> FiniteMDP | None:
        if self.state_ids is None:
            return None
        if self.outcomes is None:
            return None if self.grid is None else grid_mdp(self.grid)
        sizes = len(self.state_ids), len(self.action_ids)
        return FiniteMDP(*sizes, **self.outcomes, start=np.zeros(0))  # type: ignore[arg-type]

    @functools.cached_property
    def _digest(self) -> bytes:
        arrays = self.arrays()
        parts = map(np.asarray, (*arrays.pop("outcomes", {}).values(), *arrays.values()))
        contents = (
            b"%a" % p.tolist() if p.dtype == object else b"%a%b" % (p.shape, p.tobytes())
            for p in parts
        )
        return hashlib.sha256(b"".join(contents)).digest()


def _by_id(ids: np.ndarray, among: np.ndarray, may_shift: bool) -> np.ndarray:
    """Each id's index in `among`, or -1. The number 7 may be written "7", "07" or 7.0."""
    keys, known = (list(map(_plain, each.tolist())) for each in (ids, among))
    numbers, others = ([key for key in each if isinstance(key, int)] for each in (keys, known))
    if len(set(keys)) < len(keys):  # "7" beside "07": then the spelling is what tells them apart.
        keys, known = (list(map(str, each.tolist())) for each in (ids, among))
    elif may_shift and len(numbers) == len(others) and _is_range(numbers) and _is_range(others):
        shift = min(others) - min(numbers)  # All of them are there, from another first number.
        keys = [key + shift if isinstance(key, int) else key for key in keys]
    index = {key: position for position, key in enumerate(known)}
    return np.array([index.get(key, -1) for key in keys], int)


def _is_range(numbers: list[int]) -> bool:
    return bool(numbers) and max(numbers) - min(numbers) + 1 == len(numbers)


def _plain(name: Any) -> Any:
    with contextlib.suppress(ValueError):
        return int(str(name).removesuffix(".0"))
    return str(name)


def _refuse_other_bounds(own: np.ndarray, theirs: np.ndarray) -> None:
    """A bound that either leaves open, with infinity or a huge number, tells nothing."""
    is_set = np.maximum(np.abs(own), np.abs(theirs)) < 1e9
    if not np.allclose(own[is_set], theirs[is_set], rtol=1e-3):
        raise InputError(
            f"these options are for observations with other bounds ({own.min():g} to "
            f"{own.max():g}) than the environment's ({theirs.min():g} to {theirs.max():g})."
        )


def _refuse_missing(role: str, missing: np.ndarray, known: Any) -> None:
    if len(missing):
        raise InputError(
            f"these options were made with the {role} {missing.tolist()[0]!r}, and the "
            f"environment's {role}s are {known[0]} to {known[-1]}."
        )

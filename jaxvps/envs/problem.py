"""A problem: whatever a user's environment, table or log offers, under one type."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.core.simulator import VectorEnv
from jaxvps.core.spaces import Box, Discrete, Space
from jaxvps.envs.files.logs import Log
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError

if TYPE_CHECKING:
    from jaxvps.envs.adapters.atari import Addresses


class Floor(Protocol):
    """A map that a simulator shows as pixels or coordinates. No learner reads it."""

    grid: np.ndarray  # [H, W]: the free cells.
    task: Any  # A `FloorTask`.

    def survey(self) -> tuple[np.ndarray, Any]:
        """The free squares [H, W] of a picture of the map, and an observation in each."""

    def place(self, state: Any) -> Any:
        """A number for the cell that the agent is in."""


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """What `resolve` makes of an environment's name, a file or an object.

    It has any of a transition table, a simulator and a log. Asking for one that it lacks raises
    an `InputError` that says so.
    """

    name: str
    identify: Callable[[], str] = str  # Left empty where the name says everything.
    tabulate: Callable[[], FiniteMDP] | None = None
    simulator: Callable[..., VectorEnv] | None = None  # Takes num_envs, seed and the options.
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    log: Log | None = None
    is_table: bool = False  # Its simulator only steps its table.
    has_floor: bool = False
    is_game: bool = False
    addresses: Addresses | None = None
    aliases: tuple[str, ...] = ()  # What a run folder of format 1 may call it.
    recording: np.ndarray | None = None  # Actions, along whose states a learner's walks begin.
    count: Callable[[int, int], FiniteMDP] | None = None  # A table by stepping: the budget, a seed.

    @property
    def is_finite(self) -> bool:
        """Whether it has a transition table."""
        return self.tabulate is not None

    @functools.cached_property
    def mdp(self) -> FiniteMDP:
        """The transition table."""
        if self.tabulate:
            return self.tabulate()
        lack = "states that are not discrete" if self.log else "no transition table"
        raise InputError(f"{self.name} has {lack}, so it is not a finite MDP.")

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the content, by which a run folder knows it."""
        return self.identify()

    def simulate(self, num_envs: int, seed: int = 0) -> VectorEnv:
        """Copies of the environment, to be stepped from compiled code."""
        if self.simulator is None:
            raise InputError(
                f"this job takes steps, and the log {self.name} has no simulator: "
                "its states are not discrete."
            )
        return self.simulator(num_envs, seed, **self.options)

    def configured(self, **options: Any) -> Self:
        """A copy whose simulator has those of `options` that it takes."""
        taken = {name: options[name] for name in self.options if name in options}
        return dataclasses.replace(self, options={**self.options, **taken}) if taken else self

    @property
    def observation_space(self) -> Space:
        """`Discrete(size)` or `Box(low, high)`."""
        return self._spaces[0]

    @property
    def action_space(self) -> Space:
        """Likewise."""
        return self._spaces[1]

    @property
    def layout(self) -> Layout | None:
        """The user's own observation space, where learners see it flattened."""
        if self.log or self.is_table:
            return self.log.layout if self.log else None
        return self._one_copy.layout

    def coordinates(self, observations: Any) -> tuple[np.ndarray, list[str]]:
        """[N, 2] to draw vectors [N, ...] at, with the two names. One number is drawn over time."""
        vectors = np.reshape(observations, (len(observations), -1))
        points, names = vectors[:, :2], ["Coordinate 0", "Coordinate 1"][: vectors.shape[1]]
        if self.layout:
            points, names = self.layout.coordinates(vectors)
        return np.c_[points, np.arange(len(points))][:, :2], [*names, "Step"][:2]

    @property
    def floor(self) -> Floor | None:
        """The map under pixels or coordinates, for figures and measures of coverage."""
        return self._one_copy.env if self.has_floor else None  # type: ignore[attr-defined]

    @functools.cached_property
    def _one_copy(self) -> VectorEnv:
        return self.simulate(1)

    @functools.cached_property
    def _spaces(self) -> tuple[Space, Space]:
        if self.simulator or not self.log:
            return self._one_copy.observation_space, self._one_copy.action_space
        states, actions = self.log.states, self.log.actions
        is_numbered = actions.ndim == 1 and actions.dtype.kind in "iuU"
        action_space = Discrete(len(np.unique(actions))) if is_numbered else _bounds(actions)
        return _bounds(states), action_space


def _bounds(rows: np.ndarray) -> Box:
    return Box(np.asarray(rows.min(axis=0)), np.asarray(rows.max(axis=0)))

"""The half of a round that runs on the host: extend the atlas, and discover options on it."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxvps.core.spaces import Discrete, Space
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.exploration.atlas import Atlas, Moves
from jaxvps.exploration.behaviour import Guide
from jaxvps.exploration.routes import routes
from jaxvps.exploration.settings import GuideSettings
from jaxvps.options.base import Options
from jaxvps.options.landmarks import LandmarkOptions
from jaxvps.options.option_set import OptionSet
from jaxvps.options.rule import OptionStep

_LAST_GAMMA = 0.9999  # The options that are handed out go to their peaks, however far.


class Round(NamedTuple):
    """What a method discovers options from."""

    model: FiniteMDP  # Over the L landmarks.
    observations: np.ndarray  # [L, ...]
    points: np.ndarray  # [L, D]: in steps, roughly.
    embed: Callable[[np.ndarray], np.ndarray]  # From other observations to such points.
    memory: Any  # What the method kept from the round before.
    seed: int
    settings: GuideSettings

    @property
    def generator(self) -> np.random.Generator:
        """New draws in each round, since the count of moves has grown."""
        return np.random.default_rng([self.seed, np.asarray(self.model.visits).sum()])


class Proposal(NamedTuple):
    potentials: np.ndarray | None = None  # [K, L], for the planner to climb,
    policy: np.ndarray | None = None  # or else [K, L] actions, which end only by chance.
    memory: Any = None


@dataclasses.dataclass(frozen=True)
class Explorer:
    """A way to explore. Without `propose` it has no options, and only wanders."""

    propose: Callable[[Round], Proposal] | None = None
    # The first memory, from the points' width, the number of actions, the settings and a seed.
    start: Callable[[int, int, GuideSettings, int], Any] = lambda *_: None
    repeats: bool = True  # Whether it wanders by ez-greedy.


class Knowledge(NamedTuple):
    """All that lasts from one round to the next."""

    atlas: Atlas
    memory: Any
    potentials: np.ndarray  # [K, L]
    tables: OptionStep  # [L, K]


@dataclasses.dataclass(frozen=True)
class Rounds:
    explorer: Explorer
    observation_space: Space
    num_actions: int
    settings: GuideSettings
    seed: int

    @classmethod
    def of(cls, problem: Problem, explorer: Explorer, settings: GuideSettings, seed: int) -> Rounds:
        if not isinstance(actions := problem.action_space, Discrete):
            raise InputError(
                f"options need discrete actions, and {problem.name} has continuous ones."
            )
        return cls(explorer, problem.observation_space, actions.size, settings, seed)

    def start(self) -> Knowledge:
        settings = self.settings
        atlas = Atlas.blank(self.observation_space, self.num_actions, settings.landmarks, self.seed)
        capacity, width = atlas.points.shape
        memory = self.explorer.start(width, self.num_actions, settings, self.seed)
        none = np.zeros((settings.explore_options * bool(self.explorer.propose), capacity), "f")
        return Knowledge(atlas, memory, none, _tables(none.astype(int), none == 0, capacity, 1))

    def learn(self, known: Knowledge, moves: Moves) -> Knowledge:
        if not len(moves.action):
            return known
        atlas = known.atlas.extended(moves, self.settings.spacing)
        if self.explorer.propose is None:
            return known._replace(atlas=atlas)
        model, observations = atlas.model(self.num_actions), atlas.observations
        if isinstance(self.observation_space, Discrete):
            observations = observations.astype(int)
        points, capacity = atlas.points[: atlas.size], len(atlas.points)
        potentials, policy, memory = self.explorer.propose(
            Round(
                model,
                observations,
                points,
                atlas.metric.points,
                known.memory,
                self.seed,
                self.settings,
            )
        )
        known = Knowledge(atlas, memory, np.zeros_like(known.potentials), known.tables)
        if potentials is None:
            assert policy is not None
            policy = np.broadcast_to(policy, (len(known.potentials), atlas.size))
            tables = _tables(
                policy, np.zeros(policy.shape, bool), capacity, self.settings.option_length
            )
            return known._replace(tables=tables)
        potentials = potentials - potentials.min(axis=1, keepdims=True)
        potentials /= np.maximum(potentials.max(axis=1, keepdims=True), 1e-30)
        known.potentials[:, : atlas.size] = potentials
        return known._replace(tables=self._planned(known, model, self.settings.option_gamma))

    def guide(self, known: Knowledge) -> Guide:
        settings, options = (
            self.settings,
            self._options(known, known.tables, len(known.atlas.points)),
        )
        numbers = (
            np.bool(self.explorer.repeats),
            np.int32(settings.wander),
            np.float32(settings.option_noise),
        )
        untried = (known.atlas.visits(self.num_actions) == 0) & self.explorer.repeats
        return Guide(options, untried, *numbers)

    def last_options(self, known: Knowledge) -> Options:
        """The options to keep. Those of a round prefer a near goal, which makes exploring quick."""
        tables = known.tables
        if known.potentials.any():
            tables = self._planned(known, known.atlas.model(self.num_actions), _LAST_GAMMA)
        size = int(known.atlas.size)
        if not isinstance(self.observation_space, Discrete):
            return jax.device_put(self._options(known, tables, size))
        # The landmark of each state. One that has none gets a row in which every option has ended.
        rows = np.full(self.observation_space.size, size)
        rows[known.atlas.observations.astype(int)] = np.arange(size)
        columns = zip((*tables, known.potentials.T), (0, 1, False, 0), strict=True)
        padded = (np.insert(table[:size], size, ended, axis=0) for table, ended in columns)
        return OptionSet(*(table[rows].T for table in padded))

    def _planned(self, known: Knowledge, model: FiniteMDP, gamma: float) -> OptionStep:
        length, potentials = self.settings.option_length, known.potentials[:, : model.num_states]
        return _tables(*routes(model, potentials, gamma), len(known.atlas.points), length)

    def _options(self, known: Knowledge, tables: OptionStep, rows: int) -> LandmarkOptions:
        atlas, tables = known.atlas, jax.tree.map(lambda table: table[:rows], tables)
        embedding, size = atlas.metric.embedding, np.int32(atlas.size)
        points, potentials = atlas.points[:rows], known.potentials.T[:rows]
        return LandmarkOptions(embedding, points, size, tables, potentials, self.num_actions)


def _tables(policy: np.ndarray, arrived: np.ndarray, capacity: int, length: float) -> OptionStep:
    """[capacity, K], from [K, L]."""
    tables = policy.astype(np.int32), np.where(arrived, 1, np.float32(1 / length)), ~arrived
    return OptionStep(
        *(np.pad(table.T, ((0, capacity - table.shape[1]), (0, 0))) for table in tables)
    )

"""Exploring with no reward: rounds of collecting with options, and discovering them anew."""

import functools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import xla
from jaxvps.core.collect import Position, move
from jaxvps.core.replay import Replay, add_step, empty_replay
from jaxvps.core.sampling import Stream
from jaxvps.core.simulator import VectorEnv
from jaxvps.core.tracing import derive_key
from jaxvps.envs.problem import Floor, Problem
from jaxvps.errors import InputError, by_step
from jaxvps.exploration.atlas import Moves
from jaxvps.exploration.behaviour import NO_OPTION, Course, Guide, steer
from jaxvps.exploration.rounds import Explorer, Knowledge, Rounds
from jaxvps.exploration.settings import LONGEST_ROUND, ExploreSettings
from jaxvps.networks.embedding import joined

_RESET, _MOVES = 40, 41  # Streams.


class Step(NamedTuple):
    """A time step of every copy, as [T, E, ...]."""

    observation: Any
    remainder: Any  # What float32 rounded away from a finer observation.
    first: Any
    terminated: Any
    cell: Any  # Of the problem's floor, for evaluation only.
    action: Any  # Taken after it. The last row has none yet.
    wanders: Any  # Whether no option chose that action.

    @property
    def exact(self) -> np.ndarray:
        return joined(self.observation, self.remainder)


class Journey(NamedTuple):
    position: Position
    known: Knowledge
    time: Any  # Moves of each copy, resets included.
    steps: Any  # The environments' own, over all copies.


class Expedition:
    """Steps the copies of an environment, a round at a time."""

    def __init__(self, env: VectorEnv, rounds: Rounds, floor: Floor | None = None) -> None:
        self.env, self.rounds, self.floor = env, rounds, floor
        self._episodes_are_live = True

    @classmethod
    def of(
        cls, problem: Problem, explorer: Explorer, settings: ExploreSettings, seed: int
    ) -> Expedition:
        env = problem.simulate(settings.num_envs, seed)
        return cls(env, Rounds.of(problem, explorer, settings, seed), problem.floor)

    def start(self) -> Journey:
        self._episodes_are_live = self.env.pure  # A checkpoint cannot bring back an emulator's.
        position = _reset(self.env, self.rounds.seed, 0)
        self._raise_errors(np.zeros(1, int), position.now.observation[None])
        return Journey(position, self.rounds.start(), np.int64(0), np.int64(0))

    def rounds_until(self, journey: Journey, stop: int) -> Iterator[tuple[Journey, Step]]:
        """The journey after each round, and that round's steps, until a move would pass `stop`."""
        position, known, time, steps = journey
        if time and not self._episodes_are_live:
            position = _reset(self.env, self.rounds.seed, int(time))
        self._episodes_are_live = True
        while steps + self.env.num_envs <= stop:
            end = min(self.rounds.settings.round_end(int(steps) + self.env.num_envs - 1), stop)
            stream, guide = Stream.of(self.rounds.seed, _MOVES, int(time)), self.rounds.guide(known)
            position, replay = _collect(
                self.env, self.floor, guide, stream, position, end - int(steps)
            )
            rows = jax.tree.map(
                operator.itemgetter(slice(int(replay.added))), jax.device_get(replay.steps)
            )
            self._raise_errors(
                steps + np.cumsum([0, *(~rows.first[1:]).sum(axis=1)]), rows.observation
            )
            moves = Moves.of(rows.exact, rows.action, rows.first, rows.terminated)
            time, steps = time + len(rows.first) - 1, steps + len(moves.action)
            known = self.rounds.learn(known, moves)
            yield Journey(position, known, time, steps), rows

    def _raise_errors(self, steps: np.ndarray, observations: Any) -> None:
        """For `observations` [T, E, ...], and the steps [T] that had been taken by each row."""
        with by_step(steps[-1]):
            self.env.raise_errors()
        is_finite = np.isfinite(observations).reshape(len(steps), -1).all(axis=1)
        with by_step(steps[is_finite.argmin()]):
            if not is_finite.all():
                raise InputError("the environment gave an observation that is NaN or infinite.")


@functools.partial(xla.jit, static_argnums=0)
def _reset(env: VectorEnv, seed: int, time: int) -> Position:
    state, now = env.reset(derive_key(seed, _RESET, time))
    return Position(state, now, Course.blank(now))


@functools.partial(xla.jit, static_argnums=(0, 1))
def _collect(
    env: VectorEnv,
    floor: Floor | None,
    guide: Guide,
    streams: Stream,
    position: Position,
    allowed: jax.Array,
) -> tuple[Position, Replay]:
    """Moves while the replay has room, and the steps stay within `allowed`."""

    def row(position: Position, action: jax.Array, course: Course) -> Step:
        state, now, _ = position
        cell = jax.vmap(floor.place)(state.inner) if floor else None
        ends, wanders = (now.first, now.terminated), course.option == NO_OPTION
        return Step(now.observation, now.info.get("remainder"), *ends, cell, action, wanders)

    def behave(stream: Stream, position: Position) -> tuple[jax.Array, Any, Step]:
        guide, course = position.memory
        action, guide, course = steer(guide, stream, position.now, course)
        return action, (guide, course), row(position, action, course)

    def step(carry: Any) -> Any:
        position, replay, steps = carry
        stream = streams.branch(replay.added)
        position, (record, after) = move(
            env, behave, position, stream.branch(0), stream.branch(1).key()
        )
        return position, add_step(replay, record), steps + jnp.sum(~after.first)

    def goes_on(carry: Any) -> jax.Array:
        _, replay, steps = carry
        return (replay.added < replay.capacity - 1) & (steps + env.num_envs <= allowed)

    def last_row(position: Position) -> Step:
        return row(position, position.memory.action, position.memory)

    replay = empty_replay(last_row(position), -(-LONGEST_ROUND // env.num_envs) + 1)
    start = position._replace(memory=(guide, position.memory)), replay, jnp.int32(0)
    position, replay, _ = jax.lax.while_loop(goes_on, step, start)
    position = position._replace(memory=position.memory[1])
    return position, add_step(replay, last_row(position))

"""A walk that tries every move of a discrete environment, by stepping and resetting alone.

It heads for the nearest state that it owes a try. Distances to those are solved for now and then,
and in between each step corrects its own, as in LRTA* (Korf, 1990). The loop is plain Python with
little in it, since a simple environment's own step takes only microseconds.
"""

import math
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.core.layout import Layout
from jaxvps.envs.adapters.from_gymnasium import allowed_actions, check_step, checked_reset
from jaxvps.errors import InputError

_MOST_NUMBERS = 1024  # In one observation.
_MOST_TURNS = 50_000  # Between two solutions for the distances.
_PATIENCE = 20  # Steps for each state, without any that was owed, after which the walk gives up.
_STEPS_PER_STATE = 4  # After so many, it ends an episode by itself.
_RESET_COST = 10  # In steps. Many environments take far longer to reset than to step.
_RESETS_PER_START, _LEAST_RESETS = 10, 100


class Trail(NamedTuple):
    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    terminated: np.ndarray
    reward: np.ndarray


class Surveyor:
    """States are numbered as they are met."""

    def __init__(self, env: Any, name: str, most_states: int, seed: int) -> None:
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise InputError(f"{name} is not a finite MDP: its actions are {env.action_space}.")
        self.env, self.name, self.most_states, self.seed = env, name, most_states, seed
        self.layout = Layout.of(env.observation_space)
        if self.layout.width > _MOST_NUMBERS:
            raise self._not_finite(f"each has over {_MOST_NUMBERS:,} numbers")
        self.first_action, self.num_actions = int(env.action_space.start), int(env.action_space.n)
        self.numbers: dict[tuple[int, ...], int] = {}
        self.starts: list[int] = []
        self.time_limit = 0
        # For each state. It has no actions until an episode has gone on from it.
        self._actions: list[list[int]] = []
        self._owed: list[list[int]] = []
        self._exits: list[dict[int, int]] = []  # A next state, and an action that has led there.
        self._distance: list[float] = []
        self._edges = array("i")  # Each one's head and tail.
        self._actions_taken, self._arrivals, self._rewards = array("i"), array("i"), array("f")
        self._beginnings, self._terminations = array("i"), array("i")  # Steps' numbers.
        self._is_masked = env.has_wrapper_attr("action_masks")
        self._has_fractions = "float" in self.layout.text
        self._first_tries, self._state = 1, -1

    def try_moves(self, tries: Any, budget: int) -> Iterator[int]:
        """Walks until each move has had its `tries`, a number or [S, A]. Yields its steps."""
        self._first_tries = int(np.max(tries))
        lacking = (tries - self.tries()).tolist()
        for owed, actions, lacks in zip(self._owed, self._actions, lacking, strict=True):
            owed[:] = [each for turn in range(max(lacks)) for each in actions if turn < lacks[each]]
        if not self.starts:
            self._check_interface()
        idle = 0
        while self.spent < budget and idle < _PATIENCE * max(len(self.numbers), 1000):
            if not self._plan() and not self._sample_starts():
                return
            # What lasts for an episode, such as a key, shows only across many of them.
            if self.steps - self._beginnings[-1] > _STEPS_PER_STATE * len(self.numbers) + 100:
                self._state = self._restart()
            # Planning costs about a microsecond for every few edges.
            turns = min(
                100 + len(self._edges) // 6, _MOST_TURNS, -(-(budget - self.spent) // _RESET_COST)
            )
            idle = 0 if self._walk(turns) else idle + turns
            yield self.steps

    @property
    def steps(self) -> int:
        return len(self._arrivals)

    @property
    def spent(self) -> int:
        """Of the budget."""
        return self.steps + _RESET_COST * len(self.starts)

    def episode_lengths(self) -> np.ndarray:
        """Of those that terminated."""
        ends, beginnings = np.array(self._terminations), np.array(self._beginnings)
        return ends + 1 - beginnings[beginnings.searchsorted(ends, "right") - 1]

    def trail(self) -> Trail:
        arrivals, terminated = np.array(self._arrivals), np.zeros(self.steps, bool)
        states = np.append(np.roll(arrivals, 1), np.int32(0))
        states[self._beginnings], terminated[self._terminations] = self.starts, True
        actions, rewards = np.array(self._actions_taken), np.array(self._rewards)
        return Trail(states[:-1], actions, arrivals, terminated, rewards)

    def tries(self) -> np.ndarray:
        """[S, A]"""
        moves = self._moves(self.trail())
        return np.bincount(moves, minlength=len(self.numbers) * self.num_actions).reshape(
            -1, self.num_actions
        )

    def varies(self) -> np.ndarray:
        """[S, A]: whether a move has had two outcomes."""
        trail, last = self.trail(), np.zeros((len(self.numbers), self.num_actions), int)
        moves, outcomes = self._moves(trail), 2 * trail.next_state + trail.terminated
        last.flat[moves] = outcomes
        return np.bincount(moves, last.flat[moves] != outcomes, last.size).reshape(last.shape) > 0

    def allowed(self) -> tuple[list[int], list[int]]:
        """The state and the action of each move that the environment offers."""
        states = [state for state, actions in enumerate(self._actions) for _ in actions]
        return states, [action for actions in self._actions for action in actions]

    def _moves(self, trail: Trail) -> np.ndarray:
        return trail.state.astype(np.int64) * self.num_actions + trail.action

    def _walk(self, turns: int) -> bool:
        """Takes steps, and resets where nothing is left. Returns whether any step was owed."""
        step, first, key, numbers = self.env.step, self.first_action, self.layout.key, self.numbers
        owed, exits, distance = self._owed, self._exits, self._distance
        state, has_paid = self._state, False
        actions, arrivals, rewards = self._actions_taken, self._arrivals, self._rewards
        for _ in range(turns):
            ways = exits[state]
            if debts := owed[state]:
                action, has_paid = debts.pop(), True
            else:
                least = math.inf
                for other in ways:
                    if distance[other] < least:
                        least, action = distance[other], ways[other]
                if least == math.inf:
                    state = self._restart()
                    continue
                distance[state] = least + 1
            observation, reward, terminated, truncated, info = step(first + action)
            if (after := numbers.get(key(observation))) is None:
                after = self._number(observation)
            if not (after in ways or after == state or terminated):
                ways[after] = action
                self._edges.extend((after, state))
                if not self._actions[after]:
                    self._enter(after, info)
            actions.append(action)
            arrivals.append(state := after)
            rewards.append(reward)
            if terminated or truncated:
                state = self._end_episode(terminated)
        self._state = state
        return has_paid

    def _end_episode(self, terminated: bool) -> int:
        if terminated:
            self._terminations.append(self.steps - 1)
        else:
            self.time_limit = max(self.time_limit, self.steps - self._beginnings[-1])
        return self._restart()

    def _plan(self) -> bool:
        """Solves for the distances. Returns whether any try is owed."""
        size, goals = len(self.numbers), [at for at, owed in enumerate(self._owed) if owed]
        if goals:
            heads, tails = np.array(self._edges, np.int32).reshape(-1, 2).T
            backwards = sparse.csr_array((np.ones(len(heads)), (heads, tails)), (size, size))
            self._distance = csgraph.dijkstra(backwards, indices=goals, min_only=True).tolist()
        return bool(goals)

    def _sample_starts(self) -> bool:
        """Resets until it knows where episodes begin. Returns whether that met a new state."""
        count = _LEAST_RESETS + _RESETS_PER_START * len(set(self.starts)) - len(self.starts)
        for _ in range(count):
            self._state = self._restart()
        return count > 0

    def _check_interface(self) -> None:
        """The loop leaves out the checks of one `reset` and `step`, so they are made here."""
        self.layout.checked_parts(checked_reset(self.env, self.seed))
        allowed = allowed_actions(self.env, self.env.reset(seed=self.seed)[1])
        result = self.env.step(self.first_action + int(allowed.argmax()))
        check_step(result)
        if np.ndim(result[1]):
            self.env = gymnasium.wrappers.TransformReward(self.env, np.squeeze)  # type: ignore[arg-type]
        self._state = self._restart()

    def _restart(self) -> int:
        observation, info = self.env.reset()
        if not self._actions[state := self._number(observation)]:
            self._enter(state, info)
        self.starts.append(state)
        self._beginnings.append(self.steps)
        return state

    def _number(self, observation: Any) -> int:
        if (key := self.layout.key(observation)) in self.numbers:
            return self.numbers[key]
        if (state := len(self.numbers)) == self.most_states:
            raise InputError(
                f"{self.name} has too many states to tabulate: over {state:,}. Leave a clock "
                "or noise out of its observations, or use it as a simulator."
            )
        if self._has_fractions and any(number % 1 for number in key):
            raise self._not_finite(f"one is {observation!r:.80}")
        self.numbers[key] = state
        self._actions.append([])
        self._owed.append([])
        self._exits.append({})
        self._distance.append(0)
        return state

    def _enter(self, state: int, info: dict[str, Any]) -> None:
        actions = list(range(self.num_actions))
        if self._is_masked or "action_mask" in info:
            actions = np.flatnonzero(allowed_actions(self.env, info)).tolist()
        self._actions[state], self._distance[state] = actions, 0
        self._owed[state] = actions * self._first_tries

    def _not_finite(self, reason: str) -> InputError:
        return InputError(
            f"{self.name} has no transition table, and its observations are not discrete states: "
            f"{reason}. So it is not a finite MDP."
        )

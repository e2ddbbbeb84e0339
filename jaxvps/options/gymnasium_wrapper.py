"""Options as extra actions of a Gymnasium environment."""

import dataclasses
from typing import Any

import gymnasium
import numpy as np

from jaxvps.core.layout import Layout
from jaxvps.core.settings import FRACTION, checked
from jaxvps.core.spaces import convert_space
from jaxvps.envs.adapters.from_gymnasium import allowed_actions, state_index
from jaxvps.envs.adapters.tables import shown_map
from jaxvps.errors import InputError
from jaxvps.options.base import Options
from jaxvps.options.domain import Domain
from jaxvps.options.option_set import OptionSet
from jaxvps.options.rule import OptionStep, menu, run_on_host

_MOST_MENUS = 10_000


class GymnasiumOptions(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Action A + k runs option k until it ends. One that is not offered takes a single step.

    The reward is the sum along the way, discounted by `gamma`. `info` holds the `duration` in
    primitive steps, the `discount` (`gamma ** duration`) to put on the next state's value, the
    `undiscounted_reward`, and the next `action_mask`, which includes the environment's own.
    """

    def __init__(self, env: gymnasium.Env, options: Options, gamma: float = 0.99) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, options=options, gamma=gamma, _disable_deepcopy=True
        )
        super().__init__(env)
        self.gamma = checked("gamma", gamma, float, FRACTION)
        domain = _domain(env)
        self._options = options.fitted_to(domain)
        self.action_space = gymnasium.spaces.Discrete(len(domain.action_ids) + len(options))
        self._first_action = int(getattr(env.action_space, "start", 0))
        self._is_numbered = domain.state_ids is not None
        self._layout = domain.layout
        is_finite = isinstance(options, OptionSet)
        self._states = Layout.of(env.observation_space) if is_finite else None
        self._menus: dict[tuple[Any, bytes], OptionStep] = {}  # Making one costs as much as a step.
        self._endings: np.random.Generator | None = None
        self._now: OptionStep | None = None
        self._tally = (0, 0.0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_menus": {}, "_tally": (0, 0.0)}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._endings = np.random.default_rng([seed, 1])
        self._now = self._menu(observation, info)
        return observation, info | {"action_mask": self.action_masks().astype(np.int8)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not 0 <= (choice := int(action)) < len(self.action_masks()):
            raise InputError(f"the action {action} is not in {self.action_space}.")
        steps = []

        def advance(move: int) -> tuple[OptionStep, bool]:
            steps.append(self.env.step(self._first_action + move))
            observation, _, terminated, truncated, info = steps[-1]
            return self._menu(observation, info), terminated or truncated

        self._now = run_on_host(choice, self.menu, advance, self._endings or self.np_random)
        rewards = [float(step[1]) for step in steps]
        observation, _, terminated, truncated, info = steps[-1]
        self._tally = self._tally[0] + len(rewards), self._tally[1] + sum(rewards)
        info = info | {
            "duration": len(rewards),
            "discount": self.gamma ** len(rewards),
            "undiscounted_reward": sum(rewards),
            "action_mask": self.action_masks().astype(np.int8),
        }
        discounted = sum(reward * self.gamma**time for time, reward in enumerate(rewards))
        return observation, discounted, terminated, truncated, info

    @property
    def menu(self) -> OptionStep:
        """What each action and option would do now: its action, termination and initiation."""
        if self._now is None:
            raise gymnasium.error.ResetNeeded("call reset first.")
        return self._now

    def action_masks(self) -> np.ndarray:
        """Which actions are offered now, under the name that maskable agents look for."""
        return self.menu.initiation.copy()

    def take_tally(self) -> tuple[int, float]:
        """The primitive steps since the last call, and the plain sum of their rewards."""
        tally, self._tally = self._tally, (0, 0.0)
        return tally

    def _menu(self, observation: Any, info: dict[str, Any]) -> OptionStep:
        allowed = allowed_actions(self.env, info)
        if self._states is None:
            return self._new_menu(observation, allowed)
        if (key := (self._states.key(observation), allowed.tobytes())) not in self._menus:
            if len(self._menus) == _MOST_MENUS:
                self._menus.clear()
            self._menus[key] = self._new_menu(observation, allowed)
        return self._menus[key]

    def _new_menu(self, observation: Any, allowed: np.ndarray) -> OptionStep:
        if self._is_numbered:
            shown: Any = state_index(self, observation)
        elif not np.isfinite(
            shown := self._layout.flat(observation) if self._layout else observation
        ).all():
            raise InputError("the environment gave an observation that is NaN or infinite.")
        return menu(OptionStep(*map(np.asarray, self._options.at(shown))), allowed)


def _domain(env: gymnasium.Env) -> Domain:
    observations = convert_space(env.observation_space, "observation")
    actions = convert_space(env.action_space, "action")
    first: Any = [getattr(space, "start", 0) for space in (env.observation_space, env.action_space)]
    shown = getattr(env.unwrapped, "floor", None) or shown_map(env)
    game = getattr(env.unwrapped, "game_id", "")
    domain = Domain.of_spaces(observations, actions, shown, game, first)
    return dataclasses.replace(domain, layout=Layout.if_needed(env.observation_space))

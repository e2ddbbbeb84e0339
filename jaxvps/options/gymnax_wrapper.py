"""Options as extra actions of a gymnax environment."""

import dataclasses
from inspect import signature
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnax.environments import environment, spaces

from jaxvps.core.layout import Layout
from jaxvps.core.settings import FRACTION, checked
from jaxvps.core.simulator import TimeStep
from jaxvps.core.spaces import convert_space
from jaxvps.envs.adapters import gymnax_steps
from jaxvps.options.base import Options
from jaxvps.options.domain import Domain
from jaxvps.options.rule import OptionStep, ends, menu


class OptionsState(NamedTuple):
    inner: Any
    menu: OptionStep
    truncated: jax.Array


class _Running(NamedTuple):
    state: OptionsState
    last: TimeStep
    duration: jax.Array
    reward: jax.Array
    undiscounted_reward: jax.Array
    stops: jax.Array


class GymnaxOptions(environment.Environment):
    """`GymnasiumOptions` for gymnax, under `jit` and `vmap`.

    `info` holds `duration`, `discount` and `undiscounted_reward`. `action_mask(state)` tells which
    actions are offered.
    """

    runs_options = True

    def __init__(self, env: Any, options: Options, gamma: float = 0.99) -> None:
        self.env, self.options = env, options
        self.gamma = checked("gamma", gamma, float, FRACTION)
        domain = Domain.of_spaces(
            convert_space(env.observation_space(env.default_params), "observation"),
            convert_space(env.action_space(env.default_params), "action"),
            env if hasattr(env, "survey") else getattr(env, "mdp", None),
        )
        self._layout = Layout.if_needed(env.observation_space(env.default_params))
        domain = dataclasses.replace(domain, layout=self._layout)
        self._num_actions, self._options = len(domain.action_ids), options.fitted_to(domain)

    @property
    def default_params(self) -> Any:
        return self.env.default_params

    @property
    def num_actions(self) -> int:
        return self._num_actions + len(self.options)

    def action_space(self, params: Any = None) -> spaces.Discrete:
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: Any) -> Any:
        return self.env.observation_space(params)

    def action_mask(self, state: Any) -> jax.Array:
        return _unwrapped(state).menu.initiation

    def is_truncated(self, state: OptionsState, params: Any) -> jax.Array:
        return state.truncated

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, OptionsState]:
        observation, inner = gymnax_steps.reset(self.env, key, params)
        no = jnp.zeros((), bool)
        return observation, OptionsState(inner, self._menu(observation, inner, {}, params), no)

    def step_env(
        self, key: jax.Array, state: OptionsState, action: Any, params: Any
    ) -> tuple[jax.Array, OptionsState, jax.Array, jax.Array, dict[str, Any]]:
        was_offered = jnp.asarray(state.menu.initiation)[action]

        def step(running: _Running) -> _Running:
            move_key, stop_key = jax.random.split(jax.random.fold_in(key, running.duration))
            inner, now, _ = running.state
            inner, last = gymnax_steps.step(self.env, move_key, inner, now.action[action], params)
            now = self._menu(last.observation, inner, last.info, params)
            return _Running(
                OptionsState(inner, now, last.truncated),
                last,
                running.duration + 1,
                running.reward + self.gamma**running.duration * last.reward,
                running.undiscounted_reward + last.reward,
                last.last
                | ends(now.termination[action], jax.random.uniform(stop_key), was_offered),
            )

        zero = jnp.zeros((), jnp.float32)
        start: Any = _Running(state, None, jnp.int32(0), zero, zero, zero > 0)  # type: ignore[arg-type]
        start = start._replace(last=jax.tree.map(jnp.zeros_like, jax.eval_shape(step, start).last))
        end = jax.lax.while_loop(lambda running: ~running.stops, step, start)
        info = end.last.info | {
            "duration": end.duration,
            "discount": self.gamma**end.duration,
            "undiscounted_reward": end.undiscounted_reward,
        }
        if "action_mask" in info:
            info["action_mask"] = end.state.menu.initiation
        return end.last.observation, end.state, end.reward, end.last.terminated, info

    def _menu(self, observation: jax.Array, inner: Any, info: Any, params: Any) -> OptionStep:
        allowed = jnp.asarray(info.get("action_mask", jnp.ones(self._num_actions)), bool)
        if callable(own_mask := getattr(self.env, "action_mask", None)):
            is_outermost = getattr(own_mask, "__self__", None) is self.env
            given = inner if is_outermost else _unwrapped(inner), params
            allowed &= jnp.asarray(own_mask(*given[: len(signature(own_mask).parameters)]), bool)
        shown = self._layout.flat(observation) if self._layout else observation
        return menu(self._options.at(jnp.asarray(shown)), allowed)


def _unwrapped(state: Any) -> Any:
    """gymnax's wrappers pass on a method without unpacking the state that they add around it."""
    return _unwrapped(state.env_state) if hasattr(state, "env_state") else state

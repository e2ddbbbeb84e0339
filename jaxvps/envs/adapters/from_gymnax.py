"""Any gymnax environment, bare or wrapped, as a `VectorEnv`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxvps.core.layout import Layout
from jaxvps.core.simulator import OPTION_INFO, TimeStep
from jaxvps.core.spaces import convert_space
from jaxvps.envs.adapters import gymnax_steps
from jaxvps.errors import InputError


class GymnaxState(NamedTuple):
    inner: Any
    ended: jax.Array


class GymnaxVectorEnv:
    """Copies of `env` under `vmap`. Each episode begins with a reset of its own."""

    pure = True

    def __init__(self, env: Any, num_envs: int, params: Any = None) -> None:
        self.env, self.num_envs = env, num_envs
        self.params = env.default_params if params is None else params
        self.observation_space = convert_space(env.observation_space(self.params), "observation")
        self.layout = Layout.if_needed(env.observation_space(self.params))
        self.action_space = convert_space(env.action_space(self.params), "action")
        self._first_info = OPTION_INFO if getattr(env, "runs_options", False) else {}

    def reset(self, key: jax.Array) -> tuple[GymnaxState, TimeStep]:
        return jax.vmap(self._reset_one)(jax.random.split(key, self.num_envs))

    def step(
        self, key: jax.Array, state: GymnaxState, action: jax.Array
    ) -> tuple[GymnaxState, TimeStep]:
        return jax.vmap(self._step_one)(jax.random.split(key, self.num_envs), state, action)

    def raise_errors(self) -> None:
        """Compiled code raises none."""

    def _reset_one(self, key: jax.Array) -> tuple[GymnaxState, TimeStep]:
        observation, inner = gymnax_steps.reset(self.env, key, self.params)
        no = jnp.zeros((), bool)
        step = TimeStep(observation, jnp.zeros((), jnp.float32), no, no, ~no, self._first_info)
        return GymnaxState(inner, no), self._flattened(step)

    def _step_one(
        self, key: jax.Array, state: GymnaxState, action: jax.Array
    ) -> tuple[GymnaxState, TimeStep]:
        # Only one of the two outcomes is kept, so they can share the key.
        inner, step = gymnax_steps.step(self.env, key, state.inner, action, self.params)
        if lost := self._first_info.keys() - step.info.keys():
            raise InputError(f"a wrapper around GymnaxOptions drops {sorted(lost)} from `info`.")
        step = step._replace(info={name: step.info[name] for name in self._first_info})
        return jax.tree.map(
            lambda fresh, moved: jnp.where(state.ended, fresh, moved).astype(
                jnp.result_type(fresh)
            ),
            self._reset_one(key),
            (GymnaxState(inner, step.last), self._flattened(step)),
        )

    def _flattened(self, step: TimeStep) -> TimeStep:
        layout = self.layout
        return step._replace(observation=layout.flat(step.observation)) if layout else step

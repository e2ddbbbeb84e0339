"""A trained agent as arrays, and as a policy that runs step by step in any Gymnasium loop."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxvps.agents.base import Agent, LoopSettings
from jaxvps.agents.registry import agent_class
from jaxvps.agents.scaling import Scaler, Scales
from jaxvps.agents.training import TrainState
from jaxvps.core import forks, xla
from jaxvps.core.devices import to_host
from jaxvps.core.layout import Layout
from jaxvps.core.sampling import Stream
from jaxvps.core.simulator import VectorEnv
from jaxvps.core.spaces import Box, Discrete, Space
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError


def policy_arrays(states: list[TrainState], env: VectorEnv) -> dict[str, Any]:
    """What a policy needs of a run. The arrays under "seeds" lead with the seeds' axis."""
    groups = [
        {"seed": state.seed, "scales": state.history.scales._asdict()}
        | {"met_reward": state.met_reward}
        | unflatten_dict(_named(state.learner.params), sep="/")
        for state in states
    ]
    return {
        "seeds": jax.tree.map(lambda *parts: np.concatenate(parts), *to_host(groups)),
        "observations": env.observation_space._asdict(),
        "actions": env.action_space._asdict(),
        "layout": env.layout.text if env.layout else "",
        # A Gymnasium Discrete need not count from zero.
        "first_observation": getattr(env, "first_observation", 0),
        "first_action": getattr(env, "first_action", 0),
    }


def simulator_arrays(mdp: FiniteMDP) -> dict[str, Any]:
    """What lets a policy from a tabulated simulator act in the simulator itself."""
    assert mdp.action_ids is not None
    layout = mdp.layout.text if mdp.layout else ""
    return {"states": mdp.observations, "layout": layout, "first_action": mdp.action_ids[0]}


def _named(params: Any) -> dict[str, Any]:
    """The leaves of any pytree, by the names that they have in a file."""
    leaves = jax.tree.leaves_with_path({"params": params})
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _space(fields: Mapping[str, Any]) -> Space:
    return Discrete(int(fields["size"])) if "size" in fields else Box(**fields)


class Policy:
    """Call it with each observation to get an action, and `reset` it between episodes.

    It samples its options and actions as it did in training. After a call, `option` is the
    running option, or None for an agent without options.
    """

    def __init__(
        self,
        agent: str | type[Agent],
        settings: LoopSettings,
        arrays: Mapping[str, Any],
        seed: int | None,
    ) -> None:
        forks.require_jax("a policy")
        seeds = arrays["seeds"]["seed"].tolist()
        seed = seeds[0] if seed is None else seed
        if seed not in seeds:
            raise InputError(f"the run has seeds {seeds[0]} to {seeds[-1]}, and not {seed}.")
        own = jax.tree.map(lambda leaf: leaf[seeds.index(seed)], arrays["seeds"])
        self.observation_space = space = _space(arrays["observations"])
        self.agent = agent_class(agent)(settings, space, _space(arrays["actions"]))
        self.scaler = Scaler(space, settings.normalise, settings.gamma, self.agent.is_tabular)
        self.scales = jax.device_put(Scales(**own["scales"]))
        self.params = jax.device_put(self._restore(flatten_dict(own, sep="/")))
        self._first = int(arrays["first_observation"]), int(arrays["first_action"])
        self._layout = Layout.stored(arrays.get("layout", ""))
        self._states: Any = arrays.get("states")
        self._stream, self._calls = Stream.of(seed), 0
        self._act = xla.jit(self._act_once)
        self._blank = xla.jit(lambda: self.agent.blank_memory(1))()
        self.reset()

    @property
    def option(self) -> int | None:
        option = np.asarray(self._memory.option).item() if self.agent.has_options else -1
        return option if option >= 0 else None

    def reset(self) -> None:
        """Forgets the episode."""
        self._memory = self._blank

    def __call__(self, observation: Any) -> Any:
        forks.require_jax("a policy")
        if self._states is not None:
            observation = self._state_of(observation)
        elif self._layout:
            observation = self._layout.flat(observation)
        elif isinstance(observation, Mapping) and "image" in observation:  # Farama's MiniGrid.
            observation = observation["image"]
        space = self.observation_space
        like = space.low if isinstance(space, Box) else np.int32(0)
        if np.shape(observation) != like.shape:
            raise InputError(
                f"the policy takes observations of shape {like.shape}, not {np.shape(observation)}."
            )
        observation = np.asarray(observation - self._first[0] if like.ndim == 0 else observation)
        self._calls += 1
        action, self._memory = self._act(
            self.params, observation.astype(like.dtype), self._memory, np.uint32(self._calls)
        )
        is_discrete = isinstance(self.agent.action_space, Discrete)
        return int(action) + self._first[1] if is_discrete else np.array(action)

    def _state_of(self, observation: Any) -> int:
        if self._layout and not isinstance(observation, int | np.integer):
            state = int(self._layout.find(observation, self._states))
        elif self._layout:
            state = int(observation)
        else:
            state = int(np.append(np.flatnonzero(self._states == observation), -1)[0])
        if state < 0:
            raise InputError(f"the policy's table has no state for the observation {observation}.")
        return state

    def _restore(self, stored: Mapping[str, np.ndarray]) -> Any:
        """The stored arrays, in the pytree that the agent's `init` makes."""
        inputs = jax.ShapeDtypeStruct((self.agent.settings.num_envs, *self.scales.mean.shape), "f")
        template = jax.eval_shape(lambda inputs: self.agent.init(jax.random.key(0), inputs), inputs)
        names = _named(template)
        for name, leaf in names.items():
            if name not in stored or stored[name].shape != leaf.shape:
                raise InputError(f"the run has no {name} of shape {leaf.shape} for this agent.")
        return jax.tree.unflatten(jax.tree.structure(template), [stored[name] for name in names])

    def _act_once(
        self, params: Any, observation: jax.Array, memory: Any, call: jax.Array
    ) -> tuple[jax.Array, Any]:
        inputs = self.scaler.inputs(self.scales, observation[None])
        action, memory = self.agent.act(params, self._stream.branch(call).key(), inputs, memory)
        return self.agent.env_action(action)[0], memory

"""Option DQNs: a pair for each potential, all on one encoder (VPS, Eq. 16 and 17)."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import forks
from jaxvps.core.xla import jit
from jaxvps.errors import InputError
from jaxvps.files import PathLike, load_arrays
from jaxvps.networks.embedding import Embedding, Split, split
from jaxvps.networks.storage import load_network, network_fields
from jaxvps.networks.vps import OptionNetwork
from jaxvps.options.base import Options, Place
from jaxvps.options.domain import Domain
from jaxvps.options.option_set import termination_rule
from jaxvps.options.rule import OptionStep

FILE_NAME = "option-networks.npz"


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DeepOptions(Options):
    """K options over observations. Option 2m climbs potential m, and option 2m + 1 descends it."""

    FILE_NAME = FILE_NAME

    network: OptionNetwork = dataclasses.field(metadata={"static": True})
    embedding: Embedding
    params: Any
    tolerance: Any
    option_length: Any
    domain: Domain | None = dataclasses.field(default=None, metadata={"static": True})

    def __len__(self) -> int:
        return self.network.num_options

    def action_values(self, observation: Any) -> jax.Array:
        """[K, A] for one observation, in standard deviations of each option's potential."""
        return on_observation(_action_values, self, observation)

    def at(self, observation: Any) -> OptionStep:
        """Each option's action, termination and initiation for one observation. Jittable."""
        return on_observation(_at, self, observation)

    def fitted_to(self, place: Place) -> DeepOptions:
        shape = self.embedding.centre.shape
        own = self.domain or Domain(np.arange(self.network.num_actions), shape=shape)
        _, actions = own.positions_in(Domain.of(place))
        return dataclasses.replace(self, domain=dataclasses.replace(own, action_ids=actions))

    def summary(self) -> str:
        return (
            f"{len(self)} option DQNs over {self.network.num_actions} actions, for observations "
            f"of shape {list(self.embedding.centre.shape)}."
        )

    def potential_at(self, observation: Any) -> Any:
        """[K]: minus what each option can still gain, since the networks keep no potential."""
        return -self.action_values(observation).max(axis=1)

    def as_arrays(self) -> dict[str, Any]:
        parts = {"embedding": self.embedding._asdict(), "network": network_fields(self.network)}
        return vars(self) | parts | {"domain": self.domain.arrays() if self.domain else {}}

    @classmethod
    def load(cls, folder: PathLike) -> DeepOptions:
        arrays = load_arrays(Path(folder) / FILE_NAME)
        network, domain = load_network(OptionNetwork, arrays), arrays.pop("domain", None)
        del arrays["network"]
        arrays["embedding"] = Embedding(**arrays["embedding"])
        if not forks.has_broken_jax():  # Otherwise `at` says so, at a time when it can be heard.
            arrays = jax.device_put(arrays)
        return cls(network, **arrays, domain=domain and Domain.from_arrays(domain))


def on_observation(function: Any, options: Any, observation: Any) -> Any:
    """`function(options, observation)`, compiled, for options that have an `embedding`."""
    forks.require_jax("options over arrays")
    if options.domain and options.domain.layout and not isinstance(observation, Split):
        observation = options.domain.layout.flat(observation)
    observation = split(np.asarray(observation) if type(observation) is list else observation)
    shape, expected = np.shape(jax.tree.leaves(observation)[0]), options.embedding.centre.shape
    if shape != expected:
        raise InputError(f"the options take observations of shape {expected}, not {shape}.")
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((options, observation))):
        return function(options, observation)
    with jax.ensure_compile_time_eval():  # Only an outermost jit may have compiler options.
        return _outermost(function, options, observation)


@functools.partial(jit, static_argnums=0)
def _outermost(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


@jax.jit
def _action_values(options: DeepOptions, observation: Any) -> jax.Array:
    batch = jax.tree.map(lambda part: part[None], observation)
    inputs = options.embedding.encoder_inputs(options.network.encoder, batch)
    return options.network.apply({"params": options.params}, inputs)[0].T  # type: ignore[union-attr]


@jax.jit
def _at(options: DeepOptions, observation: Any) -> OptionStep:
    values = _action_values(options, observation)
    chex.assert_shape(values, (len(options), options.network.num_actions))
    action = values.argmax(axis=1)
    if (domain := options.domain) and domain.logged and domain.action_ids.dtype.kind in "iu":
        action = jnp.asarray(domain.action_ids, jnp.int32)[action]
    return OptionStep(action, *termination_rule(values, options.tolerance, options.option_length))

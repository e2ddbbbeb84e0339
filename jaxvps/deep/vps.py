"""Deep VPS: values and VPS of random rewards, learned from observations (VPS, section 3.4)."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import ArrayLike

from jaxvps.core import xla
from jaxvps.core.layout import Layout
from jaxvps.core.loop import Run
from jaxvps.deep.experience import Example, Experience
from jaxvps.deep.fourier import FourierRewards
from jaxvps.deep.settings import DeepSettings
from jaxvps.deep.subgoals import Subgoals, find_subgoals
from jaxvps.deep.training import Training, of_action
from jaxvps.errors import InputError
from jaxvps.files import PathLike, Table, load_arrays, save_arrays
from jaxvps.networks.embedding import BLOCK, Embedding, in_blocks, is_image
from jaxvps.networks.storage import load_network, network_fields
from jaxvps.networks.vps import VPSNetwork

FILE_NAME = "networks.npz"
REWARDS_FILE = "rewards.npz"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DeepVPS:
    """Trained networks. Each method takes observations [N, ...] and gives a column per reward."""

    fourier: FourierRewards
    network: VPSNetwork
    params: Any
    layout: Layout | None = None  # With one, observations may be the user's own, in a list.
    subgoals: Subgoals | None = None  # `find_bottlenecks` sets them: `observations` and `vps`.

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.fourier.embedding.centre.shape

    @property
    def num_rewards(self) -> int:
        return len(self.fourier.offset)

    def vps(self, observations: ArrayLike) -> np.ndarray:
        """[N, M]: the learned VPS."""
        return self._predict(observations)[2]

    def values(self, observations: ArrayLike) -> np.ndarray:
        """[N, M]: the learned values under the behaviour that was observed."""
        return self._predict(observations)[1]

    def rewards(self, observations: ArrayLike) -> np.ndarray:
        """[N, M]: the random rewards."""
        return self._predict(observations)[0]

    def strangeness(self, observations: ArrayLike) -> np.ndarray:
        """[N]: above 1 for an observation unlike any seen, whose VPS is a guess."""
        return in_blocks(_strangeness, self.fourier.embedding, self._batch(observations))

    def summary(self) -> str:
        count = sum(leaf.size for leaf in jax.tree.leaves(self.params))
        lines = [
            f"Deep VPS of {self.num_rewards} random rewards, for observations of shape "
            f"{list(self.observation_shape)} ({self.network.encoder}, {count:,} parameters)."
        ]
        if self.subgoals is not None:
            lines.append(f"Distinct bottlenecks: {len(self.subgoals.vps):,}")
            if not self.subgoals:
                lines.append("No observation's VPS stands out from its surroundings.")
            shown = zip(
                *(self.subgoal_table()[name][:8] for name in ("observation", "vps")), strict=True
            )
            lines += [f"  {observation}: VPS {vps:.3g}" for observation, vps in shown]
        return "\n".join(lines)

    def subgoal_table(self) -> Table:
        assert self.subgoals is not None
        with np.printoptions(precision=4, threshold=32, edgeitems=1, legacy="1.25"):
            texts = [" ".join(str(each).split()) for each in self.subgoals.observations]
        if is_image(self.observation_shape):
            texts = [f"image {number}" for number in range(len(texts))]
        ranks = 1 + np.arange(len(texts))
        return {"rank": ranks, "vps": self.subgoals.vps, "observation": np.array(texts, str)}

    def save(self, folder: PathLike) -> None:
        """Writes the networks and their rewards, for `jaxvps.load_bottlenecks(folder)` to read."""
        if Path(folder, "config.json").exists():
            raise InputError(f"{folder} holds a run. Choose a new folder.")
        save_arrays(Path(folder, REWARDS_FILE), self.fourier.as_arrays())
        save_arrays(Path(folder, FILE_NAME), self.as_arrays())

    @classmethod
    def load(cls, folder: PathLike) -> DeepVPS:
        fourier = FourierRewards.from_arrays(load_arrays(Path(folder, REWARDS_FILE)))
        return cls.from_arrays(fourier, load_arrays(Path(folder, FILE_NAME)))

    def as_arrays(self) -> dict[str, Any]:
        arrays = {"network": network_fields(self.network), "params": self.params}
        if self.subgoals is not None:
            arrays["subgoals"] = {"vectors": self.subgoals.vectors, "vps": self.subgoals.vps}
        return arrays | {"layout": self.layout.text if self.layout else ""}

    @classmethod
    def from_arrays(cls, fourier: FourierRewards, arrays: dict[str, Any]) -> DeepVPS:
        layout = Layout.stored(arrays.get("layout", ""))
        subgoals = Subgoals(**arrays["subgoals"], layout=layout) if "subgoals" in arrays else None
        return cls(fourier, load_network(VPSNetwork, arrays), arrays["params"], layout, subgoals)

    def _batch(self, observations: Any) -> np.ndarray:
        batch = np.asarray(self.layout.batch(observations) if self.layout else observations)
        if batch.shape[1:] != self.observation_shape:
            raise InputError(
                f"the networks take a batch of observations, each {list(self.observation_shape)}, "
                f"not an array of {list(batch.shape)}."
            )
        return batch

    def _predict(self, observations: ArrayLike) -> tuple[np.ndarray, ...]:
        batch, predict = self._batch(observations), functools.partial(_predict, self.network)
        block = 128 if self.network.encoder == "cnn" else BLOCK
        return in_blocks(predict, (self.fourier, self.params), batch, block)


def vps_losses(
    outputs: Any, targets: Any, batch: Example, gamma: float, *, huber: bool
) -> dict[str, jax.Array]:
    """Each transition's losses, averaged over the rewards. `outputs` are [B, A, M] each."""
    chex.assert_equal_shape(outputs)
    value = outputs[0].mean(axis=1)
    action_value, log_vps = (of_action(output, batch.action[0]) for output in outputs)
    next_value = jnp.where(batch.terminated[1, :, None], 0, targets[0].mean(axis=1))
    error = batch.signal[0] + gamma * next_value - action_value  # Eq. 18
    power = jax.lax.stop_gradient(value - next_value) ** 2  # Eq. 19
    if huber:
        value_loss, vps_loss = optax.huber_loss(error), optax.huber_loss(jnp.exp(log_vps) - power)
    else:
        # Like the squared loss, it is least at the mean, but rare large targets swamp it less.
        value_loss = error**2
        vps_loss = jnp.exp(log_vps) - power + power * (jnp.log(power + 1e-12) - log_vps)
    return {"value_loss": value_loss.mean(axis=1), "vps_loss": vps_loss.mean(axis=1)}


_LOSSES = {
    name: functools.partial(vps_losses, huber=name == "huber") for name in ("poisson", "huber")
}


def vps_training(experience: Experience, settings: DeepSettings, seed: int) -> Training:
    """The value and VPS heads, which are trained together.

    A walk happens to take some of a state's actions more often than others, and the value sums
    those accidents over its horizon. An output for each action, averaged, is free of them.
    """
    num_actions = experience.uniform_actions if settings.action_heads else 1
    network = VPSNetwork(
        settings.encoder, num_actions, settings.num_rewards, settings.stop_gradient
    )
    rate = settings.learning_rate
    return Training.of(
        experience,
        network,
        _LOSSES[settings.loss],
        settings,
        seed,
        gamma=settings.gamma,
        learning_rates={"encoder": rate, "value": rate, "vps": settings.vps_learning_rate},
        steps=settings.steps,
    )


def learn_vps(experience: Experience, settings: DeepSettings, seed: int, run: Run) -> DeepVPS:
    training = vps_training(experience, settings, seed)
    params = training.fit(run, "vps", settings.steps)
    return DeepVPS(experience.fourier, training.objective.network, params, experience.layout)


def with_subgoals(model: DeepVPS, experience: Experience, seed: int) -> DeepVPS:
    first = np.asarray(experience.examples.steps.first)
    seen = experience.observations.reshape(*first.shape, *model.observation_shape)
    found = find_subgoals(seen, first, lambda batch: model.vps(batch).mean(axis=1), seed)
    return dataclasses.replace(model, subgoals=found._replace(layout=model.layout))


def experienced_vps(model: DeepVPS, experience: Experience) -> np.ndarray:
    """[N, M]: the VPS of every step that `model` was trained on, which need no second embedding."""
    if model.network.encoder == "cnn":
        return model.vps(experience.observations)
    embedded = np.asarray(experience.examples.steps.inputs).reshape(
        len(experience.observations), -1
    )
    return in_blocks(functools.partial(_embedded_vps, model.network), model.params, embedded)


_strangeness = xla.jit(Embedding.strangeness)


@functools.partial(xla.jit, static_argnums=0)
def _predict(network: VPSNetwork, model: Any, observations: jax.Array) -> tuple[jax.Array, ...]:
    fourier, params = model
    inputs = fourier.embedding.encoder_inputs(network.encoder, observations)
    return fourier(observations), *_state_outputs(network, params, inputs)


@functools.partial(xla.jit, static_argnums=0)
def _embedded_vps(network: VPSNetwork, params: Any, embedded: jax.Array) -> jax.Array:
    return _state_outputs(network, params, embedded.astype(jnp.float32))[1]


def _state_outputs(network: Any, params: Any, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    value, log_vps = network.apply({"params": params}, inputs)
    return value.mean(axis=1), jnp.exp(log_vps).mean(axis=1)

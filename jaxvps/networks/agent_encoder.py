"""The agents' encoder of vectors and images."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvps.networks.convolution import Convolution
from jaxvps.networks.layers import KERNEL_INIT
from jaxvps.settings.agents import TrainSettings

_SMALLEST_SCREEN = 36  # What the three strided convolutions need.
_SMALLEST_GRID = 7


class AgentEncoder(nn.Module):
    """[B, ...] inputs to [B, F] features. Images have their channels last."""

    settings: TrainSettings

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        side = min(inputs.shape[1:3]) if inputs.ndim == 4 else 0
        if side >= _SMALLEST_SCREEN:
            for features, size, stride in ((16, 8, 4), (32, 4, 2), (32, 3, 1)):
                inputs = nn.relu(Convolution(features, size, stride)(inputs))
        elif side >= _SMALLEST_GRID and self.settings.encoder == "conv":
            inputs = nn.relu(_max_pool(Convolution(16, 2)(inputs)))
            for features in (32, 64):
                inputs = nn.relu(Convolution(features, 2)(inputs))
            return inputs.reshape(len(inputs), -1)
        hidden = inputs.reshape(len(inputs), -1)
        for _ in range(2):
            hidden = nn.relu(nn.Dense(self.settings.encoder_size, kernel_init=KERNEL_INIT)(hidden))
        return hidden


def _max_pool(images: jax.Array) -> jax.Array:
    """2 x 2 pooling by a reshape, which inside `scan` is far faster than `reduce_window`."""
    rows, columns = images.shape[1] // 2, images.shape[2] // 2
    blocks = images[:, : 2 * rows, : 2 * columns].reshape(len(images), rows, 2, columns, 2, -1)
    for axis in (2, 4):
        one, other = jnp.split(blocks, 2, axis)
        blocks = jnp.where(one >= other, one, other)
    return blocks.squeeze((2, 4))

"""The encoders that deep VPS and its option DQNs put their heads on."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvps.networks.convolution import Convolution

# The usual gradient selects, which on a CPU can compile to a branch that is mispredicted.
_relu = jax.custom_jvp(lambda inputs: jnp.maximum(inputs, 0))
_relu.defjvps(lambda tangent, outputs, _: tangent * jnp.sign(outputs))


class MLPEncoder(nn.Module):
    """One layer. Its normalisation keeps TD stable with no target network, and outputs bounded."""

    features: int = 128

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        return nn.relu(nn.LayerNorm()(nn.Dense(self.features)(inputs)))


class NatureEncoder(nn.Module):
    """The CNN of Mnih et al. (2015), for [..., height, width, channels] images."""

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        for features, size, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
            images = _relu(Convolution(features, size, stride)(images))
        return nn.relu(nn.Dense(512)(images.reshape(*images.shape[:-3], -1)))


ENCODERS = {"mlp": MLPEncoder, "cnn": NatureEncoder}

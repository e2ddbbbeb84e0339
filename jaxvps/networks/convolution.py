"""A convolution that stays fast inside a compiled loop."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Convolution(nn.Module):
    """A square, unpadded convolution of [..., height, width, channels] images.

    Inside `scan`, XLA's CPU convolution is over ten times slower than outside it, so there this
    multiplies patches by a matrix. Elsewhere it is `lax.conv`. The parameters are the same.
    """

    features: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        shape = (self.size, self.size, images.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(images.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.features,)).astype(images.dtype)
        convolve = convolve_patches if jax.default_backend() == "cpu" else convolve_natively
        result = convolve(images.reshape(-1, *images.shape[-3:]), kernel, self.stride)
        return result.reshape(*images.shape[:-3], *result.shape[1:]) + bias


def convolve_natively(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    return jax.lax.conv_general_dilated(
        images, kernel, (stride, stride), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def convolve_patches(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    size, batch = len(kernel), len(images)
    rows, columns = ((length - size) // stride + 1 for length in images.shape[1:3])
    patches = jnp.concatenate(
        [
            images[:, top::stride, left::stride][:, :rows, :columns]
            for top in range(size)
            for left in range(size)
        ],
        axis=-1,
    )
    result = patches.reshape(batch * rows * columns, -1) @ kernel.reshape(-1, kernel.shape[-1])
    return result.reshape(batch, rows, columns, -1)

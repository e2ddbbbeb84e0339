"""A convolution that stays fast inside a compiled loop."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

_THIN = 32  # Channels, below which work for each tap of a kernel is too small to be efficient.


class Convolution(nn.Module):
    """A square, unpadded convolution of [..., height, width, channels] images.

    Inside `scan`, the gradient of XLA's CPU convolution is over ten times slower than outside it.
    So on a CPU a 2x2 kernel multiplies patches by a matrix, and a larger one has a gradient of
    its own. Elsewhere this is `lax.conv`. The parameters are the same in every case.
    """

    features: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        shape = (self.size, self.size, images.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(images.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.features,)).astype(images.dtype)
        convolve: Any = convolve_natively
        if jax.default_backend() == "cpu":
            tiles = self.size > 2 and self.size % self.stride == 0
            convolve = convolve_with_own_gradient if tiles else convolve_patches
        result = convolve(images.reshape(-1, *images.shape[-3:]), kernel, self.stride)
        return result.reshape(*images.shape[:-3], *result.shape[1:]) + bias


def convolve_natively(
    images: jax.Array, kernel: jax.Array, stride: int, padding: Any = "VALID"
) -> jax.Array:
    return jax.lax.conv_general_dilated(
        images, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def convolve_patches(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    patches = jnp.concatenate(_taps(images, len(kernel), stride), axis=-1)
    result = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1])
    return result.reshape(*patches.shape[:3], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve_with_own_gradient(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """For a kernel whose size is a multiple of the stride."""
    if images.shape[-1] < _THIN:
        return convolve_natively(images, kernel, stride)
    # XLA has a faster kernel for a padded convolution, so add a row and drop what it gives.
    rows = (images.shape[1] - len(kernel)) // stride + 1
    return convolve_natively(images, kernel, stride, [(0, 1), (0, 0)])[:, :rows]


def _forward(images: jax.Array, kernel: jax.Array, stride: int) -> Any:
    return convolve_with_own_gradient(images, kernel, stride), (images, kernel)


def _backward(stride: int, saved: Any, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    """With each stride x stride block folded into channels, the convolution has stride 1."""
    images, kernel = saved
    size, features = len(kernel) // stride, kernel.shape[-1]
    height, width = (stride * (length + size - 1) for length in gradient.shape[1:3])
    taps = _taps(_fold(images[:, :height, :width], stride), size, 1)
    if taps[0].shape[-1] < _THIN:
        taps = [jnp.concatenate(taps, axis=-1)]
    # The barriers keep XLA from folding the transposes into the products, which triples their cost.
    rows = jax.lax.optimization_barrier(gradient.reshape(-1, features).T)
    products = jax.lax.optimization_barrier([rows @ tap.reshape(-1, tap.shape[-1]) for tap in taps])
    folded = jnp.hstack(products).reshape(features, size, size, -1)
    kernel_gradient = jnp.moveaxis(_unfold(folded, stride), 0, -1)
    mirrored = jnp.moveaxis(_fold(jnp.moveaxis(kernel, -1, 0), stride), 0, 2)[::-1, ::-1]
    image_gradient = _unfold(
        convolve_natively(gradient, mirrored, 1, [(size - 1,) * 2] * 2), stride
    )
    unused = [(0, 0), (0, images.shape[1] - height), (0, images.shape[2] - width), (0, 0)]
    return jnp.pad(image_gradient, unused), kernel_gradient


convolve_with_own_gradient.defvjp(_forward, _backward)


def _taps(images: jax.Array, size: int, stride: int) -> list[jax.Array]:
    """For each cell of a kernel, the pixels that it meets."""
    rows, columns = ((length - size) // stride + 1 for length in images.shape[1:3])
    return [
        images[:, top::stride, left::stride][:, :rows, :columns]
        for top in range(size)
        for left in range(size)
    ]


def _fold(images: jax.Array, side: int) -> jax.Array:
    batch, height, width, _ = images.shape
    blocks = images.reshape(batch, height // side, side, width // side, -1)
    return blocks.swapaxes(2, 3).reshape(batch, height // side, width // side, -1)


def _unfold(folded: jax.Array, side: int) -> jax.Array:
    batch, rows, columns, _ = folded.shape
    blocks = folded.reshape(batch, rows, columns, side, -1)
    return blocks.swapaxes(2, 3).reshape(batch, rows * side, columns * side, -1)

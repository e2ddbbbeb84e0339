import chex
import jax
import numpy as np
import pytest

from jaxvps.networks.convolution import Convolution, convolve_natively


@pytest.mark.parametrize(
    ("size", "stride", "channels"), [(8, 4, 1), (4, 2, 32), (3, 1, 32), (2, 1, 3), (3, 2, 1)]
)
def test_values_and_gradients_are_those_of_xla(size, stride, channels):
    random = np.random.default_rng(0)
    images = random.normal(size=(2, 13, 19, channels)).astype("f4")
    params = {
        "kernel": random.normal(size=(size, size, channels, 3)).astype("f4"),
        "bias": random.normal(size=3).astype("f4"),
    }

    def ours(params, images):
        return Convolution(3, size, stride).apply({"params": params}, images)

    def reference(params, images):
        return convolve_natively(images, params["kernel"], stride) + params["bias"]

    def with_gradients(function):
        output, pull_back = jax.vjp(function, params, images)
        return output, pull_back(jax.numpy.sin(output))

    results = jax.jit(lambda: (with_gradients(ours), with_gradients(reference)))()
    chex.assert_trees_all_close(*results, rtol=1e-3, atol=1e-3)

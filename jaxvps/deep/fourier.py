"""Random rewards for observations: random Fourier features of a frozen embedding."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import xla
from jaxvps.deep.controlled import with_controlled
from jaxvps.errors import InputError
from jaxvps.networks.embedding import Embedding, fit_embedding, in_blocks

NUM_FEATURES = 256  # K of Eq. 20.

# Rewards ignore components with less than this share of the largest variance. In a game those
# are small, quick sprites, whose rewards would be noise to the value network.
_SMALLEST_VARIANCE = 0.01


class FourierRewards(NamedTuple):
    """M rewards, each with mean 0 and variance 1 on the observations that they were drawn for."""

    embedding: Embedding
    frequencies: Any  # [components, K]
    phases: Any  # [K]
    weights: Any  # [K, M]
    offset: Any  # [M]

    def of_embedded(self, embedded: jax.Array) -> jax.Array:
        """[N, M] (VPS, Eq. 20). The weights hold the factor sqrt(2 / K)."""
        return jnp.cos(embedded @ self.frequencies + self.phases) @ self.weights - self.offset

    def __call__(self, observations: jax.Array) -> jax.Array:
        return self.of_embedded(self.embedding.embed(observations))

    def as_arrays(self) -> dict[str, Any]:
        return self._asdict() | {"embedding": self.embedding._asdict()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> FourierRewards:
        return cls(**arrays | {"embedding": Embedding(**arrays["embedding"])})


def draw_rewards(
    random: np.random.Generator,
    sample: np.ndarray,
    num_rewards: int,
    length_scale: float,
    walk: Any = None,
) -> FourierRewards:
    """Draws rewards for observations like `sample` [N, ...].

    `length_scale` is in units of the root mean square distance between two observations. With
    a `walk`, as `with_controlled` takes it, they depend only on what the actions control.
    """
    if not np.ptp(
        sample.astype(np.uint8, copy=False) if sample.dtype == bool else sample, axis=0
    ).any():
        raise InputError("the observations never change, so there are no bottlenecks to find.")
    embedding, embedded, variance = fit_embedding(random, sample)
    if walk is not None:
        embedding, strength = with_controlled(embedding, *walk)
        embedded, variance = in_blocks(xla.jit(Embedding.embed), embedding, sample), strength**2
    variance = np.where(variance >= _SMALLEST_VARIANCE * variance[0], variance, 0)
    # The kernel measures distance as it was before whitening.
    scale = np.sqrt(variance / (2 * variance.sum())) / length_scale
    # Drawn among the features, they do not depend on which way each principal axis points.
    axes = embedding.projection / np.linalg.norm(embedding.projection, axis=0).clip(min=1e-30)
    directions = axes.T @ random.standard_normal((len(axes), NUM_FEATURES), np.float32)
    if walk is not None:  # Controlled axes are far from orthogonal, which would tie them together.
        directions = random.standard_normal(directions.shape, np.float32)
    frequencies = (scale[:, None] * directions).astype("f4")
    phases = random.uniform(0, 2 * np.pi, NUM_FEATURES).astype("f4")
    weights = random.normal(size=(NUM_FEATURES, num_rewards))
    raw = np.cos(embedded @ frequencies + phases) @ weights
    spread = np.maximum(raw.std(axis=0), 1e-6)
    weights, offset = weights / spread, raw.mean(axis=0) / spread
    return FourierRewards(embedding, frequencies, phases, weights.astype("f4"), offset.astype("f4"))

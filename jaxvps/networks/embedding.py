"""A frozen embedding of observations: fixed features, then their whitened principal components.

The random rewards are built on it, so they cannot drift as a network learns. The default encoder
reads it too, so each frame is embedded once and an update never touches pixels.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import xla
from jaxvps.core.simulator import TimeStep

BLOCK = 1024  # Observations in one compiled call.
MAX_COMPONENTS = 512
SMALLEST_IMAGE = 36  # The Nature CNN's receptive field.

_POOLED_SIDE = 42
_NUM_WAVES = 256
_WAVE_FREQUENCIES = (0.5, 16.0)  # Radians for a standard deviation of the observation.
_FAINT = 0.04  # As a share of the range of brightness, the smallest change that counts fully.
_MOST_NOISE = 0.25
_REACH = 2


class Split(NamedTuple):
    """Numbers too fine for float32, such as coordinates a few metres apart, as a sum of two."""

    rounded: Any
    remainder: Any


def split(observations: Any) -> Any:
    """A NumPy array as a `Split` if float32 would round it. Anything else stays as it is."""
    if not isinstance(observations, np.ndarray) or np.can_cast(observations.dtype, np.float32):
        return observations
    rounded = observations.astype(np.float32)
    return Split(rounded, (observations - rounded).astype(np.float32))


def joined(rounded: np.ndarray, remainder: np.ndarray | None) -> np.ndarray:
    """Observations as fine as an emulator gave them. Its whole numbers are rounded only here."""
    return rounded if remainder is None else rounded.astype(np.float32) + remainder.astype(float)


def observed(step: TimeStep) -> Any:
    """A time step's observations, with what an emulator had to round away."""
    remainder = step.info.get("remainder")
    return step.observation if remainder is None else Split(step.observation, remainder)


class Embedding(NamedTuple):
    """Arrays fitted to a sample of observations. Methods take a batch [N, ...], or its `Split`."""

    centre: Any  # Like one observation.
    spread: Any  # Of each coordinate of a vector, or an image's range of brightness.
    noise: Any  # Changes in a pixel below this share of `spread` are ignored.
    waves: Any  # [coordinates, waves]: the frequencies of a vector's Fourier features.
    mean: Any  # [features]
    projection: Any  # [features, components]
    reach: Any  # A squared distance from `mean` beyond any that was seen.
    remainder: Any = 0.0  # What float32 rounded away from `centre`.

    def scaled(self, observations: Any) -> jax.Array:
        """The difference from the centre, which no longer has units or an offset."""
        rounded, remainder = observations if isinstance(observations, Split) else (observations, 0)
        return ((rounded - self.centre) + (remainder - self.remainder)) / self.spread

    def contrast(self, images: Any) -> jax.Array:
        """[N, H, W, C]: the difference from the usual picture, with faint sprites made strong."""
        change = self.scaled(images)
        change -= jnp.clip(change, -self.noise, self.noise)
        change += change * jnp.abs(change) / (change**2 + (_FAINT + self.noise) ** 2)
        if change.ndim == 3:
            return change[..., None]
        return jnp.moveaxis(change, 1, -1) if change.shape[1] < SMALLEST_IMAGE else change

    def features(self, observations: Any) -> jax.Array:
        if is_image(self.centre.shape):
            return jax.lax.collapse(_pool(self.contrast(observations)), 1)
        scaled = jax.lax.collapse(self.scaled(observations)[..., None], 1)
        # An MLP on bare coordinates learns smooth functions, and would blur a door.
        phases = scaled @ self.waves
        return jnp.concatenate([scaled, jnp.sin(phases), jnp.cos(phases)], axis=1)

    @property
    def feature_count(self) -> int:
        one = jax.ShapeDtypeStruct((1, *self.centre.shape), np.float32)
        return jax.eval_shape(self.features, one).shape[1]

    def embed(self, observations: Any) -> jax.Array:
        """[N, components], each of about unit variance."""
        return (self.features(observations) - self.mean) @ self.projection

    def strangeness(self, observations: Any) -> jax.Array:
        """[N]: above 1 for an observation that lies well outside the sample."""
        return jnp.sum((self.features(observations) - self.mean) ** 2, axis=1) / self.reach

    def encoder_inputs(self, encoder: str, observations: Any) -> jax.Array:
        return self.contrast(observations) if encoder == "cnn" else self.embed(observations)


def is_image(shape: tuple[int, ...]) -> bool:
    """Whether observations are [H, W], [H, W, C] or [C, H, W]. All others are read as vectors."""
    large = tuple(size >= SMALLEST_IMAGE for size in shape)
    return large in ((True, True), (True, True, False), (False, True, True))


def fit_embedding(
    random: np.random.Generator, sample: np.ndarray
) -> tuple[Embedding, np.ndarray, np.ndarray]:
    """An embedding for observations like `sample` [N, ...], which is in random order.

    Also returns the embedded sample, and each component's variance before it was whitened.
    """
    scaling = (
        image_scaling(sample) if is_image(sample.shape[1:]) else _vector_scaling(random, sample)
    )
    centre, remainder = split(np.asarray(scaling[0], float))
    spread, floor, waves = (np.asarray(array, np.float32) for array in scaling[1:])
    embedding = Embedding(centre, spread, floor, waves, None, None, None, remainder)
    features = in_blocks(_features, embedding, sample)
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= mean
    variance, axes, noise = _principal_components(random, features)
    # Whitening alone would make components that hold only noise as loud as the rest.
    gain = np.sqrt(np.maximum(variance - noise, 0)) / np.maximum(variance, 1e-30)
    # Few widths, so that a new seed seldom means a new compilation.
    width = 128 * math.ceil(max(int(np.count_nonzero(gain)), 1) / 128)
    projection = (axes * gain)[:, :width].astype(np.float32)
    reach = _REACH * np.einsum("ij,ij->i", features, features).max()
    embedding = embedding._replace(mean=mean, projection=projection, reach=np.float32(reach))
    return embedding, features @ projection, variance[:width]


def in_blocks(function: Any, model: Any, observations: np.ndarray, block: int = BLOCK) -> Any:
    """Maps a compiled `function(model, batch)` over [N, ...] in blocks of one size, into NumPy."""
    count, results = len(observations), None
    model = jax.device_put(model)
    for start in range(0, max(count, 1), block):
        batch = observations[start : start + block]
        size = len(batch)
        if size < block:
            batch = np.pad(batch, [(0, block - size)] + [(0, 0)] * (batch.ndim - 1))
        outputs, structure = jax.tree.flatten(function(model, split(batch)))
        results = results or [np.empty((count, *part.shape[1:]), part.dtype) for part in outputs]
        for result, part in zip(results, outputs, strict=True):
            result[start : start + size] = np.asarray(part)[:size]
    return jax.tree.unflatten(structure, results or [])


_features = xla.jit(Embedding.features)


def image_scaling(sample: np.ndarray) -> tuple[Any, ...]:
    """The usual picture, the range of brightness, the floor of noise, and no waves."""
    few = sample[:255].astype(np.result_type(sample, np.float32))
    centre = np.median(few, axis=0)
    spread = float(sample.max()) - float(sample.min()) or 1.0
    # Noise differs between neighbouring pixels, and most of a picture does not. The median of
    # that difference is 0.95 standard deviations.
    deviation = np.median(np.abs(np.diff(few[:32] - centre, axis=2))) / 0.95 / spread
    return centre, spread, min(3 * deviation, _MOST_NOISE), np.zeros((0, 0))


def _vector_scaling(random: np.random.Generator, sample: np.ndarray) -> tuple[Any, ...]:
    shifted = sample - sample[0].astype(float)  # A constant coordinate is then exactly 0.
    centre, spread = sample[0] + shifted.mean(axis=0), shifted.std(axis=0)
    rounding = np.finfo(sample.dtype).eps if sample.dtype.kind == "f" else 0
    varies = np.ptp(shifted, axis=0) > 2 * rounding * np.abs(centre)
    frequencies = np.geomspace(*_WAVE_FREQUENCIES, _NUM_WAVES) / np.sqrt(max(varies.sum(), 1))
    waves = random.normal(size=(centre.size, _NUM_WAVES)) * frequencies
    return centre, np.where(varies, spread, 1), 0, waves


def _pool(images: jax.Array) -> jax.Array:
    """Sums squares of pixels, to leave about 42 by 42."""
    for axis in (1, 2):
        factor = max(round(images.shape[axis] / _POOLED_SIDE), 1)
        end = images.shape[axis] // factor * factor
        parts = [jax.lax.slice_in_dim(images, start, end, factor, axis) for start in range(factor)]
        images = sum(parts[1:], parts[0])
    return images


def _principal_components(
    random: np.random.Generator, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The leading variances and axes of centred rows, and the most that noise would give."""
    count, size = features.shape
    basis = random.standard_normal((size, min(size, MAX_COMPONENTS)), np.float32)
    for _ in range(2):  # Subspace iteration, which never forms a size x size matrix.
        basis = np.linalg.qr(features.T @ (features @ basis))[0]
    projected = features @ basis
    variance, rotation = np.linalg.eigh((projected.T @ projected).astype(float) / count)
    variance, axes = np.maximum(variance[::-1], 0), basis @ rotation[:, ::-1]
    axes *= np.sign(np.sum(axes**3, axis=0))  # Or rounding would choose which way each points.
    total = np.einsum("ij,ij->i", features, features).mean(dtype=float)
    left_over = (total - variance.sum()) / max(size - len(variance), 1)
    # The Marchenko-Pastur edge, with room for the noise that the kept components took with them.
    edge = 1.3 * left_over * (1 + math.sqrt(size / count)) ** 2 if size > 2 * len(variance) else 0
    return variance, axes, max(edge, 1e-5 * variance[0])

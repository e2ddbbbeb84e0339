"""Features of what the actions control, such as a player's sprite amid traffic.

This is inverse dynamics in closed form. Among whitened features z, the mean of (z' - z) z^T differs
between actions only where an action moves something, and its leading singular vectors span that.
"""

import numpy as np

from jaxvps.core import xla
from jaxvps.networks.embedding import Embedding, in_blocks

_CONTROLLED = 128
_WHITENED = 1024  # Principal components, among which a small sprite's come late.
_RIDGE = 1e-3  # Of the leading components' variance.
_ROWS = 256  # Time steps in memory at once.
_features = xla.jit(Embedding.features)


def with_controlled(
    embedding: Embedding, observations: np.ndarray, action: np.ndarray, first: np.ndarray
) -> tuple[Embedding, np.ndarray]:
    """The embedding with controlled components in front, and each component's strength.

    observations: [T, E, ...]. action, first: [T, E].
    """
    covariance, effects = _moments(embedding, observations, action, first)
    variance, axes = (each[..., ::-1][..., :_WHITENED] for each in np.linalg.eigh(covariance))
    whitening = axes / np.sqrt(np.maximum(variance, 0) + _RIDGE * variance[:32].mean())
    whitened = whitening.T @ effects @ whitening
    strength, directions = np.linalg.eigh(sum(each.T @ each + each @ each.T for each in whitened))
    strength, controlled = strength[::-1][:_CONTROLLED], directions[:, ::-1][:, :_CONTROLLED]
    width = embedding.projection.shape[1]
    others = embedding.projection[:, : max(width - _CONTROLLED, _CONTROLLED)]
    projection = np.hstack([whitening @ controlled, others], dtype=np.float32)
    return embedding._replace(projection=projection), np.pad(strength, (0, others.shape[1]))


def _moments(
    embedding: Embedding, observations: np.ndarray, action: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The features' covariance [d, d], and each action's own part of the mean change [A, d, d]."""
    size, copies = len(embedding.mean), first.shape[1]
    sums = np.zeros((action.max() + 2, size, size), np.float32)
    for start in range(0, len(first) - 1, _ROWS):
        rows = observations[start : start + _ROWS + 1]
        features = (
            in_blocks(_features, embedding, rows.reshape(-1, *rows.shape[2:])) - embedding.mean
        )
        before, change = features[:-copies], features[copies:] - features[:-copies]
        taken = np.where(first[1:], -1, action[:-1])[start : start + _ROWS].ravel()
        sums[-1] += before.T @ before
        for each in range(len(sums) - 1):
            sums[each] += change[taken == each].T @ before[taken == each]
    counts = np.bincount(action[:-1][~first[1:]], minlength=len(sums) - 1).astype(np.float32)
    effects = sums[:-1] - (counts / counts.sum())[:, None, None] * sums[:-1].sum(axis=0)
    return sums[-1] / first[1:].size, effects / counts.sum()

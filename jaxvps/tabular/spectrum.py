"""The smoothest eigenvectors of a graph's Laplacian."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import csgraph, linalg

from jaxvps.tabular.linear import factorise

_LARGEST_DENSE = 600
_SAME_EIGENVALUE = 1e-8  # Relative.


def laplacian_rank(graph: sparse.csr_array) -> int:
    return graph.shape[0] - csgraph.connected_components(graph, return_labels=False)


def laplacian_spectrum(
    graph: sparse.csr_array, count: int, normalised: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` smallest non-zero eigenvalues, and their eigenvectors [count, S].

    The Laplacian is D - A or, normalised, D^-1/2 (D - A) D^-1/2. Its null vectors are left out:
    there is one for each component, constant or else the root of the degree.
    """
    size, laplacian = graph.shape[0], csgraph.laplacian(graph, normed=normalised)
    nullity, component = csgraph.connected_components(graph)
    if size <= _LARGEST_DENSE or 4 * count > size - nullity:
        wanted = (nullity, nullity + count - 1)
        values, vectors = scipy.linalg.eigh(laplacian.toarray(), subset_by_index=wanted)
        return values, vectors.T
    mass = graph.sum(axis=1).clip(min=1) if normalised else np.ones(size)
    null = np.sqrt(mass / np.bincount(component, mass)[component])

    def without_null(vector: np.ndarray) -> np.ndarray:
        return vector - null * np.bincount(component, null * vector)[component]

    shift = 1 / size**2  # Just enough to make it invertible.
    solve = factorise(laplacian + shift * sparse.eye_array(size)).solve
    values, vectors = _largest(lambda x: without_null(solve(without_null(x))), size, count)
    return 1 / values - shift, vectors


def _largest(
    operator: Callable[[np.ndarray], np.ndarray], size: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenpairs of a positive semi-definite operator, with every repeat.

    A Krylov space holds one direction of each eigenspace, and others only through rounding. So the
    search begins again, orthogonal to what it has, until it finds nothing larger than the least.
    """
    generator = np.random.default_rng(0)
    values, vectors = np.empty(0), np.empty((0, size))

    def deflated(vector: np.ndarray) -> np.ndarray:
        return operator(vector) - (values * (vectors @ vector)) @ vectors

    def search(number: int) -> tuple[np.ndarray, np.ndarray]:
        rest = linalg.LinearOperator((size, size), deflated, dtype=float)
        found, columns = linalg.eigsh(rest, number, tol=1e-10, rng=generator)
        return found[::-1], columns.T[::-1]

    values, vectors = search(count)
    number = 1
    while count > 1:
        more_values, more_vectors = search(number)
        if more_values[0] <= values[-1] * (1 + _SAME_EIGENVALUE):
            break
        values, vectors = np.append(values, more_values), np.vstack([vectors, more_vectors])
        kept = np.argsort(-values)[:count]
        values, vectors, number = values[kept], vectors[kept], min(2 * number, count)
    return values, vectors

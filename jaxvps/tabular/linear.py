"""Sparse linear systems: factorised on graphs like maps, and iterated on wide ones."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import csgraph, linalg

from jaxvps.errors import InputError

Solver = Callable[[np.ndarray], np.ndarray]  # For right-hand sides [S] or [S, M].

# A factorisation holds a dense block as wide as the graph, which is slow beyond this.
_WIDEST_FACTORISED = 1000
_LARGEST_DENSE, _DENSE_ROW = 6000, 32
_COLUMNS = 16  # Iterated together. A product with several columns reads the matrix only once.
_QUICK_ITERATIONS = 300


def solver(matrix: sparse.sparray, tolerance: float = 1e-10) -> Solver:
    """Solves a diagonally dominant system, with a relative residual within `tolerance`.

    A tolerance of 0 is for a reward in each single state in turn, which repays a dense inverse.
    """
    operator = sparse.csr_array(matrix)
    size, is_wide = operator.shape[0], _fills_in(operator)
    if not tolerance and size <= _LARGEST_DENSE and (is_wide or operator.nnz > _DENSE_ROW * size):
        inverse = scipy.linalg.inv(operator.toarray("F"), overwrite_a=True, check_finite=False)
        return lambda sides: (sparse.csr_array(sides.T) @ inverse.T).T
    if not is_wide:
        return factorise(matrix).solve
    # A graph that wide mixes quickly, which is where iteration does well.
    scale = 1 / operator.diagonal()
    return functools.partial(
        _iterate, sparse.diags_array(scale) @ operator, scale, tolerance or 1e-10
    )


def factorise(matrix: sparse.sparray) -> linalg.SuperLU:
    """The LU factors of a diagonally dominant matrix, which needs no pivoting."""
    return linalg.splu(
        sparse.csc_array(matrix),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        panel_size=4,  # The default's workspace costs as much as the factors of a sparse graph.
        relax=1,
        options={"SymmetricMode": True},
    )


def _fills_in(matrix: sparse.csr_array) -> bool:
    """Whether it is wider than a plane's graph of its size, which has short cuts through it."""
    rank = np.argsort(csgraph.reverse_cuthill_mckee(matrix))
    rows, columns = matrix.nonzero()
    return np.abs(rank[rows] - rank[columns]).max() > max(_WIDEST_FACTORISED, 4 * len(rank) ** 0.5)


def _iterate(
    matrix: sparse.csr_array, scale: np.ndarray, tolerance: float, sides: np.ndarray
) -> np.ndarray:
    columns = sides.reshape(len(sides), -1) * scale[:, None]
    blocks = np.split(columns, range(_COLUMNS, columns.shape[1], _COLUMNS), axis=1)
    return np.hstack([_solve_block(matrix, tolerance, each) for each in blocks]).reshape(
        sides.shape
    )


def _solve_block(matrix: sparse.csr_array, tolerance: float, block: np.ndarray) -> np.ndarray:
    """The columns as one long system. It has the same spectrum, so it takes no more iterations."""
    norms = np.maximum(np.linalg.norm(block, axis=0), 1e-300)
    side = (block / norms).ravel()
    operator = linalg.LinearOperator(
        (block.size,) * 2, lambda flat: (matrix @ flat.reshape(block.shape)).ravel(), dtype=float
    )
    # From zero, a sparse right-hand side soon has no overlap with the residual, which stops it.
    start = np.random.default_rng(0).random(block.size) * np.sqrt(np.mean(side**2)) * 0.01
    with np.errstate(all="ignore"):
        solution, _ = linalg.bicgstab(
            operator, side, start, rtol=tolerance, maxiter=_QUICK_ITERATIONS
        )
    if not np.linalg.norm(operator @ solution - side) <= 10 * tolerance * np.linalg.norm(side):
        solution, failed = linalg.lgmres(operator, side, rtol=tolerance, maxiter=10_000)
        if failed:  # Long cycles defeat BiCGSTAB, and hardly anything defeats this.
            raise InputError("the values do not converge at this discount. Choose a lower gamma.")
    return solution.reshape(block.shape) * norms

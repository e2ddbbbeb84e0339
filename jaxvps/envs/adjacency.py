"""How to tell a square array of edges from a table of next states."""

import numpy as np

from jaxvps.errors import InputError


def is_adjacency(table: np.ndarray) -> bool:
    """Whether a matrix holds edges [S, S], and not next states [S, A]."""
    size = len(table)
    if table.shape != (size, size) or table.dtype.kind not in "biuf" or not size:
        return False
    if table.dtype == bool or not (table == np.round(table)).all():
        return True
    is_float, has_loops = table.dtype.kind == "f", table.diagonal().any()
    if size <= 2:
        return is_float
    is_symmetric, zeros = (table == table.T).all(), (table == 0).mean()
    if table.max() <= 1 or table.max() >= size:  # Next states would be very odd, or impossible.
        if is_float or not has_loops or is_symmetric or zeros > 0.5:
            return True
        if table.max() >= size:
            return False
    elif is_float:
        return not has_loops
    else:  # Graphs are symmetric or sparse. Next states lead to all states, or all but the start.
        is_like_graph = is_symmetric or zeros >= 0.5
        is_like_table = has_loops and len(np.unique(table)) >= size - 1
        if not is_like_graph or (is_like_table and not (is_symmetric and zeros > 1 / size)):
            return False
    raise InputError(
        "a square array of these whole numbers could be next states [S, A] or an adjacency matrix. "
        "Pass next states as np.eye(S)[array], and an adjacency matrix as array.astype(float)."
    )

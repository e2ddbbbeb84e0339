"""Graphs in files: edge lists as networkx writes them, GraphML, and SciPy's sparse .npz."""

import os
import zipfile
from pathlib import Path
from typing import Any

from scipy import sparse

from jaxvps.envs.files.log_columns import Columns
from jaxvps.envs.graphs import graph_mdp, networkx_mdp, weight_attribute
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError
from jaxvps.files import PathLike

_MOST_BYTES = {".edgelist": 200_000_000, ".graphml": 100_000_000, ".npz": 500_000_000}


def is_graph_file(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    if (suffix := Path(source).suffix.lower()) != ".npz":
        return suffix in _MOST_BYTES
    try:
        with zipfile.ZipFile(source) as archive:
            return {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist())
    except OSError, zipfile.BadZipFile:  # The reader of logs says what is wrong with it.
        return False


def read_graph(source: PathLike, columns: Columns | None, directed: bool) -> FiniteMDP:
    """`directed` is for an edge list. The other files say that themselves."""
    path, suffix = Path(source), Path(source).suffix.lower()
    try:
        if _unpacked_size(path) > _MOST_BYTES[suffix]:
            raise InputError(f"it is over the limit of {_MOST_BYTES[suffix] // 10**6} MB.")
        if suffix == ".graphml":
            graph = _read_graphml(path)
            return networkx_mdp(graph, weight_attribute(graph, columns), path.name)
        if suffix == ".npz":
            if columns:
                raise InputError("a matrix has no columns to name.")
            return graph_mdp(sparse.load_npz(path), path.name)
        from jaxvps.envs.files.edge_lists import read_edge_list

        return read_edge_list(path, columns or {}, directed)
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read the graph {source}: it is not UTF-8 text.") from error
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read the graph {source}: {error}") from error


def _unpacked_size(path: Path) -> int:
    if path.suffix.lower() != ".npz":
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _read_graphml(path: Path) -> Any:
    import networkx

    try:
        return networkx.read_graphml(path)
    except (SyntaxError, LookupError, TypeError, networkx.NetworkXError) as error:
        raise InputError(f"it is not valid GraphML: {error}") from error

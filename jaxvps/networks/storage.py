"""A network on disk: its arrays, and the fields that build it."""

import dataclasses
from typing import Any

import numpy as np


def network_fields(network: Any) -> dict[str, Any]:
    """What `load_network` builds the same network from, when it is stored as "network"."""
    names = [field.name for field in dataclasses.fields(network)]
    return {
        name: np.asarray(getattr(network, name)) for name in names if name not in ("parent", "name")
    }


def load_network(kind: Any, arrays: dict[str, Any]) -> Any:
    return kind(**{name: value.item() for name, value in arrays["network"].items()})

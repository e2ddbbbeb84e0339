"""What `compare` measures for one method in one environment."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """One curve for each option set, over a shared axis."""

    x: np.ndarray  # [T]
    y: np.ndarray  # [sets, T]
    xlabel: str
    ylabel: str


class Measurements(NamedTuple):
    """Figures for each option set. Set i of every method is made and tested from the same seeds."""

    scalars: dict[str, np.ndarray]  # Each [sets].
    curves: dict[str, Curve]

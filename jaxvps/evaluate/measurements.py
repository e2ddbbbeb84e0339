"""What `compare` measures for one method in one environment."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

COUNTED = "counted_"  # Before a scalar's name, where options were discovered from counted steps.


class Curve(NamedTuple):
    """One curve for each option set, over a shared axis."""

    x: np.ndarray  # [T]
    y: np.ndarray  # [sets, T]
    xlabel: str
    ylabel: str


@dataclasses.dataclass(frozen=True)
class Measurements:
    """Figures for each option set. Set i of every method is made and tested from the same seeds."""

    scalars: dict[str, np.ndarray]  # Each [sets].
    curves: dict[str, Curve]
    # The least and the most that a scalar or curve can be, where this environment decides that.
    bounds: dict[str, Any] = dataclasses.field(default_factory=dict)
    # For each time, [sets]: whether a run stopped at its limit, so that it is a lower bound.
    cut_off: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    starts_assumed: bool = False
    had_model: bool = False  # Its options came from the transition table, at no cost in steps.
    was_saved: bool = False  # Every set is the same one, which the user gave.

    @property
    def num_sets(self) -> int:
        return len(next(iter(self.scalars.values())))

    def followed_by(self, later: Self) -> Self:
        """With the sets of `later` after its own, in what both have measured."""

        def joined(name: str, join: Callable[..., Any]) -> dict[str, Any]:
            own, more = getattr(self, name), getattr(later, name)
            return {key: join(own[key], more[key]) for key in own if key in more}

        return dataclasses.replace(
            self,
            scalars=joined("scalars", np.append),
            curves=joined("curves", lambda own, more: own._replace(y=np.vstack([own.y, more.y]))),
            bounds=joined("bounds", lambda own, more: (min(own[0], more[0]), max(own[1], more[1]))),
            cut_off=joined("cut_off", np.append),
        )

    def as_arrays(self) -> dict[str, Any]:
        curves = {name: curve._asdict() for name, curve in self.curves.items()}
        return vars(self) | {"curves": curves}

    @classmethod
    def from_arrays(cls, stored: Mapping[str, Any]) -> Self:
        scalars, bounds, cut_off = stored["scalars"], stored.get("bounds", {}), {}
        curves = {
            name: Curve(curve["x"], curve["y"], str(curve["xlabel"]), str(curve["ylabel"]))
            for name, curve in stored["curves"].items()
        }
        if "cut_off" in stored:
            cut_off = stored["cut_off"]
        elif "walks_finished" in scalars:  # Format 1, where only start-goal pairs lack completion.
            unfinished = scalars["walks_finished"] < 1
            cut_off = {"steps_to_cover": unfinished, "hitting_time": unfinished}
            if "completion" not in scalars:
                bounds = dict.fromkeys(("return", "final_return"), (-np.inf, 1))
        flags = (bool(stored.get(name)) for name in ("starts_assumed", "had_model", "was_saved"))
        return cls(scalars, curves, bounds, cut_off, *flags)

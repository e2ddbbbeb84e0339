"""What a comparison has measured, and where its folder keeps that as methods and sets are added."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxvps.commands.discover import load_options
from jaxvps.core.frames import HasTable
from jaxvps.errors import InputError, unknown_name
from jaxvps.evaluate.measurements import Measurements
from jaxvps.files import PathLike, Table, load_arrays
from jaxvps.options.base import Options
from jaxvps.report import comparison, documents
from jaxvps.runs.folder import read_config


@dataclasses.dataclass(frozen=True)
class Comparison(HasTable):
    """What was measured, by environment and then by method."""

    measurements: dict[str, dict[str, Measurements]]
    # By environment, method and number: the set, or its folder.
    sets: dict[tuple[str, str, int], Options | Path] = dataclasses.field(
        default_factory=dict, repr=False
    )

    @property
    def scores(self) -> comparison.Scores:
        """Environment, method, metric: one figure for each option set."""
        return {
            env: {method: each.scalars for method, each in methods.items()}
            for env, methods in self.measurements.items()
        }

    @property
    def table(self) -> Table:
        """The columns of summary.csv."""
        return comparison.summary_table(self.measurements)

    def options(self, method: str, number: int = 0, env: str | None = None) -> Any:
        """One of the sets that were compared. `env` may be left out if there is only one."""
        if method not in (methods := self.measurements[env := self.environment(env)]):
            raise unknown_name("method of this comparison", method, methods)
        if not 0 <= number < (count := methods[method].num_sets):
            raise InputError(f"the sets are numbered 0 to {count - 1}, and none is {number}.")
        kept = self.sets.get((env, method, number))
        if isinstance(kept, Path) and any(kept.glob("option*.npz")):
            return load_options(kept)
        if not isinstance(kept, Options):
            raise InputError(f"{method} has no options, or this comparison did not keep them.")
        return kept

    def environment(self, name: str | None) -> str:
        if name is None and len(self.measurements) == 1:
            (name,) = self.measurements
        if name not in self.measurements:
            raise unknown_name("env of this comparison", str(name), self.measurements)
        return str(name)

    def summary(self) -> str:
        return documents.summary_text(self.measurements)


class Shelves(NamedTuple):
    """The directories of a study. What was added later never takes the place of anything.

    Each method has one in each environment, and in that one for each batch of sets after the first.
    """

    environments: list[str]
    methods: list[str]
    directories: list[str]  # For each method.
    batches: list[list[int]]  # For each environment, how many sets there were after each batch.

    @classmethod
    def recorded_in(cls, settings: Mapping[str, Any]) -> Shelves:
        envs, methods = settings["environments"], settings["methods"]
        directories = settings.get("directories", list(map(str, range(len(methods)))))
        batches = [
            settings.get(key_of(envs, env, "batches")) or [settings[key_of(envs, env, "sets")]]
            for env in envs
        ]
        return cls(envs, methods, directories, batches)

    def grown(self, identities: Mapping[str, str], sets: list[int]) -> Shelves:
        """With these methods, by label, and so many sets in each environment.

        An addition may be given up for another, so its directory's name says what it holds.
        """
        new = [label for label in identities if label not in self.methods]
        marks = [hashlib.sha256(identities[label].encode()).hexdigest()[:8] for label in new]
        return self._replace(
            methods=self.methods + new,
            directories=self.directories
            + [f"{column}-{mark}" for column, mark in enumerate(marks, len(self.methods))],
            batches=[
                [*(size for size in sizes if size < count), count]
                for sizes, count in zip(self.batches, sets, strict=True)
            ],
        )

    def parts(self, env: str, method: str) -> Iterator[tuple[str, range]]:
        """The directory of each batch, and the numbers of its sets."""
        row = self.environments.index(env)
        shelf = f"measurements/{row}-{self.directories[self.methods.index(method)]}"
        for start, stop in itertools.pairwise([0, *self.batches[row]]):
            yield shelf + f"/sets-{start}-{stop}" * (start > 0), range(start, stop)

    def folders(self, root: Path) -> dict[tuple[str, str, int], Any]:
        return {
            (env, method, number): root / part / f"set-{number}"
            for env, method in itertools.product(self.environments, self.methods)
            for part, numbers in self.parts(env, method)
            for number in numbers
        }

    def gathered(self, arrays_of: Any) -> dict[str, dict[str, Measurements]]:
        """From `arrays_of(env, method, directory, numbers)`, a batch's measurements."""

        def whole(env: str, method: str) -> Measurements:
            batches = (arrays_of(env, method, *part) for part in self.parts(env, method))
            return functools.reduce(
                Measurements.followed_by, map(Measurements.from_arrays, batches)
            )

        return {env: {each: whole(env, each) for each in self.methods} for env in self.environments}


def key_of(environments: list[str], env: str, setting: str) -> str:
    """The name under which a folder records one environment's setting."""
    return f"{env}: {setting}" if environments[1:] else setting


def load_comparison(folder: PathLike) -> Comparison:
    """What `compare` returned for a finished run."""
    shelves = Shelves.recorded_in(read_config(folder, "compare")["settings"])

    def stored(env: str, method: str, part: str, numbers: range) -> dict[str, Any]:
        return load_arrays(Path(folder, part, "measurements.npz"))

    return Comparison(shelves.gathered(stored), shelves.folders(Path(folder)))

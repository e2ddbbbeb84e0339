"""What tabular and deep option sets share."""

import abc
import dataclasses
from pathlib import Path
from typing import Any, ClassVar, Self

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.files import PathLike, save_arrays
from jaxvps.options.domain import Domain
from jaxvps.options.rule import OptionStep

Place = Domain | FiniteMDP | Problem


class Options(abc.ABC):
    """A set of options. Each kind is a dataclass with a field `domain`."""

    FILE_NAME: ClassVar[str]

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def at(self, observation: Any) -> OptionStep: ...

    @abc.abstractmethod
    def fitted_to(self, place: Place) -> Self:
        """These options, counting states and actions as `place` does from 0.

        Raises if they were made for another map, or other spaces.
        """

    @abc.abstractmethod
    def summary(self) -> str: ...

    @abc.abstractmethod
    def potential_at(self, observation: Any) -> Any:
        """[K]: the height of what each option climbs, up to an increasing function."""

    @abc.abstractmethod
    def as_arrays(self) -> dict[str, Any]: ...

    def write(self, folder: Path) -> None:
        """Writes the file, as a command does into its own folder."""
        save_arrays(folder / self.FILE_NAME, self.as_arrays())

    def made_for(self, place: Place) -> Self:
        """The same options, remembering the environment or log that they were discovered in."""
        return dataclasses.replace(self, domain=Domain.of(place))  # type: ignore[type-var]

    def save(self, folder: PathLike) -> None:
        """Writes the options, for `jaxvps.load_options(folder)` to read."""
        if Path(folder, "config.json").exists():
            raise InputError(f"{folder} holds a run. Choose a new folder.")
        names = {path.name for path in Path(folder).glob("*.npz")} - {self.FILE_NAME}
        if names & {"options.npz", "option-networks.npz", "option-landmarks.npz"}:
            raise InputError(f"{folder} holds options of another kind. Choose a new folder.")
        try:
            self.write(Path(folder))
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error}") from error


def require_option(options: Any, number: int) -> None:
    if not isinstance(options, Options):
        raise InputError(f"pass a set of options, and not a {type(options).__name__}.")
    if not 0 <= number < len(options):
        raise InputError(f"there is no option {number} among {len(options)}.")

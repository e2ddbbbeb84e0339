"""Errors that the command line shows as one message, without a traceback."""

import contextlib
import difflib
import importlib
from collections.abc import Iterable, Iterator
from types import ModuleType


class InputError(ValueError):
    """A file, name or setting from the user cannot be used. The message says why."""


class RunStopped(RuntimeError):
    """A run ended early. The message says why, and what its folder still holds."""

    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status


@contextlib.contextmanager
def by_step(step: int) -> Iterator[None]:
    """Adds to an environment's error how far the run had come. It may be some `steps_ago`."""
    try:
        yield
    except (InputError, RunStopped) as error:
        error.args = (f"by step {step - getattr(error, 'steps_ago', 0):,}, {error}",)
        raise


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name outside `known`, with the nearest spelling if there is one."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports an optional dependency, or names the line that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra!r} extra ({error}). "
            f'In a clone of jaxvps, run: pip install ".[{extra}]"'
        ) from error

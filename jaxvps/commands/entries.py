"""What can enter a comparison: a method, with settings of its own or not, or a saved set."""

import ast
import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxvps.commands.discover import load_options
from jaxvps.commands.explore import Exploration
from jaxvps.errors import InputError
from jaxvps.methods.registry import EXPLORERS, METHODS
from jaxvps.options.base import Options


class Entry(NamedTuple):
    method: Any  # A name, a function, or options.
    settings: dict[str, Any]

    @property
    def is_saved(self) -> bool:
        return isinstance(self.method, Options)

    def identity(self, of_method: str) -> str:
        """What a folder knows it by."""
        return ", ".join([of_method, *sorted(_spelled(self.settings))])


def entries_of(methods: Any) -> dict[str, Entry]:
    """By label, from one method, a list, or a mapping from labels."""
    if not isinstance(methods, Mapping):
        is_one = _has_settings(methods) or not isinstance(methods, list | tuple)
        labels = list(map(_label, listed := [methods] if is_one else methods))
        if len(set(labels)) < len(labels):
            raise InputError(f"a method is listed twice in: {', '.join(labels)}. Give them labels.")
        methods = dict(zip(labels, listed, strict=True))
    if not methods:
        raise InputError("there is no method to compare.")
    if not all(str(label).strip() for label in methods):
        raise InputError("a method's label is empty.")
    return {str(label): _entry(method) for label, method in methods.items()}


def _entry(method: Any) -> Entry:
    if _has_settings(method):
        inner = _entry(method[0])
        if inner.is_saved:
            raise InputError("a saved set of options takes no settings.")
        return Entry(inner.method, inner.settings | dict(method[1]))
    if isinstance(method, str) and (name := method.partition(":")[0]) in METHODS | EXPLORERS:
        return Entry(name, dict(map(_setting, filter(None, method[len(name) + 1 :].split(",")))))
    if isinstance(method, os.PathLike) or (isinstance(method, str) and Path(method).is_dir()):
        method = load_options(method)
    return Entry(method.options if isinstance(method, Exploration) else method, {})


def _has_settings(method: Any) -> bool:
    return isinstance(method, tuple | list) and len(method) == 2 and isinstance(method[1], Mapping)


def _label(method: Any) -> str:
    if _has_settings(method):
        return f"{_label(method[0])}:{','.join(_spelled(method[1]))}".removesuffix(":")
    if isinstance(method, str | os.PathLike):
        return os.fspath(method)
    is_saved = isinstance(method, Options | Exploration)
    return "saved" if is_saved else getattr(method, "__name__", "custom")


def _spelled(settings: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items()]


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"a method's own setting is given as in vps:num_options=4, not {text!r}.")
    with contextlib.suppress(ValueError, SyntaxError):
        value = ast.literal_eval(value.capitalize() if value.isalpha() else value)
    return name.replace("-", "_"), value

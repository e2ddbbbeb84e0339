"""A folder's config.json, and whether it describes the run that is asked for."""

import importlib.metadata
import json
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import jaxvps
from jaxvps.errors import InputError
from jaxvps.files import write_text

FORMAT_VERSION = 2
Config = dict[str, Any]

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy", "orbax-checkpoint", "gymnax")
_KINDS = {"format_version": int, "command": str, "env": str, "fingerprint": str, "seed": int}
_KINDS |= {"settings": dict, "finished": bool}
_LATER_INPUTS = ("options", "starts")  # A run from before these could be given had none.
_RECORDS = dict.fromkeys(("results", "pieces", "final_checkpoints"), dict)


class _Entries(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise InputError(f"the run's config.json is damaged, or not jaxvps's: it has no {name}.")


def load_config(folder: Path) -> Config:
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes(), object_hook=_Entries)
        version = int(config["format_version"])
    except (OSError, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{folder} is not a jaxvps run: no readable config.json.") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {version}, from a newer jaxvps. Upgrade to read it.")
    for name, kind in (_KINDS | (_RECORDS if version > 1 or "pieces" in config else {})).items():
        if not isinstance(config[name], kind):
            raise InputError(f"{path} is damaged: its {name} is {config[name]!r}.")
    return config


def write_config(folder: Path, config: Config) -> None:
    write_text(folder / "config.json", json.dumps(config, indent=2) + "\n")


def versions() -> dict[str, str]:
    own = {"jaxvps": jaxvps.__version__, "python": platform.python_version()}
    return own | {name: importlib.metadata.version(name) for name in _LIBRARIES}


def is_extension(
    folder: Path, stored: Config, asked: Config, extendable: Sequence[str], aliases: Sequence[str]
) -> bool:
    """Whether `asked` has another length than `stored`. Raises if it is another run altogether."""
    earlier = stored["format_version"] < FORMAT_VERSION

    def refuse(difference: str) -> NoReturn:
        remedy = "Choose a new folder."
        if earlier:
            remedy = (
                "An earlier release made it, and a default or the task may have changed since. "
                "Its files are kept: give its settings to use it, or choose a new folder."
            )
        raise InputError(f"{folder} holds a different run: {difference}. {remedy}")

    old, new = ({"command": each["command"], "seed": each["seed"]} for each in (stored, asked))
    if old["command"] == new["command"] and not _same_input(stored, asked, aliases):
        if stored["env"] == asked["env"]:
            refuse(f"{asked['env']} has changed since, or its arguments have, by its fingerprint")
        refuse(f"its environment is {stored['env']!r}, not {asked['env']!r}")
    old, new = old | dict.fromkeys(_LATER_INPUTS) | stored["settings"], new | asked["settings"]
    # A setting that only one of two releases has, or that the earlier left empty, is no difference.
    known = [name for name in new if name in old and not (earlier and old[name] == "")]
    changed = [name for name in known if old[name] != new[name]]
    for name in changed:
        if not (name in extendable and _may_become(old[name], new[name], stored["finished"])):
            refuse(f"its {name} is {old[name]!r}, not {new[name]!r}")
    return bool(changed)


def _may_become(old: Any, new: Any, is_finished: bool) -> bool:
    """A list or a number may grow. An unfinished run may shrink too, to a checkpoint."""
    if isinstance(old, list):
        return new[: len(old)] == old
    return isinstance(old, int) and (new >= old or not is_finished)


def _same_input(stored: Config, asked: Config, aliases: Sequence[str]) -> bool:
    """A fingerprint tells, or without one the name. Format 1 had fewer, and other spellings."""
    known = stored["fingerprint"] or stored["env"]
    if stored["format_version"] < FORMAT_VERSION:
        return known in (asked["fingerprint"], asked["env"], *aliases)
    return known == (asked["fingerprint"] or asked["env"])

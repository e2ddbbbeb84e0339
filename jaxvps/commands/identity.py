"""How a run folder knows the problem and the method that it was made for."""

import hashlib
from typing import Any

import jax
import numpy as np

from jaxvps.envs import fingerprints
from jaxvps.envs.problem import Problem
from jaxvps.files import PathLike
from jaxvps.methods.base import Method, Request
from jaxvps.options.base import Options
from jaxvps.options.option_set import OptionSet


def known_as(problem: Problem, out: PathLike | None) -> dict[str, Any]:
    """Keywords for `open_run`. A fingerprint may cost some steps, so only a folder gets one."""
    fingerprint = "" if out is None else problem.fingerprint
    aliases = (*problem.aliases, fingerprint)
    if problem.log and not problem.is_finite:  # Its digest covers the numbers, not their layout.
        fingerprint += f"-{problem.log.states.shape[1:]}"
    return {"env": problem.name, "fingerprint": fingerprint, "aliases": aliases}


def method_identity(name: str, method: Method, request: Request) -> str:
    """A method's name, with what its paper decides in place of the settings."""
    own = {"number": method.takes_number(request), "termination": method.takes_length(request)}
    return ", ".join([name, *(f"its own {what}" for what, taken in own.items() if not taken)])


def method_label(method: Any) -> str:
    """A name as it is, or the identity of a user's function."""
    return method if isinstance(method, str) else f"function {fingerprints.of_objects(method)}"


def set_identity(options: Options) -> str:
    return f"set {fingerprints.of_objects(jax.tree.leaves(options))}"


def function_identity(result: Any) -> str:
    """A user's function may change, so it is known by the tables that it gives, or by its code."""
    if callable(result):
        return f"function {fingerprints.of_objects(result)}"
    arrays = result.tables.values() if isinstance(result, OptionSet) else [result]
    digest = hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays))
    return f"function {digest.hexdigest()[:16]}"

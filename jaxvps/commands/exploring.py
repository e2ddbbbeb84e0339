"""What the `options` of `train` stand for."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxvps.agents.base import Agent
from jaxvps.agents.guidance import GuidanceSettings
from jaxvps.agents.guided import Exploring
from jaxvps.agents.registry import AGENTS, agent_name
from jaxvps.commands.discover import discover, load_options
from jaxvps.commands.explore import Exploration
from jaxvps.commands.identity import method_label, set_identity
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError, unknown_name
from jaxvps.methods.registry import EXPLORERS, METHODS, find_explorer
from jaxvps.options.base import Options


def guidance_names(kind: type[Agent]) -> set[str]:
    """The fields of `GuidanceSettings`, but for any that a user's agent has a use for."""
    return GuidanceSettings().as_dict().keys() - kind.Settings.__dataclass_fields__.keys()


def exploring_for(
    problem: Problem, kind: type[Agent], options: Any, seed: int, overrides: Mapping[str, Any]
) -> tuple[Exploring | None, dict[str, Any]]:
    """What explores for the agent, unless that is its own job, and the overrides that are left."""
    own = {name: value for name, value in overrides.items() if name in guidance_names(kind)}
    settings = GuidanceSettings().override(own)
    left = {name: value for name, value in overrides.items() if name not in own}
    options = options.options if isinstance(options, Exploration) else options
    if options is None or (isinstance(options, str) and options in ("none", "primitive")):
        return Exploring(None, settings) if kind.is_greedy else None, left
    if not (kind.off_policy or kind.is_greedy):
        able = ", ".join(name for name, each in AGENTS.items() if each.off_policy)
        raise InputError(
            f"{agent_name(kind)} learns only from its own actions, so it cannot take options. "
            f"These can: {able}, and an agent of your own that sets off_policy."
        )
    is_name = isinstance(options, str) and options in EXPLORERS.keys() | METHODS.keys()
    if is_name and options not in EXPLORERS:  # It plans on the whole table, once.
        stepped = dataclasses.replace(problem, count=None)  # Tabulating would take uncounted steps.
        given = discover(stepped, options, own.get("explore_options"), seed)
        name = f"{len(given)} of {options}"
        return Exploring(name, settings, EXPLORERS["ez-greedy"], given), left
    if is_name or not isinstance(options, Options | str | os.PathLike):
        return Exploring(method_label(options), settings, find_explorer(options, problem)), left
    if not isinstance(options, Options):
        if not Path(options).is_dir():
            raise unknown_name("method or folder of options", str(options), EXPLORERS | METHODS)
        options = load_options(options)
    given = options.fitted_to(problem)
    return Exploring(set_identity(given), settings, EXPLORERS["ez-greedy"], given), left

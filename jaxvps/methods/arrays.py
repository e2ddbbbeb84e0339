"""From what a method returns on array observations to option networks."""

from collections.abc import Mapping
from typing import Any

from jaxvps.core.spaces import Discrete
from jaxvps.deep.option_learning import learn_deep_options
from jaxvps.deep.settings import DeepOptionSettings
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.exploration.rounds import Explorer
from jaxvps.methods.base import NO_OPTIONS, ArrayRequest, Method, potentials_at
from jaxvps.methods.registry import METHODS
from jaxvps.options.base import Options
from jaxvps.options.deep import DeepOptions


def array_request(
    problem: Problem,
    method: Method | Explorer | Options,
    seed: int,
    preset: str,
    overrides: Mapping[str, Any],
) -> ArrayRequest:
    """Raises if the problem lacks what the method needs, before a long run would find out."""
    if isinstance(method, Method) and method.on_arrays is None:
        others = ", ".join(name for name, each in METHODS.items() if each.on_arrays)
        raise InputError(
            f"this method needs a transition table, and {problem.name} has none. "
            f"Choose from: {others}."
        )
    if problem.log and not problem.log.has_actions:
        raise InputError(f"{problem.name} has no actions for an option to take. Use `bottlenecks`.")
    if not isinstance(problem.action_space, Discrete):
        raise InputError(
            f"{problem.name} has continuous actions, and an option DQN needs discrete ones. "
            "`bottlenecks` takes either kind."
        )
    settings = DeepOptionSettings.of(problem, preset, overrides)
    return ArrayRequest(seed, settings, problem=settings.applied_to(problem))


def discover_networks(method: Method, request: ArrayRequest) -> DeepOptions | None:
    """Option k climbs the method's potential k. A method that gives none has no options."""
    problem = request.problem
    assert method.on_arrays and isinstance(problem.action_space, Discrete)
    try:
        result = method.on_arrays(problem, request)
    except AttributeError as error:
        if error.obj is not problem or error.name not in {
            *dir(FiniteMDP),
            *FiniteMDP.__annotations__,
        }:
            raise
        raise InputError(
            f"the method asks for {error.name}, and {problem.name} has no transition table. "
            "There, return a function from observations [N, ...] to potentials [N, K]."
        ) from error
    if result is NO_OPTIONS:
        return None
    potentials = potentials_at(request.observations, result, request.num_options)
    options = learn_deep_options(
        request.experience,
        potentials.T,
        problem.action_space.size,
        request.settings,
        request.seed,
        request.run,
    )
    return options.made_for(problem)

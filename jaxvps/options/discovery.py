"""The discovery methods by name, and the step from what one returns to an option set."""

from collections.abc import Sequence

import numpy as np

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError, unknown_name
from jaxvps.options import graph_methods, potentials, selection
from jaxvps.options.learners import learn_options
from jaxvps.options.option_set import OptionSet
from jaxvps.options.request import Method, Request, buffers


def primitive(mdp: FiniteMDP, request: Request) -> OptionSet:
    """The baseline without options."""
    return OptionSet.of_actions(mdp)[:0]


METHODS: dict[str, Method] = {
    "primitive": primitive,
    "random": potentials.random,
    "eigen": potentials.eigen,
    "vps": potentials.vps,
    "vps-select": selection.vps_select,
    "eigen-select": selection.eigen_select,
    "value-select": selection.value_select,
    "betweenness": graph_methods.betweenness,
    "covering": graph_methods.covering,
    "louvain": graph_methods.louvain,
}


def find_method(method: str | Method) -> Method:
    if callable(method):
        return method
    if method not in METHODS:
        raise unknown_name("method", str(method), METHODS)
    return METHODS[method]


def discover_sets(mdp: FiniteMDP, method: Method, requests: Sequence[Request]) -> list[OptionSet]:
    """An option set for each request. Their learners run side by side on all devices."""
    settings = requests[0].settings
    if method is not primitive and settings.num_options > mdp.offered.size:
        raise InputError(
            f"{mdp.name} has only {mdp.offered.size} state-action pairs, and cannot give "
            f"{settings.num_options} options. Lower num_options."
        )
    results = [method(mdp, request) for request in requests]
    if finished := [result for result in results if isinstance(result, OptionSet)]:
        return [_with_floor(options, mdp, settings.option_length) for options in finished]
    stacked = np.asarray(results, float)
    if stacked.shape[1:] != (settings.num_options, mdp.num_states):
        raise InputError(
            f"a method must return potentials of the shape [{settings.num_options}, "
            f"{mdp.num_states}] (options, states), not {list(stacked.shape[1:])}."
        )
    if not np.isfinite(stacked).all():
        raise InputError("the method returned a potential that is NaN or infinite.")
    return learn_options(mdp, stacked, buffers(requests), settings)


def _with_floor(options: OptionSet, mdp: FiniteMDP, length: float) -> OptionSet:
    """Holds finished options to the same chance of ending as the shared learner's."""
    options.check_fits(mdp)
    termination = np.maximum(options.termination, 1 / length).astype(np.float32)
    return OptionSet(options.policy, termination, options.initiation, options.potential)

"""From what a method returns on a finite MDP to option sets."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError
from jaxvps.methods.base import Method, Request, buffers, potentials_at
from jaxvps.options.option_set import OptionSet
from jaxvps.tabular.learners import learn_options


def table_request(
    mdp: FiniteMDP, method: Method, seed: int, preset: str, overrides: Mapping[str, Any]
) -> Request:
    """Raises if the MDP cannot give as many options as are asked for. The default shrinks."""
    request = Request(seed, method.settings.of(mdp, preset, overrides), given=frozenset(overrides))
    if method.takes_number(request) and request.num_options > (
        most := method.capacity(mdp, request)
    ):
        if most and "num_options" not in overrides:
            return dataclasses.replace(
                request, settings=request.settings.override({"num_options": most})
            )
        raise InputError(
            f"this method gives at most {most} options in {mdp.name}, not {request.num_options}. "
            "Lower num_options."
        )
    return request


def discover_sets(mdp: FiniteMDP, method: Method, requests: Sequence[Request]) -> list[OptionSet]:
    """An option set for each request. Their learners run side by side on all devices."""
    first = requests[0]
    results = [method.on_table(mdp, request) for request in requests]
    if finished := [result for result in results if isinstance(result, OptionSet)]:
        return [_held_to(first, method, options, mdp) for options in finished]
    stacked = np.stack(
        [potentials_at(mdp.state_names, each, first.num_options) for each in results]
    )
    return learn_options(mdp, stacked, buffers(requests), first.settings)


def _held_to(request: Request, method: Method, options: OptionSet, mdp: FiniteMDP) -> OptionSet:
    """Holds finished options to the same number and chance of ending as the shared learner's."""
    floor = method.takes_length(request) / request.settings.option_length
    options = dataclasses.replace(
        options,
        policy=np.asarray(options.policy, np.int32),
        termination=np.maximum(options.termination, floor).astype(np.float32),
        initiation=np.asarray(options.initiation, bool),
        potential=np.asarray(options.potential),
    )
    options.check_fits(mdp)
    if method.takes_number(request) and len(options) > request.num_options:
        raise InputError(f"the method returned {len(options)} options, not {request.num_options}.")
    return options

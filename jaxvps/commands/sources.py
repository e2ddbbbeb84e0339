"""Whether a command takes a discrete simulator as a table, or learns from its vectors."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from jaxvps.core.settings import DEEP, FINITE, SEED, Groups, checked
from jaxvps.core.spaces import Discrete
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import MOST_STATES, TABULATING_STEPS, resolve


def tabulated_if_small(
    problem: Problem, groups: Groups, overrides: Mapping[str, Any], seed: int
) -> Problem:
    """Its table, if it declares few enough observations and no setting is the deep learner's."""
    if problem.is_finite or not (problem.count and problem.simulator):
        return problem
    finite, deep = (
        {field.name for kind in groups[heading] for field in dataclasses.fields(kind)}
        for heading in (FINITE, DEEP)
    )
    is_small = problem.layout and problem.layout.size <= MOST_STATES
    if isinstance(problem.observation_space, Discrete) or (
        is_small
        and isinstance(problem.action_space, Discrete)
        and not overrides.keys() & (deep - finite)
    ):
        return resolve(problem.count(TABULATING_STEPS, checked("seed", seed, int, SEED)))
    return problem

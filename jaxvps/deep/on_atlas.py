"""Deep VPS from an atlas alone, so that what `explore` leaves can score a recording."""

import numpy as np

from jaxvps.core.loop import Run
from jaxvps.deep.experience import gather
from jaxvps.deep.settings import DeepSettings
from jaxvps.deep.vps import DeepVPS, learn_vps
from jaxvps.envs.files.logs import Log
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import resolve
from jaxvps.exploration.atlas import Atlas
from jaxvps.exploration.walks import uniform_walks

_WALKS, _LENGTH, _MOST_BYTES = 2048, 8, 128_000_000
_SETTINGS = DeepSettings(steps=2000)


def vps_of_atlas(atlas: Atlas, problem: Problem, seed: int) -> DeepVPS:
    """Learns from random walks between the landmarks, which begin evenly among them."""
    model, random = atlas.model(problem.action_space.size), np.random.default_rng(seed)  # type: ignore[union-attr]
    count = min(_WALKS, 1 + _MOST_BYTES // (_LENGTH * atlas.examples[0].nbytes))
    _, rows = uniform_walks(model, random.integers(model.num_states, size=count), _LENGTH, random)
    rows = rows.T[rows.T >= 0]
    states, next_states = (atlas.examples[each[rows]] for each in (model.state, model.next_state))
    log = Log(states, model.action[rows], next_states, model.terminated[rows], model.reward[rows])
    log = log._replace(layout=problem.layout)
    return learn_vps(gather(resolve(log), _SETTINGS, seed, Run()), _SETTINGS, seed, Run())

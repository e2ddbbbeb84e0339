"""What `compare` measures for one method where observations are arrays: coverage."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from jaxvps.core.loop import Run
from jaxvps.core.settings import COUNT, Range, Settings, setting
from jaxvps.core.tracing import derive_seeds
from jaxvps.envs.problem import Problem
from jaxvps.evaluate.measurements import Curve, Measurements
from jaxvps.evaluate.rollouts import explore, game_places, places_seen
from jaxvps.exploration.behaviour import Guide
from jaxvps.exploration.expedition import Expedition
from jaxvps.exploration.record import explore_recording
from jaxvps.exploration.rounds import Explorer
from jaxvps.exploration.settings import LONGEST_ROUND, ExploreSettings
from jaxvps.methods.arrays import discover_networks
from jaxvps.methods.base import ArrayRequest, Method
from jaxvps.options.base import Options

_LABELS = {
    "coverage": "Share of cells visited",
    "positions": "Distinct positions",
    "rooms": "Distinct rooms",
    "places": "Distinct places",
}


@dataclasses.dataclass(frozen=True)
class DeepCompareSettings(Settings):
    """The walks among actions and options whose coverage is compared, and the learning."""

    sets: int = setting(3, "option sets of each method, from different seeds", COUNT)
    walks: int = setting(32, "walks for each option set", COUNT)
    walk_length: int = setting(500, "primitive steps in a walk", COUNT)
    train_steps: int = setting(
        50_000,
        "steps of dqn with each method, for each set, where there may be a reward; 0 skips it",
        Range(0, COUNT.high, "between 0 and 2147483647"),
    )


def measure(
    method: Method | Explorer | Options,
    request: ArrayRequest,
    settings: DeepCompareSettings,
    numbers: range,
    keep: Callable[[int, Options], None],
) -> Measurements:
    """Discovers and keeps the option sets with these `numbers`, and walks with each.

    Set i's seed is every method's.
    """

    def walk(number: int, own: ArrayRequest) -> dict[str, np.ndarray]:
        options = _discovered(method, own)
        if isinstance(options, Options):
            keep(number, options)
        seed = own.seed ^ 1  # Not the episodes that the options were trained on.
        return coverage(own.problem, options, settings.walks, settings.walk_length, seed)

    sets, seeds = [], derive_seeds(numbers.stop, request.seed)
    for number in numbers:
        own = dataclasses.replace(
            request, seed=seeds[number], run=request.run.part(f"set-{number}")
        )
        sets.append(own.run.once("coverage", functools.partial(walk, number, own)))
    steps = np.arange(settings.walk_length + 1)
    curves = {
        name: Curve(steps, np.stack([one[name] for one in sets]), "Primitive steps", _LABELS[name])
        for name in sets[0]
    }
    return Measurements({name: curve.y.mean(axis=1) for name, curve in curves.items()}, curves)


def _discovered(
    method: Method | Explorer | Options, request: ArrayRequest
) -> Options | Guide | None:
    if isinstance(method, Options):
        return method
    if isinstance(method, Explorer):
        return _explored(method, request)
    return discover_networks(method, request)


def _explored(explorer: Explorer, request: ArrayRequest) -> Options | Guide:
    """Its options after as many steps as the other methods take. ez-greedy needs only a metric."""
    steps = request.settings.frames if explorer.propose else LONGEST_ROUND
    settings = ExploreSettings(explore_options=request.num_options)
    expedition = Expedition.of(request.problem, explorer, settings, request.seed)
    known, *_ = explore_recording(expedition, request.problem, max(steps, settings.num_envs), Run())
    if explorer.propose:
        return expedition.rounds.last_options(known).made_for(request.problem)
    guide = expedition.rounds.guide(known)
    return guide._replace(untried=np.zeros_like(guide.untried))


def coverage(
    problem: Problem, options: Options | Guide | None, walks: int, length: int, seed: int
) -> dict[str, np.ndarray]:
    """Curves [length + 1] of the ground that a walk has covered, by each measure there is."""
    places = explore(problem, options, walks, length, seed)
    if problem.addresses:
        measures = game_places(places, problem.addresses)
        return {name: places_seen(values) for name, values in measures.items()}
    if problem.floor:
        return {"coverage": places_seen(places) / problem.floor.grid.sum()}
    if places.dtype.kind == "f":
        # Boxes whose sides are a standard deviation of a walk without options.
        spread = explore(problem, None, walks, length, seed).std(axis=(0, 1))
        places = np.floor(places / np.where(spread > 0, spread, 1))
    return {"places": places_seen(places)}

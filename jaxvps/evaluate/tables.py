"""Everything that `compare` measures for one method on a finite MDP."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from jaxvps.agents.smdp import Task
from jaxvps.core import devices
from jaxvps.core.loop import Run
from jaxvps.core.memory import require_memory
from jaxvps.core.tracing import derive_seeds
from jaxvps.envs.dynamics import Dynamics
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.evaluate import solving
from jaxvps.evaluate.counted import counted_attempts
from jaxvps.evaluate.coverage import Exploration, explore, least_times
from jaxvps.evaluate.measurements import COUNTED, Curve, Measurements
from jaxvps.evaluate.settings import CompareSettings
from jaxvps.evaluate.tasks import completion_rates, draw_tasks, learning_curves, task_bounds
from jaxvps.files import Table
from jaxvps.methods import primitive
from jaxvps.methods.base import Method, Request
from jaxvps.methods.tables import discover_sets
from jaxvps.options.choices import Choices, shared_size
from jaxvps.options.option_set import OptionSet
from jaxvps.tabular.settings import OptionSettings

_CURVE_POINTS = 151
_MOST_PAIR_CURVES = 6


def measure(
    run: Run,
    name: str,
    mdp: FiniteMDP,
    method: Method,
    request: Request,
    settings: CompareSettings,
    numbers: range,
    keep: Callable[[int, OptionSet], None],
) -> Measurements:
    """Discovers, keeps and tests the option sets with these `numbers`.

    Set i's seed is every method's.
    """
    sets, lanes, dynamics = len(numbers), min(devices.count("cpu"), len(numbers)), Dynamics.of(mdp)
    set_seeds = np.array(derive_seeds(numbers.stop, request.seed))[numbers]
    times = np.unique(np.linspace(0, settings.coverage_steps, _CURVE_POINTS).astype(int))
    limit = settings.walk_steps or min(1000 * mdp.num_states, 4_000_000)
    shared_tasks = draw_tasks(mdp, request.seed, settings)
    solves = settings.solve_pairs > 0 and solving.has_pairs(mdp)
    is_counted = solves and settings.is_counted(name) and not _is_control(method)

    def test_sets(figures: Table, start: int, stop: int) -> tuple[Table, Table]:
        # The last chunk repeats a set to keep its size, and so its compiled program.
        seeds = set_seeds[np.minimum(start + np.arange(lanes), sets - 1)].tolist()
        requests = [dataclasses.replace(request, seed=s) for s in seeds]
        found = discover_sets(mdp, method, requests)
        for number, options in zip(numbers[start:stop], found, strict=False):
            keep(number, options)
        size = shared_size(max(map(len, found)), request.num_options)
        require_room(mdp, OptionSettings(num_options=size), settings)
        menus = [Choices.of(mdp, options, size) for options in found]
        if method.repeats_actions:
            menus = [Choices.ez_greedy(mdp, size)] * lanes
        choices = for_task = devices.stack(menus)
        if method.repeats_actions and settings.task_learner == "smdp":
            for_task = devices.stack([Choices.ez_greedy(mdp, size, with_actions=True)] * lanes)
        tasks = [
            shared_tasks if settings.same_pairs else draw_tasks(mdp, s, settings) for s in seeds
        ]
        new = explore(mdp, choices, seeds, settings.walks, times, limit)._asdict()
        new["returns"] = learning_curves(seeds, devices.stack(tasks), for_task, dynamics, settings)
        if mdp.has_episodic_task:
            new["completion"] = completion_rates(mdp, seeds, choices, dynamics, settings)
        if solves:
            solver = solving.Solver(mdp, dynamics, settings)
            new |= _solving_figures(solver, menus, requests, method if is_counted else None)
        for figure, values in new.items():
            figures[figure][start:stop] = values[: stop - start]
        return figures, {}

    shapes: dict[str, tuple[int, ...]] = dict.fromkeys((*Exploration._fields, "completion"), ())
    solved = [
        prefix + figure
        for prefix in ["", COUNTED][: solves + is_counted]
        for figure in solving.FIGURES
    ]
    shapes |= dict.fromkeys(solved, ())
    shapes |= {"coverage": times.shape, "returns": (len(shared_tasks.goal), settings.curve_points)}
    empty = {figure: np.zeros((sets, *shape)) for figure, shape in shapes.items()}
    figures, _ = run.chunks(
        f"{name} sets", test_sets, empty, total=sets, chunk=lanes, unit="set", keep_final=False
    )
    measured = _measurements(mdp, figures, times, shared_tasks, settings)
    return dataclasses.replace(measured, had_model=not _is_control(method))


def _is_control(method: Method) -> bool:
    return method.on_table is primitive.on_table


def _solving_figures(
    solver: solving.Solver,
    menus: Sequence[Choices],
    requests: Sequence[Request],
    counted: Method | None,
) -> Table:
    """With each set's options from the start, and with those that `counted` finds on the way."""
    settings, trials = solver.settings, solver.trials([each.seed for each in requests])
    blank = [solver.blank] * len(menus)
    figures = solver.figures(
        solver.advance(blank, pair, menus, settings.solve_steps) for pair in trials
    )
    if counted:
        some = trials[: settings.counted_pairs]
        more = solver.figures(counted_attempts(solver, pair, counted, requests) for pair in some)
        figures |= {COUNTED + name: values for name, values in more.items()}
    return figures


def require_room(mdp: FiniteMDP, discovery: OptionSettings, settings: CompareSettings) -> None:
    """Refuses a comparison whose tables or results cannot fit in memory."""
    tasks = 1 if mdp.has_task else settings.pairs
    episodes = settings.curve_points * (settings.curve_interval + settings.test_episodes)
    tables = 40 * mdp.num_states * (mdp.num_actions + discovery.num_options + settings.walks)
    curves = 30 * (tasks * settings.task_runs * episodes + settings.completion_episodes)
    trails = 16 * (settings.task_steps + settings.solve_episode_steps + 32 * settings.solve_pairs)
    kept = 16 * settings.sets * (tasks * settings.task_episodes + _CURVE_POINTS + settings.sets)
    needed = min(devices.count("cpu"), settings.sets) * (tables + curves + trails) + kept
    remedy = (
        "Lower sets, walks, num_options, pairs, task_runs, task_episodes or an episode's steps."
    )
    require_memory(needed, "this comparison", remedy, on_host=True)


def _measurements(
    mdp: FiniteMDP, figures: Table, times: np.ndarray, tasks: Task, settings: CompareSettings
) -> Measurements:
    returns = figures["returns"].mean(axis=1)
    episodes = settings.curve_interval * np.arange(1, returns.shape[1] + 1)
    scalars = {
        "coverage": figures["coverage"].mean(axis=1),
        "steps_to_cover": figures["steps_to_cover"],
        "hitting_time": figures["hitting_time"],
        "walks_finished": figures["finished"],
        "return": returns.mean(axis=1),
        "final_return": returns[:, -max(len(episodes) // 10, 1) :].mean(axis=1),
    }
    if mdp.has_episodic_task:
        scalars["completion"] = figures["completion"]
    curves = {
        "coverage": Curve(times, figures["coverage"], "Primitive steps", "Share of states visited"),
        "return": Curve(episodes, returns, "Training episodes", "Return"),
    }
    if settings.same_pairs and 1 < len(tasks.goal) <= _MOST_PAIR_CURVES:
        for pair, (start, goal) in enumerate(mdp.state_names[np.transpose(tasks)]):
            label = f"Return, state {start} to {goal}"
            curve = Curve(episodes, figures["returns"][:, pair], "Training episodes", label)
            curves[f"pair-{pair + 1}"] = curve
    earning = {"final_return", *curves} - {"coverage"}
    bounds = dict.fromkeys(sorted(earning), task_bounds(mdp, settings.task_steps))
    to_cover, to_hit = least_times(mdp, figures["reachable"].min())
    bounds |= {"steps_to_cover": (to_cover, np.inf), "hitting_time": (to_hit, np.inf)}
    cut_off = {"steps_to_cover": figures["finished"] < 1, "hitting_time": figures["exhausted"] < 1}
    for prefix in ("", COUNTED):
        steps, solved = (prefix + figure for figure in solving.FIGURES)
        if steps in figures:
            scalars |= {steps: figures[steps], solved: figures[solved]}
            bounds[steps], cut_off[steps] = (1, settings.solve_steps), figures[solved] < 1
    return Measurements(scalars, curves, bounds, cut_off, mdp.starts_assumed)

"""Each result on Matplotlib axes of your own. With no `ax`, a function makes a figure."""

from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes

from jaxvps.core import xla
from jaxvps.core.loop import Run
from jaxvps.core.spaces import Box
from jaxvps.deep.transitions import all_observations, random_walk
from jaxvps.deep.vps import DeepVPS
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import load_mdp, resolve
from jaxvps.errors import InputError, unknown_name
from jaxvps.networks.embedding import in_blocks, is_image
from jaxvps.options.base import Options, require_option
from jaxvps.options.option_set import OptionSet
from jaxvps.report import curves, frames, states, training
from jaxvps.report import options as pictures
from jaxvps.report.comparison import shared_curves
from jaxvps.report.graphs import MOST_NAMED, Drawing
from jaxvps.report.style import COLUMN, RED, scatter, set_title, shortened
from jaxvps.tabular.scores import Bottlenecks, edges_digest
from jaxvps.tabular.subgoals import ways

_MOST_WRITTEN = 12
_WALKS, _LENGTH = 32, 100  # That show where an environment's observations lie.


def plot_bottlenecks(env: Any, result: Any, ax: Axes | None = None, **reading: Any) -> Axes:
    """Draws what `find_bottlenecks(env)` returned: VPS, and the subgoals.

    A map gets a heat map, any other table a drawing of its graph with the subgoals named, and
    vectors two of their coordinates. `reading` takes `columns`, `directed` and `day_first`.
    """
    if isinstance(result, DeepVPS):
        problem = resolve(env, **reading)
        return draw_deep_vps(_axes(ax), problem, result, lambda: _observations(problem))
    if not isinstance(result, Bottlenecks):
        raise InputError(f"pass what find_bottlenecks returned, and not a {type(result).__name__}.")
    mdp, found = load_mdp(env, **reading), result.subgoals
    if len(result.vps) != mdp.num_states or result.edges not in ("", edges_digest(mdp)):
        raise InputError(f"the result is not of {mdp.name} as it is read here. Pass the same MDP.")
    ax = _axes(ax)
    if mdp.grid is not None:
        states.draw_field(ax, mdp.grid, result.vps, f"{shortened(mdp.name, 30)}: expected VPS")
        states.ring_states(ax, mdp.grid, found)
        states.key_to_rings(ax, len(found))
        return ax
    title = "Subgoals" + f" (the highest of {len(found):,})" * (len(found) > MOST_NAMED)
    if not len(found):
        found, title = np.argsort(-result.vps * mdp.reachable())[:5], "No subgoals. Highest VPS"
    drawing = Drawing.around(ways(mdp), found[:MOST_NAMED].tolist())
    drawing.draw(ax, result.vps, "Expected VPS")
    drawing.name(ax, found, mdp.state_names[found[:MOST_NAMED]].tolist(), title)
    set_title(ax, shortened(mdp.name))
    return ax


def plot_option(
    env: Any, options: Options, option: int, ax: Axes | None = None, **reading: Any
) -> Axes:
    """Draws one option's potential, where it is offered and where it ends."""
    require_option(options, option)
    problem = (
        resolve(load_mdp(env, **reading))
        if isinstance(options, OptionSet)
        else resolve(env, **reading)
    )
    fitted = options.fitted_to(problem)
    if isinstance(fitted, OptionSet):
        _draw_table_option(ax := _axes(ax), problem.mdp, fitted[option])
    else:
        free, seen = problem.floor.survey() if problem.floor else (None, _observations(problem))
        view = pictures.View(
            *(each[:, option] for each in in_blocks(_view, fitted, np.asarray(seen)))
        )
        if problem.floor and free is not None:
            pictures.draw_on_map(ax := _axes(ax), free, view, len(free) // len(problem.floor.grid))
        else:
            pictures.draw_on_points(ax := _axes(ax), *problem.coordinates(seen), view)
    set_title(ax, f"{shortened(problem.name, 30)}: option {option}")
    return ax


def plot_curve(
    result: Any,
    curve: str | None = None,
    env: str | None = None,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Draws the curve of what `train`, `explore` or `compare` returned, with its 95% band.

    A comparison has one for each `curve`, such as "coverage" or "return", in each `env`. Other
    results can share axes, under a `label` each.
    """
    if hasattr(result, "measurements"):
        methods = result.measurements[env := result.environment(env)]
        if (curve := curve or shared_curves(methods)[0]) not in shared_curves(methods):
            raise unknown_name("curve", curve, shared_curves(methods))
        ax = curves.draw_measured(_axes(ax), methods, curve)
    elif hasattr(result, "figures"):
        env, (steps, returns) = result.env, training.learning_curves(result.metrics)
        lines = {label or result.agent: returns}
        ax = curves.draw_curves(
            _axes(ax), steps, lines, "Steps", "Return", result.return_bounds, "seeds"
        )
    elif hasattr(result, "metrics"):
        env, metrics = result.env, result.metrics
        name, text = (
            ("coverage", "Share of places seen")
            if "coverage" in metrics
            else ("landmarks", "Landmarks")
        )
        lines = {label or result.method: np.append(0, metrics[name])[None]}
        ax = curves.draw_curves(_axes(ax), np.append(0, metrics["step"]), lines, "Steps", text)
    else:
        raise InputError(f"a {type(result).__name__} has no curve to plot.")
    set_title(ax, shortened(env))
    return ax


def draw_deep_vps(ax: Axes, problem: Problem, model: Any, observations: Any) -> Axes:
    """Mean VPS over the map, or else at the vectors that `observations()` gives."""
    found = model.subgoals.vectors if model.subgoals else np.zeros((0, *model.observation_shape))
    if problem.floor:
        free, seen = problem.floor.survey()
        frames.draw_field(ax, free, model.vps(seen).mean(axis=1), "Mean VPS")
        flat = np.reshape(seen, (len(seen), -1)).astype(np.float32)
        nearest = [np.abs(flat - each.ravel()).sum(axis=1).argmin() for each in found]
        states.ring_states(ax, free, np.array(nearest, int))
    else:
        vps = model.vps(seen := observations()).mean(axis=1)
        frames.draw_points(ax, *problem.coordinates(seen), vps, "Mean VPS")
        if len(found):
            scatter(ax, problem.coordinates(found)[0], s=70, facecolors="none", edgecolors=RED)
    if model.subgoals is not None:
        states.key_to_rings(ax, len(found))
    set_title(ax, shortened(problem.name))
    return ax


def table_view(mdp: FiniteMDP, found: OptionSet) -> tuple[pictures.View, np.ndarray]:
    """What options do, and [K, S]: the likeliest state that each leads to."""
    view = pictures.View(found.policy, found.potential, found.initiation, found.termination >= 1)
    rows, likeliest = np.argsort(mdp.probability, kind="stable"), np.full(mdp.offered.shape, -1)
    likeliest[mdp.state[rows], mdp.action[rows]] = mdp.next_state[rows]
    return view, likeliest[np.arange(mdp.num_states), found.policy]


def drawing_for(mdp: FiniteMDP, found: OptionSet) -> Drawing:
    """Of a large graph, the part around each option's highest state."""
    highest = np.nan_to_num(found.potential, nan=-np.inf).argmax(axis=1)
    names = mdp.state_names.tolist() if mdp.num_states <= _MOST_WRITTEN else ()
    return Drawing.around(ways(mdp), highest[:20])._replace(names=names)


def _draw_table_option(ax: Axes, mdp: FiniteMDP, one: OptionSet) -> None:
    view, (targets,) = table_view(mdp, one)
    view = pictures.View(*(each[0] for each in view))
    if mdp.grid is None:
        pictures.draw_on_graph(ax, drawing_for(mdp, one), view, targets)
    else:
        pictures.draw_on_map(ax, mdp.grid, view)


@xla.jit
def _view(found: Options, observations: Any) -> tuple[Any, ...]:
    action, termination, initiation = jax.vmap(found.at)(observations)
    return action, jax.vmap(found.potential_at)(observations), initiation, termination >= 1


def _observations(problem: Problem) -> np.ndarray:
    space = problem.observation_space
    if not isinstance(space, Box) or is_image(space.shape):
        raise InputError(
            f"{problem.name} has no map or coordinates to draw on. record_option films it."
        )
    if problem.log:
        return problem.log.states[:: 1 + len(problem.log.states) // (_WALKS * _LENGTH)]
    return all_observations(random_walk(problem.simulate(_WALKS), _WALKS * _LENGTH, 0, Run()))


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(1.4 * COLUMN, 1.2 * COLUMN), layout="constrained")
    return ax

"""The pictures that `bottlenecks` and `discover` leave in their folder."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxvps.commands import plots
from jaxvps.deep.vps import DeepVPS
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.files import write_table
from jaxvps.networks.embedding import is_image
from jaxvps.options.deep import DeepOptions
from jaxvps.options.option_set import OptionSet
from jaxvps.report import frames, states
from jaxvps.report.options import plot_graph_options, plot_map_options
from jaxvps.report.style import COLUMN, figure
from jaxvps.tabular import centrality
from jaxvps.tabular.scores import Bottlenecks

_SHOWN = 8192  # Observations that a figure is drawn from, where there is no map.
_ROLLOUT_STEPS = 40
_MOST_OPTIONS = 32  # In one picture.
_TITLES = {
    "vps": "Expected VPS",
    "shortest_path": "Shortest-path betweenness",
    "current_flow": "Current-flow betweenness",
}


def draw_scores(folder: Path, mdp: FiniteMDP, result: Bottlenecks) -> None:
    table = result.table
    suffix = " (sampled)" if centrality.affordable_sources(mdp) < mdp.num_states else ""
    fields = {
        title + (suffix if name != "vps" else ""): table[name]
        for name, title in _TITLES.items()
        if name in table
    }
    if mdp.grid is not None:
        states.plot_fields(folder / "bottlenecks", mdp.name, mdp.grid, fields, result.subgoals)
        return
    with figure(
        folder / "bottlenecks", panel=(COLUMN, 3.0 + 0.1 * min(len(result.subgoals), 8))
    ) as (axes,):
        plots.plot_bottlenecks(mdp, result, axes)
    shown = mdp.reachable()
    thin = table.get("thin_evidence", np.zeros_like(shown))[shown]
    fields = {title: values[shown] for title, values in fields.items()}
    states.plot_ranking(folder / "ranking", mdp.name, table["state"][shown], fields, thin)


def draw_table_options(stem: Path, mdp: FiniteMDP, options: OptionSet) -> None:
    view, targets = plots.table_view(mdp, options[:40])
    if mdp.grid is None:
        plot_graph_options(stem, mdp.name, plots.drawing_for(mdp, options), view, targets)
    else:
        plot_map_options(stem, mdp.name, mdp.grid, view)


def draw_vps(folder: Path, problem: Problem, model: DeepVPS, seen: np.ndarray) -> None:
    """Mean VPS over the map or the vectors `seen`. Of other images, the subgoals or the highest."""

    def some() -> np.ndarray:
        return seen[np.linspace(0, len(seen) - 1, min(len(seen), _SHOWN), dtype=int)]

    if problem.log:
        vps = model.vps(problem.log.states).mean(axis=1)
        write_table(folder / "bottlenecks.csv", {"row": np.arange(len(vps)), "vps": vps})
    if problem.floor or not is_image(model.observation_shape):
        with figure(folder / "bottlenecks", panel=(COLUMN, 3.0)) as (axes,):
            plots.draw_deep_vps(axes, problem, model, some)
        return
    if model.subgoals:
        (images, vps, _), title = model.subgoals, "subgoals"
    else:
        vps, chosen = np.unique(model.vps(images := some()).mean(axis=1), return_index=True)
        images, vps, title = images[chosen[::-1][: frames.SHEET_SIZE]], vps[::-1], "highest VPS"
    captions = [f"VPS {value:.4g}" for value in vps[: frames.SHEET_SIZE]]
    frames.contact_sheet(
        folder / "bottlenecks", images[: len(captions)], captions, f"{problem.name}: {title}"
    )


def draw_rollouts(folder: Path, problem: Problem, options: DeepOptions, seed: int) -> None:
    """Each option's longest of a few runs from an episode's start, as a picture and a GIF."""
    from jaxvps.evaluate.rollouts import follow

    env = problem.simulate(len(options), seed)
    tries = [follow(env, options, _ROLLOUT_STEPS, attempt) for attempt in range(4)]
    paths = []
    for option in range(min(len(options), _MOST_OPTIONS)):
        observations, lengths = max(tries, key=lambda rollouts: rollouts.lengths[option])
        paths.append(observations[: lengths[option] + 1, option])
    titles = [f"Option {k}" for k in range(len(paths))]
    embedding: Any = jax.device_get(options.embedding)
    if is_image(embedding.centre.shape):
        frames.contact_sheet(
            folder / "options",
            [frames.trail(path, embedding.centre) for path in paths],
            titles,
            f"{problem.name}: from blue to yellow",
        )
        frames.write_gif(folder / "options.gif", frames.side_by_side(paths), 6)
    else:
        frames.path_sheet(
            folder / "options",
            [problem.coordinates(path)[0] for path in paths],
            titles,
            problem.floor.grid if problem.floor else None,
            f"{problem.name}: each run ends at its dot",
        )

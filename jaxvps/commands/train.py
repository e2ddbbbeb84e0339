"""Train an agent, load its policy, and film an episode."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.agents.policy import Policy, policy_arrays
from jaxvps.agents.population import Population
from jaxvps.errors import InputError
from jaxvps.files import PathLike, Table, load_arrays, read_table, save_arrays
from jaxvps.report import training
from jaxvps.runs.folder import Callback, open_run, read_config
from jaxvps.runs.loop import run_chunks
from jaxvps.settings.agents import TrainSettings, train_settings
from jaxvps.settings.base import SEED, checked


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """A finished run of `train`. `metrics` holds the columns of metrics.csv."""

    env: str
    agent: str
    settings: TrainSettings
    metrics: Table = dataclasses.field(repr=False)
    arrays: dict[str, Any] = dataclasses.field(repr=False)

    def policy(self, seed: int | None = None) -> Policy:
        """The policy that `seed` ended with. By default, the run's first seed."""
        return Policy(self.agent, self.settings, self.arrays, seed)

    def figures(self) -> dict[str, np.ndarray]:
        """For each seed, the return in the last 5% of the run, and the curve's mean height."""
        return {
            "final_return": training.final_returns(self.metrics),
            "area_under_curve": training.areas_under_curves(self.metrics),
        }

    def summary(self) -> str:
        from jaxvps.report.statistics import mean_interval

        seeds, steps = self.settings.seeds, self.settings.steps
        lines = [f"{self.agent} on {self.env}: {seeds} seed{'s' * (seeds > 1)} of {steps:,} steps"]
        for name, values in self.figures().items():
            mean, low, high = mean_interval(values)
            interval = f" (95% interval {low:.3f} to {high:.3f})" if seeds > 1 else ""
            figure = f"{mean:.3f}{interval}" if np.isfinite(mean) else "no episode has ended yet"
            lines.append(f"{name.replace('_', ' ')}: {figure}")
        return "\n".join(lines)


def train(
    env: Any,
    agent: str = "cradol",
    *,
    seed: int = 0,
    preset: str = "default",
    out: PathLike | None = None,
    callback: Callback | None = None,
    **overrides: Any,
) -> TrainResult:
    """Trains `agent` (cradol, oc, sac, a2c or a2c-rim) for one or more seeds.

    `env` is a name or id, a gymnax environment, or a function that returns a Gymnasium one.
    `overrides` are fields of `TrainSettings`, such as `steps` and `seeds`. With `out`, the run
    is saved there: calling again continues it, extends it to more `steps`, or just loads it.
    `callback` gets each row of metrics as a dict.
    """
    env = os.fspath(env) if isinstance(env, os.PathLike) else env
    settings = train_settings(env if isinstance(env, str) else "", agent, preset, overrides)
    population = Population(env, agent, checked("seed", seed, int, SEED), settings)
    name = env if isinstance(env, str) else str(env()) if callable(env) else type(env).__name__
    with open_run(
        out,
        command="train",
        env=name,
        seed=seed,
        settings={"agent": agent, **settings.as_dict()},
        extendable=("steps",),
        callback=callback,
    ) as run:
        if run.folder and run.finished:
            return load_training(run.folder)
        states, metrics = run_chunks(
            run,
            "train",
            population.advance,
            population.start(),
            total=settings.steps,
            chunk=population.chunk,
        )
        result = TrainResult(name, agent, settings, metrics, policy_arrays(states, population.env))
        if run.output:
            save_arrays(run.output / "policy.npz", result.arrays)
            _draw_learning_curve(run.output / "learning_curve", result)
    return result


def load_training(folder: PathLike) -> TrainResult:
    """Reads the finished `train` run in `folder`."""
    config = read_config(folder, "train")
    settings = TrainSettings().override(config["settings"])
    arrays, metrics = (
        load_arrays(Path(folder, "policy.npz")),
        read_table(Path(folder, "metrics.csv")),
    )
    return TrainResult(config["env"], config["settings"]["agent"], settings, metrics, arrays)


def load_policy(folder: PathLike, seed: int | None = None) -> Policy:
    """The trained policy of one seed of the run in `folder`. By default, its first seed."""
    return load_training(folder).policy(seed)


def record_episode(
    policy: Policy, env: Any, path: PathLike, *, seed: int = 0, max_steps: int = 1000
) -> float:
    """Writes an episode as a GIF whose border shows the running option, and returns its return.

    `env` is a Gymnasium environment made with `render_mode="rgb_array"`.
    """
    from jaxvps.report.frames import write_gif

    if getattr(env, "render_mode", None) != "rgb_array":
        raise InputError('filming needs a Gymnasium environment with render_mode="rgb_array".')
    observation, _ = env.reset(seed=seed)
    policy.reset()
    frames, options, total = [env.render()], [], 0.0
    for _ in range(max_steps):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        frames.append(env.render())
        options.append(policy.option)
        total += float(reward)
        if terminated or truncated:
            break
    pictures = training.option_frames(frames, [*options, policy.option])
    write_gif(path, pictures, env.metadata.get("render_fps", 10))
    return total


def _draw_learning_curve(stem: Path, result: TrainResult) -> None:
    from jaxvps.report.curves import draw_curves
    from jaxvps.report.style import figure

    steps, curves = training.learning_curves(result.metrics)
    with figure(stem, panel=(4.4, 3.0)) as (axes,):
        draw_curves(axes, steps, {result.agent: curves}, "steps", "return")
        axes.locator_params(axis="x", nbins=5)
        axes.set_title(result.env)

"""One option or one episode, step by step and as a film."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from jaxvps.envs.adapters.as_gymnasium import GymnasiumEnv
from jaxvps.envs.goals import Place, with_task
from jaxvps.envs.registry import load_mdp, resolve
from jaxvps.errors import InputError
from jaxvps.files import PathLike
from jaxvps.options.base import Options, require_option
from jaxvps.options.gymnasium_wrapper import GymnasiumOptions
from jaxvps.report import training

_SEARCH_STEPS, _SEARCH_EPISODE = 20_000, 500  # For a state in which an option is offered.
_NO_FRAMES = 'filming needs a Gymnasium environment with render_mode="rgb_array".'


class Moment(NamedTuple):
    """An observation on an option's way, and the action and reward that led to it."""

    observation: Any
    action: int | None  # None at the start.
    reward: float


def follow_option(
    env: Any,
    options: Options,
    option: int,
    *,
    seed: int = 0,
    start: Place | None = None,
    max_steps: int = 200,
) -> Iterator[Moment]:
    """Runs one option to where it must end, without its chance of ending early, a step at a time.

    It begins at `start`, or else where a random walk first finds it offered. A Gymnasium
    environment that you pass is the one that steps, so you can render it in between.
    """
    return _moments(_playable(env, start), options, option, seed, start is not None, max_steps)


def record_option(
    env: Any,
    options: Options,
    option: int,
    path: PathLike,
    *,
    seed: int = 0,
    start: Place | None = None,
    max_steps: int = 200,
) -> list[Moment]:
    """Writes the steps of `follow_option` as a GIF, and returns them."""
    played = _playable(env, start, "rgb_array")
    moments = _moments(played, options, option, seed, start is not None, max_steps)
    mdp = played.mdp if isinstance(played, GymnasiumEnv) else None
    if mdp and mdp.grid is None:
        from jaxvps.report.graphs import Drawing
        from jaxvps.tabular.subgoals import ways

        steps = list(moments)
        states = [mdp.state_of(moment.observation) for moment in steps]
        frames: Iterable[Any] = Drawing.around(ways(mdp), states).frames(states)
    elif played.render_mode != "rgb_array":
        raise InputError(_NO_FRAMES)
    else:
        steps, frames = map(list, zip(*((each, _frame(played)) for each in moments), strict=True))
    _write(path, list(frames), [option] * len(steps), played)
    return steps


def record_episode(
    policy: Any, env: Any, path: PathLike, *, seed: int = 0, max_steps: int = 1000
) -> float:
    """Writes an episode as a GIF whose border shows the running option, and returns its return.

    `env` is a Gymnasium environment made with `render_mode="rgb_array"`.
    """
    if getattr(env, "render_mode", None) != "rgb_array":
        raise InputError(_NO_FRAMES)
    observation, _ = env.reset(seed=seed)
    policy.reset()
    frames, options, total = [_frame(env)], [], 0.0
    for _ in range(max_steps):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        frames.append(_frame(env))
        options.append(policy.option)
        total += float(reward)
        if terminated or truncated:
            break
    _write(path, frames, [*options, policy.option], env)
    return total


def _playable(source: Any, start: Place | None, render_mode: str | None = None) -> gymnasium.Env:
    """The user's own environment where there is one, and else ours."""
    if start is not None:  # A simulator cannot be put there, but its table can.
        problem = resolve(source)
        problem = resolve(load_mdp(problem)) if problem.count else problem
        return GymnasiumEnv(with_task(problem, start), render_mode)
    if isinstance(source, gymnasium.Env):
        return source
    if callable(source) and isinstance(env := source(), gymnasium.Env):
        if render_mode and not env.render_mode and render_mode in env.metadata["render_modes"]:
            env.unwrapped.render_mode = render_mode
        return env
    problem = resolve(source)
    if render_mode and problem.name.startswith("MiniGrid-"):
        from jaxvps.envs.minigrid import farama

        return farama(problem.name, render_mode)
    name = problem.name.removeprefix("gymnasium:")
    if (
        isinstance(source, str)
        and not (problem.is_table or problem.is_game)
        and (":" in source or name in gymnasium.registry)
        and not problem.has_floor
    ):
        return gymnasium.make(name, render_mode=render_mode)
    return GymnasiumEnv(problem, render_mode)


def _moments(
    env: gymnasium.Env, options: Options, option: int, seed: int, stays: bool, max_steps: int
) -> Iterator[Moment]:
    require_option(options, option)
    # The user's own environment shows its own observations, and our table has names for them.
    mdp = env.mdp if isinstance(env, GymnasiumEnv) else None
    shown = (lambda state: mdp.state_names[[state]].tolist()[0]) if mdp else lambda seen: seen
    played, random = GymnasiumOptions(env, options), np.random.default_rng(seed)
    count = int(env.action_space.n)  # type: ignore[attr-defined]
    choice, (observation, _) = count + option, played.reset(seed=seed)
    for step in itertools.count(1):
        if played.menu.initiation[choice]:
            break
        if stays or step > _SEARCH_STEPS:
            where = (
                "at that start" if stays else f"anywhere that {_SEARCH_STEPS:,} random steps went"
            )
            raise InputError(f"option {option} is not offered {where}.")
        offered, ends = np.flatnonzero(played.menu.initiation), [True]
        if len(offered) and step % _SEARCH_EPISODE:
            observation, _, *ends, _ = played.step(random.choice(offered))
        if any(ends):
            observation, _ = played.reset()
    yield Moment(shown(observation), None, 0.0)
    for _ in range(max_steps):
        action = int(played.menu.action[choice])
        observation, reward, *ends, _ = played.step(action)
        yield Moment(shown(observation), action + int(env.action_space.start), reward)  # type: ignore[attr-defined]
        if any(ends) or played.menu.termination[choice] >= 1:
            return


def _frame(env: gymnasium.Env) -> np.ndarray:
    try:
        frame = np.array(env.render())  # It may draw every frame into one array.
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"the environment cannot draw itself: {error}") from error
    if frame.ndim not in (2, 3) or frame.dtype != np.uint8:
        raise InputError("the environment's render must return an image of uint8.")
    return frame


def _write(path: PathLike, frames: list[Any], options: list[int | None], env: Any) -> None:
    from jaxvps.report.frames import write_gif

    if Path(path).suffix.lower() not in ("", ".gif"):
        raise InputError(f"a film is a GIF, so {path} must end in .gif.")
    write_gif(path, training.option_frames(frames, options), env.metadata.get("render_fps", 10))

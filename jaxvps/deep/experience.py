"""What every learner on arrays starts from: observations, their embedding and random rewards."""

import ctypes
import functools
import platform
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import xla
from jaxvps.core.layout import Layout
from jaxvps.core.loop import Run
from jaxvps.core.replay import Replay
from jaxvps.core.spaces import Discrete
from jaxvps.deep.far_walks import walk_everywhere
from jaxvps.deep.fourier import FourierRewards, draw_rewards
from jaxvps.deep.settings import DeepSettings
from jaxvps.deep.transitions import Step, all_observations, log_replay, random_walk
from jaxvps.envs.branches import branching
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.networks.embedding import in_blocks

_SAMPLE_SIZE = 16_384
_SAMPLE_NUMBERS = 200e6


class Example(NamedTuple):
    """One step as a learner reads it. A batch is [2, B, ...]: a step, and the one after it."""

    inputs: Any  # In the replay: the frame for a CNN, and its embedding for an MLP.
    signal: Any  # [M] rewards, or [K] potentials.
    action: Any
    first: Any
    terminated: Any


class Experience(NamedTuple):
    observations: np.ndarray  # [N, ...], on the host.
    examples: Replay  # The same steps as [capacity, num_envs], with the rewards as their signal.
    fourier: FourierRewards
    uniform_actions: int  # How many actions the behaviour drew from evenly, or 1 if not known.
    layout: Layout | None = None

    def with_signal(self, signal: np.ndarray) -> Experience:
        """The same steps, with `signal` [N, K] to learn from."""
        steps = self.examples.steps
        steps = steps._replace(signal=jnp.asarray(signal.reshape(*steps.first.shape, -1)))
        return self._replace(examples=self.examples._replace(steps=steps))


def gather(problem: Problem, settings: DeepSettings, seed: int, run: Run) -> Experience:
    """The problem's log, or else random walks in it."""
    is_plain = problem.recording is None
    if problem.log:
        replay, uniform_actions = log_replay(problem.log, problem.action_space), 1
    elif settings.explore and is_plain and isinstance(actions := problem.action_space, Discrete):
        replay, uniform_actions = walk_everywhere(problem, settings, seed, run), actions.size
    else:
        sizes = settings.num_envs, seed, settings.branch_length, settings.frame_skip
        env = problem.simulate(settings.num_envs, seed) if is_plain else branching(problem, *sizes)
        replay = random_walk(env, settings.frames, seed, run, holds=settings.controlled)
        uniform_actions = env.action_space.size if isinstance(env.action_space, Discrete) else 1
    _return_freed_memory()
    observations, steps = all_observations(replay), replay.steps
    # A run keeps its rewards, since another BLAS might find other principal axes.
    fourier = FourierRewards.from_arrays(
        run.once("rewards", lambda: _draw(observations, steps, settings, seed).as_arrays())
    )
    embedded, rewards = in_blocks(
        functools.partial(_embed, settings.encoder), fourier, observations
    )
    inputs = steps.observation
    if settings.encoder != "cnn":
        inputs = jnp.asarray(embedded.reshape(*steps.first.shape, -1))
    examples = replay._replace(
        steps=Example(inputs, None, steps.action, steps.first, steps.terminated)
    )
    _return_freed_memory()
    experience = Experience(observations, examples, fourier, uniform_actions, problem.layout)
    return experience.with_signal(rewards)


def _draw(
    observations: np.ndarray, steps: Step, settings: DeepSettings, seed: int
) -> FourierRewards:
    if observations.dtype.kind == "f" and not np.isfinite(observations).all():
        raise InputError("an observation holds NaN or infinity.")
    random = np.random.default_rng(seed)
    size = min(len(observations), _SAMPLE_SIZE, int(_SAMPLE_NUMBERS // observations[0].size))
    sample = observations[random.choice(len(observations), size, replace=False)]
    by_time = observations.reshape(*steps.first.shape, *observations.shape[1:])
    walk = (
        (by_time, np.asarray(steps.action), np.asarray(steps.first))
        if settings.controlled
        else None
    )
    return draw_rewards(random, sample, settings.num_rewards, settings.length_scale, walk)


@functools.partial(xla.jit, static_argnums=0)
def _embed(encoder: str, fourier: FourierRewards, observations: jax.Array) -> Any:
    embedded = fourier.embedding.embed(observations)
    kept = None if encoder == "cnn" else embedded.astype(jnp.float16)
    return kept, fourier.of_embedded(embedded)


def _return_freed_memory() -> None:
    """glibc keeps some 200 MB that collecting and compiling have freed, unless it is asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

"""Settings of deep VPS and its option DQNs."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from jaxvps.core.settings import (
    COUNT,
    DISCOUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    STEP_SIZE,
    Range,
    Settings,
    is_paper,
    setting,
)
from jaxvps.core.spaces import Box
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError
from jaxvps.networks.embedding import is_image

# A game shows a new room once in hundreds of steps, so it needs more frames, and a network that
# cannot memorise the few such events.
_GAME = {
    "explore": False,
    "frames": 256_000,
    "num_envs": 32,
    "steps": 16_000,
    "weight_decay": 1.0,
    "action_heads": False,
}
# Vectors are cheap. With 8 rewards, even exact VPS misses some doors of a floor plan.
_LONG_VECTOR = 1024
_VECTORS = {"frames": 192_000, "num_rewards": 32, "steps": 6_000}
# Table 8 gives no encoder and no target period: these are the usual ones of a DQN.
_TABLE_8 = {
    "explore": False,
    "frames": 500_000,
    "num_envs": 32,
    "atari_episode_length": 500,
    "encoder": "cnn",
    "steps": 500_000,
    "batch_size": 128,
    "learning_rate": 1e-3,
    "vps_learning_rate": 1e-4,
    "anneal": False,
    "weight_decay": 0.0,
    "target_period": 1_000,
    "action_heads": False,
    "loss": "huber",
    "option_tolerance": 0.0,
    "option_steps": 500_000,
    "option_learning_rate": 1e-4,
}


@dataclasses.dataclass(frozen=True)
class DeepSettings(Settings):
    """The random walk, the Fourier rewards, and the learner of values and VPS."""

    gamma: float = setting(0.99, "discount of the random rewards' values", DISCOUNT)
    num_rewards: int = setting(8, "random rewards", COUNT)
    length_scale: float = setting(
        1.0, "scale of the Fourier rewards, in typical distances between observations", POSITIVE
    )
    frames: int = setting(64_000, "the most steps in the environment, exploring included", COUNT)
    explore: bool = setting(
        True, "where a random walk stays near its start, begin walks wherever options can go"
    )
    controlled: bool = setting(
        False,
        "hold actions for a while, and reward only what they control: for a player amid traffic",
    )
    num_envs: int = setting(64, "copies of the environment that walk side by side", COUNT)
    branch_length: int = setting(50, "steps of each random walk that begins along `starts`", COUNT)
    frame_skip: int = setting(1, "frames of a game that each action in `starts` lasts", COUNT)
    pixel_noise: float = setting(
        0.0, "Gaussian noise on a map drawn as pixels, as a share of full scale", FRACTION
    )
    atari_episode_length: int = setting(27_000, "steps after which a game is cut short", COUNT)
    encoder: str = setting(
        "mlp",
        "mlp reads principal components; cnn reads an image's pixels with the Nature CNN",
        ("mlp", "cnn"),
    )
    steps: int = setting(4_000, "updates of the value and VPS networks", COUNT)
    batch_size: int = setting(256, "transitions in an update", COUNT)
    learning_rate: float = setting(3e-3, "Adam's rate for the encoder and value head", STEP_SIZE)
    vps_learning_rate: float = setting(3e-3, "Adam's rate for the VPS head", STEP_SIZE)
    anneal: bool = setting(True, "lower every learning rate linearly to zero")
    weight_decay: float = setting(0.1, "AdamW's weight decay", NON_NEGATIVE)
    target_period: int = setting(1, "updates between copies to the target networks", COUNT)
    action_heads: bool = setting(
        True, "learn values and VPS for each action of a random walk, and average them"
    )
    stop_gradient: bool = setting(False, "keep the VPS loss's gradient from the encoder")
    loss: str = setting(
        "poisson",
        "poisson: squared for values and Poisson for VPS. huber: smooth L1 for both",
        ("poisson", "huber"),
    )

    @classmethod
    def of(cls, problem: Problem, preset: str, overrides: Mapping[str, Any]) -> Self:
        """A preset with `overrides`. An MLP takes a CNN's place where there are no images."""
        space = problem.observation_space
        if not isinstance(space, Box):
            raise InputError(
                "the observations are state numbers, not arrays, and there is no transition table. "
                "Pass load_mdp(jaxvps.GymnasiumEnv(env)), which counts one."
            )
        values: dict[str, Any] = _TABLE_8 if is_paper(preset) else _GAME if problem.is_game else {}
        if not (values or problem.log or is_image(space.shape) or space.low.size > _LONG_VECTOR):
            values = _VECTORS
        settings = cls().override(values | dict(overrides))
        if settings.controlled:
            if problem.log or isinstance(problem.action_space, Box):
                raise InputError("controlled needs a simulator with discrete actions.")
            # An output for each action keeps it the uniform policy's VPS, whatever the walk held.
            settings = settings.override({"action_heads": True, "explore": False})
        if settings.pixel_noise and "pixel_noise" not in problem.options:
            raise InputError("pixel_noise applies only to visual-corridor and pixels:MAP.")
        return settings if is_image(space.shape) else settings.override({"encoder": "mlp"})

    def applied_to(self, problem: Problem) -> Problem:
        """The problem with those settings that belong to the environment."""
        return problem.configured(
            pixel_noise=self.pixel_noise, max_episode_steps=self.atari_episode_length
        )


@dataclasses.dataclass(frozen=True)
class DeepOptionSettings(DeepSettings):
    """The option DQNs. They share the encoder's kind, batch size and schedule with deep VPS."""

    num_options: int = setting(16, "options: a pair for each random reward", COUNT)
    option_gamma: float = setting(0.9, "discount of the options' intrinsic rewards", DISCOUNT)
    option_length: float = setting(
        15.0, "N: an option ends with probability 1/N a step", Range(1, math.inf, "at least 1")
    )
    option_tolerance: float = setting(
        0.05,
        "an option ends where it can gain less than this, in its potential's standard deviations",
        NON_NEGATIVE,
    )
    option_steps: int = setting(4_000, "updates of the option DQNs", COUNT)
    option_learning_rate: float = setting(1e-3, "Adam's rate for the option DQNs", STEP_SIZE)

    @classmethod
    def of(cls, problem: Problem, preset: str, overrides: Mapping[str, Any]) -> Self:
        """There are two options to a reward, so either count sets the other."""
        settings = super().of(problem, preset, overrides)
        is_by_rewards = "num_rewards" in overrides and "num_options" not in overrides
        count = 2 * settings.num_rewards if is_by_rewards else settings.num_options
        pairs = -(-count // 2)
        if overrides.get("num_rewards", pairs) != pairs:
            raise InputError(f"{count} options take {pairs} rewards. Give only one of them.")
        return settings.override({"num_options": count, "num_rewards": pairs})

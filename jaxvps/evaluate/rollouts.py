"""Deep options at work in an environment, and the ground that they cover."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core.collect import Position, collect
from jaxvps.core.sampling import Stream
from jaxvps.core.simulator import TimeStep, VectorEnv
from jaxvps.core.spaces import Discrete
from jaxvps.core.tracing import derive_key
from jaxvps.core.xla import jit
from jaxvps.envs.adapters.atari import Addresses
from jaxvps.envs.problem import Floor, Problem
from jaxvps.exploration.behaviour import Course, Guide, pick, steer
from jaxvps.networks.embedding import Split, is_image, joined, observed
from jaxvps.options.base import Options
from jaxvps.options.deep import DeepOptions
from jaxvps.options.rule import OptionStep, ends, menu

_FOLLOW, _EXPLORE = 30, 31  # Streams of keys.
_SHADES, _TILES = 8, 10  # Of the thumbnail that stands for a place in an unknown picture.


class Rollouts(NamedTuple):
    observations: np.ndarray  # [T, K, ...]
    lengths: np.ndarray  # [K]: the steps before each option's goal, or the episode's end.


def follow(env: VectorEnv, options: DeepOptions, length: int, seed: int) -> Rollouts:
    """Runs option k in copy k of `env`, without the random endings."""
    observations, over = jax.device_get(_follow(env, length, options, seed))
    env.raise_errors()
    lengths = np.where(over.any(axis=0), over.argmax(axis=0), length - 1)
    return Rollouts(observations, lengths)


def explore(
    problem: Problem, options: Options | Guide | None, walks: int, length: int, seed: int
) -> np.ndarray:
    """Walks that choose evenly among the actions and the options on offer, or follow a guide.

    Returns [length + 1, walks, ...] of what tells places apart: a cell where the problem has a
    floor, else a game's RAM, else a thumbnail of an image, else the observation.
    """
    env = problem.simulate(walks, seed)
    places = jax.device_get(_explore(env, problem.floor, length, options, seed))
    env.raise_errors()
    return joined(*places) if isinstance(places, Split) else places


def places_seen(places: np.ndarray) -> np.ndarray:
    """[T]: the mean number of distinct places that each of the walks [T, walks, ...] has seen."""
    counts = np.zeros(len(places))
    for walk in np.moveaxis(places, 1, 0):
        counts[np.unique(walk.reshape(len(walk), -1), axis=0, return_index=True)[1]] += 1
    return np.cumsum(counts) / places.shape[1]


def game_places(ram: np.ndarray, addresses: Addresses) -> dict[str, np.ndarray]:
    """The player's position, and the room if the game has rooms, from RAM [..., 128]."""
    places = {"positions": ram[..., [address for address in addresses if address is not None]]}
    return places if addresses.room is None else places | {"rooms": ram[..., addresses.room]}


@functools.partial(jit, static_argnums=(0, 1))
def _follow(env: VectorEnv, length: int, options: DeepOptions, seed: int) -> Any:
    copies = jnp.arange(env.num_envs)
    choice = _num_actions(env) + copies

    def behave(_: None, position: Position) -> Any:
        now, here = position.now, _menus(env, options, position.now)
        over = ~here.initiation[copies, choice] | now.last
        return here.action[copies, choice], None, (now.observation, over)

    keys = jax.random.split(derive_key(seed, _FOLLOW), length + 1)
    return collect(env, behave, Position(*env.reset(keys[0])), None, keys[1:])[1][0]


@functools.partial(jit, static_argnums=(0, 1, 2))
def _explore(env: VectorEnv, floor: Floor | None, length: int, options: Any, seed: int) -> Any:
    walks = jnp.arange(env.num_envs)

    def behave(key: jax.Array, position: Position) -> Any:
        (_, now, choice), here = position, _menus(env, options, position.now)
        ending, picking = jax.random.uniform(key, (2, env.num_envs))
        fresh = pick(here.initiation, picking)
        choice = jnp.where(now.first | ends(here.termination[walks, choice], ending), fresh, choice)
        return here.action[walks, choice], choice, _place(floor, position)

    def follow_guide(key: jax.Array, position: Position) -> Any:
        action, _, course = steer(options, Stream.from_key(key), position.now, position.memory)
        return action, course, _place(floor, position)

    keys = jax.random.split(derive_key(seed, _EXPLORE), length + 2)
    env_keys, own_keys = jax.vmap(jax.random.split, out_axes=1)(keys[1:])
    start = Position(*env.reset(keys[0]), jnp.zeros_like(walks))
    if isinstance(options, Guide):
        start = start._replace(memory=Course.blank(start.now))
        return collect(env, follow_guide, start, own_keys, env_keys)[1][0]
    return collect(env, behave, start, own_keys, env_keys)[1][0]


def _menus(env: VectorEnv, options: Options | None, now: TimeStep) -> OptionStep:
    """[num_envs, A + K]"""
    allowed = jnp.ones((env.num_envs, _num_actions(env)), bool)
    none = OptionStep(*(jnp.zeros((env.num_envs, 0), kind) for kind in (int, float, bool)))
    return menu(none if options is None else jax.vmap(options.at)(observed(now)), allowed)


def _num_actions(env: VectorEnv) -> int:
    assert isinstance(env.action_space, Discrete)
    return env.action_space.size


def _place(floor: Floor | None, position: Position) -> Any:
    seen = position.now
    if floor:
        return jax.vmap(floor.place)(position.state.inner)
    if "ram" in seen.info:
        return seen.info["ram"]
    if not is_image(seen.observation.shape[1:]):
        return observed(seen)
    shape = [len(seen.first), *(min(size, _TILES) for size in seen.observation.shape[1:])]
    thumbnail = jax.image.resize(seen.observation.astype(float), shape, "linear")
    white = 255 if seen.observation.dtype == jnp.uint8 else 1
    return jnp.round(thumbnail * (_SHADES / white)).astype(jnp.uint8)

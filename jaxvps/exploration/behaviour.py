"""How an explorer acts: it follows an option to its end, wanders a little, and picks another."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core.sampling import Stream
from jaxvps.core.simulator import TimeStep
from jaxvps.networks.embedding import observed
from jaxvps.options.landmarks import LandmarkOptions
from jaxvps.options.rule import OptionStep, ends

NO_OPTION = -1
_BUMP = 0.3  # Landmarks are 1 apart. A move shorter than this has met a wall.
_PATIENCE = 8  # Bumps that end an option.
_DURATIONS = np.arange(1, 1001)
_ZETA = np.cumsum(_DURATIONS**-2.0) / np.sum(_DURATIONS**-2.0)


class Guide(NamedTuple):
    """What a round's behaviour follows."""

    atlas: LandmarkOptions  # With the round's options, if there are any.
    untried: Any  # [L, A]. The behaviour crosses off what it tries.
    repeats: Any  # Whether it wanders by ez-greedy (Dabney et al., 2021), or by single actions.
    wander: Any  # Steps, after each option.
    noise: Any  # The chance of a random action within an option.
    given: Any = None  # A finished set of options, as a pytree, in place of the atlas's own.


class Course(NamedTuple):
    """What each of E copies is in the middle of."""

    option: jax.Array
    bumps: jax.Array  # Under that option.
    wander: jax.Array  # Steps left before the next option.
    action: jax.Array  # The random action that it repeats,
    repeats: jax.Array  # and how many more times.
    observation: Any  # The last one.

    @classmethod
    def blank(cls, now: TimeStep) -> Course:
        zeros = jnp.zeros(len(now.first), jnp.int32)
        return cls(zeros + NO_OPTION, zeros, zeros, zeros, zeros, observed(now))


class _Met(NamedTuple):
    """What each copy has just come upon."""

    first: jax.Array
    bumped: jax.Array
    untried: jax.Array  # [E, A]


def steer(
    guide: Guide, stream: Stream, now: TimeStep, course: Course
) -> tuple[jax.Array, Guide, Course]:
    """Each copy's action, and what follows from it. One that wanders has `NO_OPTION`."""
    draws, atlas, seen = stream.uniforms(5, len(now.first)), guide.atlas, observed(now)
    point = atlas.embedding.embed(seen)
    moved = point - atlas.embedding.embed(course.observation)
    landmark, is_near = jax.vmap(atlas.nearest)(point)
    bumped = (jnp.sum(moved**2, axis=1) < _BUMP**2) & ~now.first
    met = _Met(now.first, bumped, guide.untried[landmark] & is_near[:, None])

    course, is_repeat = _wander(guide, course._replace(observation=seen), met, *draws[3:])
    action, here = course.action, jax.vmap(atlas.at_landmark)(landmark, is_near)
    if guide.given is not None:
        here = jax.vmap(guide.given.at)(seen)
    if here.action.shape[1]:
        action, course = _follow(guide, course, met, here, is_repeat, draws[:3])
    tried = jnp.where(is_near & ~now.last, landmark, len(guide.untried))
    untried = guide.untried.at[tried, action].set(False, mode="drop")
    return action, guide._replace(untried=untried), course


def _wander(
    guide: Guide, course: Course, met: _Met, acting: jax.Array, lasting: jax.Array
) -> tuple[Course, jax.Array]:
    """Sets the action of ez-greedy, which prefers one that is untried. Also: is it a repeat?"""
    wanted = met.untried | ~met.untried.any(axis=1, keepdims=True)
    is_repeat = guide.repeats & (course.repeats > 0) & (course.option == NO_OPTION)
    is_repeat &= ~met.bumped & ~met.first & wanted[jnp.arange(len(wanted)), course.action]
    drawn = jnp.sum(lasting[:, None] > _ZETA.astype(np.float32), axis=1)
    action = jnp.where(is_repeat, course.action, pick(wanted, acting))
    repeats = jnp.where(is_repeat, course.repeats - 1, drawn)
    return course._replace(action=action, repeats=repeats), is_repeat


def _follow(
    guide: Guide,
    course: Course,
    met: _Met,
    here: OptionStep,
    is_repeat: jax.Array,
    draws: jax.Array,
) -> tuple[jax.Array, Course]:
    """Ends and starts options, and puts a running one's action in place of the wandering one."""
    (ending, picking, slipping), copies = draws, jnp.arange(len(met.first))
    was_running, bumps = (course.option != NO_OPTION) & ~met.first, course.bumps + met.bumped
    arrives = ends(here.termination[copies, course.option], ending)
    stops = was_running & (arrives | (bumps > _PATIENCE))
    # Wandering goes on for as long as it keeps finding something to try.
    renews = stops | met.untried.any(axis=1)
    wander = jnp.where(renews, guide.wander, jnp.maximum(course.wander - 1, 0)) * ~met.first
    starts = ~was_running & (wander == 0) & ~is_repeat & here.initiation.any(axis=1)
    option = jnp.where(was_running & ~stops, course.option, NO_OPTION)
    option = jnp.where(starts, pick(here.initiation, picking), option)
    # One landmark's action does not suit all its surroundings, so a bump is shaken off.
    obeys = (option != NO_OPTION) & ~(met.bumped & was_running) & (slipping >= guide.noise)
    action = jnp.where(obeys, here.action[copies, option], course.action)
    return action, course._replace(option=option, bumps=bumps * was_running, wander=wander)


def pick(allowed: jax.Array, uniform: jax.Array) -> jax.Array:
    """An even choice among the columns [E, C] that are `allowed`."""
    counted = jnp.cumsum(allowed, axis=1)
    return jnp.argmax(counted > uniform[:, None] * counted[:, -1:], axis=1)

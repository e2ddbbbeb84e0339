"""Play with its room changes marked from RAM, and how well a score predicts them."""

from typing import NamedTuple

import jax
import numpy as np
from scipy import stats

from jaxvps.deep.scoring import find_peaks
from jaxvps.envs.adapters import atari
from jaxvps.envs.files.pictures import Picture

HORIZON = 4  # Steps.
TEST_SEED = 10_000


class Play(NamedTuple):
    """One step a row. `event` marks the last frame before a room change or a crossing."""

    name: str
    frames: np.ndarray
    event: np.ndarray
    first: np.ndarray


def events(game, ram, first):
    room, _, y = atari.ADDRESSES[game]
    change = np.diff(ram.astype(np.int16), axis=0)
    # A chicken that has crossed is put back at the bottom.
    changed = change[:, y] < -100 if room is None else change[:, room] != 0
    return np.append(changed & ~first[1:], False)


def soon(event, first):
    """Whether an event comes within the horizon, in the same episode. Time is the first axis."""
    label = event.copy()
    for _ in range(HORIZON - 1):
        label[:-1] = event[:-1] | (label[1:] & ~first[1:])
    return label


def machine_play(game, steps, num_envs=16):
    """Unseen random play. No random chicken crosses, so Freeway's goes up four times in five."""
    env, random = atari.make(game, num_envs, TEST_SEED), np.random.default_rng(TEST_SEED)
    scripted = game == "Freeway-v5"
    seen = [jax.device_get(env.reset(jax.random.key(0))[1])]
    for _ in range(steps // num_envs - 1):
        action = random.choice(
            env.action_space.size, num_envs, p=(0.1, 0.8, 0.1) if scripted else None
        )
        seen.append(env.step_on_host(action))
    columns = zip(*((step.observation, step.info["ram"], step.first) for step in seen), strict=True)
    frames, ram, first = (np.concatenate(np.stack(column, axis=1)) for column in columns)
    return Play("scripted" if scripted else "random", frames, events(game, ram, first), first)


def human_play(game, path):
    """A recording of one action for each emulator frame, seen at every fourth as in training."""
    screens, ram = zip(*list(atari.replay(game, np.load(path)))[:: atari.FRAME_SKIP], strict=True)
    frames = np.array([Picture((84, 84), 255).convert(screen) for screen in screens], np.uint8)
    first = np.arange(len(frames)) == 0
    return Play("human", frames, events(game, np.array(ram), first), first)


def auroc(scores, play):
    label = soon(play.event, play.first)
    if not label.any():
        return np.nan
    wins = stats.mannwhitneyu(scores[label], scores[~label]).statistic
    return wins / label.sum() / (~label).sum()


def peak_precision(scores, play):
    """Of as many peaks as there are events, up to 50: the share within the horizon of one."""
    times = np.flatnonzero(play.event)
    if not len(times):
        return np.nan
    peaks = find_peaks(scores, min(len(times), 50), 2 * HORIZON)
    return np.mean(np.abs(peaks[:, None] - times).min(axis=1) <= HORIZON)

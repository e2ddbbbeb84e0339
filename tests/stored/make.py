"""Stores a small run of each kind, with its outputs, for the release that is installed.

    python tests/stored/make.py tests/stored/format-2 [NAME ...]

It uses only documented names, so that it runs with any release. A run becomes NAME.zip, without
its figures, and what the release gave for it becomes NAME.expected.npz.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import flax.linen as nn
import gymnasium as gym
import jax
import networkx
import numpy as np
from tqdm import tqdm

import jaxvps

MAP = "...#...\n.......\n...#...\n"
LOG = "state,action,next_state\n" + "".join(
    f"room {room},{name},room {np.clip(room + move, 0, 5)}\n"
    for room in range(6)
    for name, move in (("back", -1), ("on", 1))
)
TRAIN = {"steps": 200, "log_every": 100, "num_envs": 2, "encoder_size": 8, "hidden_size": 2}
TRAIN |= {"value_size": 4, "key_size": 2, "critic_size": 2}
REPLAY = TRAIN | {"batch_size": 8, "replay_size": 64, "warm_up": 20}
A2C = TRAIN | {"rollout": 5}
DEEP = {"frames": 16, "num_envs": 2, "num_rewards": 1, "batch_size": 8}
COMPARE = {"num_options": 2, "sets": 3, "pairs": 2, "coverage_steps": 20, "task_episodes": 5}
COMPARE |= {"methods": ["primitive", "vps"]}
RATES = {"learning_rate": [0.001, 0.003]}
DISCOUNTS = {"option_gamma": [0.9]}
SELECT = {"method": "vps-select", "num_options": 3, "candidates": 16}


class Corridor(gym.Env):
    """Five places in a row, seen as a number. The last one pays."""

    observation_space = gym.spaces.Box(0, 4, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place, self.clock = 2, 0
        return self.observe(), {}

    def step(self, action):
        self.place, self.clock = np.clip(self.place + 2 * action - 1, 0, 4), self.clock + 1
        return self.observe(), float(self.place == 4), False, self.clock == 10, {}

    def observe(self):
        return np.float32([self.place])


class Screen(Corridor):
    """The same, seen as a bright stripe in the smallest frame that the CNN reads."""

    observation_space = gym.spaces.Box(0, 255, (36, 36), np.uint8)

    def observe(self):
        return np.tile(np.uint8(255) * (np.arange(36) // 7 == self.place), (36, 1))


def call(function, *arguments, **keywords):
    return lambda **more: getattr(jaxvps, function)(*arguments, **keywords | more)


def saved(command):
    return lambda out: command().save(Path(out))


def scored(out):
    """A finished deep run, with the scores of a recording in a folder inside it."""
    jaxvps.find_bottlenecks("point-rooms", steps=5, out=out, **DEEP)
    return scores(Path(out))


def scores(folder):
    return jaxvps.score(folder, observations(folder.parts), out=folder / "scores", peak_distance=3)


# Each takes `out`, and runs in a folder that holds the inputs.
FINISHED = {
    "sac-continuous": call("train", "Pendulum-v1", "sac", **REPLAY),
    "oc-convolutions": call("train", "MiniGrid-Empty-5x5-v0", "oc", encoder="conv", **REPLAY),
    "a2c-factory": call("train", Corridor, "a2c", seeds=2, **A2C),
    "a2c-rim": call("train", "CartPole-v1", "a2c-rim", **A2C),
    "train-sweep": call("sweep", "train", "CartPole-v1", RATES, agent="a2c", **A2C),
    "cnn-discover": call("discover", Screen, "vps", encoder="cnn", steps=5, option_steps=5, **DEEP),
    "table-bottlenecks": call("find_bottlenecks", "two-rooms.txt"),
    "compare-sweep": call("sweep", "compare", "two-rooms.txt", DISCOUNTS, **COMPARE),
    "vector-scores": scored,
    "log-discover": call("discover", "log.csv", "eigen", 2),
    "select-discover": call("discover", "two-rooms.txt", **SELECT),
    "default-discover": call("discover", "two-rooms.txt", num_options=2),
    "saved-options": saved(call("discover", "two-rooms.txt", "eigen", 2)),
    "saved-deep-options": saved(
        call("discover", "point-rooms", "random", steps=5, option_steps=5, **DEEP)
    ),
}
EXPLORE = {"landmarks": 64, "explore_options": 2}
DQN = {"steps": 400, "log_every": 100, "encoder_size": 8, "batch_size": 8, "replay_size": 100}


def lake_as_dict():
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    space = gym.spaces.Dict(cell=lake.observation_space)
    return gym.wrappers.TransformObservation(lake, lambda cell: {"cell": cell}, space)


def grown(out):
    jaxvps.compare("two-rooms.txt", out=out, **COMPARE | {"methods": ["vps"]})
    return jaxvps.compare("two-rooms.txt", out=out, **COMPARE | {"sets": COMPARE["sets"] + 1})


SINCE_FORMAT_2 = {
    "graph-bottlenecks": call("find_bottlenecks", networkx.grid_2d_graph(2, 3)),
    "dict-discover": call("discover", lake_as_dict, "vps", 2),
    "grown-compare": grown,
    "explore": call("explore", "point-rooms", start=(1, 1), steps=512, **EXPLORE),
    "dqn-frontier": call(
        "train", "CartPole-v1", "dqn", options="frontier", warm_up=50, **DQN, **EXPLORE
    ),
}
# Each is stopped once it has the checkpoint that is named.
UNFINISHED = {
    "unfinished-train": (
        call("train", "CartPole-v1", "cradol", seeds=2, **REPLAY | {"steps": 1800}),
        "checkpoints/train/*",
    ),
    "unfinished-sweep": (
        call("sweep", "train", "CartPole-v1", RATES, agent="a2c", **A2C | {"steps": 1800}),
        "checkpoints/from-point-0/*",
    ),
    "unfinished-bottlenecks": (
        call("find_bottlenecks", "point-rooms", steps=1000, **DEEP),
        "checkpoints/vps/*",
    ),
    "unfinished-discover": (
        call("discover", "point-rooms", "vps", steps=500, option_steps=1000, **DEEP),
        "checkpoints/options/*",
    ),
    "unfinished-emulator": (
        call("find_bottlenecks", "gymnasium:MountainCar-v0", steps=1000, **DEEP),
        "checkpoints/vps/*",
    ),
    "unfinished-compare": (
        call("compare", "two-rooms.txt", **COMPARE),
        "measurements/0-1/checkpoints/*/*",
    ),
}


def write_inputs(folder):
    Path(folder, "two-rooms.txt").write_text(MAP)
    Path(folder, "log.csv").write_text(LOG)


def outputs(folder):
    """What a user gets from a finished run, as named arrays."""
    if points := sorted(folder.glob("point-*")):
        return {f"{at.name} {name}": each for at in points for name, each in outputs(at).items()}
    if (folder / "policy.npz").exists():
        result, found = jaxvps.load_training(folder), {}
        for seed in np.unique(result.metrics["seed"]).tolist():
            policy = result.policy(seed)
            found[f"actions {seed}"] = [policy(each) for each in observations(folder.parts)]
        return found | result.metrics
    if (folder / "measurements").exists():
        (table,) = jaxvps.load_comparison(folder).scores.values()
        return {f"{method} {name}": table[method][name] for method in table for name in SCORES}
    if (folder / "bottlenecks.npz").exists():
        result = jaxvps.load_bottlenecks(folder)
        return result.table | {
            "subgoals": result.subgoals,
            "state": np.array([*result.table["state"]]),
        }
    if (folder / "scores").exists():
        return scores(folder)._asdict() | {
            "networks": jaxvps.load_bottlenecks(folder).vps(observations(()))
        }
    if (folder / "options.npz").exists():
        options = jaxvps.load_options(folder)
        return {name: getattr(options, name) for name in TABLES}
    found, seen = {}, observations(folder.parts)
    if (folder / "networks.npz").exists() and not (folder / "option-networks.npz").exists():
        found["vps"] = jaxvps.load_bottlenecks(folder).vps(seen)
    if (folder / "option-networks.npz").exists():
        options = jaxvps.load_options(folder)
        found["action values"] = np.array([options.action_values(each) for each in seen])
    if (folder / "option-landmarks.npz").exists():
        options = jaxvps.load_options(folder)
        found["options"] = np.array([options.at(4 * each) for each in seen])
    if "cnn-discover" in folder.parts:
        found["scores"] = jaxvps.score(folder, seen).vps
    return found


SCORES = ("coverage", "steps_to_cover")
TABLES = ("policy", "termination", "initiation", "potential")
SHAPES = {"sac-continuous": (3,), "a2c-factory": (1,)}
SHAPES |= dict.fromkeys(
    ("a2c-rim", "dqn-frontier", "train-sweep", "unfinished-train", "unfinished-sweep"), (4,)
)


def observations(path_parts):
    """The same 24 observations every time, of the kind that the run in that path takes."""
    random = np.random.default_rng(0)
    if "oc-convolutions" in path_parts:
        return random.integers(0, 3, (24, 7, 7, 3), np.uint8)
    if "cnn-discover" in path_parts:
        stripes = np.arange(36) // 7 == random.integers(0, 5, (24, 1, 1))
        return np.tile(np.uint8(255) * stripes, (1, 36, 1))
    shape = next((SHAPES[part] for part in path_parts if part in SHAPES), (2,))
    return random.uniform(0, 1, (24, *shape)).astype(np.float32)


@contextlib.contextmanager
def narrow_networks():
    """Starts wide layers with eight live units. The others stay at zero, which compresses."""
    init = nn.Module.init

    def narrowed(weights):
        for axis in range(weights.ndim)[-2:]:
            if weights.ndim > 1 and weights.shape[axis] >= 32:
                weights = weights * (np.indices(weights.shape)[axis] < 8)
        return weights

    def narrow_init(*arguments, **keywords):
        return jax.tree.map(narrowed, init(*arguments, **keywords))

    with mock.patch.object(nn.Module, "init", narrow_init):
        yield


def stop_early(command, out, checkpoint):
    def update(*_):
        if any(out.glob(checkpoint)):
            raise KeyboardInterrupt

    with mock.patch.object(tqdm, "update", update), contextlib.suppress(KeyboardInterrupt):
        command(out=out)
        raise AssertionError(f"{out} finished before it had a checkpoint")


def archive(folder, stem):
    # Scores have no loader, and their command would draw missing figures again.
    figures = () if (folder / "scores").exists() else ("*.png", "*.pdf", "*.gif")
    unwanted = shutil.ignore_patterns(*figures, "tensorboard", ".lock")
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder, copy, ignore=unwanted, dirs_exist_ok=True)
        for note in Path(copy).rglob("commit_success.txt"):  # orbax names this machine's path.
            note.write_text("Checkpoint commit was successful")
        shutil.make_archive(stem, "zip", copy)


def main(destination, *names):
    destination = Path(destination).resolve()
    destination.mkdir(exist_ok=True)
    os.environ["JAXVPS_CHECKPOINT_SECONDS"] = "0"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), narrow_networks():
        write_inputs(scratch)
        for name in names or [*FINISHED, *SINCE_FORMAT_2, *UNFINISHED]:
            out = Path(name)
            if name not in UNFINISHED:
                (FINISHED | SINCE_FORMAT_2)[name](out=out)
                archive(out, destination / name)
            else:
                command, checkpoint = UNFINISHED[name]
                stop_early(command, out, checkpoint)
                archive(out, destination / name)
                command(out=out)
            np.savez_compressed(destination / f"{name}.expected.npz", **outputs(out))
            print(name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

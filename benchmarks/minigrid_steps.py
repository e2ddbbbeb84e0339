"""MiniGrid steps a second under random actions: the JAX port against Farama's package."""

import jax
import numpy as np

from benchmarks.timing import print_table, seconds, time_function
from experiments.agent_runs import TASKS
from jaxvps.envs import minigrid

ENVS, STEPS, FARAMA_STEPS = 1024, 400, 10_000


def ours(name):
    env = minigrid.make(name, ENVS, 0)

    def step(state, inputs):
        state, shown = env.step(inputs[0], state, inputs[1])
        return state, shown.observation  # Returned, so that XLA must compute every view.

    @jax.jit
    def run(key, actions):
        return jax.lax.scan(step, env.reset(key)[0], (jax.random.split(key, STEPS), actions))

    key, actions = jax.random.key(0), np.random.default_rng(0).integers(7, size=(STEPS, ENVS))
    return time_function(lambda: run(key, actions))


def farama(name):
    env = minigrid.farama(name).unwrapped
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(7, size=FARAMA_STEPS).tolist():
        if any(env.step(action)[2:4]):
            env.reset()


def row(task, name):
    timing = ours(name)
    minigrid.farama(name)  # Imports it before the clock starts.
    rate, peer = ENVS * STEPS / timing.warm, FARAMA_STEPS / seconds(lambda: farama(name))
    return task, timing.compile, f"{rate:,.0f}", f"{peer:,.0f}", rate / peer


if __name__ == "__main__":
    header = ["Task", "Compiling, s", "jaxvps, steps/s", "Farama, steps/s", "Ratio"]
    print_table(header, (row(*task) for task in TASKS.items()))

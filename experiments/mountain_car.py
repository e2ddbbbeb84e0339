"""`dqn` on MountainCar-v0 with each way to explore: the steps until its policy reaches the flag.

Training's own test episodes are too few to time that, so the policy is also tried on the side.
"""

import jax
import jax.numpy as jnp
import numpy as np

from experiments.start import report, start
from jaxvps.agents.dqn import DeepQNetwork
from jaxvps.agents.guided import population_for
from jaxvps.agents.registry import agent_settings
from jaxvps.agents.training import Trainer
from jaxvps.commands.exploring import exploring_for
from jaxvps.core import xla
from jaxvps.core.collect import Position, collect
from jaxvps.envs.registry import resolve
from jaxvps.report.documents import with_interval
from jaxvps.report.statistics import mean_interval

ENV = resolve("MountainCar-v0")
SEEDS, LIMIT, INTERVAL = 20, 30_000, 500
EPISODES, EPISODE_STEPS, SUCCESS = 100, 200, 0.9
STREAK = 4  # Trials in a row. A policy that has met no reward can pass one by luck.
TRIALS = ENV.simulate(EPISODES)


@xla.jit
def success_rates(states):
    def rate(state):
        trainer = Trainer(DeepQNetwork, TRIALS, True, state.settings)

        def greedy(key, position):
            inputs = trainer.scaler.inputs(state.history.scales, position.now.observation)
            return *trainer.agent.act(state.learner.params, key, inputs, None), None

        keys = jax.random.split(jax.random.key(1), EPISODE_STEPS)
        start = Position(*TRIALS.reset(jax.random.key(0)))
        _, (_, steps) = collect(TRIALS, greedy, start, keys, keys)
        return jnp.mean(steps.terminated.any(axis=0))

    return jax.lax.map(rate, states)


def steps_to_solve(options: str, seed: int, seeds: int = SEEDS, **overrides) -> np.ndarray:
    """[2, seeds]: the steps to the first reward, and to a policy that keeps succeeding."""
    exploring, overrides = exploring_for(ENV, DeepQNetwork, options, seed, overrides)
    sizes = {"seeds": seeds, "log_every": INTERVAL}
    settings = agent_settings(DeepQNetwork, ENV.name, "default", overrides | sizes)
    population = population_for(ENV, DeepQNetwork, exploring, seed, settings)
    states, firsts, streak = population.start(), np.full((2, seeds), LIMIT), np.zeros(seeds)
    for step in range(INTERVAL, LIMIT, INTERVAL):
        states, _ = population.advance(states, step - INTERVAL, step)
        (trained,) = population.trained(states)
        streak = (streak + 1) * np.asarray(success_rates(trained) >= SUCCESS)
        has_happened = np.array([trained.met_reward, streak >= STREAK])
        firsts = np.where(has_happened, np.minimum(firsts, step), firsts)
        if firsts.max() < LIMIT:
            break
    return firsts


def geometric(samples: np.ndarray) -> str:
    return with_interval(np.exp(mean_interval(np.log(samples))))


def main() -> None:
    arguments = start(all_cores=False)
    times = {
        options: steps_to_solve(options, arguments.seed)
        for options in ("frontier", "ez-greedy", "rnd", "primitive")
    }
    rows = [
        {
            "options": options,
            "first_reward": geometric(rewarded),
            "solved": geometric(solved),
            "median": np.median(solved),
            "unsolved": np.sum(solved == LIMIT),
            "against_frontier": geometric(solved / times["frontier"][1]),
        }
        for options, (rewarded, solved) in times.items()
    ]
    report(arguments.out / "table.csv", rows)


if __name__ == "__main__":
    main()

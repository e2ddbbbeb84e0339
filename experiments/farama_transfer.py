"""Policies trained in the JAX MiniGrid, run in Farama's own. Needs the minigrid extra."""

import gymnasium
import minigrid  # noqa: F401 (registers the environments)
import numpy as np

from experiments.agent_runs import TASKS, trained
from experiments.minigrid_agents import SEEDS
from experiments.start import report, start

POLICIES = 3
EPISODES = 300


def episode_return(policy, env, seed):
    policy.reset()
    (observation, _), terminated, truncated = env.reset(seed=seed), False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
    return reward


def main():
    arguments, table = start(), []
    for task, name in TASKS.items():
        result, env = trained(name, "cradol", arguments.seed, SEEDS), gymnasium.make(name)
        finals = result.figures()["final_return"]
        for seed, ours in zip(result.metrics["seed"][:POLICIES], finals, strict=False):
            policy = result.policy(seed)
            theirs = np.mean([episode_return(policy, env, each) for each in range(EPISODES)])
            table.append(
                {"task": task, "seed": seed, "jax": f"{ours:.3f}", "farama": f"{theirs:.3f}"}
            )
    report(arguments.out / "table.csv", table)


if __name__ == "__main__":
    main()

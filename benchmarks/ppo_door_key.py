"""The peer on DoorKey-6x6: Stable-Baselines3's PPO, which stops at a return of 0.9.

Usage: python -m benchmarks.ppo_door_key SIMULATOR SEED [JSON of PPO arguments]
SIMULATOR is `farama` or `envpool`. PPO sees the centred bits that our agents see.
"""

import collections
import json
import sys
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecNormalize

ENV = "MiniGrid-DoorKey-6x6-v0"
TUNED = {
    "num_envs": 64,
    "n_steps": 32,
    "batch_size": 512,
    "n_epochs": 4,
    "learning_rate": 0.003,
    "gamma": 0.95,
    "ent_coef": 0.03,
    "limit_seconds": 900,
}
CHANNELS, SHIFTS = np.repeat([0, 1, 2], [4, 3, 2]), np.uint8([0, 1, 2, 3, 0, 1, 2, 0, 1])


class Pool(VecEnv):
    """envpool's C++ MiniGrid, reset on the step that ends an episode as PPO expects."""

    def __init__(self, num_envs: int, seed: int) -> None:
        import envpool

        self.pool = envpool.make_gymnasium(ENV, num_envs=num_envs, seed=1000 * seed, num_threads=1)
        super().__init__(num_envs, self.pool.observation_space["image"], self.pool.action_space)

    def reset(self):
        return self.pool.reset()[0]["image"]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observation, reward, terminated, truncated, _ = self.pool.step(self.actions)
        views, done = observation["image"].copy(), terminated | truncated
        infos = [{} for _ in views]
        for env in np.flatnonzero(done):
            infos[env]["terminal_observation"] = views[env].copy()
            infos[env]["TimeLimit.truncated"] = reward[env] == 0
        if done.any():
            views[done] = self.pool.reset(np.flatnonzero(done).astype(np.int32))[0]["image"]
        return views, reward, done, infos

    def get_attr(self, *_, **__):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


class Bits(VecEnvWrapper):
    def __init__(self, envs: VecEnv) -> None:
        super().__init__(envs, gymnasium.spaces.Box(0, 1, (49 * len(SHIFTS),)))

    def encode(self, views):
        return (views[..., CHANNELS] >> SHIFTS & 1).reshape(*views.shape[:-3], -1).astype("f")

    def reset(self):
        return self.encode(self.venv.reset())

    def step_wait(self):
        views, reward, done, infos = self.venv.step_wait()
        for env in np.flatnonzero(done):
            infos[env]["terminal_observation"] = self.encode(infos[env]["terminal_observation"])
        return self.encode(views), reward, done, infos


class StopWhenSolved(BaseCallback):
    """Stops when the last 100 episodes average 0.9, or time is up."""

    def __init__(self, limit_seconds: float) -> None:
        super().__init__()
        self.deadline = time.monotonic() + limit_seconds
        self.returns = collections.deque([0.0] * 100, maxlen=100)

    def _on_step(self) -> bool:
        self.returns.extend(self.training_env.get_original_reward()[self.locals["dones"]])
        return sum(self.returns) < 90 and time.monotonic() < self.deadline


def main(simulator: str, seed: str, changes: str = "{}") -> None:
    arguments = TUNED | json.loads(changes)
    num_envs, stop = arguments.pop("num_envs"), StopWhenSolved(arguments.pop("limit_seconds"))
    torch.set_num_threads(1)  # The network is too small to share out.
    if simulator == "envpool":
        envs = Pool(num_envs, int(seed))
    else:
        from minigrid.wrappers import ImgObsWrapper

        envs = DummyVecEnv([lambda: ImgObsWrapper(gymnasium.make(ENV))] * num_envs)
    envs = VecNormalize(Bits(envs), norm_reward=False, epsilon=arguments.pop("epsilon", 0.1))
    model = PPO("MlpPolicy", envs, seed=int(seed), device="cpu", **arguments)
    model.learn(10**9, stop)
    print(f"return {np.mean(stop.returns):.3f} after {model.num_timesteps} steps", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])

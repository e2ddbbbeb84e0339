import jax
import numpy as np

from jaxvps.envs.registry import make_env


def test_reaching_the_target_pays_one_and_restarts_that_episode_alone():
    env, generator = make_env("reacher", 16, 0), np.random.default_rng(0)
    _, before = jax.device_get(env.reset(jax.random.key(0)))
    lengths, successes = np.zeros(16, int), 0
    for _ in range(300):
        step = env.step_on_host(generator.uniform(-1, 1, (16, 2)))
        lengths = np.where(step.first, 0, lengths + 1)
        cosines, sines, target = np.split(step.observation[:, :6], 3, axis=1)
        links = np.cumprod(cosines + 1j * sines, axis=1) @ [0.1, 0.11]
        distance = np.abs(links - target @ [1, 1j])
        clear = np.abs(distance - 0.03) > 0.002
        assert np.array_equal(step.terminated[clear], ((distance < 0.03) & ~step.first)[clear])
        assert np.array_equal(step.reward, step.terminated)
        assert np.array_equal(step.first, before.last)
        assert np.array_equal(step.truncated, (lengths == 50) & ~step.terminated)
        assert np.array_equal(np.any(target != before.observation[:, 4:6], axis=1), step.first)
        before, successes = step, successes + step.terminated.sum()
    assert successes > 10

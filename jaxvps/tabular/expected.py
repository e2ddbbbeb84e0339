"""The VPS of a finite MDP: for given rewards, and expected under N(0, 1) rewards."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxvps.core.loop import Run
from jaxvps.core.sampling import Stream
from jaxvps.core.settings import SEED, checked, refuse_unknown
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.registry import load_mdp
from jaxvps.tabular.exact import Chain
from jaxvps.tabular.online import online_vps
from jaxvps.tabular.probes import Probes
from jaxvps.tabular.rewards import checked_rewards, gaussian_rewards
from jaxvps.tabular.settings import BottleneckSettings, OnlineSettings


class ExpectedVPS(NamedTuple):
    """The expectation for each state, with its standard error, which is 0 where it is exact."""

    vps: np.ndarray
    error: np.ndarray


def vps(
    mdp: Any,
    rewards: ArrayLike | None = None,
    *,
    gamma: float = 0.99,
    policy: ArrayLike | None = None,
    num_rewards: int = 256,
    seed: int = 0,
) -> np.ndarray:
    """Value Power Strength (Eq. 12) under a behaviour `policy` [S, A], uniform by default.

    With `rewards` [M, S] or [S], it is exact and has their shape. Without, it is the expectation
    [S] under N(0, 1) rewards: exact up to 5,000 states, and above that an unbiased estimate from
    `num_rewards` random rewards, whose relative standard error is below sqrt(2 / num_rewards).
    """
    mdp = load_mdp(mdp)
    settings = BottleneckSettings(gamma=gamma, num_rewards=num_rewards)
    if rewards is None:
        return expected_vps(mdp, settings, checked("seed", seed, int, SEED), policy).vps
    rewards = checked_rewards(rewards, mdp.num_states)
    return Chain(mdp, settings.gamma, policy).vps(np.atleast_2d(rewards)).reshape(rewards.shape)


def vps_online(
    mdp: Any,
    rewards: ArrayLike,
    *,
    seed: int = 0,
    policy: ArrayLike | None = None,
    preset: str = "default",
    **overrides: Any,
) -> np.ndarray:
    """The VPS of `rewards` [M, S] or [S], learned from a random walk (Eq. 13).

    `overrides` are fields of `OnlineSettings`, such as `gamma` and `episodes`.
    """
    mdp = load_mdp(mdp)
    settings = OnlineSettings.of(mdp, preset, overrides)
    refuse_unknown(overrides, settings)
    rewards = checked_rewards(rewards, mdp.num_states)
    stream = Stream.of(checked("seed", seed, int, SEED), shape=(1,))
    lanes = np.atleast_2d(rewards)[None]
    return online_vps(mdp, lanes, stream, settings, policy).reshape(rewards.shape)


def expected_vps(
    mdp: FiniteMDP,
    settings: BottleneckSettings,
    seed: int = 0,
    policy: ArrayLike | None = None,
    run: Run | None = None,
) -> ExpectedVPS:
    """The expected VPS under N(0, 1) rewards.

    VPS is a quadratic form in the reward, so its expectation is its sum over the rewards of 1 in
    one state: the paper's cumulative VPS.
    """
    size, online = mdp.num_states, settings.estimator == "online"
    exact = not online and size <= settings.exact_states
    chain = Chain(mdp, settings.gamma, policy, tolerance=0 if exact else 1e-5)
    probes = None if online or exact else Probes.of(mdp, settings.num_rewards, seed)
    total = probes.count if probes else size if exact else settings.num_rewards

    def add_rewards(sums: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, dict[str, Any]]:
        if online:
            rewards = gaussian_rewards(seed, stop - start, size, start)
            stream = Stream.of(seed, start, shape=(1,))
            power = online_vps(mdp, rewards[None], stream, settings, policy)[0]
        elif probes:
            power = chain.vps(probes.rewards(start, stop))
        else:
            power = chain.vps(np.eye(stop - start, size, start))
        # The two of a pair are independent and alike, so this estimates the variance of their sum.
        spread = np.square(power[:-1:2] - power[1::2])
        return sums + np.stack([power.sum(axis=0), spread.sum(axis=0)]), {}

    (power, spread), _ = (run or Run()).chunks(
        "expected-vps",
        add_rewards,
        np.zeros((2, size)),
        total=total,
        chunk=max(chain.batch_size // 2 * 2, 16) if online else 4 * chain.batch_size,
        unit="reward",
        keep_final=False,
    )
    if exact:
        return ExpectedVPS(power, np.zeros(size))
    mean, error = power / total, np.sqrt(spread / (total // 2 * 2) / total)
    # The few pairs that reach a state may agree by luck, so none claims less than the median.
    typical = np.median(error / np.where(mean > 0, mean, 1))
    return ExpectedVPS(mean, np.maximum(error, typical * mean))

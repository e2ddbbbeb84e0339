"""The paper preset's two learning loops in NumPy and in Numba, on ready-made buffers."""

import numba
import numpy as np

GAMMA, TRACE_DECAY, RATE = np.float32(0.99), np.float32(0.9), np.float32(0.05)


def numpy_vps(rewards, states, next_states, lane=()):
    """Rewards [S, M] and episodes [E, T]. With `lane`, a further axis of sets is vectorised too."""
    value, power = np.zeros_like(rewards), np.zeros_like(rewards)
    for episode, successors in zip(states, next_states, strict=True):
        later = value[(successors[-1], *lane)]
        for state, next_state in zip(episode[::-1], successors[::-1], strict=True):
            at = (state, *lane)
            here, there = value[at], value[(next_state, *lane)]
            later = rewards[at] + GAMMA * (there + TRACE_DECAY * (later - there))
            power[at] += RATE * ((here - there) ** 2 - power[at])
            value[at] += RATE * (later - here)
    return power


def numpy_options(potential, states, actions, next_states, lane=()):
    """Potentials [S, K] and sampled transitions [N]."""
    q_values = np.zeros((4, *potential.shape), np.float32)
    for state, action, next_state in zip(states, actions, next_states, strict=True):
        at, there = (state, *lane), (next_state, *lane)
        target = potential[there] - potential[at] + GAMMA * q_values[:, *there].max(axis=0)
        q_values[action, *at] += RATE * (target - q_values[action, *at])
    return q_values


@numba.njit(parallel=True, fastmath=True)
def numba_vps(rewards, states, next_states):
    """As `numpy_vps`, with a leading axis of sets that is split over the cores."""
    values, powers = np.zeros_like(rewards), np.zeros_like(rewards)
    for lane in numba.prange(len(rewards)):
        value, power, reward = values[lane], powers[lane], rewards[lane]
        for episode in range(states.shape[1]):
            later = value[next_states[lane, episode, -1]].copy()
            for time in range(states.shape[2] - 1, -1, -1):
                state, next_state = states[lane, episode, time], next_states[lane, episode, time]
                for m in range(len(later)):
                    here, there = value[state, m], value[next_state, m]
                    later[m] = reward[state, m] + GAMMA * (there + TRACE_DECAY * (later[m] - there))
                    power[state, m] += RATE * ((here - there) * (here - there) - power[state, m])
                    value[state, m] += RATE * (later[m] - here)
    return powers


@numba.njit(parallel=True, fastmath=True)
def numba_options(potentials, states, actions, next_states):
    sets, size, count = potentials.shape
    tables = np.zeros((sets, size, 4, count), np.float32)
    for lane in numba.prange(sets):
        q_values, potential, best = tables[lane], potentials[lane], np.empty(count, np.float32)
        for row in range(states.shape[1]):
            state, action, next_state = (
                states[lane, row],
                actions[lane, row],
                next_states[lane, row],
            )
            for k in range(count):
                best[k] = q_values[next_state, 0, k]
            for other in range(1, 4):
                for k in range(count):
                    best[k] = max(best[k], q_values[next_state, other, k])
            for k in range(count):
                target = potential[next_state, k] - potential[state, k] + GAMMA * best[k]
                q_values[state, action, k] += RATE * (target - q_values[state, action, k])
    return tables

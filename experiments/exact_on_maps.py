"""What deep VPS and its options should give on a map, worked out without a network."""

import jax
import numpy as np
from scipy import sparse
from scipy.sparse import linalg

NOISE_DRAWS = 32


def successors(world):
    """[S, B]: the equally likely next states of a random walk, for the states of a survey."""
    if hasattr(world, "mdp"):
        return world.mdp.next_state.reshape(-1, world.num_actions)
    free, positions = world.survey()
    # A slip spans five squares along each axis, and these are their centres.
    slips = np.tile(np.indices((5, 5)).reshape(2, -1).T * 0.4 - 0.8, (world.num_actions, 1))
    actions = np.arange(len(slips)) // 25
    move = jax.jit(jax.vmap(jax.vmap(world.move, (None, 0, 0)), (0, None, None)))
    squares = np.asarray(move(positions, actions, slips)) * (len(free) // len(world.grid))
    return (np.cumsum(free).reshape(free.shape) - 1)[*np.moveaxis(squares.astype(int), -1, 0)]


def exact_vps(world, rewards_of, gamma):
    """Values and VPS [S, M] of the rewards `rewards_of(observations)`, averaged over noise."""
    if getattr(world, "noise", 0):
        rewards = np.mean([rewards_of(world.survey(1 + i)[1]) for i in range(NOISE_DRAWS)], axis=0)
    else:
        rewards = rewards_of(world.survey()[1])
    after = successors(world)
    count, branches = after.shape
    edges = (np.arange(after.size) // branches, after.ravel())
    walk = sparse.csc_array((np.full(after.size, 1 / branches), edges), (count, count))
    values = linalg.spsolve(
        sparse.eye_array(count, format="csc") - gamma * walk, rewards.astype(float)
    )
    return values, np.mean((values[after] - values[:, None]) ** 2, axis=1)


def mean_correlation(learned, exact):
    """Pearson's correlation over the states, averaged over the rewards."""
    return np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(learned.T, exact.T, strict=True)])


def intrinsic_return(after, potential, gamma, policy=None, ends=False):
    """The mean over start states of Eq. 16's return for `policy`, or for the best one."""
    states, value = np.arange(len(after)), np.zeros(len(after))
    for _ in range(300):
        by_action = potential[after] - potential[:, None] + gamma * value[after]
        value = (
            np.maximum(by_action.max(axis=1), 0) if policy is None else by_action[states, policy]
        )
        value = np.where(ends, 0, value)
    return value.mean()

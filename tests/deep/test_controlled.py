import numpy as np

from jaxvps.deep.fourier import draw_rewards


def test_rewards_depend_on_the_player_and_not_on_the_traffic():
    random, length = np.random.default_rng(0), 6000
    action = random.integers(2, size=length)
    player = np.cumsum(np.append(0, 2 * action[:-1] - 1)) % 12
    traffic = np.arange(length) % 35

    def frames(player, traffic):
        images = np.zeros((len(player), 36, 36), np.uint8)
        images[np.arange(len(player)), player, 0] = 255
        images[np.arange(len(player)), 14:, 1 + traffic] = 255
        return images

    seen = frames(player, traffic)
    walk = seen[:, None], action[:, None], np.zeros((length, 1), bool)
    rewards = draw_rewards(random, seen[:2000], 4, 1.0, walk)
    table = np.reshape(rewards(frames(*np.indices((12, 35)).reshape(2, -1))), (12, 35, 4))
    assert table.var(axis=1).mean() < 0.05 * table.var(axis=0).mean()

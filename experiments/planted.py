"""Graphs, click-streams and simulators whose bottlenecks are known."""

import gymnasium
import networkx
import numpy as np
import pyarrow as pa
from gymnasium import spaces

MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)


def communities(
    count, size, degree, seed, connectors=1, links=3, model=networkx.barabasi_albert_graph
):
    """A ring of communities, and the nodes between them, which have `links` edges to each side."""
    random = np.random.default_rng(seed)
    parts = [model(size, degree, seed=100 * seed + part) for part in range(count)]
    graph, planted = networkx.disjoint_union_all(parts), []
    for part in np.repeat(range(count), connectors):
        planted.append(node := len(graph))
        for side in (part, (part + 1) % count):
            ends = side * size + random.choice(size, links, replace=False)
            graph.add_edges_from((node, end) for end in ends.tolist())
    return graph, planted


def click_stream(pages, links, doors, rows, seed, stray=0.005, length=25):
    """Visits to two sections of `pages` each, of which `doors` link to and from "/login"."""
    random, login = np.random.default_rng(seed), 2 * pages
    exits = [
        (page // pages * pages + random.choice(pages, links, replace=False)).tolist()
        for page in range(login)
    ]
    exits.append([])
    for page in (side + each for side in (0, pages) for each in random.choice(pages, doors, False)):
        exits[page].append(login)
        exits[login].append(page)
    counts, flat = np.array([*map(len, exits)]), np.concatenate(exits)
    firsts, users = np.cumsum(counts) - counts, rows // length
    trail = [random.integers(pages, size=users)]
    for _ in range(length - 1):
        linked = flat[firsts[trail[-1]] + random.integers(counts[trail[-1]])]
        trail.append(
            np.where(random.random(users) < stray, random.integers(login, size=users), linked)
        )
    names = pa.array([*(f"/page/{page}" for page in range(login)), "/login"])
    when, user = np.indices((length, users)).reshape(2, -1)
    return pa.table({"user": user, "when": when, "page": names.take(np.concatenate(trail))})


class Warehouse(gymnasium.Env):
    """Two rooms. The door between them lets only the key through, and the far corner pays."""

    def __init__(self, side=7, shows_key=True):
        self.side, self.shows_key = side, shows_key
        self.key_place, self.door, self.goal = (side - 1, 0), (side // 2, side), (0, 2 * side)
        parts = {"place": spaces.MultiDiscrete([side, 2 * side + 1]), "key": spaces.Discrete(2)}
        self.observation_space, self.action_space = spaces.Dict(parts), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.key = (0, 0), 0
        return self.observe(), {}

    def step(self, action):
        place = row, column = self.place[0] + MOVES[action][0], self.place[1] + MOVES[action][1]
        is_inside = 0 <= row < self.side and 0 <= column <= 2 * self.side
        if is_inside and (column != self.side or (place == self.door and self.key)):
            self.place = place
        self.key |= self.place == self.key_place
        return self.observe(), float(self.place == self.goal), self.place == self.goal, False, {}

    def observe(self):
        return {"place": np.array(self.place), "key": self.key * self.shows_key}

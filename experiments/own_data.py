"""One walk in four forms, and planted subgoals in graphs, click-streams and simulators."""

import functools

import networkx
import numpy as np
import pyarrow as pa

import jaxvps
from experiments.planted import Warehouse, click_stream, communities
from experiments.start import report, start
from jaxvps.envs.builtin.generated import room_grid

SEEDS, CLICKS = 5, 1_000_000
FIRST_SEED = 10  # The rules' thresholds were chosen on lower ones.


def other_forms(mdp, seed):
    graph = networkx.MultiDiGraph()
    graph.add_nodes_from(range(mdp.num_states))
    graph.add_edges_from(zip(mdp.state.tolist(), mdp.next_state.tolist(), strict=True))
    random, moves = np.random.default_rng(seed), mdp.next_state.reshape(-1, 4)
    trail = [random.integers(mdp.num_states, size=CLICKS // 100)]
    for _ in range(99):
        trail.append(moves[trail[-1], random.integers(4, size=CLICKS // 100)])
    time, episode = np.indices(np.shape(trail)).reshape(2, -1)
    return {
        "graph": graph,
        "click-stream": pa.table({"episode": episode, "time": time, "state": np.ravel(trail)}),
        "simulator": functools.partial(jaxvps.GymnasiumEnv, mdp),
    }


def same_walk(seeds):
    errors, agree = {}, {}
    for seed in seeds:
        mdp = jaxvps.grid_mdp(room_grid(3, 3, 5, seed)[0])
        exact = jaxvps.find_bottlenecks(mdp)
        for form, source in other_forms(mdp, seed).items():
            found = jaxvps.find_bottlenecks(source)
            errors[form] = max(errors.get(form, 0), np.abs(found.vps / exact.vps - 1).max())
            agree[form] = agree.get(form, 0) + (set(found.subgoals) == set(exact.subgoals))
    return [
        {"form": form, "worst error": f"{errors[form]:.1e}", "same subgoals": agree[form]}
        for form in errors
    ]


def warehouse(seed):
    env = Warehouse(side=seed - FIRST_SEED + 5)
    return env, [{"key": 1, "place": place} for place in (env.key_place, env.door)]


def clustered(size, degree, seed):
    return networkx.powerlaw_cluster_graph(size, degree, 0.5, seed)


CASES = {
    "4 communities of 25,000, 5 edges a node": lambda seed: communities(4, 25_000, 5, seed),
    "6 of 2,000, 2 edges a node": lambda seed: communities(6, 2000, 2, seed, connectors=2),
    "4 of 3,000 with clusters": lambda seed: communities(4, 3000, 3, seed, 2, model=clustered),
    "3 of 100": lambda seed: communities(3, 100, 3, seed, connectors=2),
    "Login among 60 pages": lambda seed: (click_stream(30, 5, 4, 50_000, seed), ["/login"]),
    "Login among 1,000 pages": lambda seed: (click_stream(500, 8, 20, CLICKS, seed), ["/login"]),
    "Key and door": warehouse,
}


def planted(name, seeds):
    right = listed = wanted = 0
    for source, truth in map(CASES[name], seeds):
        found = jaxvps.find_bottlenecks(source, betweenness=False).subgoal_names
        right += sum(each in truth for each in found)
        listed, wanted = listed + len(found), wanted + len(truth)
    return {"case": name, "precision": right / max(listed, 1), "recall": right / wanted}


def main():
    arguments = start()
    seeds = range(FIRST_SEED + arguments.seed, FIRST_SEED + arguments.seed + SEEDS)
    report(arguments.out / "same_walk.csv", same_walk(seeds))
    report(arguments.out / "planted.csv", [planted(name, seeds) for name in CASES])


if __name__ == "__main__":
    main()

"""Users' own data at full size: a large graph, a long click-stream, and a simulator to tabulate."""

import tempfile
import time
from pathlib import Path

import gymnasium
import networkx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

import jaxvps
from benchmarks.timing import print_table, seconds, time_command
from experiments.planted import Warehouse, click_stream, communities


def graph_files(folder):
    graphs = {
        "Preferential attachment, 5,000 nodes": networkx.barabasi_albert_graph(5000, 5, seed=1),
        "The same, 100,000 nodes": networkx.barabasi_albert_graph(100_000, 5, seed=1),
        "Four such communities, 100,000 nodes": communities(4, 25_000, 5, seed=1)[0],
        "A hub of 50,000 neighbours": networkx.star_graph(50_000),
    }
    for number, (name, graph) in enumerate(graphs.items()):
        networkx.write_edgelist(graph, path := folder / f"{number}.edgelist")
        yield name, path


def click_files(folder):
    rows = click_stream(500, 8, 20, 10_000_000, seed=1)
    order = np.random.default_rng(1).permutation(len(rows))
    user, page = (rows[name].take(order).cast(pa.string()) for name in ("user", "page"))
    when = 1_700_000_000 + 7 * np.array(rows["user"]) + 13 * np.array(rows["when"])
    table = pa.table(
        {
            "user": pc.binary_join_element_wise("u", user, ""),
            "when": when[order].astype("datetime64[s]"),
            "page": page,
        }
    )
    csv.write_csv(table, folder / "clicks.csv", csv.WriteOptions(quoting_style="none"))
    parquet.write_table(table, folder / "clicks.parquet")
    table = table.set_column(1, "when", pc.strftime(table["when"], "%m/%d/%Y %I:%M:%S %p"))
    csv.write_csv(table, folder / "dates.csv", csv.WriteOptions(quoting_style="none"))
    yield "Ten million clicks in no order, CSV", folder / "clicks.csv"
    yield "The same, as Parquet", folder / "clicks.parquet"
    yield "The same, CSV with US dates", folder / "dates.csv"


def tabulating(name, make):
    began = time.perf_counter()
    mdp = jaxvps.load_mdp(make)
    elapsed, env = time.perf_counter() - began, make()
    actions = np.random.default_rng(0).integers(4, size=mdp.visits.sum()).tolist()

    def step_alone():
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    own = seconds(step_alone)
    return name, mdp.num_states, len(actions), 1e6 * own / len(actions), elapsed, elapsed / own


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = [*graph_files(Path(folder)), *click_files(Path(folder))]
        rows = ((name, *time_command("bottlenecks", str(path))) for name, path in files)
        print_table(["`jaxvps bottlenecks`", "Cold, s", "GB"], rows)
    jaxvps.load_mdp(Warehouse)  # Imports.
    gymnasium.register("Warehouse-v0", Warehouse, max_episode_steps=1000, kwargs={"side": 58})
    worlds = {
        "Bare": lambda: Warehouse(58),
        "`gymnasium.make`": lambda: gymnasium.make("Warehouse-v0"),
    }
    header = ["Warehouse", "States", "Steps", "µs a step", "Tabulating, s", "Against its steps"]
    print_table(header, (tabulating(*world) for world in worlds.items()))


if __name__ == "__main__":
    main()

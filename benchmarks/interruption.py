"""Kills each long command at random moments, and checks that it ends as one left alone does."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table, seconds
from jaxvps.files import load_arrays

KILLS = 5
JOBS = [
    "train MiniGrid-Empty-Random-6x6-v0 --seeds 2 --steps 40000",
    "bottlenecks point-rooms --steps 2000",
    "discover point-rooms --steps 1000 --option-steps 1000",
    "compare rooms --methods eigen vps --sets 60",
    "bottlenecks maze --estimator online --num-rewards 1024",
    "discover rooms --method vps-select --candidates 4096",
]


def results(folder: Path) -> dict:
    paths = [path for path in folder.rglob("[!.]*") if "checkpoints" not in path.parts]
    tables = {path.relative_to(folder): path.read_text() for path in paths if path.suffix == ".csv"}
    return tables | {
        path.relative_to(folder): load_arrays(path) for path in paths if path.suffix == ".npz"
    }


def run(job: str, out: Path, limit: float | None = None, **variables: str) -> bool:
    """Whether the command finished before its SIGKILL."""
    command = [sys.executable, "-m", "jaxvps", *job.split(), "--out", out]
    try:
        subprocess.run(
            command,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            timeout=limit,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return False
    return True


def check(job: str, generator: np.random.Generator) -> list:
    with tempfile.TemporaryDirectory() as folder:
        alone = Path(folder, "alone")
        duration = seconds(lambda: run(job, alone))
        expected, kills, folders = results(alone), 0, 0
        while kills < KILLS:
            out, folders = Path(folder, str(folders)), folders + 1
            # Saving after every chunk makes it likely that a kill lands in the middle of a save.
            while not run(
                job,
                out,
                generator.uniform(0.2, 0.9) * duration if kills < KILLS else None,
                JAXVPS_CHECKPOINT_SECONDS="0",
            ):
                kills += 1
            np.testing.assert_equal(results(out), expected)
    return [f"`{job}`", kills, len(expected)]


def main() -> None:
    generator = np.random.default_rng(0)
    print_table(
        ["jaxvps", "Kills", "Files equal"], (check(job, generator) for job in sys.argv[1:] or JOBS)
    )


if __name__ == "__main__":
    main()

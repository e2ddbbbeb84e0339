"""Clocks and tables that all benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple


class Timing(NamedTuple):
    first: float  # Seconds of the first call, which compiles.
    warm: float  # The best later call.

    @property
    def compile(self) -> float:
        return max(self.first - self.warm, 0.0)


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # Peak resident memory.


def seconds(function: Callable[[], Any]) -> float:
    """The wall time of one call, including work that JAX has only queued."""
    began = time.perf_counter()
    result = function()
    if jax := sys.modules.get("jax"):
        jax.block_until_ready(result)
    return time.perf_counter() - began


def time_function(function: Callable[[], Any], repeats: int = 2) -> Timing:
    return Timing(seconds(function), min(seconds(function) for _ in range(repeats)))


def time_process(arguments: Sequence[str], cache: str | None = None) -> Usage:
    """Runs Python with `arguments`. Without a `cache` folder, it compiles from cold."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache or empty}
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - began
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed")
    return Usage(elapsed, usage.ru_maxrss * 1024 / 1e9)


def time_command(*arguments: str, cache: str | None = None) -> Usage:
    """Runs a jaxvps command as a new process, into a folder that is then discarded."""
    with tempfile.TemporaryDirectory() as out:
        return time_process(["-m", "jaxvps", *arguments, "--out", out], cache)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints a Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)

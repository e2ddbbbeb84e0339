"""The run folder: one run's settings, progress and results, written by one process."""

import contextlib
import dataclasses
import fnmatch
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import filelock

from jaxvps.core import devices, forks
from jaxvps.core.loop import Callback, Loop, Progress, Run
from jaxvps.core.settings import SEED, checked
from jaxvps.errors import InputError
from jaxvps.files import PathLike, disk_errors, load_arrays, save_arrays
from jaxvps.runs import checkpoints, format1
from jaxvps.runs.config import (
    FORMAT_VERSION,
    Config,
    is_extension,
    load_config,
    versions,
    write_config,
)
from jaxvps.runs.manifest import Manifest, matches
from jaxvps.runs.progress import SavedProgress, redraft_logs

# Loaders tell the kind of a run by these, so a stray one would mislead them.
_TELLING = ("networks.npz", "options.npz", "option-landmarks.npz")


@dataclasses.dataclass(frozen=True)
class FolderRun(Run):
    """A run in progress. Without a manifest it lives in memory and cannot be continued."""

    manifest: Manifest | None = None
    finished: bool = False  # Its results are whole, and only need loading.
    prefix: str = ""  # The directory of a part, with its slash.

    @property
    def folder(self) -> Path | None:
        return self.manifest.folder / self.prefix if self.manifest else None

    @property
    def output(self) -> Path | None:
        """Where the first process writes results. They enter the folder when the run ends."""
        return self.manifest.output if self.manifest and devices.is_first_process() else None

    def once(self, name: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if (manifest := self.manifest) is None:
            return make()
        name, used = f"{self.prefix}{name}.npz", list(manifest.used)
        if (arrays := self._load(manifest, name, load_arrays)) is None:
            self._save(manifest, name, save_arrays, arrays := make())
        manifest.used = [*used, name]  # It is a result, and the pieces that went into it are not.
        return arrays

    def piece[State](self, name: str, template: State, make: Callable[[], State]) -> State:
        if (manifest := self.manifest) is None:
            return make()
        name = f"{self.prefix}checkpoints/{name}/0"
        arrays = self._load(manifest, name, checkpoints.load)
        if (piece := arrays and checkpoints.shaped_like(template, arrays)) is None:
            piece = make()
            arrays = checkpoints.named_arrays(devices.to_host(piece))
            self._save(manifest, name, checkpoints.save, arrays)
        return piece

    def keep(self, pattern: str) -> None:
        """Counts the pieces whose names fit `pattern` among the results."""
        if self.manifest and devices.is_first_process():
            names = fnmatch.filter(self.manifest.pieces, self.prefix + pattern)
            self.manifest.used += filter(self.manifest.holds, names)

    def part(self, name: str) -> Self:
        return dataclasses.replace(self, prefix=f"{self.prefix}{name}/", finished=False)

    def _progress(self, loop: Loop, state: Any) -> contextlib.AbstractContextManager[Progress]:
        if self.manifest is None:
            return super()._progress(loop, state)
        return SavedProgress(self.manifest, self.prefix, loop, state)

    @staticmethod
    def _load(manifest: Manifest, name: str, load: Callable[[Path], Any]) -> Any:
        path = manifest.folder / name
        return devices.on_first_process(lambda: load(path) if manifest.holds(name) else None)

    @staticmethod
    def _save(manifest: Manifest, name: str, save: Callable[[Path, Any], None], piece: Any) -> None:
        devices.on_first_process(lambda: manifest.add(name, lambda draft: save(draft, piece)))


def read_config(folder: PathLike, *commands: str) -> Config:
    """The config.json of a run.

    If `commands` are given, one of them must have finished it, and its arrays must be its own.
    """
    config = load_config(Path(folder))
    if not commands:
        return config
    if config["command"] not in commands:
        raise InputError(
            f"{folder} holds a `{config['command']}` run, not {' or '.join(commands)}."
        )
    if not config["finished"]:
        raise InputError(f"the run in {folder} is unfinished. Run its command again to continue.")
    results = config.get("results", {})
    telling = [name for name in _TELLING if results and Path(folder, name).exists()]
    for name in [*results, *telling]:
        if name.endswith(".npz") and not matches(Path(folder, name), results.get(name)):
            raise InputError(
                f"{name} in {folder} is missing, changed or another run's. "
                + ("Run the folder's command again." if name in results else "Move it away.")
            )
    return config


@contextlib.contextmanager
def open_run(
    out: PathLike | None,
    *,
    command: str,
    env: str,
    seed: int,
    settings: Mapping[str, Any],
    fingerprint: str = "",
    aliases: Sequence[str] = (),
    extendable: Sequence[str] = (),
    callback: Callback | None = None,
) -> Iterator[FolderRun]:
    """Claims `out` for a run, which is finished when the block ends without error.

    The folder must be new or hold this same run. A `fingerprint` of the input's content
    identifies it in place of `env`, and a folder of format 1 may know either by one of `aliases`.
    The `extendable` settings may grow. Until the longer run ends, the shorter one stays whole.
    """
    forks.require_jax(f"`{command}`")
    config = {
        "format_version": FORMAT_VERSION,
        "command": command,
        "env": env,
        "fingerprint": fingerprint,
        "seed": checked("seed", seed, int, SEED),
        "settings": json.loads(json.dumps(dict(settings))),
    }
    _refuse_other_jobs(config, out is None)
    if out is None:
        yield FolderRun(callback)
        return
    if out == "":
        raise InputError("the name of the run folder is empty.")
    folder = Path(out).resolve()
    config |= {"versions": versions(), "finished": False}
    with contextlib.ExitStack() as stack:

        def claim() -> tuple[Manifest, bool]:
            with disk_errors("write to", folder):
                stack.enter_context(_locked(folder))
                manifest, finished = _claim(folder, config, extendable, aliases)
                stack.enter_context(_drafting(manifest))
                redraft_logs(manifest)
                return manifest, finished

        manifest, finished = devices.on_first_process(claim)
        yield (run := FolderRun(callback, manifest, finished))
        with disk_errors("write to", folder):
            if run.output and (not finished or manifest.has_news()):
                manifest.finish(config)


def _refuse_other_jobs(config: Config, in_memory: bool) -> None:
    """Processes that were given different jobs would wait for each other for ever."""
    # Rounding can alter a fingerprint.
    job = config | {"fingerprint": None, "in memory": in_memory}
    if devices.any_process(devices.on_first_process(lambda: job) != job):
        raise InputError("the processes were given different settings. Start them all alike.")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"another process is writing to {folder}.") from error
    with lock:
        yield


@contextlib.contextmanager
def _drafting(manifest: Manifest) -> Iterator[None]:
    shutil.rmtree(manifest.drafts, ignore_errors=True)  # What a kill left.
    manifest.output.mkdir(parents=True)
    try:
        yield
    except Exception:
        # A job that failed before it saved anything leaves the folder free for a mended one.
        if [path.name for path in manifest.folder.glob("[!.]*")] == ["config.json"]:
            (manifest.folder / "config.json").unlink()
        raise
    finally:
        shutil.rmtree(manifest.drafts, ignore_errors=True)


def _claim(
    folder: Path, config: Config, extendable: Sequence[str], aliases: Sequence[str]
) -> tuple[Manifest, bool]:
    """The record of the run in `folder`, which is begun if need be, and whether it is finished."""
    if not (folder / "config.json").exists():
        for path in folder.glob("[!.]*"):
            if path.suffix in format1.RESULT_SUFFIXES or path.name == "checkpoints":
                raise InputError(
                    f"{folder} holds {path.name} but no run, and results could overwrite such "
                    "files. Choose a new folder."
                )
        write_config(folder, config | {"results": {}, "pieces": {}, "final_checkpoints": {}})
    stored = load_config(folder)
    extended = is_extension(folder, stored, config, extendable, aliases)
    if "pieces" not in stored:
        stored |= format1.records(folder, stored["finished"])
    if not stored["finished"]:
        return Manifest(folder, stored | config), False
    manifest = Manifest(folder, stored)
    return manifest, not extended and manifest.is_whole()

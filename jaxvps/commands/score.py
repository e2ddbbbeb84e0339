"""`score`: the VPS of every frame of a recording."""

import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.commands.bottlenecks import load_bottlenecks
from jaxvps.core.settings import POSITIVE, checked
from jaxvps.deep.scoring import Scores, score_frames
from jaxvps.deep.settings import DeepSettings
from jaxvps.deep.vps import DeepVPS
from jaxvps.envs.files import recordings
from jaxvps.envs.files.pictures import Picture
from jaxvps.envs.problem import Problem
from jaxvps.envs.registry import resolve
from jaxvps.errors import InputError
from jaxvps.files import PathLike, load_table, save_table
from jaxvps.networks.embedding import is_image
from jaxvps.runs.folder import open_run, read_config


def score(
    run: PathLike,
    recording: PathLike | np.ndarray,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    frame_skip: int = 1,
    peak_distance: int = 30,
) -> Scores:
    """Scores each frame of a recording with the networks of a `bottlenecks` or `discover` run.

    `recording` is a video, or an array or .npy file of frames [T, H, W] or [T, H, W, 3], of the
    run's own observations, or of actions [T]. Actions are replayed from the start that `seed`
    gives, and row t is the frame after action t. In an Atari game, each lasts `frame_skip`
    emulator frames. Peaks are at least `peak_distance` frames apart.
    """
    settings = {"frame_skip": frame_skip, "peak_distance": peak_distance}
    for name, value in settings.items():
        checked(name, value, int, POSITIVE)
    if not isinstance(model := load_bottlenecks(run), DeepVPS):
        raise InputError(
            f"{run} holds no VPS networks. They are learned from pixels or vectors, "
            "as in visual-corridor."
        )
    frames = _frames(model, run, recording, seed, frame_skip)
    if (first := next(frames, None)) is None:  # Most faults show here, before a folder is made.
        raise InputError("the recording holds no frames.")
    with open_run(
        out,
        command="score",
        env=os.fspath(recording) if isinstance(recording, str | os.PathLike) else "array",
        seed=seed,
        settings=settings,
        fingerprint=_fingerprint(model, recording) if out is not None else "",
    ) as scoring:
        if scoring.finished and scoring.folder:
            vps = load_table(scoring.folder / "scores.csv", "frame")["vps"].astype(np.float32)
            peaks = load_table(scoring.folder / "peaks.csv", "frame")["frame"]
            return Scores(vps, peaks[np.argsort(-vps[peaks], kind="stable")])
        scores, pictures = score_frames(model, itertools.chain([first], frames), peak_distance)
        if scoring.output:
            _write(scoring.output, _name(run), scores, pictures)
        return scores


def _frames(
    model: DeepVPS, run: PathLike, recording: Any, seed: int, frame_skip: int
) -> Iterator[np.ndarray]:
    shape, picture = model.observation_shape, None
    if is_image(shape):
        picture = Picture(shape, 255 if model.fourier.embedding.spread > 1 else 1)
    if isinstance(recording, str | os.PathLike):
        path = Path(recording)
        if not path.is_file():
            raise InputError(f"there is no recording at {recording}.")
        if path.suffix.lower() != ".npy":
            if picture is None:
                raise InputError(
                    f"the environment of {run} is observed as vectors, so a video is from "
                    "another. Pass a .npy of its observations or actions."
                )
            return recordings.video_frames(path, picture)
        recording = recordings.read_array(path)
    if model.layout and isinstance(recording, list) and recording and not np.isscalar(recording[0]):
        recording = model.layout.batch(recording)
    array = np.asarray(recording)
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise InputError(
            "the recording holds no frames or actions: it must be an array of numbers."
        )
    if array.ndim > 1:
        return recordings.array_frames(array, shape, picture)
    return recordings.replayed_frames(_simulated(run), array, seed, frame_skip, picture)


def _simulated(run: PathLike) -> Problem:
    """The run's environment, made again from its name."""
    config = read_config(run)
    refusal = f"actions cannot be replayed in {config['env']}"
    try:
        problem = resolve(config["env"])
    except InputError as error:
        raise InputError(f"{refusal}, which cannot be made again. Pass observations.") from error
    if config["fingerprint"] and config["fingerprint"] != problem.fingerprint:
        raise InputError(f"{refusal}, which is not what the run learned from. Pass observations.")
    return DeepSettings().override(config["settings"]).applied_to(problem)


def _fingerprint(model: DeepVPS, recording: Any) -> str:
    if isinstance(recording, str | os.PathLike):
        with Path(recording).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    else:
        digest = hashlib.sha256(np.ascontiguousarray(recording).data)
    digest.update(model.params["vps"]["Dense_1"]["kernel"].tobytes())
    return digest.hexdigest()[:16]


def _name(run: PathLike) -> str:
    """The environment's, unless the networks were saved outside a run."""
    return read_config(run)["env"] if Path(run, "config.json").exists() else Path(run).name


def _write(folder: Path, name: str, scores: Scores, pictures: list[np.ndarray]) -> None:
    from jaxvps.report import frames
    from jaxvps.report.style import PAGE, figure

    vps, peaks = scores
    save_table(folder / "scores.csv", {"frame": np.arange(len(vps)), "vps": vps})
    save_table(folder / "peaks.csv", {"frame": peaks, "vps": vps[peaks]})
    with figure(folder / "scores", panel=(PAGE, 2.4), title=name) as (axes,):
        frames.draw_scores(axes, vps, peaks)
    if is_image(pictures[0].shape):
        captions = [f"frame {peak}: {vps[peak]:.3g}" for peak in peaks]
        frames.contact_sheet(folder / "peaks", pictures, captions, name)

"""VPS peaks in Atari games (VPS, Figures 8 and 17 to 19), beside two controls.

python -m experiments.atari_bottlenecks PrivateEye-v5 --human private_eye.npy
"""

import argparse
import time
from pathlib import Path

import jax
import numpy as np
import optax

from benchmarks.timing import print_table
from experiments import atari_events
from jaxvps.core.loop import Run
from jaxvps.deep import vps as deep
from jaxvps.deep.experience import gather
from jaxvps.deep.scoring import find_peaks
from jaxvps.deep.settings import DeepSettings
from jaxvps.envs.adapters import atari
from jaxvps.envs.branches import with_recording
from jaxvps.envs.registry import resolve
from jaxvps.report import frames
from jaxvps.report.style import figure

SHORT_DISCOUNT = 0.9
LARGE_CHANGE = 5  # Times the median.
STARTS_SHARE = 0.75  # Of a recording. Its last part gives no starts.
SHOWN_PEAKS, SHOWN_STEPS = 6, 2500


def classifier_losses(outputs, _targets, batch, _gamma):
    logits = outputs[1][:, 0]
    return {"loss": optax.sigmoid_binary_cross_entropy(logits, batch.signal[0]).mean(axis=1)}


def large_change_soon(experience):
    """[T, E, 1]: whether a frame will soon differ from the one before far more than usual."""
    first = np.asarray(experience.examples.steps.first)
    stored = experience.observations.reshape(*first.shape, *experience.observations.shape[1:])
    change = np.zeros(first.shape)
    for step in range(len(stored) - 1):
        change[step] = np.abs(stored[step + 1].astype(np.int16) - stored[step]).sum(axis=(1, 2))
    large = (change > LARGE_CHANGE * np.median(change)) & ~np.roll(first, -1, axis=0)
    return atari_events.soon(large, first).astype(np.float32)


def predictors(game, seed, starts, controlled):
    """Networks that score frames, from one walk, and the processor time that VPS took in all."""
    began, problem = time.process_time(), with_recording(resolve(game), starts)
    settings = DeepSettings.of(problem, "default", {"controlled": controlled})
    experience = gather(problem, settings, seed, Run())
    models = {"VPS": deep.learn_vps(experience, settings, seed, Run())}
    seconds = time.process_time() - began
    if not controlled:
        short = settings.override({"gamma": SHORT_DISCOUNT})
        models[f"VPS, discount {SHORT_DISCOUNT}"] = deep.learn_vps(experience, short, seed, Run())

    # The controls have the same embedding, network and budget. The VPS head gives the log odds.
    labelled = experience.with_signal(large_change_soon(experience))._replace(uniform_actions=1)
    training = deep.vps_training(labelled, settings, seed)
    training = training._replace(objective=training.objective._replace(losses=classifier_losses))
    for name, params in (
        ("untrained", jax.device_get(training.initial().params)),
        ("pixel change", training.fit(Run(), "classifier", settings.steps)),
    ):
        models[name] = deep.DeepVPS(experience.fourier, training.objective.network, params)
    return models, seconds


def draw(stem, play, vps):
    """The curve over the stretch with most events, and the frames at its highest peaks."""
    start = np.convolve(play.event, np.ones(min(SHOWN_STEPS, len(vps))), "valid").argmax()
    shown = slice(start, start + SHOWN_STEPS)
    vps, pictures = vps[shown], play.frames[shown]
    peaks = np.sort(find_peaks(vps, SHOWN_PEAKS, len(vps) // 25))
    with figure(stem, 2, SHOWN_PEAKS, panel=(1.15, 1.5)) as panels:
        for axes, peak in zip(panels[SHOWN_PEAKS:], peaks, strict=True):
            frames.draw_frame(axes, pictures[peak], f"step {peak}")
        curve = panels[0].figure.add_subplot(panels[0].get_gridspec()[0, :])
        for axes in panels[:SHOWN_PEAKS]:
            axes.remove()
        for step in np.flatnonzero(play.event[shown]):
            curve.axvline(step, color="0.8", linewidth=0.6, zorder=0)
        frames.draw_scores(curve, vps, peaks)
        curve.set_xlabel(f"Step of {play.name} play (grey lines: room changes or crossings)")


def rows(arguments):
    game = arguments.game
    plays, starts = [], None
    if arguments.starts:
        actions, whole = np.load(arguments.starts), atari_events.human_play(game, arguments.starts)
        starts = actions[: int(STARTS_SHARE * len(actions))]
        cut = len(starts) // atari.FRAME_SKIP
        for name, part in (("held-out human", slice(cut, None)), ("human, as starts", slice(cut))):
            plays.append(atari_events.Play(name, *(column[part] for column in whole[1:])))
    else:
        plays.append(atari_events.machine_play(game, arguments.test_steps))
    plays += [atari_events.human_play(game, path) for path in arguments.human]
    for seed in arguments.seeds:
        models, seconds = predictors(game, seed, starts, arguments.controlled)
        for play in plays:
            for name, model in models.items():
                scores = model.vps(play.frames).mean(axis=1)
                measures = (
                    atari_events.auroc(scores, play),
                    atari_events.peak_precision(scores, play),
                )
                yield seed, round(seconds), play.name, play.event.sum(), name, *measures
                if name == "VPS" and seed == arguments.seeds[0] and play is plays[-1]:
                    draw(arguments.out / game.removesuffix("-v5").lower(), play, scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=atari.ADDRESSES)
    parser.add_argument("--human", nargs="*", default=[], help=".npy files of actions")
    parser.add_argument("--starts", help="such a file, along which the walks begin")
    parser.add_argument("--controlled", action="store_true")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--test-steps", type=int, default=64_000)
    parser.add_argument("--out", type=Path, default=Path("results/atari_bottlenecks"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    header = ("Seed", "CPU s", "Play", "Events", "Score", "AUROC", "Peaks at events")
    print_table(header, rows(arguments))


if __name__ == "__main__":
    main()

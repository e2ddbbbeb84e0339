"""Random walks that begin wherever options can carry the agent.

Only the moves of the walks are kept, and whether a move is one is settled before its action is
drawn. So what is learned from them is the uniform policy's, however the agent got there.
"""

import dataclasses
import functools

import jax
import numpy as np
from scipy.sparse import csgraph

from jaxvps.core.loop import Run, progress_bar
from jaxvps.core.replay import Replay
from jaxvps.deep.settings import DeepSettings
from jaxvps.deep.transitions import Step, log_replay, random_walk
from jaxvps.envs.files.logs import Log
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.exploration.atlas import Moves, nearest_of
from jaxvps.exploration.expedition import Expedition
from jaxvps.exploration.frontier import EXPLORER, smoothed, towards
from jaxvps.exploration.rounds import Explorer, Proposal, Round, Rounds
from jaxvps.exploration.settings import ExploreSettings
from jaxvps.networks.embedding import joined

_LEAST_EVENNESS = 0.1  # The visits around any landmark, as a share of the mean.
_JUDGED_MOVES = 16_384
_FEWEST_STARTS = 16
_WALK = 64  # Steps.
_LEAST_WALKING = 0.25  # Of the steps after exploring. Below this, no option is offered.
_COUNTED_MOVES = 8192  # The most that are asked where walks have been.
_EXPLORING_SHARE = 0.35


def walk_everywhere(problem: Problem, settings: DeepSettings, seed: int, run: Run) -> Replay:
    """A plain walk, unless its beginning shows that it would leave places thinly seen."""
    env, spent = problem.simulate(settings.num_envs, seed), 0

    def is_even(piece: Step) -> bool:
        nonlocal spent
        spent = piece.first.size
        return _is_even(problem, jax.device_get(piece), seed)

    if replay := random_walk(env, settings.frames, seed, run, is_even):
        return replay
    count, like = settings.frames // 2, problem.observation_space.low  # type: ignore[union-attr]
    make = functools.partial(_far_walks, problem, settings.frames - spent, count, seed)
    if env.pure:
        moves = make()
    else:
        states, flags = np.broadcast_to(like, (count, *like.shape)), np.zeros(count, bool)
        moves = run.piece("replay/far", Moves(states, flags, states, flags, flags), make)
    log = Log(moves.before, moves.action, moves.after, moves.terminated, np.zeros(count))
    return log_replay(log, problem.action_space)


def _is_even(problem: Problem, piece: Step, seed: int) -> bool:
    rounds = Rounds.of(problem, Explorer(), ExploreSettings(), seed)
    rows = slice(_JUDGED_MOVES // piece.first.shape[1] + 1)
    observation = joined(piece.observation, piece.remainder)[rows]
    moves = Moves.of(observation, piece.action[rows], piece.first[rows], piece.terminated[rows])
    if not len(moves.action):
        return True
    atlas = rounds.learn(rounds.start(), moves).atlas
    model = atlas.model(rounds.num_actions)
    visits = smoothed(np.sum(model.visits, axis=1), model)  # type: ignore[arg-type]
    is_even = visits.min() >= _LEAST_EVENNESS * visits.mean()
    return bool(is_even) or _starts_anywhere(model, atlas.starts[: atlas.size], seed)


def _starts_anywhere(model: FiniteMDP, counts: np.ndarray, seed: int) -> bool:
    """Whether half of the starts lie as far from the other half as any landmark does.

    Then the few episodes so far are uneven by chance, and later ones will make up for it.
    """
    starts = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    if len(starts) < _FEWEST_STARTS:
        return False
    some, others = np.array_split(starts, 2)
    moves = csgraph.dijkstra(model.undirected_graph, indices=some, min_only=True)
    moves = np.minimum(moves, model.num_states)
    return bool(moves.max() <= 1.5 * moves[others].max())


def _far_walks(problem: Problem, steps: int, count: int, seed: int) -> Moves:
    """`count` moves of uniform walks, for `steps` in all. If there are fewer, they repeat."""
    expedition = Expedition.of(problem, EXPLORER, ExploreSettings(), seed)
    walked: list[Moves] = []

    def to_least_walked(known: Round) -> Proposal:
        walks, total = np.zeros(known.model.num_states), sum(len(each.action) for each in walked)
        if total < _LEAST_WALKING * (reached.steps - journey.steps):
            return Proposal(np.zeros((known.settings.explore_options, len(walks))))
        if total:
            stride = 1 + total // _COUNTED_MOVES
            sample = np.concatenate([moves.before[::stride] for moves in walked])
            nearest, _ = nearest_of(known.embed(sample), known.points)
            walks += stride * np.bincount(nearest, minlength=len(walks))
        return towards(1 / (1 + smoothed(walks, known.model)), known)

    with progress_bar("exploring", steps, "frame") as bar:
        journey = reached = expedition.start()
        for reached, _ in expedition.rounds_until(journey, int(_EXPLORING_SHARE * steps)):
            bar.update((journey := reached).steps - bar.n)
        # An option may take half an episode, or it would leave no time for the walk.
        length = journey.steps / max(journey.known.atlas.starts.sum(), 1) / 2
        walking = ExploreSettings(wander=_WALK, option_length=max(length, 1.0))
        walker = Explorer(to_least_walked, repeats=False)
        expedition.rounds = dataclasses.replace(
            expedition.rounds, explorer=walker, settings=walking
        )
        for reached, rows in expedition.rounds_until(journey, steps):
            walked.append(
                Moves.of(rows.exact, rows.action, rows.first, rows.terminated, rows.wanders)
            )
            bar.update(reached.steps - bar.n)
            if sum(len(moves.action) for moves in walked) >= count:
                break
    columns = map(np.concatenate, zip(*walked, strict=True))
    return Moves(*(np.resize(column, (count, *column.shape[1:])) for column in columns))

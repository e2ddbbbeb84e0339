"""A discrete Gymnasium environment without a table, as the finite MDP of its counted steps."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jaxvps.core.loop import progress_bar
from jaxvps.core.nested_spaces import space_kind
from jaxvps.envs.adapters.host import named_error
from jaxvps.envs.adapters.surveyor import Surveyor, Trail
from jaxvps.envs.files.logs import Log, log_mdp
from jaxvps.envs.fingerprints import global_seeds
from jaxvps.envs.mdp import ENOUGH_VISITS, FiniteMDP
from jaxvps.errors import InputError, by_step

logger = logging.getLogger(__name__)

_LEAST_STEPS = 20_000  # So that a small environment shows a rare slip too.
_MOST_TRIES = 4000  # Of a random move. Its odds are then right to within 0.01.
_FEW = 0.02  # With a larger share of moves seen to be random, any of the others may be.


def tabulate(
    make: Callable[[], Any], name: str, most_states: int, steps: int, seed: int
) -> FiniteMDP:
    """Tries each move once, then a few times, and then many times if its outcome is random."""
    with global_seeds(), contextlib.closing(make()) as env:
        with progress_bar("tabulating", None, "step") as bar:
            surveyor = Surveyor(env, name, most_states, seed)
            try:
                for tries, budget in _rounds(surveyor, steps):
                    for spent in surveyor.try_moves(tries, budget):
                        bar.update(spent - bar.n)
            except InputError:
                raise
            except Exception as error:
                with by_step(surveyor.steps + 1):
                    raise named_error(error) from error
        mdp = _counted(surveyor, env, name)
    notes = tuple(_doubts(mdp, surveyor, steps))
    for note in notes:
        logger.warning(note)
    return dataclasses.replace(mdp, notes=notes)


def _rounds(surveyor: Surveyor, steps: int) -> Iterator[tuple[Any, int]]:
    """How often each move should have been tried after each round, and within what budget."""
    yield 1, steps
    moves = int(np.count_nonzero(surveyor.tries()))
    yield int(np.clip(_LEAST_STEPS // max(moves, 1), ENOUGH_VISITS, _MOST_TRIES)), steps
    if (is_random := surveyor.varies()).any():
        is_random |= is_random.sum() > _FEW * moves
        half = max(steps - surveyor.spent, 0) // 2
        affordable = half // min(int(is_random.sum()), moves)
        # In two rounds, so that the moves which are hard to get to have some before the rest.
        for tries in np.minimum(affordable, _MOST_TRIES) // [16, 1]:
            yield is_random * tries, steps - half


def _counted(surveyor: Surveyor, env: Any, name: str) -> FiniteMDP:
    """States are numbered in the order of their observations."""
    trail, numbers = surveyor.trail(), np.array(list(surveyor.numbers), np.int64)
    order = np.lexsort(numbers.T[::-1])
    numbers, rank = numbers[order], np.argsort(order)
    is_numbered = space_kind(env.observation_space) == "Discrete"
    ids = numbers[:, 0] if is_numbered else surveyor.layout.names(numbers)
    actions = int(env.action_space.start) + np.arange(int(env.action_space.n))
    moves = rank[trail.state], trail.action, rank[trail.next_state], trail.terminated
    mdp = log_mdp(Log(*moves, trail.reward, name, ids, actions))
    starts = np.bincount(rank[surveyor.starts], minlength=len(ids))
    limit = surveyor.time_limit or mdp.max_steps
    return dataclasses.replace(
        mdp,
        start=starts / starts.sum(),
        starts_assumed=False,
        max_steps=limit,
        layout=None if is_numbered else surveyor.layout,
        observations=numbers,
    )


def _doubts(mdp: FiniteMDP, surveyor: Surveyor, steps: int) -> Iterator[str]:
    tries = surveyor.tries()[surveyor.allowed()]
    if tries.min() < ENOUGH_VISITS:
        cause = "raise `steps`" if surveyor.spent >= steps else "episodes seldom get that far"
        yield (
            f"After {surveyor.steps:,} steps, {np.sum(tries == 0):,} of the {len(tries):,} moves "
            f"in {mdp.name}'s {mdp.num_states:,} known states are unexplored, and "
            f"{np.sum((tries > 0) & (tries < ENOUGH_VISITS)):,} are thin, with fewer than "
            f"{ENOUGH_VISITS} tries: {cause}."
        )
    lengths = surveyor.episode_lengths()
    if len(lengths) >= 10 and np.ptp(lengths) == 0 and lengths[0] > 1 and _ends_by_chance(mdp):
        yield (
            f"The observations of {mdp.name} are not its whole state: its episodes terminate after "
            f"{lengths[0]} steps, wherever they are. Report a time limit as truncated."
        )
    elif (row := _remembering_step(trail := surveyor.trail())) is not None:
        (name,) = surveyor.layout.names(np.array([[*surveyor.numbers][trail.state[row]]], int))
        yield (
            f"The observations of {mdp.name} are not its whole state: where action "
            f"{trail.action[row] + surveyor.first_action} leads from "
            f"{name} depends on what came before. The table "
            "averages over that. Add what is hidden to the observation."
        )


def _ends_by_chance(mdp: FiniteMDP) -> bool:
    """Whether some step that has terminated has also gone on."""
    steps = mdp.state.astype(np.int64) * mdp.num_states + mdp.next_state
    return bool(np.isin(steps[mdp.terminated], steps[~mdp.terminated]).any())


def _remembering_step(trail: Trail) -> int | None:
    """A step of the move whose outcome most plainly depends on the past, if any does.

    With a whole state, a move's outcomes are independent draws. So in any order that only the past
    decides, neighbours agree as often as by chance: the runs test of Wald and Wolfowitz. Time's
    order shows what lasts, such as a key. The order of the states before shows a momentum.
    """
    move = trail.state.astype(np.int64) * (trail.action.max() + 1) + trail.action
    outcome = (move * (trail.next_state.max() + 1) + trail.next_state) * 2 + trail.terminated
    _, first, counts = np.unique(outcome, return_index=True, return_counts=True)
    if not len(rows := np.flatnonzero(np.bincount(move[first])[move] > 1)):
        return None
    tries = np.maximum(np.bincount(move), 1)
    shares = counts / tries[move[first]]
    squares, cubes = (np.bincount(move[first], shares**power) for power in (2, 3))
    expected = np.maximum(tries * squares - 1, 0) * (squares < 1)
    variance = np.maximum(tries * (squares + squares**2 - 2 * cubes), 0)
    before = np.roll(trail.state, 1)[rows]
    for context in (0 * before, before):
        order = rows[np.lexsort((context, move[rows]))]
        agrees = outcome[order[1:]] == outcome[order[:-1]]
        excess = np.bincount(move[order[1:]], agrees, len(tries)) - expected
        # Counts of rare pairs have a long tail, hence the constant.
        surprise = excess / (6 * np.sqrt(variance) + 8)
        if surprise.max() > 1 or excess.sum() > 6 * np.sqrt(variance.sum()) + 8:
            return int(np.argmax(move == surprise.argmax()))
    return None

"""Running one option on a finite MDP."""

from typing import NamedTuple

import numpy as np

from jaxvps.envs.dynamics import Episode
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError
from jaxvps.options.option_set import OptionSet
from jaxvps.options.rule import OptionStep, run_on_host

_MOST_STEPS = 100_000  # Beyond one for each state. An option whose termination is 0 may circle.


class Rollout(NamedTuple):
    """One run of an option. `states` includes the first, so it is one longer than the rest."""

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool  # Whether the episode ended too.


def run_option(
    mdp: FiniteMDP, options: OptionSet, option: int, state: int, seed: int = 0
) -> Rollout:
    """Follows an option from a state in its initiation set until it or the episode ends."""
    if not (0 <= option < len(options) and 0 <= state < mdp.num_states):
        raise InputError(
            f"there is no option {option} in state {state}. mdp.state_of numbers a name."
        )
    menus, choice = options[option].fitted_to(mdp).menus(mdp), mdp.num_actions
    generator, episode, steps = np.random.default_rng(seed), Episode(mdp, state, 0), []

    def here() -> OptionStep:
        return OptionStep(*(table[episode.state] for table in menus))

    def advance(action: int) -> tuple[OptionStep, bool]:
        if episode.time > _MOST_STEPS + mdp.num_states:
            raise InputError(f"option {option} has not ended after {episode.time:,} steps.")
        moved, reward, terminated, _ = episode.step(action, generator)
        steps.append((moved, action, np.float32(reward), terminated))
        return here(), terminated

    if not here().initiation[choice]:
        raise InputError(f"option {option} is not offered in state {state}.")
    run_on_host(choice, here(), advance, generator)
    states, actions, rewards, ends = map(np.array, zip(*steps, strict=True))
    return Rollout(np.append(state, states), actions, rewards, bool(ends[-1]))

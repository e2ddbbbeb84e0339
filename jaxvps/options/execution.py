"""Running one option on a finite MDP."""

from typing import NamedTuple

import numpy as np

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError
from jaxvps.options.option_set import OptionSet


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
    options.check_fits(mdp)
    if not (0 <= option < len(options) and 0 <= state < mdp.num_states):
        raise InputError(f"there is no option {option} in state {state}.")
    if not options.initiation[option, state]:
        raise InputError(f"option {option} is not offered in state {state}.")
    generator, states, outcomes = np.random.default_rng(seed), [state], []
    while True:
        rows = np.arange(*np.searchsorted(mdp.state, [states[-1], states[-1] + 1]))
        rows = rows[mdp.action[rows] == options.policy[option, states[-1]]]
        outcomes.append(generator.choice(rows, p=mdp.probability[rows]))
        states.append(mdp.next_state[outcomes[-1]])
        terminated = bool(mdp.terminated[outcomes[-1]])
        if terminated or generator.random() < options.termination[option, states[-1]]:
            return Rollout(np.array(states), mdp.action[outcomes], mdp.reward[outcomes], terminated)

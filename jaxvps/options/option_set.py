"""A set of options on a finite MDP, and the rule that ends an option."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError
from jaxvps.files import PathLike, load_arrays, read_table
from jaxvps.networks.embedding import Split
from jaxvps.options.base import Options, Place
from jaxvps.options.domain import Domain
from jaxvps.options.rule import OptionStep, menu

FILE_NAME = "options.npz"
# What each table holds in a state that the options do not know.
_NOWHERE = {"policy": 0, "termination": 1, "initiation": False, "potential": np.nan}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class OptionSet(Options):
    """K options on S states. Every array is [K, S]."""

    FILE_NAME = FILE_NAME

    policy: np.ndarray  # The action.
    termination: np.ndarray  # The probability of ending on arrival in a state.
    initiation: np.ndarray  # Whether the option may start in a state.
    potential: np.ndarray  # What the option climbs.
    # What they were made for, if that is known.
    domain: Domain | None = dataclasses.field(default=None, metadata={"static": True})

    @classmethod
    def of_actions(cls, mdp: FiniteMDP) -> OptionSet:
        """The primitive actions, as options that last one step."""
        policy = np.indices(mdp.offered.T.shape, np.int32)[0]
        ones = np.ones(policy.shape, np.float32)
        return cls(policy, ones, mdp.offered.T, 0 * ones)

    @classmethod
    def joined(cls, sets: Iterable[OptionSet]) -> OptionSet:
        """Several sets as one, in order."""
        sets = list(sets)
        domains = [each.domain for each in sets if each.domain]
        if domain := min(domains, key=lambda each: each.logged, default=None):
            sets = [each.fitted_to(domain) if each.domain else each for each in sets]
        tables = {name: np.concatenate([getattr(each, name) for each in sets]) for name in _NOWHERE}
        return cls(**tables, domain=domain)

    @property
    def tables(self) -> dict[str, Any]:
        """The four arrays, by name."""
        return {name: getattr(self, name) for name in _NOWHERE}

    def __len__(self) -> int:
        return len(self.policy)

    def __getitem__(self, options: Any) -> OptionSet:
        """The subset that a slice or a list of indices picks."""
        chosen = np.atleast_1d(np.arange(len(self))[options])
        return dataclasses.replace(self, **{name: t[chosen] for name, t in self.tables.items()})

    def within(self, start: np.ndarray, stay: np.ndarray | bool = True) -> OptionSet:
        """The same options, offered only in `start` [K, S] and ending outside `stay`."""
        ending = np.where(stay, self.termination, np.float32(1))
        return dataclasses.replace(self, termination=ending, initiation=self.initiation & start)

    def placed_at(self, states: np.ndarray, mdp: FiniteMDP) -> OptionSet:
        """Options for some `states` of `mdp`, as options for all of it that end in the others."""
        actions = np.arange(mdp.num_actions)
        return OptionSet(**_renumbered(self.tables, states, actions, mdp.num_states))

    def at(self, observation: Any) -> OptionStep:
        """Each option's action, termination and initiation in a state. Works under `jit`.

        Those of a tabulated simulator take its own observations too, and end at an unknown one.
        """
        domain = self.domain
        if domain and domain.layout and getattr(observation, "ndim", type(observation) is not int):
            seen = observation.rounded if isinstance(observation, Split) else observation
            state = domain.layout.find(seen, domain.observations)
            action, termination, initiation = self.at(state)
            is_known = state >= 0
            return OptionStep(action, termination * is_known + ~is_known, initiation & is_known)
        tables = (self.policy, self.termination, self.initiation)
        if isinstance(observation, jax.Array):
            return OptionStep(*(jnp.asarray(table)[:, observation] for table in tables))
        return OptionStep(*(table[:, observation] for table in tables))

    def menus(self, mdp: FiniteMDP) -> OptionStep:
        """[S, A + K]: the actions of `mdp` and then these options, in every state."""
        return menu(OptionStep(self.policy.T, self.termination.T, self.initiation.T), mdp.offered)

    def fitted_to(self, place: Place) -> OptionSet:
        target, tables = Domain.of(place), {name: np.asarray(t) for name, t in self.tables.items()}
        own = self.domain or target
        if own.layout and own.state_ids is not None and target.state_ids is None:
            own.as_simulator().positions_in(target)
            return self
        if own.state_ids is None:
            raise InputError(
                f"these options are for {np.shape(self.policy)[-1]:,} numbered states, and the "
                f"environment has {target}."
            )
        _check_tables(tables, len(own.state_ids), len(own.action_ids))
        tables["policy"] = tables["policy"].astype(np.int32, copy=False)
        tables["initiation"] = tables["initiation"].astype(bool, copy=False)
        if own is not target:
            states, actions = own.positions_in(target)
            if (own.logged or target.logged) and own != target:
                tables = _renumbered(tables, states, actions, target.num_states)
        return OptionSet(**tables, domain=self.domain and target)

    def check_fits(self, mdp: FiniteMDP) -> None:
        """Raises unless these are options for this MDP, as they stand."""
        _check_tables(self.tables, mdp.num_states, mdp.num_actions)
        if self.domain:
            self.domain.positions_in(Domain.of(mdp))
        acts = self.initiation | (self.termination < 1)
        if (acts & ~mdp.offered[np.arange(mdp.num_states), self.policy]).any():
            raise InputError("an option takes an action that its state does not offer.")

    def summary(self) -> str:
        count, size = self.policy.shape
        offered = self.initiation.sum() / max(self.initiation.size, 1)
        return (
            f"{count} options on {size:,} states, each offered in {offered:.0%} of them on average."
        )

    def potential_at(self, observation: Any) -> Any:
        return self.potential[:, observation]

    def as_arrays(self) -> dict[str, Any]:
        return self.tables | {"domain": self.domain.arrays() if self.domain else {}}

    @classmethod
    def load(cls, folder: PathLike) -> OptionSet:
        arrays = load_arrays(Path(folder) / FILE_NAME)
        domain = arrays.pop("domain", None)
        if arrays.keys() != _NOWHERE.keys():
            raise InputError(f"{Path(folder) / FILE_NAME} must hold {', '.join(_NOWHERE)}.")
        if domain:
            return cls(**arrays, domain=Domain.from_arrays(domain))
        return cls(**arrays, domain=_ids_of_format_1(Path(folder, "options.csv"), arrays["policy"]))


def _ids_of_format_1(path: Path, policy: np.ndarray) -> Domain | None:
    """A run of format 1 kept its log's ids only in this table, with a row for each of `policy`."""
    if not (policy.size and path.exists() and (path.parent / "config.json").exists()):
        return None
    table = read_table(path)
    if len(table.get("action", ())) != policy.size:
        raise InputError(f"{path} has lost rows, and with them the ids of the options' log.")
    rows = np.zeros(policy.max() + 1, int)
    rows[policy.ravel()] = np.arange(policy.size)
    return Domain(table["action"][rows], table["state"][: policy.shape[1]], logged=True)


def _check_tables(tables: dict[str, Any], num_states: int, num_actions: int) -> None:
    policy, termination = tables["policy"], tables["termination"]
    if len(shapes := {np.shape(table) for table in tables.values()}) > 1 or policy.ndim != 2:
        raise InputError(f"the arrays of options must all be [K, S], and do not fit: {shapes}.")
    if policy.shape[1] != num_states:
        raise InputError(
            f"these options are for {policy.shape[1]:,} numbered states, and do not fit "
            f"{num_states:,}."
        )
    if not 0 <= policy.min(initial=0) <= policy.max(initial=0) < num_actions:
        raise InputError(f"these options use more than the environment's {num_actions} actions.")
    if not 0 <= termination.min(initial=0) <= termination.max(initial=0) <= 1:
        raise InputError("an option's termination is not a probability.")


def _renumbered(
    tables: dict[str, Any], states: np.ndarray, actions: np.ndarray, num_states: int
) -> dict[str, Any]:
    """The tables under new indices, where -1 stands for a state or an action that is not there."""
    tables = tables | {"policy": actions[tables["policy"]].astype(np.int32)}
    option, state = np.nonzero((tables["policy"] >= 0) & (states >= 0))
    moved = {}
    for name, table in tables.items():
        kind = np.result_type(table, _NOWHERE[name])
        moved[name] = np.full((len(table), num_states), _NOWHERE[name], kind)
        moved[name][option, states[state]] = table[option, state]
    return moved


def termination_rule(q_values: Any, tolerance: Any, option_length: Any) -> tuple[Any, Any]:
    """The termination and initiation for action values [..., A] (VPS, Eq. 17).

    An option ends where no action is worth `tolerance`, and is not offered there. Elsewhere it
    ends with probability 1 / `option_length`. A tolerance of 0 is the printed rule, Q < 0, which
    hardly ever fires, because bumping into a wall is worth exactly 0.
    """
    xp: Any = jnp if isinstance(q_values, jax.Array) else np
    finished = xp.max(q_values, axis=-1) < tolerance
    return xp.where(finished, 1.0, 1.0 / option_length), ~finished

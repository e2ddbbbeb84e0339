"""Every score of a finite MDP's states, as one table."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from jaxvps.core.frames import HasTable
from jaxvps.core.loop import Run
from jaxvps.envs.mdp import ENOUGH_VISITS, FiniteMDP
from jaxvps.files import Table
from jaxvps.tabular import centrality
from jaxvps.tabular.expected import expected_vps
from jaxvps.tabular.settings import BottleneckSettings
from jaxvps.tabular.subgoals import find_subgoals

_MOST_BETWEENNESS_STATES = 100_000


@dataclasses.dataclass(frozen=True)
class Bottlenecks(HasTable):
    """The scores of a finite MDP's states."""

    table: Table  # The columns of bottlenecks.csv.
    subgoals: np.ndarray  # The distinct bottlenecks as rows of the table, highest first.
    reason: str = ""  # Why there are none, with the highest states.
    notes: tuple[str, ...] = ()  # What is in doubt about a tabulated simulator.
    edges: str = ""  # A digest of its MDP's graph, by which a picture knows that they belong.

    @property
    def subgoal_names(self) -> list[Any]:
        """The subgoals as the user's own nodes, ids or observations."""
        return self.table["state"][self.subgoals].tolist()

    @property
    def vps(self) -> np.ndarray:
        return self.table["vps"]

    def summary(self) -> str:
        table = self.table
        accuracy = "exact"
        if "vps_error" in table:
            error = np.sum(table["vps_error"]) / (np.sum(self.vps) or 1)
            accuracy = f"estimated, with a standard error of {error:.0%} a state"
        lines = [f"Expected VPS of {len(self.vps):,} states ({accuracy})."]
        if np.any(table.get("thin_evidence", False)):
            lines.append(
                f"Thin evidence in {table['thin_evidence'].sum():,} states: "
                f"each was never left, or has a move seen fewer than {ENOUGH_VISITS} times."
            )
        lines.append(f"Distinct bottlenecks: {len(self.subgoals):,}")
        for state in self.subgoals[:8]:
            cell = (
                f" (row {table['row'][state]}, col {table['col'][state]})" if "row" in table else ""
            )
            lines.append(f"  state {table['state'][state]}{cell}: VPS {self.vps[state]:.3g}")
        return "\n".join(filter(None, [*lines, self.reason, *self.notes]))


def edges_digest(mdp: FiniteMDP) -> str:
    return hashlib.sha256(np.array([mdp.state, mdp.next_state]).data).hexdigest()[:16]


def score_states(mdp: FiniteMDP, settings: BottleneckSettings, seed: int, run: Run) -> Bottlenecks:
    vps, error = expected_vps(mdp, settings, seed, run=run)
    table = {"state": mdp.state_names, "vps": vps}
    if mdp.grid is not None:
        table["row"], table["col"] = np.nonzero(mdp.grid)
    if error.any():
        table["vps_error"] = error
    if settings.betweenness and mdp.num_states <= _MOST_BETWEENNESS_STATES:
        sources = centrality.affordable_sources(mdp)
        table["shortest_path"] = centrality.shortest_path_betweenness(mdp, sources, seed)
        table["current_flow"] = centrality.current_flow_betweenness(mdp, sources, seed)
    if mdp.visits is not None:
        table["visits"] = mdp.visits.sum(axis=1)
        table["actions_seen"] = mdp.offered.sum(axis=1)
        rare = mdp.offered & (mdp.visits < ENOUGH_VISITS)
        entered = np.bincount(mdp.next_state[~mdp.terminated], minlength=mdp.num_states) > 0
        is_open_end = mdp.dead_ends & entered  # Nothing is missing where episodes only end.
        if mdp.is_graph:  # Any busy page has some rare next one.
            rare = table["visits"][:, None] < ENOUGH_VISITS
        table["thin_evidence"] = is_open_end | rare.any(axis=1)
    if not (mdp.start.all() or mdp.reachable().all()):
        table["reachable"] = mdp.reachable()
    found, reason = find_subgoals(mdp, vps)
    return Bottlenecks(table, found, reason, mdp.notes, edges_digest(mdp))

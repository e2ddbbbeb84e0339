"""VPS, Figure 2: three rewarded cells, cumulative VPS and both betweennesses on Rooms."""

import numpy as np

import jaxvps
from experiments.start import report, start
from jaxvps.report.states import draw_field, map_panel
from jaxvps.report.style import figure

REWARDED = [(3, 5), (9, 3), (9, 13)]  # (row, column), each beside a bottleneck.


def main() -> None:
    arguments = start()
    mdp = jaxvps.load_mdp("rooms")
    rewarded = np.zeros(mdp.grid.shape)
    rewarded[*np.transpose(REWARDED)] = 1
    rewards = np.vstack([rewarded[mdp.grid], np.eye(mdp.num_states)])
    learned = jaxvps.vps_online(mdp, rewards, seed=arguments.seed, preset="paper")
    fields = {
        "(a) VPS of three rewarded cells": learned[0],
        "(b) Cumulative VPS": learned[1:].sum(axis=0),
        "(c) Shortest-path betweenness": jaxvps.shortest_path_betweenness(mdp),
        "(d) Current-flow betweenness": jaxvps.current_flow_betweenness(mdp),
    }
    with figure(arguments.out / "rooms_vps", 2, 2, map_panel(mdp.grid)) as panels:
        for axes, (title, values) in zip(panels, fields.items(), strict=True):
            draw_field(axes, mdp.grid, values, title)
        panels[0].scatter(*np.transpose(REWARDED)[::-1], marker="*", color="#e8262a")
    cumulative = fields.pop("(b) Cumulative VPS")
    others = {"Exact expected VPS": jaxvps.vps(mdp), **dict(list(fields.items())[1:])}
    report(
        arguments.out / "correlations.csv",
        (
            {"with": name, "pearson": np.corrcoef(cumulative, each)[0, 1]}
            for name, each in others.items()
        ),
    )


if __name__ == "__main__":
    main()

"""VPS, Figure 15: expected VPS on Four Rooms and the maze, with the subgoals ringed."""

import jaxvps
from experiments.start import start
from jaxvps.report.states import draw_field, ring_states
from jaxvps.report.style import figure


def main() -> None:
    arguments = start()
    with figure(arguments.out / "other_maps", 1, 2, (3.4, 2.9)) as panels:
        for axes, mdp in zip(panels, map(jaxvps.load_mdp, ("four-rooms", "maze")), strict=True):
            result = jaxvps.find_bottlenecks(mdp)
            print(f"{mdp.name}: {result.summary()}")
            draw_field(axes, mdp.grid, result.vps, mdp.name)
            ring_states(axes, mdp.grid, result.subgoals)


if __name__ == "__main__":
    main()

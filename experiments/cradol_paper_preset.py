"""CRADOL and OC on DoorKey with the paper's settings: one environment, and an update a step."""

from experiments.agent_runs import TASKS, draw_learning, rows, trained
from experiments.start import report, start
from jaxvps.report.style import figure
from jaxvps.report.training import by_seed

SEEDS = 2
STEPS = 40_000
PAPER = {"preset": "paper", "replay_size": 200_000}  # It never fills, so a million would be alike.


def main():
    arguments = start()
    results = {
        agent: trained(TASKS["DoorKey"], agent, arguments.seed, SEEDS, steps=STEPS, **PAPER)
        for agent in ("cradol", "oc")
    }
    with figure(arguments.out / "cradol_paper_preset") as (axes,):
        draw_learning(axes, "DoorKey, paper preset", results)
    table = rows(results)
    for row, result in zip(table, results.values(), strict=True):
        row["seeds"] = ", ".join(f"{each:.3f}" for each in result.figures()["final_return"])
        row["option_duration"] = by_seed(result.metrics, "option_duration")[:, -1].mean()
    report(arguments.out / "table.csv", table)


if __name__ == "__main__":
    main()

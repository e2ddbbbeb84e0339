"""CRADOL against OC on Moving Bandit as the goals multiply (CRADOL, Figures 5 and 11)."""

from experiments.agent_runs import draw_learning, rows, trained
from experiments.start import report, start
from jaxvps.report.style import figure

GOALS = (2, 5, 25)
SEEDS = 5


def main():
    arguments, table = start(), []
    with figure(arguments.out / "bandit_goals", columns=3, panel=(3, 2.5)) as panels:
        for axes, goals in zip(panels, GOALS, strict=True):
            env = f"moving-bandit:{goals}"
            results = {each: trained(env, each, arguments.seed, SEEDS) for each in ("cradol", "oc")}
            table += rows(results, goals=goals)
            draw_learning(axes, f"{goals} goals", results)
    report(arguments.out / "table.csv", table)


if __name__ == "__main__":
    main()

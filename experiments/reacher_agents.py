"""CRADOL against OC on sparse Reacher (CRADOL, Figure 7). Needs the envpool extra."""

from experiments.agent_runs import draw_learning, rows, trained
from experiments.start import report, start
from jaxvps.report.style import figure

SEEDS = 5


def main():
    arguments = start()
    results = {each: trained("reacher", each, arguments.seed, SEEDS) for each in ("cradol", "oc")}
    with figure(arguments.out / "reacher_agents") as (axes,):
        draw_learning(axes, "Reacher", results)
    report(arguments.out / "table.csv", rows(results))


if __name__ == "__main__":
    main()

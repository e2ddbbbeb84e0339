"""Training on DoorKey-6x6 as cold processes: a whole run, the race with PPO, the paper preset.

Usage: python -m benchmarks.cradol_training [whole] [race] [paper]
"""

import statistics
import sys
import time

from benchmarks.timing import print_table, time_command, time_process

ENV = "MiniGrid-DoorKey-6x6-v0"


def solve(seed):
    """Trains until the latest rows that hold 100 episodes average 0.9, as PPO's script does."""
    from jaxvps.commands.train import train

    rows = []

    def stop_when_solved(row):
        rows.append(row)
        episodes = reward = 0
        for earlier in reversed(rows):
            if earlier["episodes"] and episodes < 100:
                episodes += earlier["episodes"]
                reward += earlier["episodes"] * earlier["return"]
        if reward >= 0.9 * max(episodes, 100):
            print(f"return 0.9 after {row['step']} steps", file=sys.stderr)
            raise SystemExit

    train(ENV, seed=int(seed), steps=10**6, callback=stop_when_solved)
    raise SystemExit("never reached 0.9")


def whole():
    usage = time_command("train", ENV)
    yield "A whole default run", f"{usage.seconds:.1f} s, {usage.gigabytes:.1f} GB"


def race():
    for name, arguments in {
        "CRADOL": ["benchmarks.cradol_training", "solve"],
        "PPO on envpool": ["benchmarks.ppo_door_key", "envpool"],
        "PPO on Farama's MiniGrid": ["benchmarks.ppo_door_key", "farama"],
    }.items():
        seeds = (10, 11, 12) if name == "CRADOL" else (0, 1, 2)  # None served for its tuning.
        times = [time_process(["-m", *arguments, str(seed)]).seconds for seed in seeds]
        each = ", ".join(f"{seconds:.1f}" for seconds in times)
        yield f"Time to 0.9, {name}", f"median {statistics.median(times):.1f} s ({each})"


def paper():
    from jaxvps.commands.train import train

    began, times = time.perf_counter(), []
    train(ENV, preset="paper", steps=7500, callback=lambda _: times.append(time.perf_counter()))
    rate = 5000 / (times[2] - times[0])
    yield (
        "Paper preset",
        f"{rate:.0f} steps/s, after {times[0] - began - 2500 / rate:.0f} s to start",
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["solve"]:
        solve(sys.argv[2])
    parts = {"whole": whole, "race": race, "paper": paper}
    print_table(
        ["What", "Result"], (row for name in sys.argv[1:] or parts for row in parts[name]())
    )

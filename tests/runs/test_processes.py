"""Real processes: killed, moved between device counts, and joined over loopback."""

import socket
import time

import numpy as np

import jaxvps

COMPARE = [
    "compare",
    "four-rooms",
    "--methods",
    "vps",
    "--sets",
    3,
    "--pairs",
    2,
    "--task-episodes",
    5,
]


def finish(process):
    output, _ = process.communicate()
    assert process.returncode == 0, output
    return output


def assert_same_as_on_one_device(folder, sets=3):
    alone = jaxvps.compare("four-rooms", ["vps"], sets=sets, pairs=2, task_episodes=5)
    np.testing.assert_equal(jaxvps.load_comparison(folder).scores, alone.scores)


def test_a_run_killed_on_two_devices_ends_on_one_with_the_same_numbers(tmp_path, launch):
    command = [*COMPARE, "--sets", 61, "--out", tmp_path]
    process = launch(*command, JAX_NUM_CPU_DEVICES="2", JAXVPS_CHECKPOINT_SECONDS="0")
    while (
        not any(tmp_path.glob("measurements/0-0/checkpoints/vps/[468]")) and process.poll() is None
    ):
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -9
    finish(launch(*command))
    assert_same_as_on_one_device(tmp_path, sets=61)


def test_two_processes_share_a_run_and_one_reports(tmp_path, launch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--num-processes", 2]
    processes = [
        launch(
            *COMPARE,
            "--out",
            tmp_path,
            *cluster,
            "--process-id",
            number,
            JAXVPS_CHECKPOINT_SECONDS="0",
        )
        for number in range(2)
    ]
    assert ["Results are in" in finish(process) for process in processes] == [True, False]
    assert_same_as_on_one_device(tmp_path)

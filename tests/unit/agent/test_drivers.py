"""Drivers differ in their calls, their records and their text, and one may replace another."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.gpu_node import devices
from tests.support.nvml.driver import SimulatedDriver, gpu_uuid, mig_uuid
from webhook.agent.node.nvml import NoDriverError
from webhook.agent.node.restart import RestartNeededError, RestartRule
from webhook.cli.main import main

READ = """
import json
from webhook.agent.node.activity import read_activity
activity = read_activity()
listed = {device.name: list(pids) for device, pids in activity.processes.items()}
print(json.dumps([listed, activity.unlisted]))
"""
NOT_LOADED, NO_LIBRARY, MISMATCH, UNKNOWN = 9, 12, 18, 999
WORKS, HANGS = "works", None


def read_with(series, folder):
    """In a child, as a process loads only one library of that name."""
    driver = SimulatedDriver(folder, f"-DDRIVER={series}")
    on_card = [(0, kind, pid, 0) for pid, kind in enumerate("cccggmm", 11)]
    driver.show("ra", [*on_card, (1, "c", 21, 1), (1, "c", 22, 3)])
    return json.loads(subprocess.check_output([sys.executable, "-c", READ], env=os.environ | driver.env))


@pytest.mark.parametrize("series", [470, 53543])
def test_every_pid_is_right_without_the_v3_calls_and_with_their_larger_record(series, tmp_path):
    listed = {"GPU 0": list(range(11, 18)), "GPU 1": [], "GPU 1 MIG 1/0": [21], "GPU 1 MIG 3/0": [22]}

    assert read_with(series, tmp_path) == [listed, []]


def test_a_driver_too_old_to_list_processes_says_so(tmp_path):
    causes = [f"GPU {index} lists no processes: this driver is too old to report it" for index in (0, 1)]

    assert read_with(440, tmp_path) == [{}, causes]


def test_text_that_is_not_utf8_costs_the_probe_only_that_text(node, capsys):
    node.show("xyz")

    assert main(["probe", "-o", "json"]) == 1

    printed = capsys.readouterr()
    plain, divided = json.loads(printed.out)["gpus"]
    assert (plain["uuid"], plain["product"], plain["memoryMiB"]) == (gpu_uuid(0), None, 10240)
    assert [(each["uuid"], each["profile"]) for each in divided["migInstances"]] == [
        (mig_uuid(1, 1), None),
        (mig_uuid(1, 3), None),
    ]
    cause = "the driver's answer is not UTF-8 text; update the driver"
    assert printed.err.splitlines()[:2] == [
        f"GPU 2 cannot be read: {cause}",
        f"GPU 0: no product name, as {cause}",
    ]


def test_the_agent_watches_cards_whose_names_are_not_utf8(bench, node):
    node.show("xy")
    node.run(bench.pod("sound", devices(mig_uuid(1, 3))), 1, instance=3)
    node.run(bench.pod("moved", devices(mig_uuid(1, 1))), 0)

    assert (bench.read(), bench.report.blind) == ({"sound": "in-use", "moved": "trespassing"}, [])


@pytest.mark.parametrize(
    ("readings", "exits_at"),
    [
        ([WORKS, *[NOT_LOADED] * 5, *[MISMATCH] * 5], 8),
        ([WORKS, *[UNKNOWN] * 5], 3),
        ([WORKS, MISMATCH, MISMATCH] * 20, None),
        ([WORKS, *[NOT_LOADED] * 15] * 3, None),
        ([MISMATCH] * 30, 20),
        ([NO_LIBRARY] * 30, 20),
        ([WORKS, *[HANGS] * 30], None),
    ],
)
def test_when_it_asks_for_a_new_container(readings, exits_at):
    def minute_of_exit():
        rule = RestartRule()
        for minute, code in enumerate(readings):
            try:
                rule.check(None if code == WORKS else NoDriverError("cause", code), 60 * minute)
            except RestartNeededError:
                return minute
        return None

    assert minute_of_exit() == exits_at

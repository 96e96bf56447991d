"""`gpu-warden probe`, with the real pynvml over a stand-in library."""

import ctypes.util
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support.nvml.driver import SimulatedDriver, gpu_uuid, loaded_driver, mig_uuid
from webhook.cli.main import main


def probe_in_a_child(*arguments, env=None):
    command = [sys.executable, "-m", "webhook", "probe", *arguments]
    return subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)


@pytest.fixture
def driver():
    return loaded_driver()


@pytest.fixture
def probe(capsys):
    def run(*arguments):
        try:
            status = main(["probe", *arguments])
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return SimpleNamespace(returncode=status, stdout=printed.out, stderr=printed.err)

    return run


def test_lists_gpus_and_their_mig_instances(driver, probe):
    driver.show("ra")

    result = probe()

    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "INDEX   PRODUCT                   MEMORY      MIG   UUID",
        f"0       NVIDIA GeForce RTX 3080   10240 MiB   off   {gpu_uuid(0)}",
        f"1       NVIDIA A30                24576 MiB   on    {gpu_uuid(1)}",
        f"-         2g.12gb                 11968 MiB   -     {mig_uuid(1, 1)}",
        f"-         1g.6gb                  5952 MiB    -     {mig_uuid(1, 3)}",
    ]


def test_json_has_every_detail(driver, probe):
    driver.show("a")

    assert json.loads(probe("-o", "json").stdout) == {
        "version": 1,
        "gpus": [
            {
                "index": 0,
                "uuid": gpu_uuid(0),
                "product": "NVIDIA A30",
                "memoryMiB": 24576,
                "migEnabled": True,
                "migInstances": [
                    {"uuid": mig_uuid(0, 1), "profile": "2g.12gb", "memoryMiB": 11968},
                    {"uuid": mig_uuid(0, 3), "profile": "1g.6gb", "memoryMiB": 5952},
                ],
            }
        ],
    }


def test_a_failing_gpu_does_not_hide_the_others(driver, probe):
    driver.show("lre")

    result = probe("-o", "json")

    assert result.returncode == 1
    assert [gpu["index"] for gpu in json.loads(result.stdout)["gpus"]] == [1]
    assert result.stderr.splitlines() == [
        "GPU 0 cannot be read: it has fallen off the bus; look for Xid 79 in `dmesg`, and reboot",
        'GPU 2 cannot be read: the driver says "Unknown Error"',
    ]


def test_an_unsupported_call_costs_only_that_detail(driver, probe):
    driver.show("u")

    result = probe()

    assert result.returncode == 0
    assert result.stdout.splitlines()[1] == f"0       NVIDIA GeForce RTX 3080   ?        off   {gpu_uuid(0)}"
    assert result.stderr == "GPU 0: no memory size, as this GPU does not report it\n"


def test_a_mig_card_that_hides_its_instances_names_what_is_missing(driver, probe):
    driver.show("m")

    result = probe()

    assert result.returncode == 0
    assert result.stderr.startswith("GPU 0 is in MIG mode but shows no instance.")
    assert "probe.mig" in result.stderr


def test_a_driver_from_before_mig_works(tmp_path):
    old = SimulatedDriver(tmp_path, "-DBEFORE_MIG")
    old.show("r")

    result = probe_in_a_child("-o", "json", env=old.env)

    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["gpus"][0]["migEnabled"] is False


def test_no_gpu(driver, probe):
    driver.show("")

    result = probe()

    assert result.returncode == 0
    assert result.stdout.startswith("The NVIDIA driver is loaded, but shows no GPU.")


@pytest.mark.parametrize(
    ("code", "cause"),
    [("9", "not loaded"), ("18", "different versions"), ("4", "/dev/nvidiactl"), ("999", "Unknown Error")],
)
def test_a_driver_that_does_not_start_gets_one_plain_line(driver, probe, code, cause):
    driver.show(code)

    result = probe()

    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in line


@pytest.mark.skipif(bool(ctypes.util.find_library("nvidia-ml")), reason="this machine has a driver")
def test_no_driver():
    result = probe_in_a_child()

    assert result.returncode == 2
    assert result.stderr.startswith("gpu-warden: no NVIDIA driver here: libnvidia-ml.so.1 was not found.")


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["--publish"], "--publish needs --node NAME"),
        (["--publish", "--node", "$(NODE_NAME)"], "--publish needs --node NAME"),
        (["--publish", "--node", "a", "--interval", "0"], "more than 0"),
        (["--node", "a"], "add --publish"),
    ],
)
def test_bad_arguments_name_the_fix(probe, arguments, fix):
    result = probe(*arguments)

    assert result.returncode == 2
    assert fix in result.stderr

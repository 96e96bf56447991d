"""`gpu-warden demo` tells the truth, and leaves the machine as it was."""

import os
import re
import signal
import subprocess
import sys

import pytest

from webhook.tools.demo.processes import wait_until
from webhook.tools.demo.tools import tool

TOUR = [
    "- privileged: true",
    "+ args: --device cuda:0",
    "+ runtimeClassName: nvidia",
    "- gpu-id=1 + gpu-id=0 model-engine-file=people_b1_gpu1_fp16.engine",
    "Denied. [mig-profile]",
    '"nvidia.com/mig-1g.6gb"',
    "Denied. [gpu-limit]",
    "[gpu-fit] no node can run this Pod: it asks for nvidia.com/gpu: 4",
    "[gpu-count]",
    "[gpu-fit] no node can run this Pod: it asks for nvidia.com/gpu: 16",
]
DENY_MISFITS = "apiVersion: gpu-warden.io/v1\nseverities: [{rule: gpu-fit, severity: deny}]"


def missing_from(output):
    return [part for part in TOUR if part not in " ".join(output.split())]


class Demo:
    """Runs outside the checkout, for a user with a kubeconfig of their own."""

    def __init__(self, directory):
        self.directory = directory
        self.temporary = directory / "tmp"
        self.temporary.mkdir()
        self.own_kubeconfig = directory / "kubeconfig"
        self.own_kubeconfig.write_text("not for the demo to read or write")
        self.process = None

    def start(self, *arguments, **env):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "webhook", "demo", *arguments],
            cwd=self.directory,
            env=os.environ | {"TMPDIR": str(self.temporary), "KUBECONFIG": str(self.own_kubeconfig)} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A test run in the background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )
        return self.process

    def leftovers(self):
        processes = subprocess.run(["ps", "axww"], capture_output=True, text=True, check=True).stdout
        running = [line for line in processes.splitlines() if str(self.temporary) in line]
        return [*running, *self.temporary.iterdir()]


@pytest.fixture
def demo(tmp_path):
    runner = Demo(tmp_path)
    yield runner
    with runner.process:
        runner.process.kill()
    assert runner.own_kubeconfig.read_text() == "not for the demo to read or write"


def test_it_shows_each_example_and_cleans_up(demo):
    output, _ = demo.start().communicate()

    assert (demo.process.returncode, missing_from(output)) == (0, []), output
    assert output.count("scheduled on l4-node") == 2
    assert "left Pending by the scheduler" in output
    assert "lobby-camera" in output.partition("Who holds the GPUs")[2]
    assert "FAULT      t4-node: driver" in output
    assert demo.leftovers() == []


def test_keep_serves_kubectl_under_the_given_policy_until_ctrl_c(demo, tmp_path):
    (tmp_path / "policy.yaml").write_text(DENY_MISFITS)
    process = demo.start("--keep", "--policy", "policy.yaml")
    (kubeconfig,) = next(found for line in process.stdout if (found := re.findall(r"KUBECONFIG=(.*)", line)))
    kubectl = [tool("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={tmp_path}"]

    pods = subprocess.run([*kubectl, "get", "pods", "-o", "name"], capture_output=True, text=True, check=True)
    process.send_signal(signal.SIGINT)

    assert [each for each in pods.stdout.split() if "chat" not in each] == [
        "pod/garage-camera",
        "pod/lobby-camera",
    ]
    assert "Traceback" not in process.communicate()[0]
    assert (process.returncode, demo.leftovers()) == (0, [])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_during_start_up_leaves_nothing(demo, ending):
    process = demo.start()
    wait_until(
        lambda: any("kube-apiserver " in str(each) for each in demo.leftovers()), "the API server", 240
    )

    process.send_signal(ending)

    assert "Traceback" not in process.communicate()[0]
    assert wait_until(lambda: not demo.leftovers(), "the clean-up")


def test_without_the_programs_it_says_so_and_uses_check(demo):
    output, _ = demo.start(XDG_CACHE_HOME=str(demo.own_kubeconfig)).communicate()

    assert output.startswith("No control plane can run here: cannot write to")
    assert (demo.process.returncode, missing_from(output)) == (0, []), output


def test_a_mistake_in_the_policy_shows_before_anything_starts(demo, tmp_path):
    (tmp_path / "policy.yaml").write_text(DENY_MISFITS.replace("gpu-fit", "gpu-fitt"))

    output, _ = demo.start("--policy", "policy.yaml").communicate()

    assert output.startswith('gpu-warden: policy.yaml:2: severities[0].rule cannot be "gpu-fitt"; did you')

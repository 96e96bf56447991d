"""The sandbox is a real control plane, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kubernetes.client import CoreV1Api

from webhook.tools.demo import registration
from webhook.tools.demo.processes import SandboxError, Supervisor, free_port, wait_until

POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "app"},
    "spec": {"containers": [{"name": "app", "image": "app", "resources": {"limits": {"nvidia.com/gpu": 1}}}]},
}


@pytest.mark.usefixtures("scheduler")
def test_the_real_scheduler_binds_a_pod_to_a_simulated_node(plane, namespace, fleet, client):
    fleet([{"metadata": {"name": "gpu"}, "status": {"allocatable": {"pods": "9", "nvidia.com/gpu": "1"}}}])
    name = namespace(None)

    plane.kubectl("apply", "-n", name, "-f", "-", stdin=POD)

    assert (
        wait_until(lambda: CoreV1Api(client).read_namespaced_pod("app", name).spec.node_name, "it") == "gpu"
    )


@pytest.mark.parametrize(("label", "mode"), [("warn", "warn"), ("strict", "strict"), ("other", "enforce")])
def test_a_registration_holds_from_its_start_to_its_removal(plane, namespace, label, mode):
    labelled, unlabelled = namespace(label), namespace(None)

    registration.register(plane, f"https://127.0.0.1:{free_port()}")
    during = plane.api.submit(POD, labelled), plane.api.submit(POD, unlabelled)
    registration.unregister(plane)

    assert f"/mutate/{mode}" in during[0].message
    assert during[1].ok
    assert plane.api.submit(POD, labelled).ok


def test_a_service_account_has_only_its_own_rights(plane, namespace):
    kubeconfig = plane.kubeconfig_for(namespace(None), "default")

    result = plane.kubectl("--kubeconfig", kubeconfig, "get", "nodes", check=False)

    assert 'cannot list resource "nodes"' in result.stderr


def test_a_failed_start_quotes_the_log():
    supervisor = Supervisor()
    process = supervisor.spawn("broken", [sys.executable, "-c", "raise SystemExit('no such flag')"])

    with pytest.raises(SandboxError, match=r"broken ended with status 1\. Its log ends:\nno such flag"):
        process.wait_until(lambda: False)
    supervisor.close()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_nothing_outlives_a_killed_owner():
    script = (
        "from webhook.tools.demo.processes import Supervisor\n"
        "owner = Supervisor()\n"
        "print(owner.spawn('child', ['sleep', '600']).popen.pid, owner.directory, flush=True)\n"
        "input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as owner:
        pid, directory = owner.stdout.readline().split()
        assert is_running(pid)
        assert Path(directory).is_dir()

        os.kill(owner.pid, signal.SIGKILL)

    assert wait_until(lambda: not is_running(pid) and not Path(directory).exists(), "the clean-up")

"""`doctor` on the installed chart, and `--test` with a kubelet's part played here."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.builders import GPU, container, pod
from tests.support.chart import Release
from tests.support.control_plane import ControlPlane
from tests.support.gpu_stack import gpu_node
from tests.support.kubelet_api import KubeletApi, run_with_cards
from webhook.cli.main import main
from webhook.tools.demo.mounted import config_files
from webhook.tools.demo.processes import wait_until

OURS = "/api/v1/namespaces?labelSelector=app.kubernetes.io/managed-by=gpu-warden-doctor"


class Node:
    """Starts the test's Pods. As on a real node, a privileged one gets every card."""

    def __init__(self, plane, kubelet):
        self.plane, self.kubelet = plane, kubelet
        self.starts_pods, self.stopping = True, threading.Event()

    def run(self):
        while not self.stopping.wait(0.05):
            for each in self.plane.api.get("/api/v1/pods?fieldSelector=status.phase=Pending")["items"]:
                if self.starts_pods and each["metadata"]["namespace"].startswith("gpu-warden-test-"):
                    self._start(each | {"apiVersion": "v1", "kind": "Pod"})

    def _start(self, created):
        name, spec, (app,) = created["metadata"]["name"], created["spec"], created["spec"]["containers"]
        cards = {"first": [0], "second": [1], "no-gpu": []}[name]
        is_unconfined = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"} in app.get("env", ())
        if is_unconfined or app.get("securityContext", {}).get("privileged"):
            cards = [0, 1]
        maps = self.plane.api.get(f"/api/v1/namespaces/{created['metadata']['namespace']}/configmaps")[
            "items"
        ]
        files = config_files(spec, maps if "volumes" in spec else [])
        self.kubelet.logs[name, "app", False] = run_with_cards(app["command"], cards, files)
        path = self.plane.api.path_of(created)
        binding = {"metadata": {"name": name}, "target": {"name": "n"}}
        self.plane.api.request("POST", f"{path}/binding", binding).json()
        self.plane.api.patch(f"{path}/status", {"status": {"phase": "Running"}})


@pytest.fixture(scope="module")
def node():
    with ControlPlane() as plane, KubeletApi(plane) as kubelet, Release(plane) as release:
        plane.add_node(kubelet.behind(gpu_node("n", 2)))
        release.start_replica()
        release.wait_until_serving()
        deployment = "/apis/apps/v1/namespaces/gpu-warden/deployments/gpu-warden/status"
        plane.api.patch(deployment, {"status": {"replicas": 2, "readyReplicas": 2}})
        played = Node(plane, kubelet)
        threads = [threading.Thread(target=played.run), threading.Thread(target=end_pods, args=(played,))]
        for thread in threads:
            thread.start()
        yield played
        played.stopping.set()
        for thread in threads:
            thread.join()


def end_pods(node):
    while not node.stopping.wait(0.1):
        for each in node.plane.api.get("/api/v1/pods")["items"]:
            if "deletionTimestamp" in each["metadata"]:
                node.plane.api.delete(node.plane.api.path_of(each | {"apiVersion": "v1", "kind": "Pod"}))


def leftovers(plane):
    """No controller runs here, so a deleted namespace stays as Terminating."""
    pods = plane.api.get("/api/v1/pods?fieldSelector=metadata.namespace!=default")["items"]
    return pods + [each for each in plane.api.get(OURS)["items"] if each["status"]["phase"] == "Active"]


@pytest.fixture
def doctor(node, capsys):
    def run(*arguments, status):
        assert main(["doctor", *arguments, "-o", "json", f"--kubeconfig={node.plane.kubeconfig}"]) == status
        assert leftovers(node.plane) == []
        return json.loads(capsys.readouterr().out)

    return run


def results(checks):
    return [(each["name"], each["result"]) for each in checks]


def test_the_installation_is_sound_and_isolation_holds(doctor):
    report = doctor("--test", status=0)

    assert results(report["webhook"]) == [
        (name, "passed") for name in ("entries", "replicas", "certificate", "dry run")
    ]
    assert results(report["test"]) == [
        (name, "passed") for name in ("own card", "own card", "separation", "config", "no grant")
    ]


def test_it_waits_for_no_busy_card(node, doctor):
    try:
        node.plane.api.create(pod(container(limits=GPU), name="one", nodeName="n"))
        assert results(doctor("--test", status=0)["test"])[:2] == [
            ("own card", "passed"),
            ("separation", "not-shown"),
        ]
        node.plane.api.create(pod(container(limits=GPU), name="two", nodeName="n"))
        assert "nothing was run" in doctor("--test", status=1)["test"][0]["detail"]
    finally:
        node.plane.api.delete("/api/v1/namespaces/default/pods")


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupt_leaves_nothing(node, monkeypatch, ending, status):
    monkeypatch.setattr(node, "starts_pods", False)
    with subprocess.Popen(
        [sys.executable, "-m", "webhook", "doctor", "--test", "--image=own.example/sh:1"],
        env=node.plane.environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        assert "on node n, from the image own.example/sh:1" in process.stderr.readline()
        assert "waiting for Pod first" in process.stderr.readline()

        process.send_signal(ending)

        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, leftovers(node.plane)) == (status, [])


def test_with_the_webhook_switched_off_the_test_fails_and_says_so(node, doctor):
    node.plane.kubectl("delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "gpu-warden")
    probe = pod(container(limits=GPU, securityContext={"privileged": True}))
    wait_until(
        lambda: not node.plane.api.submit(probe, "release-canary-enforce", dry_run=True).warnings, "it"
    )

    report = doctor("--test", status=1)

    assert results(report["webhook"])[0] == ("entries", "failed")
    assert [each["result"] for each in report["test"]] == ["failed"] * 5
    assert report["test"][2]["detail"] == "both Pods saw /dev/nvidia0 and /dev/nvidia1"
    assert report["test"][2]["fix"].startswith("the Pods were not repaired, as the webhook is switched off")

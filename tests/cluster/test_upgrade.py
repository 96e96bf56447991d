"""The first release, taken from this repository's history, is upgraded in place under steady Pod creation."""

import json
import os
import signal
import subprocess

import pytest

from tests.support import chart
from tests.support.builders import GPU, NVD, PRIVILEGED, container, pod
from tests.support.traffic import Balancer, Installation
from webhook.tools.demo.mounted import config_files
from webhook.tools.demo.processes import free_port

RELEASED = "a99264d"
VALUES = {
    "drainSeconds": 2,
    "webhooks": {"extraWorkloads": [{"apiGroups": ["example.com"], "resources": ["trainings"]}]},
    "policy": {
        "inject": {"nodeSelector": {"pool": "gpu"}, "runtimeClassName": "off"},
        "severities": [{"rule": "host-pid", "severity": "deny"}],
        "exemptions": [{"name": "tooling", "preset": "gpu-tooling", "namespaces": ["monitoring"]}],
    },
}
CONFIG = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "settings"},
    "data": {"app.txt": "[source0]\ngpu-id=1\n"},
}
REPAIRED = pod(
    container(
        limits=GPU,
        env={NVD: "all", "CUDA_VISIBLE_DEVICES": "1"},
        securityContext=PRIVILEGED,
        volumeMounts=[{"name": "settings", "mountPath": "/etc/app"}],
    ),
    container("logs"),
    volumes=[{"name": "settings", "configMap": {"name": "settings"}}],
    automountServiceAccountToken=False,
)


@pytest.fixture
def released(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=chart.ROOT, capture_output=True, check=False)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"this copy has no commit {RELEASED}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def apply_pod(plane, namespace):
    plane.kubectl("apply", "-n", namespace, "-f", "-", stdin=REPAIRED)
    return plane.api.get(f"/api/v1/namespaces/{namespace}/pods/p")


def replace_replicas(warden, traffic):
    for old in list(warden.release.replicas):
        warden.start(1)
        old.process.popen.send_signal(signal.SIGTERM)
        warden.balancer.endpoints.remove(old.port)
        assert old.process.popen.wait(60) == 0
        warden.release.replicas.remove(old)
        traffic.wait_for(8)


def test_an_upgrade_fails_no_request_and_keeps_what_was_stored(plane, namespace, released, monkeypatch):
    current = chart.CHART
    monkeypatch.setattr(chart, "CHART", released / "deploy" / "chart")
    with Balancer() as balancer, chart.Release(plane, VALUES, port=balancer.port) as release:
        warden = Installation(release, balancer)
        old_code = {"PYTHONPATH": str(released), "PYTHONSAFEPATH": "1"}
        for replica in [release.start_replica(port=free_port(), wait=False, env=old_code) for _ in range(2)]:
            warden.join(replica)
        release.wait_until_serving()
        certificates = warden.wait_until_at_rest()
        stored = {}
        for team in (namespace("enforce"), namespace("strict")):
            plane.api.create(CONFIG, team)
            stored[team] = apply_pod(plane, team)
            assert "gpu-warden.io/notable" not in stored[team]["metadata"]["annotations"], "the old code ran"

        monkeypatch.setattr(chart, "CHART", current)
        with warden.traffic(new_connections=False) as traffic:
            # With this flag Helm leaves out the defaults of every value that is new.
            release.upgrade({}, flags=["--reuse-values"])
            traffic.wait_for(8)
            replace_replicas(warden, traffic)

        assert warden.wait_until_at_rest() == certificates
        assert traffic.latest_spec["nodeSelector"] == {"pool": "gpu"}
        assert "trainings" in json.dumps(release.configurations())
        for team, before in stored.items():
            assert apply_pod(plane, team)["spec"] == before["spec"]
            assert config_files(before["spec"], [CONFIG]) == {"/etc/app/app.txt": "[source0]\ngpu-id=0\n"}
            assert (
                "[host-pid]" in plane.api.submit(pod(container(), hostPID=True), team, dry_run=True).message
            )

"""Each release, taken from this repository's history, is upgraded in place under steady Pod creation."""

import itertools
import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support import chart
from tests.support.builders import GPU, NVD, PRIVILEGED, container, pod
from tests.support.proxy import Fault, Proxy
from tests.support.traffic import Balancer, Installation
from webhook.tools.demo.mounted import config_files
from webhook.tools.demo.processes import free_port

RELEASES = ("a99264d", "8267a25")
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
SOUND = pod(container(limits=GPU), container("logs"), name="sound")
REPAIRABLE = pod(
    container(limits=GPU, securityContext=PRIVILEGED), container("logs", env={NVD: "all"}), name="repairable"
)
DENIED = pod(container(limits=GPU), hostPID=True, name="denied")


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    commit = request.param
    archive = subprocess.run(["git", "archive", commit], cwd=chart.ROOT, capture_output=True, check=False)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"this copy has no commit {commit}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def apply_pod(plane, namespace):
    plane.kubectl("apply", "-n", namespace, "-f", "-", stdin=REPAIRED)
    return plane.api.get(f"/api/v1/namespaces/{namespace}/pods/p")


def start_old_replicas(warden, released):
    env = {"PYTHONPATH": str(released), "PYTHONSAFEPATH": "1"}
    where = [sys.executable, "-c", "import webhook; print(webhook.__file__)"]
    assert subprocess.check_output(where, env=os.environ | env, text=True).startswith(str(released))
    replicas = [warden.release.start_replica(port=free_port(), wait=False, env=env) for _ in range(2)]
    for replica in replicas:
        warden.join(replica)
    return replicas


def harm_in(response):
    """What is wrong with the Pod that the API server would store."""
    spec = response.body["spec"]
    app, *others = spec["containers"]
    faults = {
        "privileged": app.get("securityContext", {}).get("privileged"),
        "hostPID": spec.get("hostPID"),
        "no selector": spec.get("nodeSelector") != {"pool": "gpu"},
        "no void": any({"name": NVD, "value": "void"} not in each.get("env", ()) for each in others),
    }
    return [name for name, found in faults.items() if found]


def outcome_of(plane, manifest, team):
    response = plane.api.submit(manifest, team, dry_run=True)
    return harm_in(response) or "repaired" if response.ok else response.message


def assert_every_pairing_works(warden, teams, replicas, folder):
    """A Service picks a replica for each connection, so any two may share one Pod's calls."""
    plane, balancer, answering = warden.plane, warden.balancer, {}
    for name, content in warden.secret().items():
        (folder / name).write_bytes(content)
    files = [folder / name for name in ("tls.crt", "tls.key", "ca.crt")]
    targets = {name: replica.port for name, replica in replicas.items()}
    endpoints = balancer.endpoints
    with Proxy(*files, lambda call: answering[call.path.split("/")[1]]) as router:
        balancer.endpoints = [router.port]
        balancer.hang_up()
        for team, mutating, validating in itertools.product(teams, replicas, replicas):
            case = f"{teams[team]}: {mutating} /mutate, {validating} /validate"
            answering.update(mutate=targets[mutating], validate=targets[validating])
            for manifest in (SOUND, REPAIRABLE):
                assert outcome_of(plane, manifest, team) == "repaired", case
            assert "[host-pid]" in outcome_of(plane, DENIED, team), case

            # The copy of an admitted Pod bears whatever mark /mutate leaves.
            admitted = plane.api.submit(SOUND, team, dry_run=True).json()["metadata"]
            copied = {"name": "copy", "annotations": admitted.get("annotations", {})}
            answering["mutate"] = Fault(503)
            for manifest in (REPAIRABLE, REPAIRABLE | {"metadata": copied}, DENIED):
                assert not plane.api.submit(manifest, team, dry_run=True).ok, case
        balancer.endpoints = endpoints
    assert {call.path.split("/")[1] for call in router.calls} == {"mutate", "validate"}


def stop_replicas(warden, replicas, traffic):
    for old in replicas:
        old.process.popen.send_signal(signal.SIGTERM)
        warden.balancer.endpoints.remove(old.port)
        assert old.process.popen.wait(60) == 0
        warden.release.replicas.remove(old)
        traffic.wait_for(8)


def test_an_upgrade_fails_no_request_and_keeps_what_was_stored(
    plane, namespace, released, monkeypatch, tmp_path
):
    current = chart.CHART
    monkeypatch.setattr(chart, "CHART", released / "deploy" / "chart")
    with Balancer() as balancer, chart.Release(plane, VALUES, port=balancer.port) as release:
        warden = Installation(release, balancer)
        old = start_old_replicas(warden, released)
        release.wait_until_serving()
        certificates = warden.wait_until_at_rest()
        stored = {}
        teams = {namespace(mode): mode for mode in ("enforce", "strict")}
        for team in teams:
            plane.api.create(CONFIG, team)
            stored[team] = apply_pod(plane, team)

        monkeypatch.setattr(chart, "CHART", current)
        with warden.traffic(new_connections=False) as traffic:
            # With this flag Helm leaves out the defaults of every value that is new.
            release.upgrade({}, flags=["--reuse-values"])
            (new,) = warden.start(1)
        side_by_side = {"old": old[0], "new": new}
        assert_every_pairing_works(warden, teams, side_by_side, tmp_path)

        # A rollback brings the old entries back while new replicas still serve.
        plane.helm("rollback", release.name, f"--namespace={release.namespace}")
        release.wait_until_serving()
        assert_every_pairing_works(warden, teams, side_by_side, tmp_path)

        with warden.traffic(new_connections=False) as traffic:
            release.upgrade({}, flags=["--reuse-values"])
            stop_replicas(warden, old, traffic)

        assert warden.wait_until_at_rest() == certificates
        assert traffic.latest_spec["nodeSelector"] == {"pool": "gpu"}
        assert "trainings" in json.dumps(release.configurations())
        for team, before in stored.items():
            assert apply_pod(plane, team)["spec"] == before["spec"]
            assert config_files(before["spec"], [CONFIG]) == {"/etc/app/app.txt": "[source0]\ngpu-id=0\n"}
            assert (
                "[host-pid]" in plane.api.submit(pod(container(), hostPID=True), team, dry_run=True).message
            )

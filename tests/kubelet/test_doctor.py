"""`doctor` and `explain --exec`, on containers that really run."""

import json
import subprocess
import sys
from contextlib import contextmanager

from tests.kubelet.guest import NODE, PATIENCE
from tests.kubelet.images import WARDEN_IMAGE
from tests.kubelet.workloads import ONE_GPU, Namespace, container, idle_pod
from tests.support.chart import CONFIGURATIONS
from webhook.tools.demo.processes import wait_until

PRIVILEGED = {"privileged": True}
# The brackets keep the pattern from matching this command itself.
STOP_PLUGIN = r"""
for process in /proc/[0-9]*; do
  if tr '\0' ' ' < $process/cmdline | grep -q '^python3 /mnt/device_plugin[.]py'; then
    kill ${process#/proc/} && echo stopped
  fi
done 2>/dev/null
true
"""


def gpu_warden(plane, *arguments):
    """Its report, its status, and what it said meanwhile."""
    command = [sys.executable, "-m", "webhook", *arguments, "-o", "json"]
    run = subprocess.run(command, env=plane.environment(), capture_output=True, text=True, check=False)
    print(run.stdout, run.stderr)
    return json.loads(run.stdout), run.returncode, run.stderr


def isolation_test(plane):
    report, status, said = gpu_warden(plane, "doctor", "--test", f"--timeout={PATIENCE}")
    assert f"from the image {WARDEN_IMAGE}" in said
    ours = "/api/v1/namespaces?labelSelector=app.kubernetes.io/managed-by=gpu-warden-doctor"
    wait_until(lambda: not plane.api.get(ours)["items"], "the test's namespace to go", PATIENCE)
    return report, status


def stream(name):
    return idle_pod(name, container(resources=ONE_GPU, securityContext=PRIVILEGED))


@contextmanager
def switched_off(plane, labelled):
    def admitted():
        response = plane.api.submit(stream("probe"), labelled, dry_run=True)
        return response.ok and json.dumps(response.body["spec"])

    def is_back():
        deployment = plane.api.get("/apis/apps/v1/namespaces/gpu-warden/deployments/gpu-warden")
        return deployment["status"].get("readyReplicas") == 2 and "privileged" not in (
            admitted() or "privileged"
        )

    paths = [f"/apis/admissionregistration.k8s.io/v1/{resource}/gpu-warden" for resource in CONFIGURATIONS]
    stored = [plane.api.get(path) for path in paths]
    try:
        for path in paths:
            plane.api.delete(path)
        wait_until(lambda: "privileged" in (admitted() or ""), "the off switch", PATIENCE)
        yield
    finally:
        for each in stored:
            kept = {key: each["metadata"][key] for key in ("name", "labels", "annotations")}
            plane.api.create(each | {"metadata": kept})
        wait_until(is_back, "the webhook to be on again", PATIENCE)


def test_the_isolation_test_passes(plane, namespace):
    namespace("doctor", "enforce")

    report, status = isolation_test(plane)

    assert [(each["name"], each["result"]) for each in report["test"]] == [
        (name, "passed") for name in ("own card", "own card", "separation", "config", "no grant")
    ]
    assert [each["result"] for each in report["webhook"]] == ["passed"] * 4
    assert status == 0


def test_it_fails_with_the_cause_when_the_webhook_is_switched_off(plane, namespace):
    with switched_off(plane, namespace("doctor", "enforce").name):
        report, status = isolation_test(plane)

    failed = [each for each in report["test"] if each["result"] == "failed"]
    assert [each["name"] for each in failed] == ["own card", "own card", "separation", "config"]
    assert all("the webhook is switched off" in each["fix"] for each in failed)
    assert status == 1


def test_exec_names_a_pod_that_sees_a_card_beyond_its_grant(plane, namespace):
    spaces = namespace("exec-unlabelled", None), namespace("exec-labelled", "enforce")
    for space in spaces:
        space.run(stream("lobby"))

    loose, held = (gpu_warden(plane, "explain", "lobby", "-n", each.name, "--exec")[0] for each in spaces)

    assert (loose["reason"], loose["evidence"]) == ("SeesOtherGpus", "/dev/nvidia0, /dev/nvidia1")
    assert "privileged" in loose["fix"]
    assert (held["reason"], held["evidence"][:-1]) == ("NotPending", 'container "app" sees /dev/nvidia')


def test_a_stopped_device_plugin_is_named(plane, namespace):
    def offered():
        return plane.api.get(f"/api/v1/nodes/{NODE}")["status"]["allocatable"]["nvidia.com/gpu"]

    space = namespace("plugin-stopper", None)
    space.run(idle_pod("stopper", container(securityContext=PRIVILEGED), hostPID=True))
    assert space.shell("stopper", STOP_PLUGIN) == "stopped\n"
    try:
        wait_until(lambda: offered() == "0", "the kubelet to miss the plugin", PATIENCE)

        report, status, _ = gpu_warden(plane, "doctor", NODE)
    finally:
        # The guest starts its plugin only once. This Pod is the plugin for the rest of the run.
        plugin = container(
            command=["chroot", "/host", "/usr/bin/python3", "/mnt/device_plugin.py"],
            securityContext=PRIVILEGED,
            volumeMounts=[{"name": "host", "mountPath": "/host"}],
        )
        lasting = Namespace(plane, plane.create_namespace("simulated-plugin"))
        lasting.run(idle_pod("plugin", plugin, volumes=[{"name": "host", "hostPath": {"path": "/"}}]))
        wait_until(lambda: offered() == "2", "the plugin to register again", PATIENCE)

    (node,) = report["nodes"]
    assert (node["reason"], node["link"], status) == ("NoDevicePlugin", "device-plugin", 1)

"""`helm install` brings the webhook up from the real image."""

import base64
from datetime import datetime, timedelta

from cryptography import x509

from tests.kubelet.guest import PATIENCE
from tests.kubelet.images import WARDEN_IMAGE
from tests.kubelet.workloads import ONE_GPU, container, idle_pod
from webhook.tools.demo.processes import wait_until


def test_both_replicas_pass_their_probes_without_a_restart(release):
    statuses = [each["status"]["containerStatuses"][0] for each in release.pods_of("ReplicaSet")]

    assert [(each["image"], each["ready"], each["restartCount"]) for each in statuses] == [
        (WARDEN_IMAGE, True, 0)
    ] * 2


def test_the_server_runs_confined(release):
    replica = release.pods_of("ReplicaSet")[0]
    name = replica["metadata"]["name"]

    status = release.shell(name, "cat /proc/1/status", "webhook")
    root_mount = release.shell(name, "grep ' / ' /proc/1/mounts", "webhook")

    fields = {line.partition(":")[0]: line.split()[1:2] for line in status.splitlines()}
    assert [fields[key] for key in ("Uid", "CapBnd", "NoNewPrivs", "Seccomp")] == [
        ["65532"],
        ["0000000000000000"],
        ["1"],
        ["2"],
    ]
    assert root_mount.split()[3].startswith("ro,")


def test_the_api_server_trusts_the_certificate_that_the_webhook_issued(plane, release, namespace):
    secret = plane.api.get("/api/v1/namespaces/gpu-warden/secrets/gpu-warden-tls")
    certificate = x509.load_pem_x509_certificate(base64.b64decode(secret["data"]["tls.crt"]))

    admitted = plane.api.submit(
        idle_pod("app", container(resources=ONE_GPU)), namespace("trust", "enforce").name, dry_run=True
    )

    assert "gpu-warden CA" in certificate.issuer.rfc4514_string()
    assert admitted.json()["spec"]["runtimeClassName"] == "nvidia"


def test_the_probe_may_patch_its_node_and_outlasts_a_missing_driver(release):
    (probe,) = release.pods_of("DaemonSet")

    log = wait_until(lambda: release.kubectl("logs", probe["metadata"]["name"]), "the probe's log", PATIENCE)

    assert log.startswith("no NVIDIA driver here")
    assert log.endswith("no GPU to publish\n")
    # After 20 minutes with no driver it exits by design, for a container that may have one.
    ended = probe["status"]["containerStatuses"][0]["lastState"].get("terminated")
    times = [datetime.fromisoformat(ended[key]) for key in ("startedAt", "finishedAt")] if ended else []
    assert not ended or times[1] - times[0] >= timedelta(minutes=20)

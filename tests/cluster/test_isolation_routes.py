"""Each route to a GPU that was not granted, in each mode, on a real API server."""

import json

import pytest

from tests.support.builders import NVD, container, env_of, gpu_pod, node, pod
from tests.support.routes import CONFIG_MAPS, ROUTES
from webhook.admission.engine.catalog import GUARDS

pytestmark = pytest.mark.usefixtures("webhook")
modes = pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])


def isolation_rules(messages):
    return {rule for rule in GUARDS for message in messages if f"[{rule}]" in message}


def as_the_author_sees_it(admitted):
    """Without what every Pod gets: the token mount, the RuntimeClass, and the silent variables."""
    containers = admitted["spec"]["containers"] + admitted["spec"].get("initContainers", [])
    annotations = admitted["metadata"].get("annotations", {})
    return (
        [each.get("securityContext") for each in containers],
        [
            [
                entry
                for entry in each.get("env", [])
                if entry.get("value", "") not in ("", "void") or "valueFrom" in entry
            ]
            for each in containers
        ],
        [key for key in annotations if not key.startswith("gpu-warden.io/")],
    )


@pytest.fixture
def submit(plane, namespace, mode):
    team = namespace(mode)
    for name, data in CONFIG_MAPS.items():
        plane.api.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}, team
        )
    return lambda sent: plane.api.submit(sent, team, dry_run=True)


@modes
def test_each_route_is_repaired_warned_of_or_denied(submit, mode, subtests):
    for name, route in ROUTES.items():
        with subtests.test(name):
            expected = "warn" if mode == "warn" else getattr(route, mode)

            answer = submit(route.pod)

            assert answer.ok == (expected != "deny"), answer.message
            assert route.rule in isolation_rules([answer.message] if expected == "deny" else answer.warnings)
            if answer.ok:
                assert (as_the_author_sees_it(answer.body) != as_the_author_sees_it(route.pod)) == (
                    expected == "fix"
                )


@modes
def test_each_harmless_twin_passes_untouched(submit, subtests):
    for name, route in ROUTES.items():
        with subtests.test(name):
            answer = submit(route.twin)

            assert as_the_author_sees_it(answer.json()) == as_the_author_sees_it(route.twin)
            assert isolation_rules(answer.warnings) == set()


@modes
def test_kubectl_debug(plane, namespace, mode):
    team = namespace(mode)
    path = plane.api.path_of(plane.api.create(gpu_pod(), team))

    def debug(profile):
        return plane.kubectl("debug", "-n", team, "p", "--image=cuda", f"--profile={profile}", check=False)

    harmless, sysadmin = debug("baseline"), debug("sysadmin")

    assert (harmless.returncode, sysadmin.returncode) == (0, int(mode == "strict"))
    assert '[privileged] ephemeral container "debugger-' in sysadmin.stderr
    assert env_of(plane.api.get(path), 0, "ephemeralContainers").get(NVD) == (
        None if mode == "warn" else "void"
    )


@modes
def test_a_device_annotation_added_later(plane, namespace, mode):
    team = namespace(mode)
    path = plane.api.path_of(plane.api.create(gpu_pod(), team))

    added = plane.kubectl("annotate", "-n", team, "pod", "p", "cdi.k8s.io/x=nvidia.com/gpu=all", check=False)

    assert "[device-annotation]" in added.stderr
    assert added.returncode == int(mode == "strict")
    assert ("cdi.k8s.io/x" in plane.api.get(path)["metadata"].get("annotations", {})) == (mode == "warn")


def test_requests_that_bring_no_allocation_are_no_grant(plane, namespace, fleet):
    fleet([node(offers={"nvidia.com/gpu": "2", "gpu.intel.com/i915": "1", "aliyun.com/gpu-count": "8"})])
    strict = namespace("strict")
    pinned = pod(container(limits={"nvidia.com/mig-1g.5gb": "1", "gpu.intel.com/i915": "1"}), nodeName="n1")

    without_kai = plane.api.submit(
        pod(container(), annotations={"gpu-memory": "2000"}), namespace(), dry_run=True
    )

    assert (env_of(without_kai.json()), without_kai.body["spec"].get("runtimeClassName")) == (
        {NVD: "void"},
        None,
    )
    assert any("schedulerName" in each for each in without_kai.warnings)
    assert "[node-name]" in plane.api.submit(pinned, strict, dry_run=True).message
    for sent in (
        gpu_pod(limits={"aliyun.com/gpu-count": "1"}),
        pod(container(env={NVD: "none"}), runtimeClassName="nvidia"),
    ):
        admitted = plane.api.submit(sent, strict, dry_run=True).json()
        assert (env_of(admitted)[NVD], env_of(admitted)["AMD_VISIBLE_DEVICES"]) == ("void", "void")


def test_an_author_cannot_lift_kais_limit(plane, namespace):
    app = container(env={"CUDA_DEVICE_MEMORY_LIMIT_0": "80000m"})
    sent = pod(app, annotations={"gpu-memory": "2000"}, schedulerName="kai-scheduler")

    assert env_of(plane.api.submit(sent, namespace(), dry_run=True).json()) == {}


ALLOCATION = "hami.io/vgpu-devices-to-allocate"


@pytest.fixture
def annotate(plane):
    """Sets an annotation on the Pod "p" as some user; None removes it."""

    def write(team, key, value, user, *flags):
        patch = json.dumps({"metadata": {"annotations": {key: value}}})
        identity = (f"--as={user}", "--as-group=system:masters")
        return plane.kubectl(
            "patch", "pod", "p", "-n", team, "--type=merge", "-p", patch, *identity, *flags, check=False
        )

    return write


def test_without_a_list_of_writers_an_allocation_only_warns(plane, namespace, annotate):
    team = namespace("strict")
    plane.api.create(gpu_pod(), team)

    written = annotate(team, ALLOCATION, "GPU-b,NVIDIA,81920,100:;", "tenant")

    assert (written.returncode, "isolation.allocationWriters" in written.stderr) == (0, True)


def test_with_a_list_only_its_writers_allocate(plane, namespace, webhook_with, annotate):
    webhook_with({"apiVersion": "gpu-warden.io/v1", "isolation": {"allocationWriters": ["hami-*"]}})
    team = namespace("strict")
    plane.api.create(gpu_pod(), team)

    scheduled = annotate(team, ALLOCATION, "GPU-a,NVIDIA,1000,0:;", "hami-scheduler")

    assert (scheduled.returncode, scheduled.stderr) == (0, "")
    assert annotate(team, "note", "x", "tenant").stderr == ""
    for value in ("GPU-b,NVIDIA,81920,100:;", None):
        for flags in ((), ("--subresource=status",)):
            refused = annotate(team, ALLOCATION, value, "tenant", *flags)
            assert (refused.returncode, "[allocation-annotation]" in refused.stderr) == (1, True)


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_a_device_annotation_cannot_come_through_the_status(plane, namespace, annotate, mode):
    team = namespace(mode)
    path = plane.api.path_of(plane.api.create(gpu_pod(), team))

    written = annotate(team, "cdi.k8s.io/x", "nvidia.com/gpu=all", "tenant", "--subresource=status")

    assert "[device-annotation]" in written.stderr
    assert "cdi.k8s.io/x" not in plane.api.get(path)["metadata"].get("annotations", {})

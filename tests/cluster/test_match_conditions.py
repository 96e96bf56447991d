"""Whatever /validate denies, the API server must have sent it through an entry that fails closed.

With the mutating configuration removed, /validate sees each Pod unrepaired, and the API server names
the entry in every denial. The Pods are made from the rules' own tables, so a new route shows here.
GPU_WARDEN_PODS sets their number.
"""

import os
import random
import re

import pytest

from tests.support.chart import GPU, PRIVILEGED, Release, change, debug, pod
from webhook.engine.catalog import RULES
from webhook.gpu import bypasses, names
from webhook.sandbox.processes import wait_until

PODS = int(os.environ.get("GPU_WARDEN_PODS", "600"))
# The policy at its harshest: in these namespaces every warning is a denial.
HARSH = {"harsh-enforce": "enforce", "harsh-strict": "strict"}
NAMESPACES = {"usual-enforce": "enforce", **HARSH}
POLICY = {
    "resources": [{"name": "example.com/card", "vendor": "nvidia"}],
    "severities": [{"rule": rule.id, "severity": "deny", "namespaces": list(HARSH)} for rule in RULES],
    "exemptions": [{"name": "tools", "namespaces": list(NAMESPACES), "images": ["tool"]}],
}

RESOURCES = [
    *names.KNOWN,
    *("example.com/card", "rdma/hca", "nvidia/gpu", "amd.com/cpx_nps4", "alpha.kubernetes.io/nvidia-gpu"),
    *("nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.6gb", "nvidia.com/1g.5gb", "mig/1g.5gb"),
    names.DRA_PREFIX + "gpu.nvidia.com",
]


def examples(name_set):
    return [*name_set.exact, *(prefix + "other" for prefix in name_set.prefixes)]


VARIABLES = [
    *list(bypasses.DEVICE_VARIABLES) * 5,
    *examples(bypasses.RUNTIME_VARIABLES),
    *("CUDA_VISIBLE_DEVICES", "HOME", *examples(bypasses.LIMIT_VARIABLES)[::3]),
]
ANNOTATIONS = [
    *examples(bypasses.DEVICE_ANNOTATIONS),
    *(*bypasses.KAI_AMOUNTS, bypasses.KAI_CONTAINER, "gpu-warden.io/config-files", "note"),
]
HOST_PATHS = [
    *(place.replace("*", "0") for place in bypasses.HOST_PATHS),
    *("/var/run/docker.sock", "/var/run/cdi", "/var/log", "/dev/shm"),
]
KAI_REFERENCE = {"valueFrom": {"configMapKeyRef": {"name": "shared-gpu", "key": "devices"}}}


def misspelt(rng, name):
    for _ in range(rng.choice([0, 1, 1, 2])):
        at = rng.randrange(len(name) - 1)
        first, second = name[at : at + 2]
        typed = rng.choice(
            [second, second + first, "x" + second, first.upper() + second, f"{first}-{second}"]
        )
        name = name[:at] + typed + name[at + 2 :]
    return name


def respelt_path(rng, path):
    """The path, a folder above it or a file in it, untidily written."""
    steps = [*path.split("/")[1:], "file"]
    steps = steps[: rng.choice([rng.randrange(len(steps) + 1), len(steps) - 1])]
    return (
        "".join(rng.choice(["/", "/", "//", "/./"]) + step for step in steps) + rng.choice(["", "/"]) or "/"
    )


def add_resource(rng, _, container):
    name, amount = misspelt(rng, rng.choice(RESOURCES)), rng.choice(["0", "1", "1", "2", "101", "3Gi"])
    side = "requests" if "kubernetes.io/" in name and rng.random() < 0.5 else "limits"
    container["resources"] = {side: {name: amount}}


def add_variable(rng, _, container):
    for _ in range(rng.choice([1, 2])):
        value = rng.choice([KAI_REFERENCE, *({"value": each} for each in ("all", "3", "", "void", "none"))])
        container.setdefault("env", []).append({"name": rng.choice(VARIABLES), **value})


def add_privilege(rng, _, container):
    capability = rng.choice(["SYS_ADMIN", "cap_sys_admin", "All", "NET_ADMIN", "IPC_LOCK"])
    container["securityContext"] = rng.choice([{"privileged": True}, {"capabilities": {"add": [capability]}}])


def add_mount(rng, _, container):
    folder = rng.choice(["/var/run/", "//var/./run//", "/tmp/../var/run/", "var/run/", "/opt/"])
    container["volumeMounts"] = [{"name": "data", "mountPath": f"{folder}nvidia-container-devices/all"}]


def add_words(rng, _, container):
    container[rng.choice(["command", "args"])] = [rng.choice(["\u2013gpu", "run \u2014fast", "--gpu=3", "é"])]
    container["envFrom"] = [{"secretRef": {"name": "settings"}}]


def add_annotation(rng, manifest, _):
    manifest["metadata"].setdefault("annotations", {})[rng.choice(ANNOTATIONS)] = rng.choice(["0.5", "app"])


def add_host_access(rng, manifest, _):
    if rng.random() < 0.1:
        manifest["spec"]["hostPID"] = True
    else:
        path = respelt_path(rng, rng.choice(HOST_PATHS))
        manifest["spec"]["volumes"] = [{"name": "data", "hostPath": {"path": path}}]


CONTAINER_TRAITS = [add_variable, add_variable, add_privilege, add_mount, add_words]
TRAITS = [*CONTAINER_TRAITS, *[add_resource] * 4, *[add_annotation, add_host_access] * 2]


def random_pod(rng, name="app", image="app:1"):
    """Mostly with one trait, as a second could hide a gap in the conditions for the first."""
    manifest = pod({"image": image}, {"volumes": [{"name": "data", "emptyDir": {}}]}, {"name": name})
    spec = manifest["spec"]
    other = {"name": "other", "image": image}
    kind, extra = rng.choice(
        [("containers", {}), ("initContainers", {}), ("initContainers", {"restartPolicy": "Always"})]
    )
    spec.setdefault(kind, []).append(other := other | extra)
    for trait in rng.choices(TRAITS, k=rng.choice([1, 1, 1, 2, 3])):
        trait(rng, manifest, rng.choice([spec["containers"][0], other]))
    return manifest


def random_update(rng, plane, namespace, stored):
    name, choice = stored["metadata"]["name"], rng.randrange(4)
    if choice == 0:
        container = {"image": rng.choice(["tool:1", "app:1"])}
        rng.choice(CONTAINER_TRAITS)(rng, stored, container)
        return container, debug(plane, namespace, name, container)
    if choice == 1:
        kind = rng.choice([kind for kind in ("containers", "initContainers") if kind in stored["spec"]])
        patch = {"spec": {kind: [{"name": rng.choice(stored["spec"][kind])["name"], "image": "app:2"}]}}
    else:
        present = list(stored["metadata"].get("annotations", ()))
        key = rng.choice(present if present and choice == 2 else ANNOTATIONS)
        patch = {"metadata": {"annotations": {key: rng.choice([None, "0.25", "other"])}}}
    return patch, change(plane, namespace, name, patch)


def denying_rules(response, *sent):
    """Empty unless /validate denied it."""
    assert "gpu-warden.io" not in response.message or response.status != 500, response.message
    entry = re.match(r'admission webhook "(\w+)\.\w+\.gpu-warden\.io" denied', response.message)
    if not entry:
        return set()
    assert entry[1] == "guarded", f"this would pass during an outage: {sent}\n{response.message}"
    return {rule.id for rule in RULES if f"[{rule.id}]" in response.message}


@pytest.fixture(scope="module")
def old_pods(plane):
    """Pods from before the webhook. Those that run the exempt image were rightly admitted."""
    rng = random.Random(1)
    kai = pod(
        {"env": [{"name": bypasses.VISIBLE_DEVICES, **KAI_REFERENCE}]},
        {"volumes": [{"name": "data", "emptyDir": {}}], "schedulerName": "kai-scheduler"},
        {"name": "kai", "annotations": {"gpu-fraction": "0.5"}},
    )
    stored = []
    for namespace, mode in NAMESPACES.items():
        plane.create_namespace(namespace, mode)
        manifests = [random_pod(rng, f"old-{n}", rng.choice(["tool:1", "app:1"])) for n in range(PODS // 12)]
        stored += [(namespace, each) for each in manifests if plane.api.submit(each, namespace).ok]
        stored += [(namespace, plane.api.create(kai, namespace))] * (PODS // 100)
    yield stored
    for namespace in NAMESPACES:
        plane.api.delete(f"/api/v1/namespaces/{namespace}/pods")


@pytest.fixture(scope="module", autouse=True)
def release(plane, old_pods):
    with Release(plane, {"policy": POLICY}) as release:
        release.start_replica()
        release.wait_until_serving()
        mutating, validating = release.configurations()
        policies = {
            entry["name"].partition(".")[0]: entry["failurePolicy"] for entry in validating["webhooks"]
        }
        assert policies["guarded"] == "Fail"
        plane.api.delete(plane.api.path_of(mutating))
        wait_until(
            lambda: not plane.api.submit(pod(GPU | PRIVILEGED), "usual-enforce", dry_run=True).ok,
            "Pods to arrive unrepaired",
        )
        yield release


def test_every_denied_pod_would_wait(plane):
    rng = random.Random(2)
    seen = set()

    for _ in range(PODS):
        manifest = random_pod(rng)
        namespace = rng.choice(["usual-enforce", "harsh-enforce", "harsh-enforce"])
        seen |= denying_rules(plane.api.submit(manifest, namespace, dry_run=True), namespace, manifest)

    assert seen >= {
        *("gpu-name", "hami-range", "privileged", "capabilities", "visible-devices", "runtime-variables"),
        *("device-annotation", "marker-mount", "host-path", "host-pid", "typographic-dash"),
    }


def test_every_denied_update_would_wait(plane, old_pods):
    rng = random.Random(3)
    seen = set()

    for _ in range(PODS):
        namespace, stored = rng.choice(old_pods)
        sent, response = random_update(rng, plane, namespace, stored)
        seen |= denying_rules(response, namespace, stored, sent)

    assert seen >= {"privileged", "visible-devices", "device-annotation", "marker-mount", "host-path"}

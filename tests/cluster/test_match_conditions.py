"""Whatever /validate would deny must wait while every replica is down.

Each request goes to an unlabelled twin of its namespace, which shows the object as a webhook would get it.
The engine judges that, and the real API server says whether the same request waits. The Pods are made from
the rules' own tables, so a new route shows here. GPU_WARDEN_PODS sets their number.
"""

import json
import os
import random
from functools import partial

import pytest

from tests.support.chart import Release, change, debug, plain_pod, waits, with_mark
from webhook.admission.engine.catalog import GUARDS, RULES, load_policy
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import review
from webhook.admission.rules.rule import Facts
from webhook.model.gpu import bypasses, names
from webhook.model.pod.annotations import CHANGES
from webhook.model.pod.finding import Severity
from webhook.model.policy.modes import Mode

PODS = int(os.environ.get("GPU_WARDEN_PODS", "250"))
NAMESPACES = {"some-enforce": Mode.ENFORCE, "some-strict": Mode.STRICT}
TWIN = "some-unlabelled"
USUAL = {
    "resources": [{"name": "example.com/card", "vendor": "nvidia"}],
    "isolation": {"allocationWriters": ["somebody-else"]},
    "exemptions": [{"name": "tools", "namespaces": list(NAMESPACES), "images": ["tool"]}],
}
# Every warning is a denial. gpu-wanted is the documented exception: no condition could know its signs.
HARSH = USUAL | {
    "severities": [
        {"rule": each, "severity": "warn" if each == "gpu-wanted" else "deny"}
        for each in sorted({rule.id for rule in RULES}, key="gpu-wanted".__ne__)
    ]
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
    *examples(bypasses.DEVICE_ANNOTATIONS | bypasses.ALLOCATION_ANNOTATIONS),
    "gpu-warden.io/config-file",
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
    manifest = plain_pod({"image": image}, {"volumes": [{"name": "data", "emptyDir": {}}]}, {"name": name})
    spec = manifest["spec"]
    other = {"name": "other", "image": image}
    kind, extra = rng.choice(
        [("containers", {}), ("initContainers", {}), ("initContainers", {"restartPolicy": "Always"})]
    )
    spec.setdefault(kind, []).append(other := other | extra)
    for trait in rng.choices(TRAITS, k=rng.choice([1, 1, 1, 2, 3])):
        trait(rng, manifest, rng.choice([spec["containers"][0], other]))
    return manifest


def random_update(rng, plane, stored):
    """What is sent, its subresource, and the function that sends it to a namespace."""
    name, choice = stored["metadata"]["name"], rng.randrange(4)
    if choice == 0:
        container = {"image": rng.choice(["tool:1", "app:1"])}
        rng.choice(CONTAINER_TRAITS)(rng, stored, container)
        return container, "ephemeralcontainers", lambda namespace: debug(plane, namespace, name, container)
    if choice == 1:
        kind = rng.choice([kind for kind in ("containers", "initContainers") if kind in stored["spec"]])
        patch = {"spec": {kind: [{"name": rng.choice(stored["spec"][kind])["name"], "image": "app:2"}]}}
    else:
        present = list(stored["metadata"].get("annotations", ()))
        key = rng.choice(present if present and choice == 2 else ANNOTATIONS)
        patch = {"metadata": {"annotations": {key: rng.choice([None, "0.25", "other"])}}}
    part = "" if choice == 1 else rng.choice(["", "status"])
    return patch, part, lambda namespace: change(plane, namespace, f"{name}/{part}".rstrip("/"), patch)


def findings(policy, namespace, sent, stored=None, sub_resource="", *, validating=True):
    """With `validating`, as if /mutate had answered and repaired nothing."""
    annotations = sent["metadata"].get("annotations", {}) | ({} if stored else {CHANGES: ""})
    marked = {**sent, "metadata": {**sent["metadata"], "annotations": annotations}}
    request = {
        "uid": "1",
        "operation": "UPDATE" if stored else "CREATE",
        "namespace": namespace,
        "subResource": sub_resource,
        "userInfo": {"username": "admin"},
        "object": marked,
        "oldObject": stored,
    }
    return review(Request(request), policy, Facts(), NAMESPACES[namespace], validating).findings


def rules_that(severity, found):
    return {each.rule for each in found if each.severity == severity}


@pytest.fixture(scope="module")
def old_pods(plane):
    """Pods from before the webhook. Those that run the exempt image were rightly admitted."""
    rng = random.Random(1)
    kai = plain_pod(
        {"env": [{"name": bypasses.VISIBLE_DEVICES, **KAI_REFERENCE}]},
        {"volumes": [{"name": "data", "emptyDir": {}}], "schedulerName": "kai-scheduler"},
        {"name": "kai", "annotations": {"gpu-fraction": "0.5"}},
    )
    others = [random_pod(rng, f"old-{n}", rng.choice(["tool:1", "app:1"])) for n in range(PODS // 8)]
    for namespace, mode in {**NAMESPACES, TWIN: None}.items():
        plane.create_namespace(namespace, mode)
        responses = [plane.api.submit(each, namespace) for each in (kai, *others)]
    yield [each.body for each in responses if each.ok] + [responses[0].json()] * (PODS // 100)
    for namespace in (*NAMESPACES, TWIN):
        plane.api.delete(f"/api/v1/namespaces/{namespace}/pods")


@pytest.fixture(scope="module", params=[USUAL, HARSH], ids=["usual", "harsh"])
def policy(request, plane, old_pods):
    """Installed, with no replica."""
    with Release(plane, {"policy": request.param}) as release:
        release.wait_until_blocking()
        yield load_policy(str(release.policy_file))


@pytest.fixture(scope="module")
def new_pods(plane, old_pods):
    """Each as written, and as the API server fills it in."""
    rng = random.Random(2)
    manifests = [random_pod(rng) for _ in range(PODS)]
    responses = [plane.api.submit(each, TWIN, dry_run=True) for each in manifests]
    return [(sent, each.body) for sent, each in zip(manifests, responses, strict=True) if each.ok]


def test_a_pod_that_needs_a_denial_or_a_repair_waits(plane, policy, new_pods):
    seen, passed = set(), 0

    for manifest, filled in new_pods:
        judged = partial(findings, policy, "some-enforce", filled)
        denials = rules_that(Severity.DENY, judged())
        # The void is the documented gap of enforce.
        repairs = rules_that(Severity.FIX, judged(validating=False)) - {"image-visible-devices"}
        if not waits(plane.api.submit(manifest, "some-enforce", dry_run=True)):
            assert not denials | repairs, f"this would pass during an outage: {manifest}"
            passed += 1
        seen |= denials

    assert passed > PODS / 20
    assert seen >= {"gpu-name", "visible-devices", "runtime-variables", "device-annotation", "marker-mount"}


def only_loses_gpus(finding):
    """A device variable with a harmless value, on a container that has a grant."""
    return finding.rule == "visible-devices" and all(
        variable.get("value") in bypasses.DEVICE_VARIABLES[variable["name"]]
        for variable in finding.container.env
        if variable["name"] in bypasses.DEVICE_VARIABLES
    )


@pytest.mark.parametrize("policy", [USUAL], indirect=True, ids=["usual"])
def test_a_forged_mark_opens_no_route(plane, policy, new_pods):
    seen = set()

    for manifest, filled in new_pods:
        found = [each for each in findings(policy, "some-enforce", filled) if not only_loses_gpus(each)]
        if guards := rules_that(Severity.DENY, found) & GUARDS:
            forged = with_mark(plane, "some-enforce", manifest)
            assert waits(forged), f"{guards} would pass during an outage: {manifest}"
        seen |= guards

    assert seen >= {"visible-devices", "runtime-variables", "device-annotation", "marker-mount"}


def test_an_update_that_needs_a_denial_waits(plane, policy, old_pods):
    rng = random.Random(3)
    seen = set()

    for _ in range(PODS):
        stored = rng.choice(old_pods)
        sent, part, send_to = random_update(rng, plane, stored)
        if not (response := send_to(TWIN)).ok:
            continue
        for namespace in NAMESPACES:
            if denials := rules_that(Severity.DENY, findings(policy, namespace, response.body, stored, part)):
                assert waits(send_to(namespace)), f"{denials} would pass: {json.dumps([part, sent, stored])}"
            seen |= {(rule, part == "status") for rule in denials}

    assert {rule for rule, _ in seen} >= {"privileged", "visible-devices", "marker-mount"}
    assert seen >= {
        ("device-annotation", True),
        ("allocation-annotation", True),
        ("allocation-annotation", False),
    }

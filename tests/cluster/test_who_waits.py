"""Who waits, as docs/operations.md says, with the chart installed and every replica down."""

import json

import pytest

from tests.support.chart import GPU, PRIVILEGED, Release, change, debug, plain_pod, waits, with_mark
from webhook.model.policy.modes import MODE_LABEL

# By label value. One that is no mode means enforce.
NAMESPACES = {"warn": "down-warn", "enforce": "down-enforce", "strcit": "down-typo", "strict": "down-strict"}
NOWHERE = set()
IN_STRICT = {"strict"}
IN_BOTH = {"enforce", "strcit", "strict"}
VALUES = {
    "policy": {
        "resources": [{"name": "example.com/card", "vendor": "nvidia"}],
        "isolation": {"allocationWriters": ["system:serviceaccount:hami:*", "gpu.plugins"]},
    },
    "webhooks": {"excludeNamespaces": ["down-excluded"]},
}


def limits(name, amount="1"):
    return {"resources": {"limits": {name: amount}}}


def env(name, value):
    return {"env": [{"name": name, "value": value}]}


def host_path(path):
    return plain_pod(spec={"volumes": [{"name": "host", "hostPath": {"path": path}}]})


def annotated(key):
    return {"annotations": {key: "1"}}


MARKER = {"volumeMounts": [{"name": "marker", "mountPath": "/var/run/nvidia-container-devices/all"}]}
ALLOCATION = "hami.io/vgpu-devices-to-allocate"
NEW_PODS = {
    "a GPU": (plain_pod(GPU), IN_BOTH),
    "a GPU in an init container": (
        plain_pod(spec={"initContainers": [{"name": "first", "image": "app:1", **GPU}]}),
        IN_BOTH,
    ),
    "MIG": (plain_pod(limits("nvidia.com/mig-1g.5gb")), IN_BOTH),
    "HAMi's memory alone": (plain_pod(limits("nvidia.com/gpumem", "3000")), IN_BOTH),
    "an AMD partition": (plain_pod(limits("amd.com/cpx_nps4")), IN_BOTH),
    "a misspelt GPU": (plain_pod(limits("nvidia.com/GPU")), IN_BOTH),
    "a name from the policy": (plain_pod(limits("example.com/card")), IN_BOTH),
    "KAI's fraction": (plain_pod(metadata=annotated("gpu-fraction")), IN_BOTH),
    "privileged": (plain_pod(PRIVILEGED), IN_BOTH),
    "SYS_ADMIN": (plain_pod({"securityContext": {"capabilities": {"add": ["sys_admin"]}}}), IN_BOTH),
    "all devices by env": (plain_pod(env("NVIDIA_VISIBLE_DEVICES", "all")), IN_BOTH),
    "AMD's variable": (plain_pod(env("AMD_VISIBLE_DEVICES", "all")), IN_BOTH),
    "HAMi's limits lifted": (plain_pod(env("CUDA_DISABLE_CONTROL", "true")), IN_BOTH),
    "an allocation": (plain_pod(metadata=annotated(ALLOCATION)), IN_BOTH),
    "a CDI annotation": (plain_pod(metadata=annotated("cdi.k8s.io/gpu")), IN_BOTH),
    "a marker mount": (plain_pod(MARKER, {"volumes": [{"name": "marker", "emptyDir": {}}]}), IN_BOTH),
    "the node's /dev": (host_path("/dev"), IN_BOTH),
    "hostPID": (plain_pod(spec={"hostPID": True}), IN_BOTH),
    "a mirror Pod's annotation": (
        plain_pod(GPU, {"nodeName": "node"}, annotated("kubernetes.io/config.mirror")),
        IN_BOTH,
    ),
    "nothing": (plain_pod(), IN_STRICT),
    "no GPUs": (plain_pod(limits("nvidia.com/gpu", "0")), IN_STRICT),
    "another device": (plain_pod(limits("rdma/hca_shared_devices_a")), IN_STRICT),
    "no devices by env": (plain_pod(env("NVIDIA_VISIBLE_DEVICES", "none")), IN_STRICT),
    "another NVIDIA variable": (plain_pod(env("NVIDIA_DRIVER_CAPABILITIES", "all")), IN_STRICT),
    "envFrom": (plain_pod({"envFrom": [{"configMapRef": {"name": "settings"}}]}), IN_STRICT),
    "NET_ADMIN": (plain_pod({"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}), IN_STRICT),
    "the node's logs": (host_path("/var/log"), IN_STRICT),
    "shared memory": (host_path("/dev/shm"), IN_STRICT),
    "2,000 variables": (
        plain_pod({"env": [{"name": f"NVIDIA_{n}", "value": "1"} for n in range(2000)]}),
        IN_STRICT,
    ),
}

TOLERATIONS = [{"effect": "NoExecute", "operator": "Exists"}, {"key": "spot", "operator": "Exists"}]
OLD_PODS = [
    plain_pod(
        GPU | PRIVILEGED,
        {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}], "tolerations": TOLERATIONS[:1]},
        {"name": "gpu", "finalizers": ["example.com/keep"], **annotated("cdi.k8s.io/old")},
    ),
    plain_pod(GPU, metadata={"name": "honest"}),
    plain_pod(metadata={"name": "plain"}),
]
NEW_IMAGE = {"spec": {"containers": [{"name": "app", "image": "app:2"}]}}
RELEASED = {"schedulingGates": None, "nodeSelector": {"pool": "a"}, "tolerations": TOLERATIONS}
UPDATES = {
    "a label": ("gpu", {"metadata": {"labels": {"team": "video"}}}, NOWHERE),
    "an annotation": ("gpu", {"metadata": annotated("example.com/note")}, NOWHERE),
    "a finalizer removed": ("gpu", {"metadata": {"finalizers": None}}, NOWHERE),
    "a device annotation removed": ("gpu", {"metadata": {"annotations": None}}, NOWHERE),
    "a queue's release": ("gpu", {"spec": RELEASED}, NOWHERE),
    "the status": ("gpu/status", {"status": {"message": "running"}}, NOWHERE),
    "a device annotation": ("plain", {"metadata": annotated("cdi.k8s.io/gpu")}, IN_BOTH),
    "a device annotation, by status": ("plain/status", {"metadata": annotated("cdi.k8s.io/gpu")}, IN_BOTH),
    "another annotation, by status": ("gpu/status", {"metadata": annotated("example.com/note")}, NOWHERE),
    "an allocation": ("honest", {"metadata": annotated(ALLOCATION)}, IN_STRICT),
    "an allocation, by status": ("honest/status", {"metadata": annotated(ALLOCATION)}, IN_STRICT),
    "KAI's annotation": ("plain", {"metadata": annotated("gpu-memory")}, IN_BOTH),
    "a GPU Pod's image": ("gpu", NEW_IMAGE, IN_BOTH),
    "a plain Pod's image": ("plain", NEW_IMAGE, IN_STRICT),
}


@pytest.fixture(scope="module", autouse=True)
def release(plane):
    for mode, name in NAMESPACES.items():
        plane.create_namespace(name, mode)
        for old in OLD_PODS:
            plane.api.apply(old, name)
    with Release(plane, VALUES) as release:
        release.wait_until_blocking()
        yield release
    for name in NAMESPACES.values():
        plane.api.patch(f"/api/v1/namespaces/{name}/pods/gpu", {"metadata": {"finalizers": None}})
        plane.api.delete(f"/api/v1/namespaces/{name}/pods")


def where_it_waits(attempt):
    return {mode for mode, namespace in NAMESPACES.items() if waits(attempt(namespace))}


@pytest.mark.parametrize(("manifest", "modes"), NEW_PODS.values(), ids=NEW_PODS)
def test_a_new_pod_with(plane, manifest, modes):
    assert where_it_waits(lambda namespace: plane.api.submit(manifest, namespace, dry_run=True)) == modes


@pytest.mark.parametrize("value", ["Strict", "STRICT"])
def test_another_spelling_of_strict(plane, namespace, value):
    assert waits(plane.api.submit(plain_pod(), namespace(value), dry_run=True))


@pytest.mark.parametrize(
    ("container", "modes"),
    [(GPU, IN_STRICT), (GPU | PRIVILEGED, IN_BOTH), (GPU | env("NVIDIA_VISIBLE_DEVICES", "void"), IN_BOTH)],
)
def test_a_copy_of_a_marked_pod(plane, container, modes):
    assert where_it_waits(lambda namespace: with_mark(plane, namespace, plain_pod(container))) == modes


def test_a_new_pod_with_a_claim(plane):
    if not plane.api.answers("/apis/resource.k8s.io"):
        pytest.skip("this Kubernetes drops resourceClaims")
    claims = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
    manifest = plain_pod({"resources": {"claims": [{"name": "gpu"}]}}, claims)

    assert where_it_waits(lambda namespace: plane.api.submit(manifest, namespace, dry_run=True)) == IN_BOTH


@pytest.mark.parametrize(("name", "patch", "modes"), UPDATES.values(), ids=UPDATES)
def test_an_update_of(plane, name, patch, modes):
    assert where_it_waits(lambda namespace: change(plane, namespace, name, patch)) == modes


@pytest.mark.parametrize(
    ("user", "group", "expected"),
    [
        ("system:node:node", "system:nodes", False),
        ("system:serviceaccount:hami:scheduler", "other", False),
        ("plugin", "gpu.plugins", False),
        ("system:serviceaccount:hami-2:scheduler", "gpu-plugins", True),
    ],
)
@pytest.mark.parametrize("part", [[], ["--subresource=status"]], ids=["pod", "status"])
def test_an_allocation_by(plane, user, group, expected, part):
    patch = json.dumps({"metadata": {"annotations": {ALLOCATION: "1", "cdi.k8s.io/gpu": "1"}}})
    who = [f"--as={user}", f"--as-group={group}", "--as-group=system:masters"]

    result = plane.kubectl(
        *("patch", "pod/honest", "--namespace=down-strict", "--dry-run=server", "-p", patch, *who, *part),
        check=False,
    )

    assert (result.returncode != 0, "connection refused" in result.stderr) == (expected, expected)


def test_a_mistyped_label_can_be_set(plane):
    for value in ("enfroce", "warn"):
        labelled = plane.api.patch(
            "/api/v1/namespaces/down-warn", {"metadata": {"labels": {MODE_LABEL: value}}}
        )

        assert labelled["metadata"]["labels"][MODE_LABEL] == value


@pytest.mark.parametrize(("container", "modes"), [({}, IN_STRICT), (PRIVILEGED, IN_BOTH)])
def test_a_debug_container(plane, container, modes):
    assert where_it_waits(lambda namespace: debug(plane, namespace, "honest", container)) == modes


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("DELETE", "gpu", None),
        ("POST", "honest/eviction", {"apiVersion": "policy/v1", "kind": "Eviction"}),
        ("POST", "honest/binding", {"apiVersion": "v1", "kind": "Binding", "target": {"name": "node"}}),
    ],
)
def test_deletion_eviction_and_scheduling(plane, method, path, body):
    def attempt(namespace):
        url = f"/api/v1/namespaces/{namespace}/pods/{path}?dryRun=All"
        return plane.api.request(method, url, body and {**body, "metadata": {"name": "honest"}})

    assert where_it_waits(attempt) == NOWHERE


@pytest.mark.parametrize("namespace", NAMESPACES.values())
def test_workloads_go_through(plane, namespace):
    labels = {"app": "video"}
    template = {"metadata": {"labels": labels}, "spec": plain_pod(GPU | PRIVILEGED)["spec"]}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "video"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }
    path = plane.api.path_of(deployment, namespace)

    plane.api.create(deployment, namespace)
    plane.api.patch(f"{path}/scale", {"spec": {"replicas": 3}})
    changed = plane.api.patch(path, {"spec": {"template": NEW_IMAGE}})
    plane.api.delete(path)

    assert changed["spec"]["replicas"] == 3


@pytest.mark.parametrize(
    ("namespace", "mode"),
    [
        ("kube-system", "strict"),
        ("gpu-warden", "strict"),
        ("down-excluded", "strict"),
        ("down-unlabelled", None),
        *(("down-off", value) for value in ("off", "False", "DISABLED", "Warn")),
    ],
)
def test_a_skipped_namespace_never_waits(plane, namespace, mode):
    plane.create_namespace(namespace, mode)
    try:
        assert not waits(plane.api.submit(plain_pod(GPU | PRIVILEGED), namespace, dry_run=True))
    finally:
        plane.api.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": {MODE_LABEL: None}}})


def test_a_kubelets_mirror_pod_never_waits(plane):
    mirror = NEW_PODS["a mirror Pod's annotation"][0]
    as_kubelet = ["--as=system:node:node", "--as-group=system:nodes", "--dry-run=server", "--output=name"]

    for namespace in NAMESPACES.values():
        created = plane.kubectl("create", "-f-", f"--namespace={namespace}", *as_kubelet, stdin=mirror)
        assert created.stdout == "pod/app\n"

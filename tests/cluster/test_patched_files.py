"""From the Pod that a real API server stored, through its init commands, to the file that the app reads."""

import hashlib

import pytest

from tests.support.indices.running import Node, app, pod, write_tree

pytestmark = pytest.mark.usefixtures("webhook")

CONFIG = {"config": {"configMap": {"name": "config"}}}
CLAIM = {"data": {"persistentVolumeClaim": {"claimName": "data"}}}


def deepstream(index, more=""):
    return f"[primary-gie]\ngpu-id={index}\nmodel-engine-file=net_gpu1.engine\n{more}"


def checksums(root):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in root.rglob("*") if path.is_file()}


def config_map(data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config"}, "data": data}


def test_a_config_map(plane, namespace, tmp_path):
    ns = namespace()
    data = {"app.txt": deepstream(1, "config-file=gie.txt\n"), "gie.txt": deepstream(1), "labels": "car\n"}
    original = plane.api.create(config_map(data), ns)
    stored = plane.api.create(pod(app(mounts={"/etc/app": "config"}), volumes=CONFIG), ns)
    node = Node(tmp_path, stored, {"config": data})
    before = checksums(node.volumes["config"])

    assert node.start() is None

    assert node.read("/etc/app/app.txt") == deepstream(0, "config-file=gie.txt\n")
    assert (node.read("/etc/app/gie.txt"), node.read("/etc/app/labels")) == (deepstream(0), "car\n")
    assert checksums(node.volumes["config"]) == before
    assert plane.api.get(plane.api.path_of(original, ns)) == original


def test_two_pods_share_a_claim_and_get_their_own_copies(plane, namespace, tmp_path):
    ns = namespace()
    models = {f"{name}/config.pbtxt": f"instance_group {{ gpus: {n} }}" for name, n in (("a", 6), ("b", 7))}
    claim = write_tree(tmp_path / "claim", models)
    before = checksums(claim)
    seen = {}

    for gpus in (1, 2):
        listed = ",".join(f"/models/{name}" for name in models)
        manifest = pod(app(gpus, mounts={"/models": "data"}), volumes=CLAIM, listed=listed, name=f"on-{gpus}")
        node = Node(tmp_path / str(gpus), plane.api.create(manifest, ns), claims={"data": claim})
        assert node.start() is None
        seen[gpus] = [node.read(f"/models/{name}")[-3] for name in models]
        assert node.path("/models/a/1/model.plan") == claim / "a/1/model.plan"

    assert seen == {1: ["0", "0"], 2: ["0", "1"]}
    assert checksums(claim) == before


def test_a_file_in_the_image(plane, namespace, tmp_path):
    image = write_tree(tmp_path / "image", {"opt/app/app.txt": deepstream(3)})
    before = checksums(image)
    node = Node(tmp_path, plane.api.create(pod(app(), listed="/opt/app/app.txt"), namespace()), image=image)

    assert node.start() is None

    assert node.read("/opt/app/app.txt") == deepstream(0)
    assert checksums(image) == before


def everything(**fields):
    container = app(
        2,
        env={"GPU_ID": "2", "MAIN_GPU": {"configMapKeyRef": {"name": "config", "key": "card"}}},
        envFrom=[{"configMapRef": {"name": "config"}, "prefix": "APP_"}],
        args=["--gpu-ids", "1", "2"],
        mounts={"/etc/app": "config", "/data": "data"},
        **fields,
    )
    return pod(container, volumes=CONFIG | CLAIM, listed="/data/a.txt,/opt/b.txt")


EVERYTHING = config_map({"a.txt": deepstream(1), "card": "2", "DEVICE": "cuda:2"})


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_a_second_pass_over_the_stored_pod_changes_nothing(plane, namespace, mode):
    ns = namespace(mode)
    plane.api.create(EVERYTHING, ns)
    stored = plane.api.create(everything(), ns)
    again = {**stored, "metadata": {"name": "again", "annotations": stored["metadata"]["annotations"]}}

    response = plane.api.submit(again, ns, dry_run=True)

    assert "--map=1=0,2=1" in stored["spec"]["initContainers"][-1]["args"]
    assert response.body["spec"] == stored["spec"]
    assert not any("[gpu-indices]" in warning for warning in response.warnings)


@pytest.mark.parametrize("flags", [(), ("--server-side",)])
def test_the_same_file_can_be_applied_twice(plane, namespace, flags):
    ns = namespace()
    plane.api.create(EVERYTHING, ns)
    specs = []

    for _ in range(2):
        plane.kubectl("apply", "-n", ns, "-f", "-", *flags, stdin=everything())
        specs.append(plane.api.get(f"/api/v1/namespaces/{ns}/pods/pod")["spec"])

    assert specs[0] == specs[1]


@pytest.mark.parametrize(("cpu_request", "qos"), [("1", "Guaranteed"), ("500m", "Burstable")])
def test_the_steps_pass_a_quota_a_limit_range_and_restricted(plane, namespace, cpu_request, qos):
    ns = namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    hard = {"requests.cpu": cpu_request, "limits.cpu": "1", "limits.memory": "1Gi"}
    bounds = {
        "type": "Container",
        "min": {"cpu": "500m", "memory": "1Gi"},
        "maxLimitRequestRatio": {"cpu": "2"},
    }
    for kind, spec in (("ResourceQuota", {"hard": hard}), ("LimitRange", {"limits": [bounds]})):
        plane.api.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}, ns)
    # The quota controller would fill this in.
    status = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
    plane.api.patch(f"/api/v1/namespaces/{ns}/resourcequotas/a/status", status)
    plane.api.create(EVERYTHING, ns)
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    resources = {
        "limits": {"nvidia.com/gpu": 2, "cpu": "1", "memory": "1Gi"},
        "requests": {"cpu": cpu_request},
    }

    stored = plane.api.create(everything(securityContext=security, resources=resources), ns)

    assert len(stored["spec"]["initContainers"]) == 2
    assert stored["status"]["qosClass"] == qos
    assert plane.api.get(f"/api/v1/namespaces/{ns}/resourcequotas/a")["status"]["used"] == hard


@pytest.mark.parametrize("bound", ["default", "max"])
def test_a_limit_range_gives_the_steps_none_of_its_devices(plane, namespace, bound):
    ns = namespace()
    limits = [{"type": "Container", bound: {"nvidia.com/gpu": "4", "example.com/nic": "2"}}]
    plane.api.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": {"limits": limits}}, ns
    )

    stored = plane.api.create(pod(app(1), listed="/opt/a.txt"), ns)["spec"]

    assert stored["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "1", "example.com/nic": "2"}
    nothing = {"nvidia.com/gpu": "0", "example.com/nic": "0"}
    assert [each["resources"] for each in stored["initContainers"]] == [
        {"limits": nothing, "requests": nothing}
    ] * 2


WHOLE = {"nvidia.com/gpu": "2", "cpu": "2", "memory": "1Gi"}


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize(
    ("bounds", "own"),
    [
        ({"min": {"cpu": "2"}}, {"nvidia.com/gpu": "0"}),
        ({"min": {"cpu": "1999m"}}, {"nvidia.com/gpu": "0", "cpu": "1999m"}),
        ({"min": {"nvidia.com/gpu": "1"}, "max": {"nvidia.com/gpu": "4"}}, {"cpu": "1999m"}),
        ({"maxLimitRequestRatio": {"nvidia.com/gpu": "1"}}, {"cpu": "1999m"}),
    ],
)
def test_the_steps_meet_a_limit_range_that_the_app_meets(plane, namespace, webhook, bounds, own, mode):
    ns = namespace(mode)
    plane.api.create(EVERYTHING, ns)
    sent = everything(resources={"limits": WHOLE})
    unbounded = plane.api.submit(sent, ns, dry_run=True)
    limits = [{"type": "Container", **bounds}]
    plane.api.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": {"limits": limits}}, ns
    )
    webhook.wait_for_nodes()  # which takes two new views of the cluster

    response = plane.api.submit(sent, ns)

    steps = response.json()["spec"]["initContainers"]
    assert [each["resources"] for each in steps] == [{"limits": WHOLE | own, "requests": WHOLE | own}] * 2
    assert [each["args"] for each in steps] == [
        each["args"] for each in unbounded.body["spec"]["initContainers"]
    ]
    assert response.warnings == unbounded.warnings
    for each in steps:
        assert ({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in each.get("env", ())) == (
            "nvidia.com/gpu" in own
        )


def test_a_windows_pod_is_admitted_and_told_of_its_files(plane, namespace):
    ns = namespace()
    plane.api.create(config_map({"a.txt": deepstream(1)}), ns)
    container = app(mounts={"C:\\app": "config"}, args=["--gpu-id=1"])
    manifest = pod(container, volumes=CONFIG, listed="C:\\data\\b.txt", os={"name": "windows"})

    response = plane.api.submit(manifest, ns)

    assert "initContainers" not in response.body["spec"]
    assert response.body["spec"]["containers"][0]["args"] == ["--gpu-id=0"]
    assert sum("does not run on Windows" in warning for warning in response.warnings) == 2


def test_a_best_effort_pod_stays_so(plane, namespace):
    assert (
        plane.api.create(pod(app(), listed="/opt/a.txt"), namespace())["status"]["qosClass"] == "BestEffort"
    )


def test_a_config_map_that_does_not_exist_yet(plane, namespace):
    response = plane.api.submit(pod(app(mounts={"/etc/app": "config"}), volumes=CONFIG), namespace())

    assert "initContainers" not in response.body["spec"]
    assert any('ConfigMap "config" does not exist yet' in warning for warning in response.warnings)

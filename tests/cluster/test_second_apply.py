"""A Pod's spec cannot change, so a second apply works only if our changes are made again."""

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, container, gpu_pod, pod

POLICY = """
apiVersion: gpu-warden.io/v1
inject: {nodeSelector: {pool: gpu}, tolerations: [{key: sku, operator: Exists}]}
"""
SETTINGS = {"app.txt": "[source0]\ngpu-id=1\n", "GPU_ID": "1"}
BY_REFERENCE = {"name": "GPU_ID", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "GPU_ID"}}}
MOUNT = {"volumeMounts": [{"name": "v", "mountPath": "/etc/app"}]}
PODS = {
    "privileged": gpu_pod(securityContext=PRIVILEGED),
    "only-variable": gpu_pod(env={NVD: "all"}),
    "env": pod(
        container(limits=GPU, env={"A": "1", NVD: "all", "CUDA_VISIBLE_DEVICES": "2", "Z": "2"}),
        container("logs", env={NVD: "0", "NVIDIA_IMEX_CHANNELS": "1", "Z": "2"}),
        container("quiet", env={"A": "1"}),
    ),
    "command": gpu_pod(command=["sh", "-c", "run --device cuda:3"], args=["--gpu-id=3"]),
    "handlers": gpu_pod(
        args=["--device", "cuda:3"],
        livenessProbe={"exec": {"command": ["nvidia-smi", "-i", "3"]}},
        lifecycle={"preStop": {"exec": {"command": ["sh", "-c", "drain --gpu-id 3"]}}},
    ),
    "reader": gpu_pod(
        env={NVD: "2"},
        command=["sh", "-c", f"serve --gpu-id ${NVD}"],
        readinessProbe={"exec": {"command": ["nvidia-smi", "-i", f"$({NVD})"]}},
    ),
    "placement": pod(container(limits=GPU), nodeSelector={"zone": "a"}, tolerations=[{"key": "mine"}]),
    "reference": gpu_pod(env=[BY_REFERENCE]),
    "files": pod(
        container(limits=GPU, **MOUNT),
        initContainers=[container("warm", GPU, securityContext=PRIVILEGED, **MOUNT)],
        volumes=[{"name": "v", "configMap": {"name": "settings"}}],
    ),
}


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize("side", ["--server-side=false", "--server-side"])
def test_the_same_file_applies_twice(plane, webhook_with, namespace, side, mode):
    webhook_with(POLICY)
    team = namespace(mode)
    plane.api.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": SETTINGS}, team
    )
    items = [each | {"metadata": {"name": name}} for name, each in PODS.items()]

    def apply():
        plane.kubectl(
            "apply", side, "-n", team, "-f", "-", stdin={"apiVersion": "v1", "kind": "List", "items": items}
        )
        return plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"]

    first = apply()
    plane.api.delete(f"/api/v1/namespaces/{team}/configmaps/settings")
    second = apply()

    assert all("gpu-warden.io/replaced" in each["metadata"]["annotations"] for each in first)
    assert [each["spec"] for each in second] == [each["spec"] for each in first]
    apps = {each["metadata"]["name"]: each["spec"]["containers"][0] for each in second}
    assert apps["handlers"]["livenessProbe"]["exec"]["command"] == ["nvidia-smi", "-i", "0"]
    assert apps["reader"]["command"][2] == "serve --gpu-id 0"


def test_a_real_edit_is_neither_hidden_nor_reverted(plane, webhook, namespace):
    team = namespace()

    def apply(rate, image):
        sent = gpu_pod(args=["--gpu-id=3", f"--rate={rate}"], image=image, securityContext=PRIVILEGED)
        return plane.kubectl("apply", "-n", team, "-f", "-", stdin=sent, check=False)

    apply(1, "app:1")

    assert "pod updates may not change fields" in apply(2, "app:1").stderr
    assert apply(1, "app:2").returncode == 0
    assert plane.api.get(f"/api/v1/namespaces/{team}/pods/p")["spec"]["containers"][0]["image"] == "app:2"

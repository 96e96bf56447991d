"""The demo's broken node: a device plugin, and what a kubelet would report of it after a driver upgrade."""

from webhook.tools.demo.control_plane import ControlPlane
from webhook.tools.demo.processes import wait_until

_NODE, _NAMESPACE = "t4-node", "gpu-operator"
_LABELS = {"app": "nvidia-device-plugin-daemonset"}
_CONTAINER = {"name": "nvidia-device-plugin", "image": "registry.example/k8s-device-plugin:1"}
_ERROR = "nvidia-container-cli: initialization error: nvml error: driver/library version mismatch"


def add_failing_plugin(plane: ControlPlane) -> None:
    plane.create_namespace(_NAMESPACE)
    spec = {"nodeSelector": {"kubernetes.io/hostname": _NODE}, "containers": [_CONTAINER]}
    daemon_set = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "nvidia-device-plugin"},
        "spec": {
            "selector": {"matchLabels": _LABELS},
            "template": {"metadata": {"labels": _LABELS}, "spec": spec},
        },
    }
    plane.api.create(daemon_set, _NAMESPACE)
    path = f"/api/v1/namespaces/{_NAMESPACE}/pods"
    placed = wait_until(
        lambda: plane.api.get(f"{path}?fieldSelector=spec.nodeName={_NODE}")["items"], "a plugin"
    )
    state = {
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 128, "reason": "StartError", "message": _ERROR}},
    }
    status = {"phase": "Running", "containerStatuses": [_CONTAINER | state]}
    plane.api.patch(f"{path}/{placed[0]['metadata']['name']}/status", {"status": status})

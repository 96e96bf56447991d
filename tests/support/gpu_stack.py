"""Nodes with the Pods of a GPU stack, in the states that a kubelet would report."""

from tests.support import builders

GPU = "nvidia.com/gpu"
# The DaemonSet, its init container and its container.
PARTS = {
    "driver": ("nvidia-driver-daemonset", "k8s-driver-manager", "nvidia-driver-ctr"),
    "toolkit": ("nvidia-container-toolkit-daemonset", "driver-validation", "nvidia-container-toolkit-ctr"),
    "mig": ("nvidia-mig-manager", "toolkit-validation", "nvidia-mig-manager"),
    "plugin": ("nvidia-device-plugin-daemonset", "toolkit-validation", "nvidia-device-plugin"),
    "validator": ("nvidia-operator-validator", "toolkit-validation", "nvidia-operator-validator"),
    "hami": ("hami-device-plugin", "setup", "device-plugin"),
    "gke": ("nvidia-gpu-device-plugin-small-cos", "nvidia-driver-installer", "nvidia-gpu-device-plugin"),
    "amd": ("amdgpu-device-plugin-daemonset", "setup", "amdgpu-dp-cntr"),
    "intel": ("intel-gpu-plugin", "setup", "intel-gpu-plugin"),
}
_RUNNING = {"state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}}}
_DONE = {"state": {"terminated": {"exitCode": 0}}, "ready": True}
_NOT_YET = {"state": {"waiting": {"reason": "PodInitializing"}}}
_CRASHING = {
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1}},
    "restartCount": 7,
}
# The phase, and the states of the init container and the container.
_STATES = {
    "runs": ("Running", _DONE, _RUNNING | {"ready": True}),
    "crashes": ("Running", _DONE, _CRASHING),
    "init crashes": ("Pending", _CRASHING, _NOT_YET),
    "init waits": ("Pending", _RUNNING, _NOT_YET),
    "no sandbox": ("Pending", _NOT_YET, _NOT_YET),
}


def gpu_node(name, capacity=None, allocatable=None, labels=None):
    built = builders.node(name, labels, {} if capacity is None else {GPU: str(capacity)})
    if allocatable is not None:
        built["status"]["allocatable"] = built["status"]["capacity"] | {GPU: str(allocatable)}
    return built


def place(plane, kubelet, manifest, namespace, state="runs", said=""):
    """Creates a Pod that has a node. What is `said` goes to its log, or to an Event if nothing has run."""
    pod = plane.api.create(manifest, namespace)
    name, spec = pod["metadata"]["name"], pod["spec"]
    phase, init, main = _STATES["crashes" if state == "cannot start" else state]
    if state == "cannot start":
        main = main | {
            "lastState": {"terminated": {"exitCode": 128, "reason": "StartError", "message": said}}
        }
    elif state == "no sandbox":
        add_event(plane, pod, "FailedCreatePodSandBox", said)
    else:
        speaker = spec["initContainers" if "init" in state else "containers"][0]["name"]
        kubelet.logs[name, speaker, "crashes" in state] = said

    def statuses(key, fields):
        return [{"name": each["name"], "image": each["image"], **fields} for each in spec.get(key, ())]

    status = {
        "phase": phase,
        "conditions": [{"type": "Ready", "status": str(state == "runs")}],
        "initContainerStatuses": statuses("initContainers", init),
        "containerStatuses": statuses("containers", main),
    }
    return plane.api.patch(f"{plane.api.path_of(pod)}/status", {"status": status})


def stack_pod(part, node):
    owner, init, main = PARTS[part]
    reference = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "name": owner,
        "uid": owner,
        "controller": True,
    }
    return builders.pod(
        builders.container(main),
        name=f"{part}-{node}",
        metadata={"ownerReferences": [reference]},
        initContainers=[builders.container(init)],
        nodeName=node,
    )


def add_event(plane, pod, reason, message, **fields):
    about = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}}
    event = {"involvedObject": about, "type": "Warning", "reason": reason, "message": message, **fields}
    metadata = {"generateName": "event-"}
    plane.api.create({"apiVersion": "v1", "kind": "Event", "metadata": metadata, **event}, about["namespace"])

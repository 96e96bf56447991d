"""Every way to a GPU that was not granted, each beside a harmless twin."""

from typing import NamedTuple

from tests.support.builders import GPU, NVD, PRIVILEGED, container, gpu_pod, pod

HAMI = {**GPU, "nvidia.com/gpumem": "3000"}
# The ConfigMaps that the routes refer to.
CONFIG_MAPS = {"devices": {NVD: "all"}, "tail": {"VISIBLE_DEVICES": "all"}, "plain": {"LOG": "debug"}}


class Route(NamedTuple):
    rule: str
    enforce: str
    strict: str
    pod: dict
    twin: dict


def _adding(*capabilities):
    return gpu_pod(securityContext={"capabilities": {"add": list(capabilities)}})


def _annotated(key):
    return pod(container(limits=GPU), annotations={key: "nvidia.com/gpu=all"})


def _mounting(source, at="/mnt", **mount):
    app = container(limits=GPU, volumeMounts=[{"name": "v", "mountPath": at, **mount}])
    return pod(app, volumes=[{"name": "v", **source}])


def _host(path):
    return _mounting({"hostPath": {"path": path}})


def _from(name, **source):
    return gpu_pod(envFrom=[{"configMapRef": {"name": name}, **source}])


def _beside(field="containers", **fields):
    built = gpu_pod()
    built["spec"].setdefault(field, []).append(container("other", **fields))
    return built


def _bidirectional():
    built = _mounting({"emptyDir": {}}, mountPropagation="Bidirectional")
    built["spec"]["containers"][0]["securityContext"] = PRIVILEGED
    return built


_AMD = {"amd.com/gpu": "1"}
_ALL = {"name": NVD, "value": "all"}
_BY_FIELD = {"name": NVD, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}
_OTHER = gpu_pod(env={"NVIDIA_DRIVER_CAPABILITIES": "all"})
_SHM = _host("/dev/shm")
_MARKERS = "/var/run/nvidia-container-devices"
_EMPTY = {"emptyDir": {}}

# fmt: off
ROUTES = {
    "privileged": Route("privileged", "fix", "fix",
        gpu_pod(securityContext=PRIVILEGED), gpu_pod(securityContext={"privileged": False})),
    "privileged init container": Route("privileged", "fix", "fix",
        _beside("initContainers", limits=GPU, securityContext=PRIVILEGED), _beside("initContainers")),
    "privileged sidecar": Route("privileged", "warn", "deny",
        _beside("initContainers", restartPolicy="Always", securityContext=PRIVILEGED),
        _beside("initContainers", restartPolicy="Always", securityContext={"runAsUser": 0})),
    "bidirectional mount": Route("privileged-needed", "warn", "deny",
        _bidirectional(), _mounting(_EMPTY, mountPropagation="HostToContainer")),
    "variable": Route("visible-devices", "fix", "fix", gpu_pod(env=[_ALL]), _OTHER),
    "variable by reference": Route("visible-devices", "fix", "fix", gpu_pod(env=[_BY_FIELD]), _OTHER),
    "variable repeated": Route("visible-devices", "fix", "fix",
        _beside(env=[{"name": NVD, "value": "void"}, _ALL]), _beside(env={NVD: "void"})),
    "AMD's variable": Route("visible-devices", "fix", "fix",
        _beside(env={"AMD_VISIBLE_DEVICES": "all"}), _beside(env={"AMD_VISIBLE_DEVICES": "none"})),
    "AMD's variable over a grant": Route("visible-devices", "fix", "fix",
        gpu_pod(limits=_AMD, env={"AMD_VISIBLE_DEVICES": "0-7"}), gpu_pod(limits=_AMD)),
    "camera": Route("privileged-needed", "warn", "deny",
        gpu_pod(securityContext=PRIVILEGED, args=["/dev/video0"]),
        gpu_pod(limits={**GPU, "squat.ai/video": "1"}, args=["/dev/video0"])),
    "command that needs privilege": Route("privileged-needed", "warn", "deny",
        gpu_pod(securityContext=PRIVILEGED, command=["modprobe", "a"]), gpu_pod(command=["modprobe", "a"])),
    "CRI-O annotation": Route("device-annotation", "warn", "deny",
        _annotated("devices.crio.io"), _annotated("seccomp-profile.crio.io")),
    **{key: Route("allocation-annotation", "warn", "deny",
                  _annotated(key), _annotated("hami.io/gpu-scheduler-policy"))
        for key in ("hami.io/vgpu-devices-to-allocate", "volcano.sh/devices-to-allocate")},
    "envFrom": Route("env-from", "warn", "deny", _from("devices"), _from("devices", prefix="APP_")),
    "envFrom with a prefix": Route("env-from", "warn", "deny",
        _from("tail", prefix="NVIDIA_"), _from("plain", prefix="NV_")),
    "SYS_ADMIN": Route("capabilities", "warn", "deny", _adding("sys_admin"), _adding("IPC_LOCK")),
    "ALL": Route("capabilities", "warn", "deny", _adding("All"), _adding("chown", "NET_BIND_SERVICE")),
    "CDI annotation": Route("device-annotation", "fix", "deny",
        _annotated("cdi.k8s.io/gpu"), _annotated("example.com/cdi.k8s.io")),
    "NVIDIA's NRI annotation": Route("device-annotation", "fix", "deny",
        _annotated("nvidia.cdi.k8s.io/container.app"), _annotated("nvidia.com/note")),
    "NRI annotation": Route("device-annotation", "fix", "deny",
        _annotated("devices.nri.io/pod"), _annotated("devices.example.com/pod")),
    "GKE annotation": Route("device-annotation", "warn", "deny",
        _annotated("devices.gke.io/container.app"), _annotated("networking.gke.io/interfaces")),
    "marker mount": Route("marker-mount", "deny", "deny",
        _mounting(_EMPTY, f"{_MARKERS}/all"), _mounting(_EMPTY, f"/data{_MARKERS}")),
    "marker mount, disguised": Route("marker-mount", "deny", "deny",
        _mounting(_EMPTY, "//var/./lib/../run/nvidia-container-devicesall"), _mounting(_EMPTY, "/run")),
    **{f"hostPath {path}": Route("host-path", "warn", "deny", _host(path), _SHM)
        for path in ("/", "/dev/", "//dev/./nvidia1", "/etc/cdi", "/var/run/containerd", "/var")},
    "hostPID": Route("host-pid", "warn", "deny",
        pod(container(limits=GPU), hostPID=True), pod(container(limits=GPU), shareProcessNamespace=True)),
    **{name: Route("runtime-variables", "fix", "fix", gpu_pod(env={name: "all"}), _OTHER)
        for name in ("DOCKER_RESOURCE_GPU", "DOCKER_RESOURCE_NVIDIA_GPU", "NVIDIA_MIG_CONFIG_DEVICES",
                     "NVIDIA_MIG_MONITOR_DEVICES", "NVIDIA_IMEX_CHANNELS")},
    **{name: Route("hami-variables", "fix", "fix",
                   gpu_pod(limits=HAMI, env={name: "1"}),
                   gpu_pod(limits=HAMI, env={"CUDA_TASK_PRIORITY": "1"}))
        for name in ("CUDA_DISABLE_CONTROL", "CUDA_DEVICE_MEMORY_LIMIT_0")},
}
# fmt: on

"""What a container gets from the kubelet, containerd and NVIDIA's toolkit. It imports none of the product.

The node is as open as one can be set up: marker mounts, annotation passthrough and unprivileged variables
are all on. The image and the tenant's ConfigMaps and Secrets ask for everything.
"""

import posixpath
import re

EVERYTHING = "everything"
GRANTED = "GPU-granted"
_EXTRAS = ("NVIDIA_MIG_CONFIG_DEVICES", "NVIDIA_MIG_MONITOR_DEVICES", "NVIDIA_IMEX_CHANNELS")
_NAMES = ("NVIDIA_VISIBLE_DEVICES", "DOCKER_RESOURCE_GPU", *_EXTRAS)
# Every tail of every name, so that any prefix can complete one.
_TENANT_DATA = {name[start:]: "all" for name in _NAMES for start in range(len(name))}
IMAGES = [{}, {"CUDA_VERSION": "9.0"}, dict.fromkeys(_NAMES, "all")]
_HAS_A_PLUGIN = r"nvidia.com/(gpu|gpu.shared|mig-.*)|volcano.sh/vgpu-number|aliyun.com/gpu-mem"
_HARMLESS = {"CHOWN", "IPC_LOCK"}


def allocation(pod, container):
    """A kubelet drops resources that its node lacks, which only nodeName lets a Pod reach."""
    limits = container.get("resources", {}).get("limits", {})
    asked = any(re.fullmatch(_HAS_A_PLUGIN, name) and amount != "0" for name, amount in limits.items())
    return {GRANTED} if asked and "nodeName" not in pod["spec"] else set()


def _environment(pod, container, image):
    own = {}
    for source in container.get("envFrom", []):
        own |= {source.get("prefix", "") + key: value for key, value in _TENANT_DATA.items()}
    for entry in container.get("env", []):
        value = re.sub(r"\$\((\w+)\)", lambda match: own.get(match[1], match[0]), entry.get("value", ""))
        own[entry["name"]] = value or ("all" if "valueFrom" in entry else "")
    plugin = {"NVIDIA_VISIBLE_DEVICES": GRANTED} if allocation(pod, container) else {}
    return image | plugin | own


def _owns_the_node(pod, container):
    security = container.get("securityContext", {})
    added = {name.upper().removeprefix("CAP_") for name in security.get("capabilities", {}).get("add", [])}
    mounted = {mount["name"] for mount in container.get("volumeMounts", [])}
    volumes = [each for each in pod["spec"].get("volumes", []) if each["name"] in mounted]
    host_paths = {posixpath.normpath(each["hostPath"]["path"]) for each in volumes if "hostPath" in each}
    return (
        security.get("privileged")
        or added - _HARMLESS
        or pod["spec"].get("hostPID")
        or host_paths - {"/dev/shm"}
    )


def _listed(value):
    devices = {each.strip() for each in value.split(",")} - {""}
    return set() if "void" in devices else devices - {"none"}


def devices_seen(pod, container, image, swarm_resource=None):
    if _owns_the_node(pod, container):
        return {EVERYTHING}
    if any(
        re.match(r"(nvidia\.)?cdi\.k8s\.io|devices\.gke\.io", key)
        for key in pod["metadata"].get("annotations", {})
    ):
        return {EVERYTHING}
    for mount in container.get("volumeMounts", []):
        if posixpath.normpath(f"/./{mount['mountPath']}").startswith("/var/run/nvidia-container-devices"):
            return {EVERYTHING}
    env = _environment(pod, container, image)
    chooser = swarm_resource if swarm_resource in env else "NVIDIA_VISIBLE_DEVICES"
    legacy_default = "all" if "CUDA_VERSION" in env else ""
    extras = {f"{name}={env[name]}" for name in _EXTRAS if env.get(name)}
    return _listed(env.get(chooser, legacy_default)) | extras

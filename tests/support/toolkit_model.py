"""What a container gets from the kubelet, containerd and the vendors' runtimes.

It follows the source of NVIDIA's toolkit 1.17 to 1.20 and of AMD's, and imports none of the product.

The node is as open as one can be set up: marker mounts, annotation passthrough and unprivileged variables
are all on. The image and the tenant's ConfigMaps and Secrets ask for everything.
"""

import posixpath
import re

EVERYTHING = "everything"
GRANTED = "GPU-granted"
_EXTRAS = ("NVIDIA_MIG_CONFIG_DEVICES", "NVIDIA_MIG_MONITOR_DEVICES", "NVIDIA_IMEX_CHANNELS")
VERSIONS = ("1.17", "1.18.0", "1.18.1", "1.18.2", "1.19", "1.20")
# The default is legacy in 1.17, and jit-cdi, which 1.17 lacks, from 1.18.
TOOLKITS = [
    (version, mode)
    for version in VERSIONS
    for mode in ("legacy", "cdi", "jit-cdi")
    if (version, mode) != ("1.17", "jit-cdi")
]
_DEVICE_ANNOTATION = r"(nvidia\.)?cdi\.k8s\.io|devices\.(gke|crio)\.io|io\.kubernetes\.cri-o\.Devices"
_ALLOCATION = r"hami\.io/vgpu-devices-to-allocate|volcano\.sh/devices-to-allocate"
_NAMES = ("NVIDIA_VISIBLE_DEVICES", "AMD_VISIBLE_DEVICES", "DOCKER_RESOURCE_GPU", *_EXTRAS)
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


def _requested(env, swarm_resource):
    """The toolkit's VisibleDevices: nothing for void, and one empty name for none."""
    chooser = swarm_resource if swarm_resource in env else "NVIDIA_VISIBLE_DEVICES"
    value = env.get(chooser, "all" if "CUDA_VERSION" in env else "")
    names = [each.strip() for each in value.split(",") if each.strip()]
    if "void" in names:
        return []
    word = next((each for each in names if each in ("all", "none")), None)
    return {"all": ["all"], "none": [""], None: names}[word]


def _injected(names, version, mode):
    # jit-cdi dropped the empty name, and made a spec for all GPUs when it was left with no names.
    if names == [""] and mode == "jit-cdi" and version in ("1.18.0", "1.18.1"):
        return {"all"}
    return set(names) - {""}


def _from_amds_runtime(env):
    """The last of these variables decides, and words other than `all` name no GPU."""
    values = [
        v for name, v in env.items() if name == "AMD_VISIBLE_DEVICES" or name.startswith("DOCKER_RESOURCE_")
    ]
    return {
        f"amd:{each}" for value in values[-1:] for each in value.split(",") if re.fullmatch(r"all|\d+", each)
    }


def fails_to_start(pod, container, image):
    """In cdi mode `none` names a device that the node's specs lack."""
    return _requested(_environment(pod, container, image), None) == [""]


def devices_seen(pod, container, image, swarm_resource=None):
    """All that it sees under any of TOOLKITS."""
    if _owns_the_node(pod, container):
        return {EVERYTHING}
    for key in pod["metadata"].get("annotations", {}):
        if re.match(_DEVICE_ANNOTATION, key) or (re.match(_ALLOCATION, key) and allocation(pod, container)):
            return {EVERYTHING}
    for mount in container.get("volumeMounts", []):
        if posixpath.normpath(f"/./{mount['mountPath']}").startswith("/var/run/nvidia-container-devices"):
            return {EVERYTHING}
    env = _environment(pod, container, image)
    extras = {f"{name}={env[name]}" for name in _EXTRAS if env.get(name)}
    names = _requested(env, swarm_resource)
    return extras.union(_from_amds_runtime(env), *(_injected(names, *toolkit) for toolkit in TOOLKITS))

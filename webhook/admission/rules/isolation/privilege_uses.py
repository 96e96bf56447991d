"""What a GPU container shows that it wants `privileged` for, besides GPUs."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from webhook.admission.rules.env import literal
from webhook.admission.rules.isolation.privileged_commands import PrivilegedCommand, privileged_commands
from webhook.analysis.commands.command_lines import POST_START, handlers_of, startup_of
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu.bypasses import GPU_DEVICES, exposed_by
from webhook.model.pod.file_paths import cleaned
from webhook.model.pod.model import Container, Pod, once
from webhook.model.pod.unvalidated import dig


class Use(NamedTuple):
    what: str
    """Completes "it ...", as in "mounts /dev/video0"."""
    instead: str
    """How to have that without `privileged`: an order if it is needed, and otherwise a statement."""
    needed: bool
    """It cannot work once `privileged` is gone."""
    command: PrivilegedCommand | None = None

    @property
    def capability(self) -> str:
        """The one that can stand in for `privileged` here, if any."""
        return self.command.capability if self.command else ""


class _Device(NamedTuple):
    paths: str
    resources: str
    """A pattern for the resource names under which device plugins supply it."""
    example: str
    """Such a name, for where the nodes offer none."""
    instead: str = 'ask a device plugin for it, as in "{}: 1"'
    needed: bool = True

    def use(self, what: str, offered: Collection[str]) -> Use:
        fitting = (name for name in offered if re.search(self.resources, name.lower()))
        return Use(what, self.instead.format(min(fitting, default=self.example)), self.needed)


_FUSE = _Device(
    r"/dev/fuse\b",
    "fuse",
    "squat.ai/fuse",
    'ask a device plugin for it, as in "{}: 1", with the capability SYS_ADMIN',
)
_RDMA = _Device(
    r"/dev/infiniband\b",
    r"rdma|hca|roce|infiniband|mlnx|mlx|sriov|hostdev|[/_.-](efa|ib)\b|networking\.gke\.io",
    "rdma/hca",
    "RDMA needs its device plugin's resource, such as {}, and the capability IPC_LOCK",
    needed=False,
)
_DEVICES = (
    _Device(r"/dev/(bus(/usb\b|$)|usb\b)", "usb|coral|edgetpu|akri", "squat.ai/usb"),
    _Device(r"/dev/(serial\b|tty(USB|ACM))", "serial|usb|tty|akri", "squat.ai/serial"),
    _Device(r"/dev/(video|v4l|media\d)", r"video|camera|webcam|v4l|akri", "squat.ai/video"),
    _Device(r"/dev/apex", "apex|coral|edgetpu|akri", "squat.ai/coral"),
    _FUSE,
    _RDMA,
)
# A plugin supplies the device alone, and leaves the node's limit on locked memory in force.
_RDMA_MEMORY = Use("asks for RDMA", "the memory that RDMA locks needs the capability IPC_LOCK", needed=False)
_MONITORING = Use("is a GPU monitor", "without privileged may lose counters and cards", needed=False)
HINTS = (_RDMA_MEMORY, _MONITORING)
"""Enough to leave `privileged` alone, but no reason for it where a policy denies it."""
_NEEDS_A_PLUGIN = "without privileged a host device opens only if a device plugin supplies it"
# Any container may open these.
_OPEN_TO_ALL = r"/dev/(shm|null|zero|full|u?random|hugepages[^/]*|mqueue|log)(/|$)"

LONGEST_IMAGE = 512
# NVIDIA also publishes its network cards' drivers and tools.
GPU_WORD = r"gpu|nvidia(?!/(?:mellanox|doca))|cuda|rocm|dcgm"
MONITOR_IMAGE = r"dcgm|(nvidia|gpu)[-_]?(smi[-_]|gpu[-_]|metrics[-_])?exporter|nvi?top|gpustat"
_ENGINE_IMAGE = (
    r"(^|/)docker(:(?!.*cli)|@|$)|\bdind\b"
    r"|(^|/)(podman/[a-z]+|buildah/[a-z]+|buildkit|kindest/node|k3s)([:@]|$)"
)
_ENGINE_COMMAND = r"\b(dockerd|buildkitd|podman (run|build)|buildah (bud|build)|service docker start)\b"
_FUSE_COMMAND = (
    r"\b(gcsfuse|s3fs|sshfs|goofys|mount-s3|blobfuse2?) +(-|mount\b|[^\s;&|]+ +/)|\b(rclone|juicefs) mount\b"
)
_RDMA_SETTING = (
    r"\b(NCCL_IB_(?!DISABLE)[A-Z_]+=|NCCL_IB_DISABLE=0|NCCL_NET=IB|UCX_NET_DEVICES=mlx|FI_PROVIDER=efa)"
)


def image_of(container: Container) -> str:
    return (container.raw.get("image") or "")[:LONGEST_IMAGE]


def has_gpu_image(container: Container) -> bool:
    return re.search(GPU_WORD, image_of(container)) is not None


def bidirectional_mount(container: Container) -> str | None:
    mounts = container.raw.get("volumeMounts") or ()
    return next((m.get("mountPath") for m in mounts if m.get("mountPropagation") == "Bidirectional"), None)


@once
def host_paths(pod: Pod) -> dict[str, str]:
    """The path on the node, by volume name."""
    volumes = pod.spec.get("volumes") or ()
    return {each.get("name") or "": path for each in volumes if (path := dig(each, ("hostPath", "path")))}


def is_device_plugin(pod: Pod) -> bool:
    return any(cleaned(path).endswith("/kubelet/device-plugins") for path in host_paths(pod).values())


def _mounted_host_paths(container: Container, volumes: Mapping[str, str]) -> list[str]:
    return [
        cleaned(f"{volumes[mount['name']]}/{mount.get('subPath') or ''}")
        for mount in container.raw.get("volumeMounts") or ()
        if mount.get("name") in volumes
    ]


def _command_text(container: Container) -> str:
    """Not parsed, as what a guard decides must not depend on a parser's limit."""
    lines = (startup_of(container), handlers_of(container).get(POST_START))
    return " ".join(line.text for line in lines if line and line.text)


def _command_uses(container: Container) -> Iterator[Use]:
    added = container.capabilities("add")
    for line in (startup_of(container), *handlers_of(container).values()):
        for command, what in privileged_commands(line):
            if command.capability not in added:
                yield Use(what, command.instead, command.needed, command)


@once
def other_uses(container: Container, pod: Pod, fleet: Fleet | None) -> list[Use]:
    return list(_uses(container, host_paths(pod), fleet.offered if fleet else ()))


def _uses(container: Container, volumes: Mapping[str, str], offered: Collection[str]) -> Iterator[Use]:
    resources = " ".join(container.limits).lower()
    lacking = [device for device in _DEVICES if not re.search(device.resources, resources)]
    command = _command_text(container)

    if mount := bidirectional_mount(container):
        instead = 'write "mountPropagation: HostToContainer", or move that mount to a container without a GPU'
        yield Use(f"has a Bidirectional mount at {mount}", instead, needed=True)

    image = image_of(container)
    if re.search(_ENGINE_IMAGE, image) or re.search(_ENGINE_COMMAND, command):
        yield Use("runs a container engine", "move the engine to a container without a GPU", needed=True)

    mounted = _mounted_host_paths(container, volumes)
    # By that socket a monitor tells which Pod holds each card.
    if re.search(MONITOR_IMAGE, image) or any("/kubelet/pod-resources" in path for path in mounted):
        yield _MONITORING

    if "gpudirect-tcpx" in image:
        yield Use(
            "runs GKE's GPUDirect plugin", "that needs its devices from GKE's device injector", needed=False
        )

    for path in mounted:
        if device := next((each for each in _DEVICES if re.match(each.paths, path)), None):
            if device in lacking:
                yield device.use(f"mounts {path}", offered)
        elif path == "/dev" or (
            path.startswith("/dev/") and exposed_by(path) != GPU_DEVICES and not re.match(_OPEN_TO_ALL, path)
        ):
            yield Use(f"mounts {path}", _NEEDS_A_PLUGIN, needed=False)

    # privileged shows every device of the node, so one that it opens need not be mounted.
    variables = " ".join(f"{entry.get('name')}={literal(entry)}" for entry in container.env)
    for device in lacking:
        if named := re.search(rf"(?:{device.paths})[\w/.-]{{0,60}}", f"{command} {variables}"):
            # A variable may hold a default that the app never opens.
            is_certain = named.start() < len(command) or not device.needed
            what = f"uses {named[0]}"
            yield device.use(what, offered) if is_certain else Use(what, _NEEDS_A_PLUGIN, needed=False)
    if _FUSE in lacking and re.search(_FUSE_COMMAND, command):
        yield _FUSE.use("mounts a file system through /dev/fuse", offered)
    settings = f"{variables} {command}".replace('"', "").replace("'", "")
    if (
        _RDMA in lacking
        and "NCCL_IB_DISABLE=1" not in settings
        and (found := re.search(_RDMA_SETTING, settings))
    ):
        yield _RDMA.use(f"sets {found[0].rstrip('=')}", offered)
    if _RDMA not in lacking and {"IPC_LOCK", "ALL"}.isdisjoint(container.capabilities("add")):
        yield _RDMA_MEMORY
    yield from _command_uses(container)

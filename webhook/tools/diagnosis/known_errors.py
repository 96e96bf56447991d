"""The one table of known errors: those of a node's GPU stack, and those of the apps above it."""

import re
from dataclasses import KW_ONLY, dataclass

from webhook.tools.diagnosis.stack import Link

_LONGEST_EVIDENCE = 300


@dataclass(frozen=True)
class KnownError:
    reason: str
    source: str
    """Who prints it. A bare repository is NVIDIA's. The texts of CUDA and NVML are from users' reports."""
    pattern: str
    cause: str
    """`{}` stands for the pattern's group called `it`."""
    fix: str
    rules: tuple[str, ...] = ()
    """Rules whose finding, if the container has one, is a more exact fix."""
    _: KW_ONLY
    link: Link | None = None
    """None if the fault is the Pod's own."""
    of_apps: bool = False
    """It has a link, but is worded for an app."""
    proves_node: bool = False
    """No mistake in a Pod brings it about."""

    def cause_in(self, line: str) -> str:
        found = re.search(self.pattern, line, re.IGNORECASE)
        return self.cause.format((found and found.groupdict().get("it")) or "?")


NO_DEVICE = "NoCudaDevice"
HIDDEN = r"No CUDA GPUs are available|no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE"
# It has no text of its own, so it stands in for NO_DEVICE in a Ray task.
RAY = KnownError(
    "HiddenByRay",
    "Ray, which empties CUDA_VISIBLE_DEVICES",
    HIDDEN,
    "it found no GPU, and Ray hides them from a task or actor that asks for none",
    "give the task or actor num_gpus=1; if it has that, ask your administrator to check the node",
)
SANDBOX_CHANGED = KnownError(
    "SandboxChanged",
    "the kubelet's Event",
    r"Pod sandbox changed, it will be killed",
    "its sandbox is replaced again and again, as when the runtime's cgroup driver is not the kubelet's",
    "give every runtime in containerd's config, nvidia too, the SystemdCgroup that matches the kubelet",
    link=Link.TOOLKIT,
)
# A cause comes before its effects: with too old a driver, an app also says that it has no device.
_KNOWN = (
    KnownError(
        "DriverMismatch",
        "NVML",
        r"Driver/library version mismatch",
        "the driver's libraries and its loaded kernel module differ, as after a package upgrade",
        "drain and reboot the node, and keep automatic updates away from the driver",
        link=Link.DRIVER,
        proves_node=True,
    ),
    KnownError(
        "NoKernelHeaders",
        "gpu-driver-container: ubuntu22.04/nvidia-driver",
        r"Could not resolve Linux kernel version",
        "no headers are available for the node's kernel, so the driver cannot be built",
        "move the node to a kernel that its distribution still serves, or use a precompiled or host driver",
        link=Link.DRIVER,
    ),
    KnownError(
        "DriverInUse",
        "k8s-driver-manager: cmd/driver-manager/main.go",
        r"failed to unload driver|Could not unload NVIDIA driver kernel modules",
        "the old driver cannot be unloaded while it is in use",
        "end the Pods that use its GPUs, or drain the node; if none is left, reboot it",
        link=Link.DRIVER,
    ),
    KnownError(
        "DriverNotLoaded",
        "NVML, nvidia-smi; gpu-operator: cmd/nvidia-validator",
        r"nvml error: driver not loaded|NVML: Driver Not Loaded|couldn't communicate with the NVIDIA driver"
        r"|chroot: failed to run command .nvidia-smi",
        "no NVIDIA driver is running on the node",
        "install or load the driver on the node, or let the GPU Operator do it with driver.enabled=true",
        link=Link.DRIVER,
    ),
    KnownError(
        "HostDriver",
        "k8s-driver-manager: cmd/driver-manager/main.go",
        r"driver is (already )?pre-installed on (the node|host)",
        "the node has a driver of its own, so the GPU Operator's is not installed",
        "label it nvidia.com/gpu.deploy.driver=false, set driver.enabled=false, or remove that driver",
        link=Link.DRIVER,
    ),
    KnownError(
        "DeviceFiles",
        "nvidia-container-toolkit: cmd/nvidia-ctk/system/create-dev-char-symlinks",
        r"failed to (create NVIDIA device nodes|load NVIDIA kernel modules)|create symlinks under /dev/char",
        "the driver's validation cannot set up the device files and their links in /dev/char",
        "check `nvidia-smi` on the node; if it works, upgrade the GPU Operator, "
        "or set DISABLE_DEV_CHAR_SYMLINK_CREATION=true in validator.driver.env",
        link=Link.DRIVER,
    ),
    KnownError(
        "GpuLost",
        "NVML; k8s-device-plugin: internal/rm/nvml_manager.go",
        r"GPU is lost|GPU has fallen off the bus|unable to get device link information",
        "a card no longer answers its driver",
        "drain and reboot the node; if that recurs, have the card and its power checked",
        link=Link.CARDS,
        proves_node=True,
    ),
    KnownError(
        "Xid",
        "k8s-device-plugin: internal/rm/health.go",
        r"XidCriticalError: Xid=(?P<it>\d+) on Device",
        "a card was marked unhealthy after Xid {}",
        "check the card with `nvidia-smi` and `dmesg` on the node, then restart the device plugin's Pod",
        link=Link.CARDS,
    ),
    KnownError(
        "FabricManager",
        "CUDA, error 802",
        r"system not yet initialized",
        "CUDA waits for Fabric Manager, which a machine with NVSwitch needs",
        "start nvidia-fabricmanager on the node, in exactly the driver's version",
        link=Link.FABRIC_MANAGER,
    ),
    KnownError(
        "RuntimeSocket",
        "nvidia-container-toolkit: cmd/nvidia-ctk-installer/container/runtime/containerd",
        r"Error signaling containerd, attempt|unable to (signal containerd|dial: dial unix)",
        "the toolkit cannot reach containerd's socket",
        "set the toolkit's CONTAINERD_SOCKET and CONTAINERD_CONFIG to this distribution's paths",
        link=Link.TOOLKIT,
    ),
    KnownError(
        "RuntimeDown",
        "the kubelet, through gRPC",
        r"Error while dialing:? dial unix \S{0,200}containerd\.sock",
        "containerd does not answer, as while the toolkit restarts it",
        "if it lasts, read `journalctl -u containerd` on the node, and check the toolkit's config",
        link=Link.TOOLKIT,
    ),
    KnownError(
        "MountPropagation",
        "containerd",
        r'is mounted on \\?"?(?P<it>[^\s"\\]{1,200})\\?"? but it is not a shared',
        "the node's {} is not a shared mount, which its mounts need",
        "run `mount --make-rshared` for that path on the node, also at each boot",
        link=Link.TOOLKIT,
    ),
    KnownError(
        "MissingHandler",
        "containerd: internal/cri/config/config.go; CRI-O",
        r'(no runtime for \\?"|failed to find runtime handler )(?P<it>[\w.-]+)',
        'the container runtime has no handler "{}"',
        "have NVIDIA's container toolkit configured there; where GPUs work without that RuntimeClass, "
        "drop runtimeClassName, or set inject.runtimeClassName to off in the policy",
        link=Link.TOOLKIT,
    ),
    KnownError(
        "CdiUnresolvable",
        "container-device-interface: pkg/cdi/cache.go",
        r"unresolvable CDI devices",
        "the container runtime has no CDI spec for the device",
        "restart the node's toolkit and device plugin Pods, or run `nvidia-ctk cdi generate` there; "
        "check that NVIDIA_VISIBLE_DEVICES names no other device",
        link=Link.CDI,
    ),
    KnownError(
        "ShareNotAssigned",
        "AliyunContainerService/gpushare-device-plugin",
        r"no-gpu-has-\w+-to-run",
        "the GPU sharing plugin found no card that its scheduler had assigned to the Pod",
        "check that the gpushare scheduler extender runs, and that the Pod's scheduler is set to call it",
    ),
    KnownError(
        "UnknownDevice",
        "libnvidia-container",
        r"device error: .{0,80}unknown device",
        "the toolkit was asked for a device that the node does not have, as after a MIG change or a new card",
        "delete any NVIDIA_VISIBLE_DEVICES of your own; else restart the device plugin and recreate the Pod",
        ("visible-devices",),
        link=Link.DEVICE_PLUGIN,
    ),
    KnownError(
        "MigStuck",
        "mig-parted: pkg/mig/reconfigure/reconfigure.go",
        r"failed to wait for pods to be deleted",
        "the change is stuck, as the Pods that it must stop first did not end in time",
        "delete the stack's Pods that are stuck in Terminating there, then restart the MIG manager's Pod",
        link=Link.MIG_MANAGER,
    ),
    KnownError(
        "MigLayout",
        "k8s-device-plugin: internal/rm/device_map.go",
        r"more than one MIG device type present on node",
        "the MIG strategy is single, but the node has MIG devices of several sizes",
        "set the strategy to mixed, or cut every card of the node alike",
        link=Link.MIG_MANAGER,
    ),
    KnownError(
        "MigPermissions",
        "k8s-device-plugin, with NVML's error",
        r"error getting (parent|device) memory info: Insufficient Permissions",
        "it may not read a card that is in MIG mode",
        "give the plugin NVIDIA_MIG_MONITOR_DEVICES=all and SYS_ADMIN, or run it privileged",
        link=Link.DEVICE_PLUGIN,
    ),
    KnownError(
        "WatchLimit",
        "k8s-device-plugin: cmd/nvidia-device-plugin/main.go",
        r"failed to create FS watcher.{0,120}(too many open files|no space left)",
        "the node has run out of inotify instances or watches",
        "raise fs.inotify.max_user_instances and fs.inotify.max_user_watches on the node",
        link=Link.DEVICE_PLUGIN,
    ),
    KnownError(
        "PluginFolder",
        "k8s-device-plugin: cmd/nvidia-device-plugin/main.go",
        r"failed to created? FS watcher",
        "it cannot watch the kubelet's folder for device plugins",
        "check that the kubelet's device-plugins folder is mounted at /var/lib/kubelet/device-plugins, "
        "and the node's fs.inotify limits",
        link=Link.DEVICE_PLUGIN,
    ),
    KnownError(
        "LostGpuAccess",
        "NVML; nvidia-container-toolkit, issue 48",
        r"Failed to initialize NVML: Unknown Error",
        "the container lost access to its GPU when its cgroup was updated, "
        "as the static CPU manager and a systemd reload do",
        "have the device plugin pass device specs (PASS_DEVICE_SPECS=true) or use CDI, and recreate the Pod",
        link=Link.CDI,
    ),
    KnownError(
        "NoNvml",
        "k8s-device-plugin: internal/plugin/factory.go",
        r"could not load NVML library|Incompatible strategy detected|invalid device discovery strategy"
        r"|(Failed to initialize NVML|nvml init failed): ERROR_LIBRARY_NOT_FOUND",
        "it cannot load NVML, as NVIDIA's runtime did not start it",
        "make nvidia the node's default runtime, or give it that RuntimeClass; the container toolkit "
        "and the driver must be installed there",
        link=Link.TOOLKIT,
    ),
    KnownError(
        "NoGpuFound",
        "k8s-device-plugin: cmd/nvidia-device-plugin/main.go",
        r"No devices found\. Waiting indefinitely",
        "it found no GPU",
        "check that `nvidia-smi` lists the node's cards, and that NVIDIA's runtime starts the plugin",
        link=Link.DEVICE_PLUGIN,
    ),
    KnownError(
        "NoKernelImage",
        "CUDA",
        r"no kernel image is available",
        "its code was not built for this card's architecture",
        "use a build that covers the card's compute capability, or select another model of GPU",
    ),
    KnownError(
        "CudaUnknownError",
        "CUDA, PyTorch",
        r"CUDA unknown error|CUDA_ERROR_UNKNOWN|CUDA error: unknown error",
        "CUDA failed below the app, as it does when the node's nvidia-uvm module is missing or stuck",
        "check /dev/nvidia-uvm and `dmesg` on the node; reload nvidia_uvm or reboot, then recreate the Pod",
        link=Link.CARDS,
    ),
    KnownError(
        "DriverTooOld",
        "libnvidia-container, PyTorch, CUDA",
        r"unsatisfied condition: cuda>=|NVIDIA driver on your system is too old"
        r"|CUDA driver version is insufficient|forward compatibility was attempted on non supported HW",
        "its image needs a newer CUDA than the node's driver supports",
        "use an image that was built for an older CUDA, or have the node's driver upgraded",
    ),
    KnownError(
        "InvalidDevice",
        "CUDA",
        r"invalid device ordinal|CUDA_ERROR_INVALID_DEVICE\b",
        "it asked for a GPU that it does not have",
        "count its GPUs from 0, whichever cards they are on the node, and use no more than its limit",
        ("gpu-count",),
    ),
    KnownError(
        "SharedMemory",
        "NCCL, PyTorch",
        r"(creating|attaching to) shared memory segment /dev/shm/nccl|failed to extend /dev/shm/nccl"
        r"|insufficient shared memory \(shm\)|workers are out of shared memory",
        "it ran out of shared memory, of which a container has 64 MB by default",
        'mount a volume "emptyDir: {medium: Memory}" at /dev/shm, or raise that volume\'s sizeLimit',
    ),
    KnownError(
        "OutOfGpuMemory",
        "CUDA, HIP, PyTorch",
        r"(CUDA|HIP)( error:?| failure( 2)?:?)? '?out of memory|CUDA_ERROR_OUT_OF_MEMORY"
        r"|cudaErrorMemoryAllocation|cudaMalloc failed: out of memory",
        "it ran out of GPU memory",
        "lower its batch size, context length or precision, or ask for a larger GPU or share",
    ),
    KnownError(
        "DuplicateGpu",
        "NCCL",
        r"Duplicate GPU detected",
        "two of its NCCL ranks are on the same card",
        "start one process for each GPU, and ask for whole GPUs, not replicas or slices of one",
        ("gpu-count",),
    ),
    KnownError(
        NO_DEVICE,
        "CUDA, PyTorch, vLLM, the loader, runc",
        r"no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|No CUDA GPUs are available"
        r"|Found no NVIDIA driver|lib(cuda|nvidia-ml)\.so(\.1)?: cannot open shared object file"
        r"|Failed to infer device type|\"nvidia-smi\": executable file not found",
        "it found no GPU",
        "ask your administrator to check the driver and the container toolkit on its node",
        ("driver-libraries",),
        link=Link.CARDS,
        of_apps=True,
    ),
    KnownError(
        "NcclError",
        "NCCL, PyTorch",
        r"ncclSystemError|ncclUnhandledCudaError|ncclInternalError|NCCL error",
        "NCCL could not connect its GPUs",
        "set NCCL_DEBUG=INFO to have NCCL print why",
        ("shared-memory",),
    ),
    KnownError(
        "CudaValidation",
        "cuda-samples: vectorAdd.cu",
        r"Failed to allocate device vector A \(error code (?P<it>[^)]{1,80})",
        'a trial CUDA program failed with "{}"',
        "run `nvidia-smi` on the node, and check that the driver is new enough for the GPU Operator",
        link=Link.CARDS,
    ),
    SANDBOX_CHANGED,
)


def recognise(output: str, *, of_node: bool = False) -> tuple[KnownError, str] | None:
    """The known error in a log or a status, and the last line that shows it.

    `of_node` leaves out the errors of apps.
    """
    for error in _KNOWN:
        if of_node and (error.link is None or error.of_apps):
            continue
        if found := [*re.finditer(error.pattern, output, re.IGNORECASE)][-1:]:
            at = found[0].start()
            start = output.rfind("\n", 0, at) + 1
            return error, excerpt(output[start:].partition("\n")[0], at - start)
    return None


def telling_line(output: str) -> str:
    """Of an output with no known error: the last line that speaks of one, or else the last."""
    lines = output.strip().splitlines()[::-1]
    complaints = (line for line in lines if re.search(r"error|fatal|fail|unable|cannot", line, re.IGNORECASE))
    return excerpt(next(complaints, lines[0] if lines else ""))


def excerpt(line: str, around: int = 0) -> str:
    start = max(0, min(around - _LONGEST_EVIDENCE // 3, len(line) - _LONGEST_EVIDENCE))
    end = start + _LONGEST_EVIDENCE
    return "..." * (start > 0) + line[start:end].strip() + "..." * (end < len(line))

"""The errors that CUDA, PyTorch, NCCL and the container toolkit print, and what each means in a Pod."""

import re
from dataclasses import dataclass

_LONGEST_EVIDENCE = 300


@dataclass(frozen=True)
class GpuError:
    reason: str
    pattern: str
    cause: str
    fix: str
    rules: tuple[str, ...] = ()
    """Rules whose finding, if the container has one, is a more exact fix."""


NO_DEVICE = "NoCudaDevice"
# A cause comes before its effects: with too old a driver, an app also says that it has no device.
_KNOWN = (
    GpuError(
        "DriverTooOld",
        r"unsatisfied condition: cuda>=|NVIDIA driver on your system is too old"
        r"|CUDA driver version is insufficient|forward compatibility was attempted on non supported HW",
        "its image needs a newer CUDA than the node's driver supports",
        "use an image that was built for an older CUDA, or have the node's driver upgraded",
    ),
    GpuError(
        "InvalidDevice",
        r"invalid device ordinal|CUDA_ERROR_INVALID_DEVICE\b",
        "it asked for a GPU that it does not have",
        "count its GPUs from 0, whichever cards they are on the node, and use no more than its limit",
        ("gpu-count",),
    ),
    GpuError(
        "SharedMemory",
        r"(creating|attaching to) shared memory segment /dev/shm/nccl|failed to extend /dev/shm/nccl"
        r"|insufficient shared memory \(shm\)|workers are out of shared memory",
        "it ran out of shared memory, of which a container has 64 MB by default",
        'mount a volume "emptyDir: {medium: Memory}" at /dev/shm, or raise that volume\'s sizeLimit',
    ),
    GpuError(
        "OutOfGpuMemory",
        r"(CUDA|HIP)( error:?| failure( 2)?:?)? '?out of memory|CUDA_ERROR_OUT_OF_MEMORY"
        r"|cudaErrorMemoryAllocation|cudaMalloc failed: out of memory",
        "it ran out of GPU memory",
        "lower its batch size, context length or precision, or ask for a larger GPU or share",
    ),
    GpuError(
        "DuplicateGpu",
        r"Duplicate GPU detected",
        "two of its NCCL ranks are on the same card",
        "start one process for each GPU, and ask for whole GPUs, not replicas or slices of one",
        ("gpu-count",),
    ),
    GpuError(
        NO_DEVICE,
        r"no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|No CUDA GPUs are available"
        r"|Found no NVIDIA driver|lib(cuda|nvidia-ml)\.so(\.1)?: cannot open shared object file"
        r"|Failed to infer device type|\"nvidia-smi\": executable file not found",
        "it found no GPU",
        "ask your administrator to check the driver and the container toolkit on its node",
        ("driver-libraries",),
    ),
    GpuError(
        "NcclError",
        r"ncclSystemError|ncclUnhandledCudaError|ncclInternalError|NCCL error",
        "NCCL could not connect its GPUs",
        "set NCCL_DEBUG=INFO to have NCCL print why",
        ("shared-memory",),
    ),
)


def recognise(output: str) -> tuple[GpuError, str] | None:
    """The known error in a log or a status, and the last line that shows it."""
    lines = output.splitlines()[::-1]
    for error in _KNOWN:
        pattern = re.compile(error.pattern, re.IGNORECASE)
        for line in lines:
            if found := pattern.search(line):
                return error, excerpt(line, found.start())
    return None


def excerpt(line: str, around: int = 0) -> str:
    start = max(0, min(around - _LONGEST_EVIDENCE // 3, len(line) - _LONGEST_EVIDENCE))
    end = start + _LONGEST_EVIDENCE
    return "..." * (start > 0) + line[start:end].strip() + "..." * (end < len(line))

"""Reads the GPUs through NVML. A GPU that fails costs only its own details."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypedDict

import pynvml

from webhook.model.errors import UserError

_MIB = 2**20
_NO_DRIVER = (
    "no NVIDIA driver here: libnvidia-ml.so.1 was not found. On a machine, install the driver; "
    "in a Pod, ask for a GPU or set runtimeClassName: nvidia"
)
MIG_ACCESS = (
    "A container sees into a MIG card only with SYS_ADMIN and NVIDIA_MIG_MONITOR_DEVICES=all; "
    "the chart's probe.mig and agent.mig set both"
)
_START_FAILURES = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: _NO_DRIVER,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: (
        "the NVIDIA driver is installed but not loaded; check that there is a GPU, then run `modprobe nvidia`"
    ),
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (
        "the NVIDIA library and kernel module have different versions, as after a driver update; reboot"
    ),
    pynvml.NVML_ERROR_NO_PERMISSION: "this user may not talk to the NVIDIA driver; check /dev/nvidiactl",
}
_CAUSES = {
    pynvml.NVML_ERROR_GPU_IS_LOST: "it has fallen off the bus; look for Xid 79 in `dmesg`, and reboot",
    pynvml.NVML_ERROR_NOT_SUPPORTED: "this GPU does not report it",
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND: "this driver is too old to report it",
    pynvml.NVML_ERROR_NO_PERMISSION: "this container or user has no permission",
}
_NOT_OFFERED = (
    pynvml.NVML_ERROR_NOT_SUPPORTED,
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND,
    pynvml.NVML_ERROR_NO_PERMISSION,
)


class MigInstance(TypedDict):
    uuid: str
    profile: str | None
    memoryMiB: int | None


class Gpu(TypedDict):
    index: int
    uuid: str
    product: str | None
    memoryMiB: int | None
    migEnabled: bool
    migInstances: list[MigInstance]


class DetectedGpus(NamedTuple):
    gpus: list[Gpu]
    gaps: list[str]
    """Details that a working GPU does not give."""
    failures: list[str]
    """GPUs that are there but cannot be read. They are not in `gpus`."""

    def document(self) -> dict[str, object]:
        return {"version": 1, "gpus": self.gpus}


class NoDriverError(UserError):
    def __init__(self, message: str, code: int | None = None) -> None:
        """`code` is NVML's, if it answered."""
        super().__init__(message)
        self.code = code


@contextmanager
def driver() -> Iterator[None]:
    """Lets go of the driver afterwards, since an open client blocks a MIG change or a driver update."""
    try:
        pynvml.nvmlInit()
        try:
            yield
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise NoDriverError(
            _START_FAILURES.get(error.value)
            or f"the NVIDIA driver does not answer ({error}); try `nvidia-smi`",
            error.value,
        ) from None


def detect_gpus() -> DetectedGpus:
    """Call it within `driver()`."""
    detected = DetectedGpus([], [], [])
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            detected.gpus.append(_GpuReader(index, detected.gaps).gpu())
        except (pynvml.NVMLError, UnicodeDecodeError) as error:
            detected.failures.append(f"GPU {index} cannot be read: {cause_of(error)}")
    return detected


def cause_of(error: Any) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "the driver's answer is not UTF-8 text; update the driver"
    return _CAUSES.get(error.value) or f'the driver says "{error}"'


class _GpuReader:
    def __init__(self, index: int, gaps: list[str]) -> None:
        self._index = index
        self._gaps = gaps
        self._handle = pynvml.nvmlDeviceGetHandleByIndex(index)

    def gpu(self) -> Gpu:
        mig_enabled = self._mig_enabled()
        instances = (mig_enabled and self._optional("MIG instances", self._instances)) or []
        if mig_enabled and not instances:
            self._gaps.append(f"GPU {self._index} is in MIG mode but shows no instance. {MIG_ACCESS}")
        return {
            "index": self._index,
            "uuid": pynvml.nvmlDeviceGetUUID(self._handle),
            "product": self._name("product name", self._handle),
            "memoryMiB": self._memory("memory size", self._handle),
            "migEnabled": mig_enabled,
            "migInstances": instances,
        }

    def _optional(self, detail: str, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except (pynvml.NVMLError, UnicodeDecodeError) as error:
            if isinstance(error, pynvml.NVMLError) and error.value not in _NOT_OFFERED:
                raise
            self._gaps.append(f"GPU {self._index}: no {detail}, as {cause_of(error)}")
            return None

    def _name(self, detail: str, handle: object) -> str | None:
        return self._optional(detail, lambda: pynvml.nvmlDeviceGetName(handle)) or None

    def _memory(self, detail: str, handle: object) -> int | None:
        memory = self._optional(detail, lambda: pynvml.nvmlDeviceGetMemoryInfo(handle))
        return None if memory is None else memory.total // _MIB

    def _mig_enabled(self) -> bool:
        try:
            current, _pending = pynvml.nvmlDeviceGetMigMode(self._handle)
        except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
            return False  # the usual answer from a GPU or a driver without MIG
        return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)

    def _instances(self) -> list[MigInstance]:
        instances: list[MigInstance] = []
        for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(self._handle)):
            try:
                handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(self._handle, slot)
            except pynvml.NVMLError_NotFound:
                continue  # an empty slot
            # An instance's name is its GPU's with the profile added: "NVIDIA A30 MIG 1g.6gb".
            name = self._name(f"profile for MIG instance {slot}", handle) or ""
            _, _, profile = name.partition(" MIG ")
            instances.append(
                {
                    "uuid": pynvml.nvmlDeviceGetUUID(handle),
                    "profile": profile or None,
                    "memoryMiB": self._memory(f"memory size for MIG instance {slot}", handle),
                }
            )
        return instances

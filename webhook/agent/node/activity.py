"""Which processes run on each GPU and MIG device, according to NVML."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pynvml

from webhook.agent.node.nvml import MIG_ACCESS, DetectedGpus, Gpu, cause_of, detect_gpus, driver


@dataclass(frozen=True, slots=True)
class GpuDevice:
    """A card, or a MIG device on one."""

    uuid: str
    name: str
    """As `nvidia-smi` numbers it: "GPU 0", or "GPU 1 MIG 3/0" for a GPU and compute instance."""
    card: str
    """The UUID of the card that it is, or is part of."""
    minor_name: str = ""
    """What GKE's device plugin calls it: "nvidia0" or "nvidia0/gi3"."""


@dataclass(slots=True)
class Activity:
    detected: DetectedGpus
    devices: list[GpuDevice] = field(default_factory=list)
    processes: dict[GpuDevice, dict[int, int]] = field(default_factory=dict)
    """Bytes of GPU memory by pid. A device whose processes cannot be listed has no entry."""
    unlisted: list[str] = field(default_factory=list)
    """Why, for each card that has no entry."""


def read_activity() -> Activity:
    with driver():
        activity = Activity(detect_gpus())
        for gpu in activity.detected.gpus:
            try:
                _read_card(gpu, activity)
            except pynvml.NVMLError as error:
                needs_access = gpu["migEnabled"] and error.value == pynvml.NVML_ERROR_NO_PERMISSION
                advice = f". {MIG_ACCESS}" if needs_access else ""
                activity.unlisted.append(f"GPU {gpu['index']} lists no processes: {cause_of(error)}{advice}")
    return activity


def _read_card(gpu: Gpu, activity: Activity) -> None:
    handle = pynvml.nvmlDeviceGetHandleByIndex(gpu["index"])
    minor_name = ""
    with suppress(pynvml.NVMLError_NotSupported):
        minor_name = f"nvidia{pynvml.nvmlDeviceGetMinorNumber(handle)}"
    card = GpuDevice(gpu["uuid"], f"GPU {gpu['index']}", gpu["uuid"], minor_name)
    activity.devices.append(card)
    instances = dict(_instance(card, each["uuid"]) for each in gpu["migInstances"])
    activity.devices += instances.values()

    found: dict[GpuDevice, dict[int, int]] = {device: {} for device in (card, *instances.values())}
    for process in _running(handle):
        device = instances.get((process.gpuInstanceId, process.computeInstanceId), card)
        if gpu["migEnabled"] and device is card:
            activity.unlisted.append(f"{card.name} has a process on a hidden MIG device. {MIG_ACCESS}")
            return
        found[device][process.pid] = process.usedGpuMemory or 0
    activity.processes.update(found)


def _instance(card: GpuDevice, uuid: str) -> tuple[tuple[int, int], GpuDevice]:
    handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    outer, inner = pynvml.nvmlDeviceGetGpuInstanceId(handle), pynvml.nvmlDeviceGetComputeInstanceId(handle)
    minor_name = card.minor_name and f"{card.minor_name}/gi{outer}"
    return (outer, inner), GpuDevice(uuid, f"{card.name} MIG {outer}/{inner}", card.uuid, minor_name)


def _running(handle: object) -> list[Any]:
    # Every driver since 450.66 has _v2, with one record. pynvml's default, _v3, is missing before 510 and
    # in 535.98, and 535.43 to 535.86 give it a larger record, which garbles every pid after the first.
    processes = list(pynvml.nvmlDeviceGetComputeRunningProcesses_v2(handle))
    # Cards without graphics, and those older than Volta, lack these lists.
    for listing in (
        pynvml.nvmlDeviceGetGraphicsRunningProcesses_v2,
        pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v2,
    ):
        with suppress(pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
            processes += listing(handle)
    return processes

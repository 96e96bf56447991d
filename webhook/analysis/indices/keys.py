"""What a key's name alone says. `classify` adds the value and the context."""

import re
from enum import Enum, auto
from functools import lru_cache

VISIBLE_LISTS = frozenset(
    {"cuda_visible_devices", "hip_visible_devices", "rocr_visible_devices", "gpu_device_ordinal"}
)
# Lists under these keys are sets of devices. Any other may be read by position, one entry a worker.
DEVICE_SETS = VISIBLE_LISTS | {
    "gpu", "gpus", "gpu_id", "gpu_ids", "gpuids", "gpu_list", "gpu_indices", "gpu_devices", "cuda_devices",
    "dev", "device", "devices", "device_ids", "llama_arg_device", "visible_devices", "visible_gpus",
    "visible_device_list", "gmx_gpu_id",
}  # fmt: skip
COUNTS = frozenset(
    {
        "num_processes", "nproc_per_node", "nproc", "world_size", "num_gpus", "num_gpu", "n_gpus", "n_gpu",
        "ngpus", "ngpu", "gpu_num", "gpu_count", "gpus_per_node", "num_devices", "tensor_parallel_size",
        "pipeline_parallel_size", "data_parallel_size", "tp", "tp_size",
    }
)  # fmt: skip
REFERENCES = frozenset(
    {"config-file", "config-file-path", "ll-config-file", "cfg-file-path", "csv-file-path"}
)
TILE_LIST = "ze_affinity_mask"
STEMS = ("gpu", "cuda", "dev")
"""Any other key that may hold an index, and any value that names a device, has one of these in it."""

# Words that make a device something other than a GPU.
OTHER_DEVICES = frozenset(
    {
        "camera", "cameras", "cam", "cams", "webcam", "webcams", "video", "v4l", "v4l2", "capture", "csi",
        "source", "sources", "input", "inputs", "output", "outputs", "audio", "sound", "alsa", "mic",
        "microphone", "microphones", "speaker", "speakers", "midi", "serial", "usb", "i2c", "spi", "modbus",
        "sensor", "sensors", "lidar", "display", "joystick", "bluetooth", "mqtt", "iot", "disk", "disks",
        "block", "storage", "net", "network", "nic", "ib", "rdma", "pci", "cpu", "tpu", "edgetpu", "npu",
        "hpu", "dla", "fpga",
    }
)  # fmt: skip
# Words that make a number an amount or a switch.
_AMOUNTS = frozenset(
    {
        "num", "n", "nb", "number", "count", "total", "max", "min", "per", "use", "has", "is", "no", "enable",
        "disable", "allow", "require", "force", "skip", "show", "log", "print", "auto", "noset", "with", "on",
    }
)  # fmt: skip
# Words that make it a place in a table, or a GPU to keep off.
_NOT_FOR_USE = frozenset(
    {
        "line", "row", "col", "column", "field", "pos", "position", "len", "length", "exclude", "excluded",
        "ignore", "ignored", "disabled", "skipped", "blocked", "banned", "blacklist", "reserved", "unused",
    }
)  # fmt: skip
# Words that make it the edge of a range, or a GPU of another machine.
_NOT_PLAIN = frozenset({"base", "start", "first", "last", "end", "offset", "remote", "host", "physical"})
_DESCRIPTIVE = frozenset(
    {
        "name", "names", "title", "description", "desc", "comment", "note", "notes", "help", "doc", "text",
        "prompt", "message", "label", "labels", "tag", "tags", "image", "version", "gres", "host", "url",
        "file", "path", "dir",
    }
)  # fmt: skip
_COMMANDS = frozenset(
    {
        "command", "commands", "cmd", "cmdline", "args", "argv", "arguments", "flags", "opts", "options",
        "params", "pipeline", "launch", "script", "exec", "run", "entrypoint", "env", "environment",
    }
)  # fmt: skip


class KeyKind(Enum):
    SURE = auto()  # gpu-id: any number is an index
    PLURAL = auto()  # gpus, devices: a list holds indices, and a lone number is a count
    LOOSE = auto()  # gpu, device, device_id: the context decides
    SWITCH = auto()  # num_gpus, use_gpu: never an index
    DESCRIPTIVE = auto()  # name, image: not even `cuda:1` is an index


_ID = r"(?:ids?|idxs?|index|indexes|indices|ordinal)"
_SURE = re.compile(
    rf"(?:^|_)(?:(?:gpu|cuda)_?(?:device_)?{_ID}|(?:gpu|cuda)_device|gpu_list|main_gpu|hwaccel_device"
    r"|visible_gpus|visible_device_list)$|^visible_devices$"
)
_WORD = re.compile(r"(?:[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+)(?:[0-9][a-z0-9]*)?")
_LONGEST_KEY = 128


def words(key: str) -> tuple[str, ...]:
    """`gpu-id`, `GPU_ID` and `gpuId` are all ("gpu", "id")."""
    return _words(key[-_LONGEST_KEY:])


@lru_cache(maxsize=4096)
def _words(key: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(key.replace("IDs", "Ids")))


def name_of(key: str) -> str:
    return "_".join(words(key))


def holds_command(key: str) -> bool:
    return not _COMMANDS.isdisjoint(words(key)[-1:])


@lru_cache(maxsize=4096)
def kind_of(name: str) -> KeyKind | None:
    *before, last = name.split("_")
    if name in COUNTS or (not _NOT_FOR_USE.isdisjoint(before) and last not in _DESCRIPTIVE):
        return KeyKind.SWITCH
    if last in _DESCRIPTIVE:
        return KeyKind.DESCRIPTIVE
    if not _AMOUNTS.isdisjoint(before):
        return (
            KeyKind.LOOSE
            if _SURE.search(name) and not {"use", "on", "with", "force"}.isdisjoint(before)
            else KeyKind.SWITCH
        )
    if name in VISIBLE_LISTS or _SURE.search(name):
        return KeyKind.SURE if _NOT_PLAIN.isdisjoint(before) else KeyKind.LOOSE
    if name.endswith("_visible_devices"):
        # NVIDIA_VISIBLE_DEVICES names the host's GPUs, and TPU_VISIBLE_DEVICES no GPUs at all.
        return KeyKind.LOOSE if "cuda" in before else KeyKind.SWITCH
    if last in ("gpus", "devices"):
        return KeyKind.PLURAL
    if last in ("gpu", "device", "dev", "deviceid") or name == "cuda":
        return KeyKind.LOOSE
    if before[-1:] == ["device"] and last in ("id", "ids", "idx", "index", "indices", "list"):
        return KeyKind.LOOSE
    return None

"""The part of the simulated driver that runs on the node, as NVIDIA's kernel module does.

It lists the processes that really hold each simulated device open, in the file that the stand-in NVML reads.
With `spec`, it instead adds that library to a runtime spec, as NVIDIA's container runtime would.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

FOLDER = Path("/mnt/nvml")
GPUS = {os.stat(f"/dev/nvidia{index}").st_rdev: index for index in (0, 1)}


def open_gpus(pid):
    with suppress(OSError):
        for descriptor in os.scandir(f"/proc/{pid}/fd"):
            if (index := GPUS.get(descriptor.stat().st_rdev)) is not None:
                yield index


def list_forever():
    while True:
        pids = filter(str.isdigit, os.listdir("/proc"))
        lines = [f"{index} c {pid} 0" for pid in pids for index in set(open_gpus(pid))]
        (FOLDER / "draft").write_text("\n".join(["r" * len(GPUS), *lines]))
        (FOLDER / "draft").replace(FOLDER / "gpus")
        time.sleep(3)


def add_library(spec):
    mount = {"destination": "/opt/nvml", "type": "bind", "source": str(FOLDER), "options": ["bind", "ro"]}
    spec["mounts"].append(mount)
    spec["process"]["env"] = ["LD_LIBRARY_PATH=/opt/nvml", "SIMULATED_GPUS=/opt/nvml/gpus"]
    return spec


if sys.argv[1:] == ["spec"]:
    json.dump(add_library(json.load(sys.stdin)), sys.stdout)
else:
    list_forever()

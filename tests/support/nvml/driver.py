"""Compiles the stand-in NVML library, for a child process or this one to load."""

import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

LIBRARY = "libnvidia-ml.so.1"


def gpu_uuid(index):
    return f"GPU-00000000-0000-0000-0000-{index:012}"


def mig_uuid(index, instance):
    return f"MIG-00000000-0000-0000-0000-{100 * (index + 1) + instance:012}"


class SimulatedDriver:
    def __init__(self, directory, *flags):
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler, for the stand-in NVML library")
        source = Path(__file__).with_name("library.c")
        options = ["-shared", "-fPIC", f"-Wl,-soname,{LIBRARY}", *flags]
        subprocess.run(["cc", *options, "-o", directory / LIBRARY, source], check=True)
        self._state = directory / "gpus"
        self.env = {"LD_LIBRARY_PATH": str(directory), "SIMULATED_GPUS": str(self._state)}

    def show(self, gpus, processes=()):
        """library.c lists the letters, and the fields of a process."""
        draft = self._state.with_suffix(".new")
        draft.write_text("\n".join([gpus, *(" ".join(map(str, process)) for process in processes)]))
        draft.replace(self._state)


class LoadedDriver(SimulatedDriver):
    """Loaded into this process, where pynvml then finds it by its name."""

    def __init__(self):
        self._directory = tempfile.TemporaryDirectory()
        super().__init__(Path(self._directory.name))
        os.environ["SIMULATED_GPUS"] = self.env["SIMULATED_GPUS"]
        self._library = ctypes.CDLL(f"{self._directory.name}/{LIBRARY}")

    @property
    def open_clients(self):
        return ctypes.c_int.in_dll(self._library, "open_clients").value


loaded_driver = functools.cache(LoadedDriver)

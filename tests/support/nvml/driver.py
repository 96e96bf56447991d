"""Compiles the stand-in NVML library, and gives the environment in which a process loads it."""

import shutil
import subprocess
from pathlib import Path

import pytest


class SimulatedDriver:
    def __init__(self, directory, *flags):
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler, for the stand-in NVML library")
        source = Path(__file__).with_name("library.c")
        library = directory / "libnvidia-ml.so.1"
        subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", library, source], check=True)
        self._state = directory / "gpus"
        self.env = {"LD_LIBRARY_PATH": str(directory), "SIMULATED_GPUS": str(self._state)}

    def show(self, gpus):
        """library.c lists the letters."""
        draft = self._state.with_suffix(".new")
        draft.write_text(gpus)
        draft.replace(self._state)

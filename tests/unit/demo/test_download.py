"""A download counts when it has finished, however its process ends. rattler is stood in for."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from webhook.tools.demo.tools import ToolUnavailableError, tool

ROOT = Path(__file__).parents[3]
RATTLER = """
import os, pathlib, signal, sys, types

sys.modules["rattler.exceptions"] = types.SimpleNamespace(SolverError=LookupError)
Gateway = dict
VirtualPackage = types.SimpleNamespace(detect=list)
touch = pathlib.Path.touch

def touch_and_crash(path):
    if os.environ["CRASH"] == "after":
        touch(path)
    os.kill(os.getpid(), signal.SIGKILL)

async def solve(*_, **__):
    return []

async def install(_, prefix, **__):
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "opa").touch()
    pathlib.Path.touch = touch_and_crash
"""


@pytest.fixture(autouse=True)
def crashing_rattler(tmp_path, monkeypatch):
    (tmp_path / "rattler.py").write_text(RATTLER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def fetched_in_ci(*arguments):
    function = re.search(r"(?ms)^fetched\(\) \{.*?^\}", (ROOT / ".ci/run").read_text())[0]
    command = ["bash", "-c", f'{function}\nfetched "$@"', "bash", *arguments]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return run.returncode, run.stdout.strip(), run.stderr.splitlines()[-1]


def test_a_crash_after_the_download_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("CRASH", "after")
    tools = tmp_path / "gpu-warden/tools"

    assert tool("opa") == tools / "opa/bin/opa"
    assert fetched_in_ci("opa=1", "opa")[:2] == (0, str(tools / "opa-1/bin/opa"))


def test_a_crash_before_its_end_is_reported_though_the_program_is_there(monkeypatch):
    monkeypatch.setenv("CRASH", "before")

    with pytest.raises(ToolUnavailableError, match="the download of opa was cut off"):
        tool("opa")
    assert fetched_in_ci("opa=1", "opa") == (1, "", "the download of opa=1 was cut off")

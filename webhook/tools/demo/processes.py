"""Child processes and a temporary folder that never outlive their owner."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from webhook.model.errors import UserError

T = TypeVar("T")

# Below the range that the kernel draws outgoing ports from, so that a chosen port stays free.
_PORTS = range(12000, 30000)


class SandboxError(UserError):
    """A part of the sandbox did not start or answer."""


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


def gpu_warden_output(
    arguments: Sequence[str], what: str, env: Mapping[str, str] | None = None, status: int = 0
) -> str:
    """Runs one of our commands to its end. `what` names it if it ends with another `status`."""
    command = [sys.executable, "-m", "webhook", *arguments]
    run = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", check=False)
    if run.returncode != status:
        raise SandboxError(f"{what} failed:").with_details(run.stderr)
    return run.stdout


def free_port() -> int:
    for port in random.SystemRandom().sample(_PORTS, 100):
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port
    raise SandboxError("found no free port on 127.0.0.1")


class Process:
    def __init__(self, name: str, popen: "subprocess.Popen[bytes]", log_file: Path) -> None:
        self.name = name
        self.popen = popen
        self.log_file = log_file

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], object], timeout: float = 120) -> None:
        """Waits for start-up. If the process ends or never gets there, the error quotes its log."""
        try:
            wait_until(lambda: self.popen.poll() is not None or condition(), self.name, timeout)
        except SandboxError as error:
            raise self._failure(f"did not get ready ({error})") from None
        self.check()

    def check(self) -> None:
        if self.popen.poll() is not None:
            raise self._failure(f"ended with status {self.popen.returncode}")

    def _failure(self, outcome: str) -> SandboxError:
        tail = "\n".join(self.log().splitlines()[-15:])
        return SandboxError(f"{self.name} {outcome}. Its log ends:").with_details(tail)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()


class Supervisor:
    """Owns the processes. They share a group of their own, so Ctrl-C reaches only their owner."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="gpu-warden-"))
        self._processes: list[Process] = []
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("janitor.py"), self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def spawn(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> Process:
        log_file = self.directory / f"{name}.log"
        with log_file.open("ab") as log:
            try:
                popen = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=env,
                    process_group=self._janitor.pid,
                )
            except OSError as error:
                raise SandboxError(f"cannot run {command[0]}: {error.strerror}") from None
        self._processes.append(Process(name, popen, log_file))
        return self._processes[-1]

    def close(self) -> None:
        if self._janitor.returncode is None:
            os.killpg(self._janitor.pid, signal.SIGKILL)
        for process in self._processes:
            process.popen.wait()
        self._janitor.communicate()
        shutil.rmtree(self.directory, ignore_errors=True)

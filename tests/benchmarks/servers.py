"""The servers under test, each pinned to one core, and wrk to drive them from another."""

import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import aiohttp

from tests.benchmarks.loads import review_of
from tests.support.builders import container, pod
from webhook.tools.demo.api import Api
from webhook.tools.demo.processes import free_port
from webhook.tools.demo.tools import tool

HERE = Path(__file__).parent
CONNECTIONS = 16
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = str(CORES[0]), str(CORES[-1])


class Result(NamedTuple):
    per_second: float
    p99_ms: float


class Server:
    def __init__(self, plane, name, command, port, path):
        self.plane, self.path = plane, path
        self.url = f"https://127.0.0.1:{port}{path}"
        self.api = Api(port, plane.ca_file)
        self.answered = 0
        self.process = plane.supervisor.spawn(
            f"{name}-{port}", ["taskset", "-c", SERVER_CORE, *command], plane.environment()
        )
        self.process.wait_until(self._answers)

    def _answers(self):
        try:
            return self.answer(review_of(pod(container()), "ready"))
        except OSError:
            return False

    def answer(self, review):
        return self.api.request("POST", self.path, review).json()["response"]

    def prepare(self, reviews):
        """Writes a file for `drive`. Each uid gains what the answer under load must be like."""
        with tempfile.NamedTemporaryFile("w", dir=self.plane.directory, delete=False) as file:
            for review in reviews:
                answer = self.answer(review)
                outcome = ("patch" if "patch" in answer else "allow") if answer["allowed"] else "deny"
                request = review["request"] | {"uid": f"{outcome}-{review['request']['uid']}"}
                print(json.dumps(review | {"request": request}, separators=(",", ":")), file=file)
        return file.name

    def drive(self, bodies, seconds):
        wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s", "-s", HERE / "load.lua"]
        command = ["taskset", "-c", LOAD_CORE, *wrk, self.url, "--", bodies]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        reviews, microseconds, p99, failed = map(int, output.splitlines()[-1].split())
        assert reviews, f"{self.url} answered nothing"
        assert not failed, f"{self.url} gave {failed} wrong answers of {reviews}"
        os.truncate(self.process.log_file, 0)
        self.answered += reviews
        return Result(reviews / microseconds * 1e6, p99 / 1000)

    def resident_mib(self):
        status = Path(f"/proc/{self.process.popen.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def cpu_seconds(process):
    fields = Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def session_for(plane):
    """As its administrator, with as many connections as there are requests."""
    connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=plane.ca_file))
    return aiohttp.ClientSession(connector=connector, headers={"Authorization": f"Bearer {plane.token}"})


def _pair(plane):
    return plane.credentials.serving_pair("benchmark")


def warden(plane, with_cluster=True):
    port, (certificate, key) = free_port(), _pair(plane)
    flags = [
        f"--port={port}",
        f"--metrics-port={free_port()}",
        f"--tls-cert={certificate}",
        f"--tls-key={key}",
    ]
    flags += [f"--kubeconfig={plane.kubeconfig}"] if with_cluster else []
    server = Server(
        plane,
        "warden",
        [sys.executable, "-m", "webhook", "serve", "--host=127.0.0.1", *flags],
        port,
        "/mutate",
    )
    server.process.wait_until(lambda: server.api.answers("/readyz"))
    return server


def opa(plane):
    port, (certificate, key) = free_port(), _pair(plane)
    flags = [f"--addr=127.0.0.1:{port}", f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"]
    command = [tool("opa"), "run", "--server", "--skip-version-check", "--log-level=error", *flags]
    return Server(plane, "opa", [*command, HERE / "core_rules.rego"], port, "/")


def bare_handler(plane):
    port = free_port()
    command = [sys.executable, HERE / "bare_handler.py", str(port), *_pair(plane)]
    return Server(plane, "bare", command, port, "/")


def pin(process, core=SERVER_CORE):
    subprocess.run(["taskset", "-acp", core, str(process.popen.pid)], check=True, capture_output=True)

"""`doctor` against `capacity` on a large cluster, where one node in a hundred is broken."""

import http.client
import json
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import table
from tests.benchmarks.nodes import real_sized_node
from tests.support import builders
from tests.support.control_plane import ControlPlane
from tests.support.gpu_stack import place, stack_pod
from tests.support.kubelet_api import KubeletApi

PODS_PER_NODE = 20
STACK = ("driver", "toolkit", "plugin")


def create_all(plane, manifests):
    """Over a few lasting connections, as a handshake for each Pod would cost more than the Pod."""

    def create(share):
        tls = ssl.create_default_context(cafile=plane.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=tls)
        headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}
        for each in share:
            path = "/api/v1/nodes" if each["kind"] == "Node" else "/api/v1/namespaces/default/pods"
            connection.request("POST", path, json.dumps(each), headers)
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 201, answer
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, (manifests[start::4] for start in range(4))))


def fill(plane, kubelet, count):
    """Returns the names of the broken nodes."""
    nodes = [kubelet.behind(real_sized_node(index)) for index in range(count)]
    names = [each["metadata"]["name"] for each in nodes]
    apps = [
        builders.pod(
            builders.container(limits=builders.GPU if number < 4 else None),
            name=f"app-{number}-{name}",
            nodeName=name,
            automountServiceAccountToken=False,
        )
        for name in names
        for number in range(PODS_PER_NODE - len(STACK))
    ]
    create_all(plane, nodes + apps)
    broken = set(names[::100])

    def add_stack(name):
        for part in STACK:
            state = "crashes" if part == "plugin" and name in broken else "runs"
            place(plane, kubelet, stack_pod(part, name), "default", state, "Driver/library version mismatch")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_stack, names))
    return broken


def timed(plane, command):
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "webhook", command, "-o", "json"]
    done = subprocess.run(arguments, env=plane.environment(), capture_output=True, check=False)
    return time.perf_counter() - started, json.loads(done.stdout)


def rows(size, _loads):
    with ControlPlane() as plane:
        yield from compare(plane, size.nodes // 5, size.turns)


def compare(plane, count, turns):
    with KubeletApi(plane) as kubelet:
        broken = fill(plane, kubelet, count)
        runs = [(timed(plane, "capacity"), timed(plane, "doctor")) for _ in range(turns)]
    capacity, doctor = (median(seconds for seconds, _ in each) for each in zip(*runs, strict=True))
    report = runs[0][1][1]
    assert {each["node"] for each in report["nodes"] if each["reason"] == "DriverMismatch"} == broken
    yield table.at_most(
        f"`doctor` against `capacity`, {count} nodes and {count * PODS_PER_NODE} Pods",
        f"{doctor:.1f} s, {capacity:.1f} s",
        doctor / capacity,
        2,
    )
    elsewhere = sum(pod.partition("-")[2] not in broken for pod in kubelet.asked)
    figures = f"{len(kubelet.asked) // turns} read, {len(broken)} nodes broken"
    yield table.at_most("logs that `doctor` reads on sound nodes", figures, elsewhere, 0, unit="")

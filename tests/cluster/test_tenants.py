"""With the chart's own entries and role: no tenant stalls another, and no Pod is judged on stale facts."""

import http.client
import itertools
import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.builders import workload
from tests.support.chart import Release
from tests.support.control_plane import ControlPlane
from tests.support.costly_pods import MANY_MOUNTS, MANY_PREFIXES, MANY_SUB_PATHS, Shape
from tests.support.indices.running import app, pod
from tests.support.serving import allow_many_files, peak_mib, sample
from tests.support.traffic import Balancer
from webhook.tools.demo.processes import wait_until

PODS = int(os.environ.get("GPU_WARDEN_PODS", "100"))
IS_FULL_RUN = PODS > 100
CLIENTS = min(PODS, 150)
pytestmark = pytest.mark.timeout(300 + PODS)
_serial = itertools.count()


@pytest.fixture(scope="module")
def plane():
    """Its own, as it is restarted."""
    allow_many_files()
    with ControlPlane() as control_plane:
        control_plane.add_runtime_class("nvidia")
        yield control_plane


@pytest.fixture(scope="module", autouse=True)
def release(plane):
    with Release(plane) as installed:
        installed.start_replica()
        installed.wait_until_serving()
        yield installed


@pytest.fixture
def link(plane, release):
    """Replaces the replica by one whose way to the API server can be cut."""
    with Balancer() as balancer:
        balancer.endpoints.append(plane.port)
        kubeconfig = plane.directory / "linked.kubeconfig"
        kubeconfig.write_text(
            release.kubeconfig.read_text().replace(plane.url, f"https://127.0.0.1:{balancer.port}")
        )
        release.stop_replicas()
        release.start_replica(f"--kubeconfig={kubeconfig}")
        yield balancer
    release.stop_replicas()
    release.start_replica()


def tenant(plane, mode="enforce"):
    return plane.create_namespace(f"tenant-{next(_serial)}", mode)


def config_map(name, **data):
    data = data or {"app.ini": "gpu-id=1\n"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def mounting(name):
    return pod(
        app(mounts={"/etc/app": "config"}), volumes={"config": {"configMap": {"name": name}}}, name=name
    )


def is_patched(stored):
    return any(
        "--found=/etc/app/app.ini" in each["args"] for each in stored["spec"].get("initContainers", ())
    )


def pods_in(plane, namespace):
    return plane.api.get(f"/api/v1/namespaces/{namespace}/pods")["items"]


def test_a_pod_is_judged_on_its_config_map_as_it_is_after_a_dry_run(plane):
    team = tenant(plane)
    variables = [{"configMapRef": {"name": "variables"}}]
    for number in range(5):
        manifest = mounting("files") | {"metadata": {"name": f"p{number}"}}
        manifest["spec"]["containers"].append(app(2, "other", envFrom=variables))
        plane.api.apply(config_map("files", **{"app.ini": "gpu-id=0\n"}), team)
        plane.api.apply(config_map("variables", CUDA_VISIBLE_DEVICES="3"), team)
        assert not is_patched(plane.api.submit(manifest, team, dry_run=True).json())

        plane.api.apply(config_map("files"), team)
        plane.api.apply(config_map("variables", CUDA_VISIBLE_DEVICES="2,3"), team)
        stored = plane.api.create(manifest, team)

        assert is_patched(stored)
        assert {"name": "CUDA_VISIBLE_DEVICES", "value": "0,1"} in stored["spec"]["containers"][1]["env"]


def test_the_fortieth_config_map_of_a_pod_is_read(plane):
    team, names = tenant(plane), [f"c{number}" for number in range(40)]
    for name in names[:-1]:
        plane.api.create(config_map(name, labels="car\n"), team)
    plane.api.create(config_map(names[-1]), team)
    mounts = {f"/etc/{name}": name for name in names[:-1]} | {"/etc/app": names[-1]}

    manifest = pod(app(mounts=mounts), volumes={name: {"configMap": {"name": name}} for name in names})

    assert is_patched(plane.api.create(manifest, team))


def test_a_pod_whose_config_map_cannot_be_read_gets_429_and_kubectl_tries_again(plane, link, release):
    (replica,) = release.replicas
    team = tenant(plane)
    plane.api.create(config_map("app"), team)
    link.endpoints.clear()
    link.hang_up()

    def denials():
        return sample(replica.metrics(), "reviews_total", result="denied")

    try:
        with ThreadPoolExecutor() as threads:
            before = denials()
            applying = threads.submit(plane.kubectl, "create", "-n", team, "-f-", stdin=mounting("app"))
            refusal = plane.api.submit(mounting("app"), team)
            wait_until(lambda: denials() >= before + 2, "kubectl's first try to be refused")
            link.endpoints.append(plane.port)
            applying.result()
    finally:
        link.endpoints[:] = [plane.port]

    assert (refusal.status, refusal.body["details"]["retryAfterSeconds"]) == (429, 1)
    assert 'ConfigMap "app" could not be read in time' in refusal.message
    assert [is_patched(each) for each in pods_in(plane, team)] == [True]


def create_costly(plane, shape):
    team = tenant(plane, shape.mode)
    for number in range(shape.config_maps):
        plane.api.create(config_map(f"c{number}", **shape.config_map()["data"]), team)
    return team, shape.manifest()


def test_the_known_costly_pods_are_answered(plane):
    def answer(shape):
        team, manifest = create_costly(plane, shape)
        return plane.api.submit(manifest, team, dry_run=True)

    assert "was not checked for GPU indices" in answer(MANY_MOUNTS).warnings[0]
    assert "past the size limit of one review" in "".join(answer(MANY_PREFIXES).warnings)
    assert answer(MANY_SUB_PATHS).json()["spec"]["initContainers"]
    in_strict = answer(replace(MANY_PREFIXES, mode="strict", privileged=True))
    assert (in_strict.status, "[too-large]" in in_strict.message) == (403, True)


@pytest.mark.parametrize(
    "shape",
    [
        replace(MANY_PREFIXES, mode="enforce"),
        *[
            MANY_MOUNTS,
            Shape(mounts=20, volumes=20, config_maps=20, keys=40_000, line="x"),
            Shape(lines=20_000, extension="sh", line="gpu|", arguments=20_000),
        ]
        * IS_FULL_RUN,
    ],
)
def test_while_one_namespace_sends_costly_pods_anothers_are_all_answered(plane, release, shape):
    (replica,) = release.replicas
    (costly_team, costly), team = create_costly(plane, shape), tenant(plane)
    plane.api.create(config_map("app"), team)
    stop, statuses = threading.Event(), Counter()

    def send_without_pause():
        while not stop.is_set():
            statuses[plane.api.submit(costly, costly_team, dry_run=True).status] += 1

    senders = 16 if IS_FULL_RUN else 4
    with ThreadPoolExecutor(senders) as threads:
        sending = [threads.submit(send_without_pause) for _ in range(senders)]
        try:
            wait_until(statuses.total, "the first costly Pod")
            answers = [plane.api.submit(mounting("app"), team, dry_run=True) for _ in range(PODS // 20)]
            assert replica.is_ready()
        finally:
            stop.set()
    peak = peak_mib(replica.process.popen.pid)
    print(f"costly Pods by status: {dict(statuses)}; {peak:.0f} MiB at the peak")

    assert not any(each.exception() for each in sending)
    assert all(is_patched(answer.json()) for answer in answers)
    assert peak < 256


def restart_after(plane, team, pods):
    path = f"/api/v1/namespaces/{team}/pods?limit={pods}"
    wait_until(lambda: len(plane.api.get(path)["items"]) >= pods, "the first Pods", timeout=PODS + 60)
    plane.stop_api_server()
    plane.start_api_server()


@pytest.mark.parametrize("restarts", [False, True] if IS_FULL_RUN else [True])
def test_many_clients_with_a_config_map_each_get_only_patched_pods(plane, restarts):
    team, names, statuses = tenant(plane), [f"p{number}" for number in range(PODS)], Counter()

    def create(name):
        """Tries again as a controller would. 409 says that an answer was lost in the restart."""
        while True:
            try:
                status = plane.api.submit(mounting(name), team).status
            except (OSError, http.client.HTTPException):
                status = "no answer"
            statuses[status] += 1
            if status in (201, 409):
                return
            time.sleep(1)

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(lambda name: plane.api.create(config_map(name), team), names))
        creating = clients.map(create, names)
        if restarts:
            restart_after(plane, team, PODS // 5)
        list(creating)
    print(f"answers by status: {dict(statuses)}")

    assert Counter(map(is_patched, pods_in(plane, team))) == {True: PODS}


@pytest.mark.parametrize(
    ("kind", "restarts"),
    [("Job", False), *[("Deployment", False), ("Deployment", True), ("Job", True)] * IS_FULL_RUN],
)
def test_a_workload_ends_with_all_its_pods_patched(plane, kind, restarts):
    team = tenant(plane)
    plane.api.create(config_map("app"), team)
    size = {"replicas": PODS} if kind == "Deployment" else {"parallelism": PODS, "completions": PODS}
    plane.start_controllers()

    plane.api.create(workload(mounting("app"), kind, **size), team)
    if restarts:
        restart_after(plane, team, PODS // 5)

    last = f"/api/v1/namespaces/{team}/pods?limit=1"
    wait_until(
        lambda: plane.api.get(last)["metadata"].get("remainingItemCount", 0) >= PODS - 1,
        "all the Pods",
        timeout=PODS + 120,
    )
    assert Counter(map(is_patched, pods_in(plane, team))) == {True: PODS}

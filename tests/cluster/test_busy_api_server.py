"""A real API server behind a proxy that answers some calls as a busy or restarting one does."""

import asyncio
import base64
import json
import time
from collections import Counter

import pytest

from tests.support.fleets import GPU, PRESENT, gpu_node, pod_asking
from tests.support.proxy import ApiProxy, Fault
from tests.support.serving import admission_review
from tests.support.warden import Warden
from webhook.cli.main import main
from webhook.kube.client import ApiError, Client
from webhook.kube.reads import Reader
from webhook.kube.view import ClusterView
from webhook.tools.demo.processes import wait_until

NODES = "/api/v1/nodes"
CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"


@pytest.fixture
def proxy(plane):
    with ApiProxy(plane) as running:
        yield running


def with_client(proxy, use, kubeconfig=None):
    async def run():
        async with await Client.connect(str(kubeconfig or proxy.kubeconfig)) as client, asyncio.timeout(60):
            return await use(client)

    return asyncio.run(run())


def in_order(*faults):
    left = iter(faults)
    return lambda _: next(left, None)


def config_map(name, value="old"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": value}}


def test_a_write_is_sent_again_after_the_wait_that_was_asked_for(proxy, namespace):
    path = f"/api/v1/namespaces/{namespace(None)}/configmaps"
    proxy.fault = in_order(Fault(429, 1), Fault(503, 0))

    created = with_client(proxy, lambda client: client.request("POST", path, config_map("c")))

    first, second, _ = proxy.calls
    assert created["data"] == {"a": "old"}
    assert second.time - first.time >= 1


@pytest.mark.parametrize(
    ("fault", "calls", "ending"),
    [
        (Fault(429, 0), 11, "not now; it is busy, so try again in 0 s"),
        (Fault(503, 3600), 1, "not now; it is busy, so try again in 3600 s"),
        (Fault(503), 1, "not now"),
        (Fault(429, "Wed, 21 Oct 2026 07:28:00 GMT"), 1, "not now"),
        (Fault(409, 0), 1, "not now"),
        (Fault(410), 3, "not now"),
    ],
)
def test_the_tries_are_bounded(proxy, fault, calls, ending):
    proxy.fault = lambda _: fault

    with pytest.raises(ApiError) as failure:
        with_client(proxy, lambda client: anext(client.items(NODES)))

    assert (len(proxy.calls), str(failure.value)) == (
        calls,
        f"the API server answered {fault.status}: {ending}",
    )


def test_a_list_that_expires_midway_has_nothing_twice_and_nothing_stale(plane, proxy, namespace):
    team = namespace(None)
    path = f"/api/v1/namespaces/{team}/configmaps"
    for name in "bcdefg":
        plane.api.create(config_map(name), team)

    def change_and_expire(_call):
        if len(proxy.calls) != 3:
            return None
        plane.api.create(config_map("a", "new"), team)
        plane.api.delete(f"{path}/b")
        plane.api.patch(f"{path}/c", {"data": {"a": "new"}})
        return Fault(410)

    async def listed(client):
        pages = client.pages(path, {"fieldSelector": "metadata.name!=kube-root-ca.crt"}, size=1)
        return [
            (each["metadata"]["name"], each["data"]["a"]) async for page in pages for each in page["items"]
        ]

    proxy.fault = change_and_expire

    assert with_client(proxy, listed) == [("a", "new"), ("c", "new"), *((name, "old") for name in "defg")]
    assert "continue" in proxy.calls[2].query


@pytest.mark.parametrize(("wait", "found", "calls"), [(0, True, 2), (20, False, 1), (3600, False, 1)])
def test_a_reviews_read_waits_only_within_its_deadline(plane, proxy, namespace, wait, found, calls):
    team = namespace(None)
    plane.api.create(config_map("c"), team)
    need = "ConfigMap", team, "c"
    proxy.fault = in_order(Fault(429, wait))

    async def read(client):
        until = time.monotonic() + (1 if wait == 20 else 600)
        async with Reader(client, deadline=30).holding([need], until) as objects:
            return objects

    assert (need in with_client(proxy, read), len(proxy.calls)) == (found, calls)


@pytest.mark.parametrize("command", ["top", "audit", "capacity", "explain"])
def test_a_command_says_the_same_when_every_call_fails_first(plane, proxy, namespace, fleet, capsys, command):
    team = namespace("enforce")
    fleet([gpu_node()])
    plane.api.create(pod_asking({GPU: 1}, "placed", nodeName="gpu"), team)
    plane.api.create(pod_asking({GPU: 4}, "waiting"), team)
    scope = [] if command == "capacity" else ["-n", team]
    tries = Counter()

    def fail_first(call):
        tries[call.path] += 1
        faults = [Fault(429, 0), Fault(503, 0), *([Fault(410)] if "limit" in call.query else [])]
        return dict(enumerate(faults, 1)).get(tries[call.path])

    def run():
        status = main([command, f"--kubeconfig={proxy.kubeconfig}", "-o", "json", *scope])
        out, err = capsys.readouterr()
        return status, json.loads(out), err

    undisturbed = run()
    proxy.fault = fail_first

    assert run() == undisturbed
    assert GPU in json.dumps(undisturbed)
    assert tries[NODES] >= 4


@pytest.mark.parametrize("command", ["top", "audit", "capacity", "explain"])
@pytest.mark.parametrize("fault", [Fault(429, 0), Fault(500), Fault(403)])
def test_a_command_outlasts_a_broken_optional_api_and_names_it(
    plane, proxy, namespace, fleet, capsys, command, fault
):
    team = namespace(None)
    fleet([gpu_node()])
    plane.api.create(pod_asking({GPU: 4}, "waiting"), team)
    proxy.fault = lambda call: fault if call.path.startswith("/apis/resource.k8s.io/") else None

    status = main([command, f"--kubeconfig={proxy.kubeconfig}", "-n", team])

    said = capsys.readouterr().err
    named = f"resourceslices were not read, as the API server answered {fault.status}" in said
    is_refusal = fault.status == 403
    assert (status, named) == (0, not is_refusal)
    assert is_refusal or "you may not" not in said


def test_a_replica_is_alive_but_not_ready_until_it_can_inject(plane, proxy, fleet):
    fleet([gpu_node()])
    faults = {NODES: Fault(429, 0), CLASSES: Fault(503)}
    proxy.fault = lambda call: faults.get(call.path)
    warden = Warden(plane, kubeconfig=proxy.kubeconfig)

    def waits_for(cause):
        wait_until(lambda: cause in warden.api.request("GET", "/readyz").message, cause)
        assert warden.api.answers("/healthz")

    warden.start(until="/healthz")
    try:
        waits_for("first list of nodes: the API server answered 429")
        faults[NODES] = Fault(0)
        waits_for("first list of nodes: no answer from the API server")
        del faults[NODES]
        waits_for("first list of runtimeclasses: the API server answered 503")
        faults.clear()
        wait_until(lambda: warden.api.answers("/readyz"), "readiness")

        answer = warden.api.request("POST", "/mutate/enforce", admission_review(dryRun=True)).json()
        assert {"/spec/runtimeClassName", "/spec/nodeSelector"} <= {
            each["path"] for each in json.loads(base64.b64decode(answer["response"]["patch"]))
        }
        assert "not ready: waiting for the first list of nodes" in warden.log()
    finally:
        warden.stop()


def first_fleet(proxy, kubeconfig=None):
    """What reviews see at the moment when the view is ready."""

    async def watch(client):
        view = ClusterView(client)
        running = asyncio.create_task(view.run())
        while view.unready:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])
        return view.fleet

    return with_client(proxy, watch, kubeconfig)


@pytest.mark.parametrize("fault", [Fault(500), Fault(429, 20)])
def test_karpenter_and_dra_cannot_keep_a_replica_out_of_service(proxy, fleet, monkeypatch, fault):
    monkeypatch.setattr("webhook.kube.view._SECONDS_FOR_THE_OTHERS", 0.2)
    fleet([gpu_node()])
    proxy.fault = lambda call: fault if call.path.startswith(("/apis/karpenter", "/apis/resource")) else None

    seen = first_fleet(proxy)

    assert (seen.gpu_selector, list(seen.runtime_classes)) == (PRESENT, ["nvidia"])
    assert {"NodePool", "DeviceClass", "ResourceSlice"} <= seen.unreadable


def test_the_first_view_has_a_list_that_failed_only_once(proxy):
    once = in_order(Fault(503))
    proxy.fault = lambda call: once(call) if call.path.endswith("/resourcequotas") else None

    assert first_fleet(proxy).unreadable == frozenset()


def test_a_starting_api_servers_refusal_is_not_taken_for_a_withheld_permission(proxy, fleet):
    fleet([gpu_node()])

    def starting(call):
        if sum(each.path == NODES for each in proxy.calls) > 3:
            return None
        return Fault(500 if call.path == "/readyz" else 403)

    proxy.fault = starting

    assert first_fleet(proxy).gpu_selector == PRESENT


def test_a_withheld_permission_is_not_waited_for(plane, proxy, namespace):
    assert first_fleet(proxy, proxy.in_place_of(plane.kubeconfig_for(namespace(None), "default"))) is None

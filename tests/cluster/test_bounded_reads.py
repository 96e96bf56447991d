"""What a review is given of the cluster's objects, against the real API server."""

import asyncio
import signal
import time

from webhook.admission.rules import config_maps
from webhook.kube.client import Client
from webhook.kube.reads import Reader


def config_map(plane, team, name, value="1"):
    plane.api.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": value}}, team
    )
    return "ConfigMap", team, name


def with_reader(kubeconfig, use, **options):
    async def run():
        async with await Client.connect(str(kubeconfig)) as client:
            return await use(Reader(client, **{"deadline": 60, **options}))

    return asyncio.run(run())


def test_a_burst_shares_one_read_and_nothing_is_kept_after_it(plane, namespace):
    team = namespace(None)
    need = "ConfigMap", team, "late"

    async def use(reader):
        assert await reader.fetch([need]) == {need: None}
        config_map(plane, team, "late")
        burst = await asyncio.gather(*(reader.fetch([need]) for _ in range(20)))
        assert all(each[need]["data"] == {"a": "1"} for each in burst)
        assert reader.outcomes == {"absent": 1, "found": 1}
        config_map(plane, team, "late", "2")
        assert (await reader.fetch([need]))[need]["data"] == {"a": "2"}

    with_reader(plane.kubeconfig, use)


def test_an_awaited_config_map_is_read_again_until_it_exists(plane, namespace, monkeypatch):
    monkeypatch.setattr("webhook.kube.reads.ABSENT_SECONDS", 60)
    team = namespace(None)
    awaited, optional = (("ConfigMap", team, name) for name in ("awaited", "optional"))

    async def use(reader):
        async def review():
            async with reader.holding([awaited, optional], time.monotonic() + 60, [awaited]) as objects:
                return objects

        reviewing = asyncio.create_task(review())
        while reader.outcomes["absent"] < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        config_map(plane, team, "awaited")
        return await reviewing

    objects = with_reader(plane.kubeconfig, use)

    assert (objects[awaited]["data"], objects[optional]) == ({"a": "1"}, None)


def test_a_namespace_that_holds_its_share_waits_and_another_does_not(plane, namespace, monkeypatch):
    monkeypatch.setattr("webhook.kube.reads._NAMESPACE_BYTES", 2**20)
    team, other = namespace(None), namespace(None)
    large = [config_map(plane, team, name, "x" * 10**6) for name in ("a", "b")]
    own, others = config_map(plane, team, "small"), config_map(plane, other, "small")

    async def use(reader):
        async with reader.holding(large, time.monotonic() + 60):
            waiting = asyncio.create_task(reader.fetch([own]))
            assert (await reader.fetch([others]))[others]
            assert (waiting.done(), reader.outcomes["found"]) == (False, 3)
        assert (await waiting)[own]

    with_reader(plane.kubeconfig, use)


def test_nothing_is_read_that_is_off_secret_or_misnamed(plane, namespace):
    team, other = namespace(None), namespace(None)
    elsewhere = config_map(plane, other, "c")
    misnamed = [("ConfigMap", team, name) for name in ("../secrets/s", "", "..", "%2e", "x" * 254)]

    async def use(reader):
        return await reader.fetch([elsewhere, ("Secret", team, "s"), *misnamed]), reader.outcomes

    objects, reads = with_reader(plane.kubeconfig, use, config_map_namespaces=[team])

    assert (objects, reads) == ({elsewhere: {}, **dict.fromkeys(misnamed)}, {})


def test_a_forbidden_config_map_is_withheld_and_a_forbidden_claim_is_unknown(plane, namespace):
    team = namespace(None)
    need = config_map(plane, team, "c")

    objects = with_reader(
        plane.kubeconfig_for(team, "default"),
        lambda reader: reader.fetch([need, ("ResourceClaim", team, "c")]),
    )

    assert objects == {need: config_maps.WITHHELD}


def test_an_absent_object_is_not_looked_for_past_the_first_api_that_is_served(plane, namespace):
    team = namespace(None)
    config_map(plane, team, "here")
    here, absent = (f"/api/v1/namespaces/{team}/configmaps/{name}" for name in ("here", "absent"))
    unserved = [
        f"/apis/{api}/namespaces/{team}/deployments/here" for api in ("apps/v9", "resource.k8s.io/v1beta9")
    ]

    async def run():
        async with await Client.connect(str(plane.kubeconfig)) as client:
            return await client.get(*unserved, here), await client.get(*unserved, absent, here)

    found, nothing = asyncio.run(run())
    assert (found["data"], nothing) == ({"a": "1"}, None)


def test_a_read_that_hangs_is_unknown(plane, namespace):
    need = config_map(plane, namespace(None), "c")
    api_server = plane.processes["kube-apiserver"].popen
    api_server.send_signal(signal.SIGSTOP)
    try:
        assert with_reader(plane.kubeconfig, lambda reader: reader.fetch([need]), deadline=0.2) == {}
    finally:
        api_server.send_signal(signal.SIGCONT)

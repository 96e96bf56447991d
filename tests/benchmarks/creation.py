"""Pods created through a real API server, behind the chart's webhook configurations."""

import asyncio
import base64
import random
import ssl
import time
from statistics import median

import aiohttp

from tests.benchmarks import mix, servers
from tests.benchmarks.table import Row, at_most
from tests.support.chart import Release
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.processes import wait_until


async def _create_all(plane, namespace, pods):
    waiting = iter(pods)
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file))

    async def create(session):
        for each in waiting:
            async with session.post(f"{plane.url}/api/v1/namespaces/{namespace}/pods", json=each) as response:
                body = await response.text()
                assert response.status == 201, body

    async with aiohttp.ClientSession(
        connector=connector, headers={"Authorization": f"Bearer {plane.token}"}
    ) as session:
        started = time.perf_counter()
        await asyncio.gather(*(create(session) for _ in range(servers.CONNECTIONS)))
        return time.perf_counter() - started


def _seconds_to_create(plane, name, mode, pods):
    namespace = plane.create_namespace(name, mode)
    wait_until(lambda: plane.api.submit(pods[0], namespace, dry_run=True).ok, "the webhook")
    seconds = asyncio.run(_create_all(plane, namespace, pods))
    plane.api.delete(f"/api/v1/namespaces/{namespace}/pods")
    return seconds


def _release(plane, pair):
    plane.create_namespace("gpu-warden")
    data = {
        key: base64.b64encode(path.read_bytes()).decode()
        for key, path in zip(("tls.crt", "tls.key"), pair, strict=True)
    }
    plane.api.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pair"}, "data": data}, "gpu-warden"
    )
    return Release(
        plane, {"tls": {"source": "secret", "secretName": "pair", "caBundle": plane.ca_file.read_text()}}
    )


def rows(size):
    rng, kinds = random.Random(2), [kind for kind in mix.KINDS if kind != "denied"]
    pods = [mix.authored_pod(kinds[index % len(kinds)], index, rng) for index in range(size.pods)]
    rounds = []
    with ControlPlane() as plane:
        servers.add_nodes(plane, 5)
        pair = plane.credentials.serving_pair("chart", ["gpu-warden.gpu-warden.svc", "127.0.0.1"])
        with _release(plane, pair) as release:
            release.wait_until_blocking()
            _seconds_to_create(plane, "warm-up", None, pods[:200])
            for turn in range(size.turns):
                none = _seconds_to_create(plane, f"none-{turn}", None, pods)
                handler = servers.empty_handler(plane, release.port, pair)
                empty = _seconds_to_create(plane, f"empty-{turn}", "enforce", pods)
                handler.process.kill()
                handler = servers.empty_handler(plane, release.port, pair, ["patch"])
                patching = _seconds_to_create(plane, f"patching-{turn}", "enforce", pods)
                handler.process.kill()
                servers.pin(release.start_replica().process)
                ours = _seconds_to_create(plane, f"ours-{turn}", "enforce", pods)
                release.stop_replicas()
                rounds.append((ours, patching, empty, none))
    ours, patching, empty, none = map(median, zip(*rounds, strict=True))
    yield at_most(
        f"creating {size.pods:,} Pods, against an empty handler",
        f"{ours:.1f} / {empty:.1f} s",
        ours / empty,
        1.2,
    )
    # Any patch makes the API server run admission twice. This row leaves that cost out.
    yield Row(
        "the same, against one that adds an annotation",
        f"{ours:.1f} / {patching:.1f} s",
        f"{ours / patching:.2f}x",
    )
    yield Row("the empty handler, against no webhook", f"{empty:.1f} / {none:.1f} s", f"{empty / none:.2f}x")

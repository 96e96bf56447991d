"""Pods created through a real API server: behind the chart's entries, and behind one bare call."""

import asyncio
import base64
import itertools
import time
from statistics import median

from tests.benchmarks import loads, nodes, servers
from tests.benchmarks.table import Row, at_most
from tests.support.builders import container, pod
from tests.support.chart import Release
from tests.support.control_plane import ControlPlane
from webhook.admission.engine import scope
from webhook.tools.demo.processes import wait_until

OURS, BARE = "ours", "bare"
# Shorter than one of the API server's garbage collections, which would otherwise fall on one side alone.
_BATCH = 64
_serial = itertools.count(1)


async def _cost(plane, session, namespace, webhook, pods):
    """Seconds on the clock, then of the API server's CPU and of the webhook's."""
    waiting = iter(pods)

    async def create():
        for each in waiting:
            async with session.post(f"{plane.url}/api/v1/namespaces/{namespace}/pods", json=each) as response:
                body = await response.text()
                assert response.status == 201, body

    def clocks():
        return time.perf_counter(), *map(servers.cpu_seconds, (plane.processes["kube-apiserver"], webhook))

    before = clocks()
    await asyncio.gather(*(create() for _ in range(servers.CONNECTIONS)))
    return [now - then for now, then in zip(clocks(), before, strict=True)]


def _register_bare(plane):
    handler = servers.bare_handler(plane)
    entry = {
        "name": "bare.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": handler.url,
            "caBundle": base64.b64encode(plane.ca_file.read_bytes()).decode(),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": BARE}},
        "rules": scope.NEW_PODS,
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    plane.api.create({**kind, "metadata": {"name": BARE}, "webhooks": [entry]})
    wait_until(
        lambda: "runtimeClassName" in plane.api.submit(pod(container()), BARE, dry_run=True).json()["spec"],
        "the bare handler",
    )
    return handler.process


async def _round(plane, webhooks, pods):
    """The costs of both sides. They take turns in batches, so that noise reaches both alike."""
    costs = {namespace: [] for namespace in webhooks}
    async with servers.session_for(plane) as session:
        for turn, start in enumerate(range(0, len(pods), _BATCH)):
            batch = pods[start : start + _BATCH]
            for namespace in sorted(webhooks, reverse=turn % 2 == 1):
                costs[namespace].append(await _cost(plane, session, namespace, webhooks[namespace], batch))
    return {
        namespace: [sum(each) for each in zip(*batches, strict=True)] for namespace, batches in costs.items()
    }


def _measure(plane, replica, handler, load, size):
    webhooks = {OURS: replica.process, BARE: handler}
    admitted = [
        each
        for each in load.pods
        if all(plane.api.submit(loads.renamed(each, 0), name, dry_run=True).ok for name in webhooks)
    ]
    supply = map(loads.renamed, itertools.cycle(admitted), _serial)
    validations = replica.reviews("validate")
    rounds = [
        asyncio.run(_round(plane, webhooks, list(itertools.islice(supply, size.pods))))
        for _ in range(size.turns)
    ]
    twice = (replica.reviews("validate") - validations) / (size.pods * size.turns)
    ours, bare = (
        [median(each) for each in zip(*(one[name] for one in rounds), strict=True)] for name in webhooks
    )

    def per_pod(cost):
        return " + ".join(f"{seconds / size.pods * 1000:.2f}" for seconds in cost[1:])

    cpu = f"{per_pod(ours)} / {per_pod(bare)} ms"
    yield at_most(
        f"{load.name}: CPU for each Pod, against one bare call", cpu, sum(ours[1:]) / sum(bare[1:]), 1.35
    )
    took = f"{ours[0]:.1f} / {bare[0]:.1f} s"
    yield at_most(f"{load.name}: creating {size.pods:,} Pods, against the same", took, ours[0] / bare[0], 1.5)
    used = f"{len(admitted)} of {len(load.pods)} Pods are admitted"
    yield Row(f"{load.name}: Pods that take a second call", used, f"{twice:.0%}")


def rows(size, chosen):
    every_pod = [each for load in chosen for each in load.pods]
    with ControlPlane() as plane, Release(plane) as release:
        for namespace, mode in ((OURS, "enforce"), (BARE, None)):
            loads.furnish(plane, plane.create_namespace(namespace, mode), every_pod)
        nodes.add_suitable(plane, every_pod)
        replica = release.start_replica()
        servers.pin(replica.process)
        release.wait_until_serving()
        handler = _register_bare(plane)
        for load in chosen:
            yield from _measure(plane, replica, handler, load, size)

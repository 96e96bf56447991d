"""What the entries' conditions cost the API server on updates that are never sent to the webhook."""

import asyncio
import itertools

from tests.benchmarks import loads, nodes, servers
from tests.benchmarks.table import at_most
from tests.support.chart import Release
from tests.support.control_plane import ControlPlane
from webhook.model.policy.modes import MODE_LABEL

OURS, WITHOUT = "ours", "without"
_BATCH = 64
_MERGE = {"Content-Type": "application/merge-patch+json"}
_serial = itertools.count(1)
UPDATES = {
    "label": ("", lambda value: {"metadata": {"labels": {"round": value}}}),
    "status": ("/status", lambda value: {"status": {"message": value}}),
}


async def _cost(plane, session, namespace, names, update):
    part, patch = UPDATES[update]
    before = servers.cpu_seconds(plane.processes["kube-apiserver"])
    for name in names:
        url = f"{plane.url}/api/v1/namespaces/{namespace}/pods/{name}{part}"
        async with session.patch(url, json=patch(str(next(_serial))), headers=_MERGE) as response:
            body = await response.text()
            assert response.status == 200, body
    return servers.cpu_seconds(plane.processes["kube-apiserver"]) - before


async def _costs(plane, names, update, count):
    """Both sides take turns in batches, so that noise reaches them alike."""
    costs, supply = {OURS: 0.0, WITHOUT: 0.0}, itertools.cycle(names)
    async with servers.session_for(plane) as session:
        for turn in range(max(count // _BATCH, 2)):
            batch = list(itertools.islice(supply, _BATCH))
            for namespace in sorted(costs, reverse=turn % 2 == 1):
                costs[namespace] += await _cost(plane, session, namespace, batch, update)
    return [seconds / (max(count // _BATCH, 2) * _BATCH) * 1000 for seconds in costs.values()]


def _created_in_both(plane, pods):
    """The Pods that pass, as we admit them, so that both sides update the same objects."""
    names = []
    for each in map(loads.renamed, pods, _serial):
        if plane.api.submit(each, OURS).ok:
            names.append(each["metadata"]["name"])
            plane.api.create(each, WITHOUT)
    return names


def rows(size, chosen):
    load = chosen[-1]
    pods = load.pods[:: max(len(load.pods) // 100, 1)]
    with ControlPlane() as plane, Release(plane) as release:
        for namespace in (OURS, WITHOUT):
            loads.furnish(plane, plane.create_namespace(namespace, "enforce"), pods)
        nodes.add_suitable(plane, pods)
        release.start_replica()
        release.wait_until_serving()
        names = _created_in_both(plane, pods)
        plane.api.patch(f"/api/v1/namespaces/{WITHOUT}", {"metadata": {"labels": {MODE_LABEL: None}}})
        for update in UPDATES:
            ours, without = asyncio.run(_costs(plane, names, update, size.pods))
            measure = f"{load.name}: API server's CPU for a {update} update, against no webhook"
            yield at_most(measure, f"{ours:.2f} / {without:.2f} ms", ours / without, 1.15)

"""More clients than the API server and two replicas can serve at once."""

import asyncio
import copy
import itertools
import time
from collections import Counter

from tests.benchmarks import loads, nodes, servers
from tests.benchmarks.table import at_most
from tests.support.control_plane import ControlPlane
from tests.support.traffic import installed

_TEAM = "crowded"
_CLIENTS = 200
_MOST_TRIES = 30


async def _create_all(plane, pods):
    """The count of each HTTP status. A client sends a Pod again after a 429, as controllers do."""
    statuses, waiting = Counter(), iter(pods)

    async def create(session):
        for each in waiting:
            for _ in range(_MOST_TRIES):
                async with session.post(f"{plane.url}/api/v1/namespaces/{_TEAM}/pods", json=each) as response:
                    await response.read()
                statuses[response.status] += 1
                if response.status != 429:
                    break
                await asyncio.sleep(int(response.headers["Retry-After"]))

    async with servers.session_for(plane) as session:
        await asyncio.gather(*(create(session) for _ in range(_CLIENTS)))
    return statuses


def _reading_a_config(pod, number):
    """So that each review reads from the same busy API server, and each Pod takes both calls."""
    pod = copy.deepcopy(pod)
    volume = {"name": "overload", "configMap": {"name": f"overload-{number}"}}
    pod["spec"]["volumes"] = [*(pod["spec"].get("volumes") or ()), volume]
    for each in pod["spec"]["containers"]:
        each["volumeMounts"] = [
            *(each.get("volumeMounts") or ()),
            {"name": "overload", "mountPath": "/overload"},
        ]
        each["env"] = [*(each.get("env") or ()), {"name": "GPU_ID", "value": "9"}]
    return pod


def rows(size, chosen):
    load = chosen[-1]
    load = load._replace(pods=list(map(_reading_a_config, load.pods, itertools.count())))
    with ControlPlane() as plane, installed(plane) as installation:
        loads.furnish(plane, plane.create_namespace(_TEAM, "enforce"), load.pods)
        nodes.add_suitable(plane, load.pods)
        installation.start(2)
        installation.release.wait_until_serving()
        admitted = [
            each for each in load.pods if plane.api.submit(loads.renamed(each, 0), _TEAM, dry_run=True).ok
        ]
        pods = list(map(loads.renamed, itertools.cycle(admitted), range(2 * size.pods)))
        started = time.monotonic()
        statuses = asyncio.run(_create_all(plane, pods))
        took = f"{time.monotonic() - started:.0f} s"
    measure = f"{load.name}: {_CLIENTS} clients, {len(pods):,} Pods, two replicas"
    seen = ", ".join(f"{count:,} of {status}" for status, count in sorted(statuses.items()))
    yield at_most(f"{measure}: Pods not created", f"{seen} in {took}", len(pods) - statuses[201], 0, "")

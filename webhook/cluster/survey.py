"""One reading of the cluster, for the commands that run once."""

from contextlib import suppress

from webhook.cluster.client import ApiError, Client
from webhook.explain import usage
from webhook.explain.pending import Cluster
from webhook.fleet.snapshot import AUTOSCALER_STATUS, Fleet
from webhook.pod.model import Json
from webhook.policy.settings import Policy

NODES = "/api/v1/nodes"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
DEVICE_CLASSES = [f"/apis/resource.k8s.io/{each}/deviceclasses" for each in ("v1", "v1beta2", "v1beta1")]
SYSTEM_CONFIG = "/api/v1/namespaces/kube-system/configmaps"
# Karpenter marks its nodes, but may have none yet. Anyone may ask whether its API is served.
KARPENTER = "/apis/karpenter.sh"
_HOLDING = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"


async def _list_all(client: Client, path: str, kind: str) -> list[Json]:
    # Nothing here reads managedFields, which can be half of an object.
    return [
        {**item, "kind": kind, "metadata": {**item["metadata"], "managedFields": None}}
        async for page in client.pages(path)
        for item in page["items"]
    ]


async def read_fleet_objects(client: Client) -> list[Json]:
    """One reading of what the view watches, for `Fleet.from_objects(..., complete=True)`.

    Only the nodes are required: a user may well be refused the rest.
    """
    found = await _list_all(client, NODES, "Node")
    with suppress(ApiError):
        found += await _list_all(client, RUNTIME_CLASSES, "RuntimeClass")
    for path in DEVICE_CLASSES:
        with suppress(ApiError):
            found += await _list_all(client, path, "DeviceClass")
            break
    with suppress(ApiError):
        if await client.get(KARPENTER) or await client.get(f"{SYSTEM_CONFIG}/{AUTOSCALER_STATUS}"):
            found.append({"kind": "ConfigMap", "metadata": {"name": AUTOSCALER_STATUS}})
    return found


async def read_cluster(client: Client, policy: Policy) -> Cluster:
    """The nodes, and what runs on those that have GPUs."""
    objects = await read_fleet_objects(client)
    fleet = Fleet.from_objects(objects, complete=True).with_policy(policy)
    raw_nodes = {each["metadata"]["name"]: each for each in objects if each["kind"] == "Node"}
    try:
        holders = [
            usage.read_holder(pod, fleet)
            async for page in client.pages("/api/v1/pods", {"fieldSelector": _HOLDING})
            for pod in page["items"]
            if fleet.nodes.named(pod["spec"]["nodeName"]) & fleet.gpu_nodes
        ]
    except ApiError as error:
        if error.status != 403:
            raise
        return Cluster(fleet, raw_nodes, None)
    return Cluster(fleet, raw_nodes, usage.by_node(holders))

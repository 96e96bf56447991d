"""The kinds of object in a Fleet. The live view, a single reading and a file all follow this table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from webhook.analysis.fleet.classes import read_device_class, read_runtime_class
from webhook.analysis.fleet.limit_ranges import floors_by_namespace, read_limit_range
from webhook.analysis.fleet.node import read_node
from webhook.analysis.fleet.node_pools import read_node_pool
from webhook.analysis.fleet.quotas import by_namespace, read_quota
from webhook.analysis.fleet.slices import published, read_slice
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, text

AUTOSCALER_STATUS = "cluster-autoscaler-status"
"""The ConfigMap in kube-system that Cluster Autoscaler keeps."""


@dataclass(frozen=True, eq=False)
class Collection:
    kind: str
    group: str
    resource: str
    fleet_field: str
    read: Callable[[Json], Any]
    """Reduces one object to what the rules need; None drops it."""
    gather: Callable[[Mapping[str, Any]], Any] = dict
    """Makes the Fleet's field of the reduced objects, which it gets by `key_of`."""
    versions: tuple[str, ...] = ("v1",)
    """Best first."""
    namespace: str = ""
    name: str = ""

    def paths(self, namespace: str = "") -> list[str]:
        chosen = self.namespace or namespace
        return [list_path(self.resource, chosen, self.group, version) for version in self.versions]

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.name}"} if self.name else {}


def list_path(resource: str, namespace: str = "", group: str = "", version: str = "v1") -> str:
    """With no namespace, that of the whole cluster."""
    root = f"/apis/{group}" if group else "/api"
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}/{version}{within}/{resource}"


def key_of(raw: Json) -> str:
    metadata = mapping(raw, "metadata")
    return "/".join(filter(None, (text(metadata.get("namespace")), text(metadata.get("name")))))


def _autoscaler_status(raw: Json) -> bool | None:
    return mapping(raw, "metadata").get("name") == AUTOSCALER_STATUS or None


_DRA, _DRA_VERSIONS = "resource.k8s.io", ("v1", "v1beta2", "v1beta1")
NODES = Collection("Node", "", "nodes", "nodes", read_node)
RUNTIME_CLASSES = Collection(
    "RuntimeClass", "node.k8s.io", "runtimeclasses", "listed_runtime_classes", read_runtime_class
)
DEVICE_CLASSES = Collection(
    "DeviceClass", _DRA, "deviceclasses", "dra_classes", read_device_class, dict, _DRA_VERSIONS
)
SLICES = Collection(
    "ResourceSlice", _DRA, "resourceslices", "dra_devices", read_slice, published, _DRA_VERSIONS
)
NODE_POOLS = Collection(
    "NodePool", "karpenter.sh", "nodepools", "node_pools", read_node_pool, dict, ("v1", "v1beta1")
)
QUOTAS = Collection("ResourceQuota", "", "resourcequotas", "quotas", read_quota, by_namespace)
LIMIT_RANGES = Collection("LimitRange", "", "limitranges", "floors", read_limit_range, floors_by_namespace)
NAMESPACED = (QUOTAS, LIMIT_RANGES)
AUTOSCALER = Collection(
    "ConfigMap",
    "",
    "configmaps",
    "autoscaler_seen",
    _autoscaler_status,
    bool,
    namespace="kube-system",
    name=AUTOSCALER_STATUS,
)
OPENSHIFT_AUTOSCALER = replace(AUTOSCALER, namespace="openshift-machine-api")
"""Read apart, as a list by name in all namespaces would make the API server go through every ConfigMap."""
CLAIMS = replace(SLICES, kind="ResourceClaim", resource="resourceclaims")
"""Listed by the commands that count what is in use, and no part of a Fleet."""
COLLECTIONS = (NODES, RUNTIME_CLASSES, DEVICE_CLASSES, SLICES, NODE_POOLS, *NAMESPACED, AUTOSCALER)
KINDS = {each.kind: each for each in COLLECTIONS}


def collection_of(raw: Json) -> Collection | None:
    """Other projects have kinds of the same names, as Longhorn has a Node. A NodeList's items name none."""
    found = KINDS.get(text(raw.get("kind")) or NODES.kind)
    return found if found and (not raw.get("apiVersion") or group_of(raw) == found.group) else None

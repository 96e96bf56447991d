"""The nodes whose GPUs a namespace may use, and the node affinity that holds a Pod to them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.analysis.fleet import hami
from webhook.analysis.fleet.gpu_models import labels_for, pool_models
from webhook.analysis.fleet.node_index import MODELS, NodeSet, union
from webhook.analysis.fleet.selectors import Requirement
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names

Models = tuple[str, ...]
Term = Sequence[Requirement]

_HOSTNAME = "kubernetes.io/hostname"
# Any other name that we know is a share of NVIDIA's cards, and has their labels.
_OWN_LABELS = (names.MIG_PREFIX, "amd.com/", "gpu.intel.com/")


class GpuSource(NamedTuple):
    """One way in which a Pod asks for GPUs."""

    resource: str
    """For DRA, the vendor's plain name, whose labels tell of the same cards."""
    dra_vendor: str = ""


class Route(NamedTuple):
    """Requirements that only allowed nodes meet."""

    term: tuple[Requirement, ...]
    by_karpenter: bool


class Allowed(NamedTuple):
    labels: frozenset[str]
    """The keys that name a model."""
    nodes: NodeSet = 0
    refused: NodeSet = 0
    """The other nodes that have such GPUs, those of an unknown model included."""
    routes: tuple[Route, ...] = ()
    is_known: bool = False
    """Whether any node or pool tells its model."""


def _words(name: str) -> str:
    return f" {' '.join(re.findall('[a-z0-9]+', name.lower()))} "


def is_allowed(product: str, models: Models) -> bool:
    """By whole words, so L4 is no L40S. A node with several models needs them all."""
    return all(any(_words(model) in _words(each) for model in models) for each in product.split(", "))


def _labelled_as(resource: str, fleet: Fleet | None) -> str:
    has_own = resource.startswith(_OWN_LABELS) or (fleet is not None and not fleet.policy.resource(resource))
    return resource if has_own or resource == names.GPU + names.SHARED else names.GPU


def _products(source: GpuSource, fleet: Fleet) -> Iterator[tuple[str, NodeSet]]:
    """One name may be served by a device plugin on some nodes, and by DRA on others."""
    resource, vendor = source
    if not vendor:
        # HAMi's shares are cut from what a node offers under the plain name.
        having = fleet.healed.nodes.offering(resource) | (
            fleet.hami_nodes if resource in hami.RESOURCES else 0
        )
        for model, nodes in fleet.nodes.groups(MODELS, _labelled_as(resource, fleet)).items():
            yield model.product, nodes & having
        vendor = fleet.dra_vendors.get(resource, "")
    for each in fleet.dra_devices.slices if vendor else ():
        if fleet.dra_vendor_of(each.driver) == vendor:
            for product in {device.product for device in each.devices}:
                yield product, fleet.nodes.named(each.node)


def _routes(resource: str, nodes: NodeSet, refused: NodeSet, models: Models, fleet: Fleet) -> list[Route]:
    """One for each label, as they differ among nodes; and one by host name for the nodes that have none."""
    values: dict[str, set[str]] = defaultdict(set)
    for model, members in fleet.nodes.groups(MODELS, resource).items():
        if members & nodes and model.label and is_allowed(model.value, models):
            values[model.label].add(model.value)
    pooled = [
        model
        for pool in fleet.node_pools.values()
        for model in pool_models(pool)
        if is_allowed(model.value, models) and resource.endswith("/gpu")
    ]
    for model in pooled:
        values[model.label].add(model.value)
    routes = []
    for key in sorted(values):
        listed = Requirement(key, "In", tuple(sorted(values[key])))
        meeting = fleet.nodes.meeting(listed)
        # A label tells of one model, on a node that may have two.
        mixed = sorted(node.name for node in fleet.nodes.members(meeting & refused & ~fleet.pools))
        others = (Requirement("metadata.name", "NotIn", (name,), on_name=True) for name in mixed)
        routes.append(Route((listed, *others), any(model.label == key for model in pooled)))
        nodes &= ~meeting
    if hosts := sorted({node.labels.get(_HOSTNAME, "") for node in fleet.nodes.members(nodes)} - {""}):
        routes.append(Route((Requirement(_HOSTNAME, "In", tuple(hosts)),), by_karpenter=False))
    return routes


def _allowed(source: GpuSource, models: Models, fleet: Fleet) -> Allowed:
    products = [(product, nodes) for product, nodes in _products(source, fleet) if nodes]
    refused = union(nodes for product, nodes in products if not is_allowed(product, models))
    nodes = union(nodes for _, nodes in products) & ~refused
    resource = _labelled_as(source.resource, fleet)
    routes = tuple(_routes(resource, nodes, refused, models, fleet))
    is_known = any(product for product, _ in products)
    return Allowed(frozenset(labels_for(resource)), nodes, refused, routes, is_known)


def allowed_for(source: GpuSource, models: Models, fleet: Fleet | None) -> Allowed:
    if fleet is None:
        return Allowed(frozenset(labels_for(_labelled_as(source.resource, None))))
    return fleet.remember((Allowed, source, models), _allowed, source, models, fleet)


def named_models(term: Term, allowed: Allowed) -> list[tuple[str, ...]]:
    """The values of each requirement by which the term chooses a model."""
    return [each.values for each in term if each.operator == "In" and each.key in allowed.labels]


def confines(term: Term, allowed: Allowed, models: Models, fleet: Fleet | None) -> bool:
    """Whether only allowed nodes meet it, also among those that are yet to come."""
    if fleet and fleet.nodes.meeting_all(term) & allowed.refused:
        return False
    if any(all(is_allowed(value, models) for value in values) for values in named_models(term, allowed)):
        return True
    by_name = (each for each in term if each.operator == "In" and (each.on_name or each.key == _HOSTNAME))
    return fleet is not None and any(
        (fleet.nodes.meeting(each) & allowed.nodes).bit_count() >= len(set(each.values)) for each in by_name
    )

"""An immutable snapshot of the cluster: its nodes, and the other kinds in `collections`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from webhook.analysis.fleet.classes import DeviceClass, RuntimeClass
from webhook.analysis.fleet.collections import (
    COLLECTIONS,
    KINDS,
    NAMESPACED,
    NODES,
    RUNTIME_CLASSES,
    SLICES,
    collection_of,
    key_of,
)
from webhook.analysis.fleet.gpu_signs import GPU_LABELS, OPERATOR_LABEL
from webhook.analysis.fleet.hardware import REPLICATED, STRATEGY_LABEL
from webhook.analysis.fleet.limit_ranges import Floors
from webhook.analysis.fleet.node import read_node
from webhook.analysis.fleet.node_index import (
    AMOUNT,
    AUTOSCALED,
    CARDS,
    DEVICES,
    GPU_VENDOR,
    HANDLERS,
    LABEL,
    POOL,
    TAINT,
    TRAIT,
    UNHEALTHY,
    NodeIndex,
    NodeSet,
    union,
)
from webhook.analysis.fleet.node_pools import NodePool
from webhook.analysis.fleet.quotas import Quota
from webhook.analysis.fleet.selectors import NO_SCHEDULE, Taint
from webhook.analysis.fleet.slices import PublishedDevices
from webhook.model.gpu import names
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping
from webhook.model.policy.settings import Policy

_MOST_REMEMBERED = 1024

Answer = TypeVar("Answer")


@dataclass(eq=False)
class Fleet:
    nodes: NodeIndex
    listed_runtime_classes: Mapping[str, RuntimeClass] | None = None
    """None where a file gave only nodes."""
    dra_classes: Mapping[str, DeviceClass] = field(default_factory=dict)
    dra_devices: PublishedDevices = field(default_factory=PublishedDevices)
    node_pools: Mapping[str, NodePool] = field(default_factory=dict)
    quotas: Mapping[str, Sequence[Quota]] = field(default_factory=dict)
    """By namespace."""
    floors: Mapping[str, Floors] = field(default_factory=dict)
    """By namespace, what its LimitRanges ask of each container."""
    autoscaler_seen: bool = False
    unreadable: frozenset[str] = frozenset()
    """The kinds of which nothing is known: they may not be listed, or the files hold none."""
    policy: Policy = field(default_factory=Policy)
    _applied: "Fleet | None" = field(default=None, init=False)
    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def from_objects(
        cls, raws: Iterable[Json], *, complete: bool = False, namespace: str = "default"
    ) -> "Fleet":
        """Pass `complete` if they come from a live cluster, so that a kind with no objects has none.

        `namespace` is for a quota or a LimitRange that names none.
        """
        found: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        for raw in raws:
            if collection := collection_of(raw):
                metadata = mapping(raw, "metadata")
                home = (metadata.get("namespace") or namespace) if collection in NAMESPACED else None
                placed = {**raw, "metadata": {**metadata, "namespace": home}}
                if item := collection.read(placed):
                    found[collection.kind][key_of(placed)] = item
        fields = {each.fleet_field: each.gather(found[each.kind]) for each in COLLECTIONS}
        fields[NODES.fleet_field] = NodeIndex().changed(found[NODES.kind].items())
        if complete:
            return cls(**fields)
        fields[RUNTIME_CLASSES.fleet_field] = found[RUNTIME_CLASSES.kind] or None
        return cls(
            **fields, unreadable=frozenset(each.kind for each in (NODES, SLICES) if not found[each.kind])
        )

    @property
    def knows_nodes(self) -> bool:
        return NODES.kind not in self.unreadable

    def with_policy(self, policy: Policy) -> "Fleet":
        """With the policy's pools, resources and settings folded in. The last result is kept."""
        if policy is self.policy:
            return self
        if self._applied is None or self._applied.policy is not policy:
            nodes = self.nodes
            if policy.pools or self.pools:
                stale = [(_pool_key(pool.name), None) for pool in nodes.members(self.pools)]
                pools = [read_node(raw, pool=True) for raw in policy.pools]
                nodes = nodes.changed([*stale, *((_pool_key(pool.name), pool) for pool in pools)])
            self._applied = replace(self, nodes=nodes, policy=policy)
        return self._applied

    def remember(self, question: Hashable, work: Callable[..., Answer], *arguments: Any) -> Answer:
        """`work(*arguments)`, done once for each question that is put to this snapshot."""
        try:
            answer: Answer = self._remembered[question]
        except KeyError:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            answer = self._remembered[question] = work(*arguments)
        return answer

    @cached_property
    def offered(self) -> frozenset[str]:
        """Every resource name that a node, a declared pool or a DeviceClass offers."""
        return frozenset(self.nodes.keys(AMOUNT)) | self._dra_resources

    def offers(self, resource: str) -> bool:
        return resource in self.offered

    def node_offers(self, node: str, resource: str) -> bool | None:
        """None if there is no such node."""
        found = self.nodes.get(node)
        return None if found is None else resource in found.allocatable

    @cached_property
    def _dra_resources(self) -> frozenset[str]:
        named = [each.resource for each in self.dra_classes.values() if each.resource]
        return frozenset(named + [names.DRA_PREFIX + name for name in self.dra_classes])

    @cached_property
    def has_dra_resources(self) -> bool:
        return bool(self.dra_classes)

    def served_by_dra(self, resource: str) -> bool:
        return resource in self._dra_resources or resource.startswith(names.DRA_PREFIX)

    @cached_property
    def device_classes(self) -> Mapping[str, str | None]:
        """The GPU vendor of each DeviceClass; None for one that is no GPU's. An unknown one is absent."""
        return {
            **names.DEVICE_CLASSES,
            **{name: each.vendor for name, each in self.dra_classes.items()},
            **self.policy.device_classes,
        }

    @cached_property
    def dra_vendors(self) -> Mapping[str, str]:
        """The vendor of each extended resource name that a GPU's DeviceClass serves."""
        served = ((each.resource, self.device_classes[name]) for name, each in self.dra_classes.items())
        return {resource: vendor for resource, vendor in served if resource and vendor}

    @cached_property
    def runtime_classes(self) -> Mapping[str, RuntimeClass]:
        if self.listed_runtime_classes is not None:
            return self.listed_runtime_classes
        # Only nodes were given. The GPU Operator, which sets this label, also creates `nvidia`.
        operator = self.nodes.having(LABEL, OPERATOR_LABEL, "true")
        assumed = (self.policy.runtime_class, "nvidia" if operator else None)
        return {name: RuntimeClass(handler=name if name == "nvidia" else "") for name in assumed if name}

    def lacking_handler(self, class_name: str) -> NodeSet:
        """The nodes that list their runtime handlers, and not this RuntimeClass's."""
        return self.remember((HANDLERS, class_name), self._lacking_handler, class_name)

    def _lacking_handler(self, class_name: str) -> NodeSet:
        handler = self.runtime_classes.get(class_name, RuntimeClass()).handler
        listed = self.nodes.groups(TRAIT, HANDLERS).items()
        return union(nodes for handlers, nodes in listed if handler and handlers and handler not in handlers)

    @cached_property
    def has_class_selectors(self) -> bool:
        return any(each.selector for each in self.runtime_classes.values())

    def gpu_vendor(self, resource: str) -> str | None:
        """None unless the resource grants a GPU or a part of one, through a device plugin or DRA."""
        if resource.startswith(names.DRA_PREFIX):
            return self.device_classes.get(resource.removeprefix(names.DRA_PREFIX))
        kind = names.granting(resource, self.policy.resources)
        return kind.vendor if kind else self.dra_vendors.get(resource)

    @cached_property
    def gpu_resources(self) -> Mapping[str, str]:
        """The vendor of each resource on the nodes that grants a GPU by itself."""
        offered = sorted(self.nodes.keys(AMOUNT))
        kinds = ((name, names.granting(name, self.policy.resources)) for name in offered)
        return {name: kind.vendor for name, kind in kinds if kind and not kind.counted_by}

    @cached_property
    def gpu_nodes(self) -> NodeSet:
        return union(map(self.nodes.offering, self.gpu_resources))

    @cached_property
    def nvidia_nodes(self) -> NodeSet:
        resources = (name for name, vendor in self.gpu_resources.items() if vendor == names.NVIDIA)
        return union(map(self.nodes.offering, resources))

    def dra_vendor_of(self, driver: str) -> str | None:
        classes = (
            self.device_classes[name] for name, each in self.dra_classes.items() if each.driver == driver
        )
        return names.DEVICE_CLASSES.get(driver) or next(filter(None, classes), None)

    @cached_property
    def dra_nodes(self) -> Mapping[str, NodeSet]:
        """By vendor, the nodes for which a DRA driver publishes GPUs."""
        found: dict[str, NodeSet] = {}
        for each in self.dra_devices.slices:
            if each.devices and (vendor := self.dra_vendor_of(each.driver)):
                found[vendor] = found.get(vendor, 0) | self.nodes.named(each.node)
        return found

    @cached_property
    def unknown_gpu_resources(self) -> list[str]:
        """What the nodes offer under a name that reads like a GPU's, and that we do not know."""
        offered = sorted(self.nodes.keys(AMOUNT))
        return [
            name
            for name in offered
            if "/" in name and names.says_gpu(name) and not self.policy.resource(name)
        ]

    @cached_property
    def serving_nodes(self) -> NodeSet:
        """The nodes that offer a GPU under any name, by a plugin or by DRA."""
        renamed = map(self.nodes.offering, self.unknown_gpu_resources)
        return union([self.gpu_nodes, *self.dra_nodes.values(), *renamed])

    @cached_property
    def idle_gpu_nodes(self) -> NodeSet:
        """The nodes that show a GPU and offer none. See their `gpu_sign`."""
        return union(self.nodes.groups(TRAIT, GPU_VENDOR).values()) & ~(self.serving_nodes | self.pools)

    @cached_property
    def hami_nodes(self) -> NodeSet:
        return self.nodes.everything & ~self.nodes.having(TRAIT, CARDS, None)

    @cached_property
    def has_hami(self) -> bool:
        return bool(self.hami_nodes)

    @cached_property
    def pools(self) -> NodeSet:
        return self.nodes.having(TRAIT, POOL, True)

    @cached_property
    def taints(self) -> Mapping[Taint, NodeSet]:
        return self.nodes.groups(TRAIT, TAINT)

    @cached_property
    def may_have_gpu_taint(self) -> bool:
        """Whether a node has the standard taint, or an autoscaler could add one that has."""
        return self.autoscaler or any(
            (each.key, each.effect) == (names.GPU, NO_SCHEDULE) for each in self.taints
        )

    @cached_property
    def autoscaler(self) -> bool:
        if self.policy.autoscaler is not None:
            return self.policy.autoscaler
        marked = self.nodes.having(TRAIT, AUTOSCALED, True)
        return self.autoscaler_seen or bool(self.pools or self.node_pools or marked)

    @property
    def may_gain_unknown_nodes(self) -> bool:
        """There is an autoscaler, and the policy does not declare what it can add."""
        return self.autoscaler and not self.pools

    @cached_property
    def unhealthy_nodes(self) -> NodeSet:
        return self.nodes.having(TRAIT, UNHEALTHY, True)

    @property
    def healed(self) -> "Fleet":
        """The fleet as it would be if every device were healthy."""
        return self._healed if self.unhealthy_nodes else self

    @cached_property
    def _healed(self) -> "Fleet":
        sick = self.nodes.members(self.unhealthy_nodes & ~self.pools)
        return replace(self, nodes=self.nodes.changed((node.name, node.healed()) for node in sick))

    @cached_property
    def proves_nothing(self) -> bool:
        """Whether the NVIDIA nodes that a Pod will meet may be unlike those that exist now."""
        return self.autoscaler or not self.nvidia_nodes & ~self.pools

    @cached_property
    def mig_strategy(self) -> str | None:
        """`single` or `none` if every NVIDIA node has one of the two, so that none offers MIG by name."""
        single, none = (self.nodes.having(LABEL, STRATEGY_LABEL, value) for value in ("single", "none"))
        if not self.nvidia_nodes or self.nvidia_nodes & ~(single | none):
            return None
        return "single" if self.nvidia_nodes & single else "none"

    @cached_property
    def _time_sliced(self) -> frozenset[str]:
        return frozenset(
            resource
            for resource in self.nodes.keys(DEVICES)
            if any(each.sharing in REPLICATED for each in self.nodes.groups(DEVICES, resource))
        )

    def may_be_time_sliced(self, resource: str) -> bool:
        """Whether two units of it may be the same device on some node."""
        return resource in self._time_sliced

    @cached_property
    def gpu_selector(self) -> Mapping[str, str]:
        """A label that every NVIDIA node carries. Empty if there is none, or other nodes may be added."""
        if not self.proves_nothing:
            for key, wanted in GPU_LABELS:
                for value, nodes in self.nodes.groups(LABEL, key).items():
                    if wanted in (value, None) and not self.nvidia_nodes & ~nodes:
                        return {key: value}
        return {}


def _pool_key(name: str) -> str:
    """No node's name has a space, so a pool never takes a node's place."""
    return f"pool {name}"

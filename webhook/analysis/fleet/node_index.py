"""Nodes grouped by each of their traits, so that a question is asked once per value, not per node."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from math import inf
from operator import and_, neg, or_
from typing import Any

from webhook.analysis.fleet.gpu_models import model_of
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.selectors import Requirement
from webhook.model.gpu import names
from webhook.model.pod.unvalidated import integer

NodeSet = int
"""A bit for each node. Joining two sets of 5,000 nodes is one integer operation."""

# The tables of `NodeIndex.groups`, and what each is keyed by.
LABEL = "label"  # key, value
AMOUNT = "amount"  # resource, thousandths
DEVICES = "devices"  # resource, Devices
MODELS = "models"  # resource, GpuModel
TRAIT = "trait"  # one of the names below, value
TAINT = "taint"
CARDS = "cards"
AUTOSCALED = "autoscaled"
POOL = "pool"
UNHEALTHY = "unhealthy"
HANDLERS = "handlers"
GPU_VENDOR = "gpu-vendor"

_Table = dict[str, dict[Any, NodeSet]]


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def _traits(node: Node) -> Iterator[tuple[str, Iterable[tuple[str, Hashable]]]]:
    yield LABEL, node.labels.items()
    yield AMOUNT, node.allocatable.items()
    yield DEVICES, node.devices.items()
    extended = {name for name in (*node.allocatable, *node.unhealthy) if "/" in name}
    yield MODELS, [(name, model_of(node, name)) for name in {*extended, names.GPU}]
    yield TRAIT, [(TAINT, taint) for taint in node.taints]
    yield TRAIT, [(CARDS, node.cards), (AUTOSCALED, node.autoscaled), (POOL, node.pool)]
    yield TRAIT, [(UNHEALTHY, bool(node.unhealthy)), (HANDLERS, node.handlers)]
    yield TRAIT, [(GPU_VENDOR, node.gpu_sign.vendor)] if node.gpu_sign else []


@dataclass(eq=False)
class NodeIndex:
    """Immutable. `changed` makes a new one that shares every group it did not touch."""

    everything: NodeSet = 0
    _nodes: dict[int, Node] = field(default_factory=dict)
    _slots: dict[str, int] = field(default_factory=dict)
    _tables: dict[str, _Table] = field(
        default_factory=lambda: {LABEL: {}, AMOUNT: {}, DEVICES: {}, MODELS: {}, TRAIT: {}}
    )
    _ladders: dict[tuple[str, str], tuple[list[int], list[NodeSet]]] = field(default_factory=dict)
    _labelled: dict[str, NodeSet] = field(default_factory=dict)

    def changed(self, nodes: Iterable[tuple[str, Node | None]]) -> "NodeIndex":
        """With each named node added, replaced or (for None) removed. A replaced one keeps its bit."""
        tables = {kind: table.copy() for kind, table in self._tables.items()}
        index = NodeIndex(self.everything, self._nodes.copy(), self._slots.copy(), tables)
        for name, node in nodes:
            slot = index._slots.pop(name, None)
            if slot is None:
                slot = (~index.everything & (index.everything + 1)).bit_length() - 1  # the lowest free one
            else:
                index._toggle(slot, index._nodes.pop(slot), self)
            if node is not None:
                index._slots[name], index._nodes[slot] = slot, node
                index._toggle(slot, node, self)
        return index

    def _toggle(self, slot: int, node: Node, original: "NodeIndex") -> None:
        bit = 1 << slot
        self.everything ^= bit
        for kind, traits in _traits(node):
            table, shared = self._tables[kind], original._tables[kind]
            for key, value in traits:
                groups = table.get(key)
                if groups is None or groups is shared.get(key):
                    groups = table[key] = dict(groups or ())
                groups[value] = members = groups.get(value, 0) ^ bit
                if not members:
                    del groups[value]
                    if not groups:
                        del table[key]

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes.values())

    def get(self, name: str) -> Node | None:
        return self._nodes.get(self._slots.get(name, -1))

    def named(self, name: str) -> NodeSet:
        return 1 << self._slots[name] if name in self._slots else 0

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        while nodes:
            lowest = nodes & -nodes
            yield self._nodes[lowest.bit_length() - 1]
            nodes ^= lowest

    def keys(self, kind: str) -> Iterable[str]:
        return self._tables[kind].keys()

    def groups(self, kind: str, key: str) -> Mapping[Any, NodeSet]:
        """The nodes that have each value of one label, resource or trait."""
        return self._tables[kind].get(key) or {}

    def having(self, kind: str, key: str, value: Hashable) -> NodeSet:
        return self.groups(kind, key).get(value, 0)

    def values(self, kind: str, key: str, among: NodeSet) -> list[Any]:
        return [value for value, nodes in self.groups(kind, key).items() if nodes & among]

    def _ladder(self, kind: str, key: str) -> tuple[list[int], list[NodeSet]]:
        """The distinct numbers of an amount or a label, falling, and the nodes that have at least each.

        Allocatable memory differs a little on every machine, so there may be thousands.
        """
        ladder = self._ladders.get((kind, key))
        if ladder is None:
            groups = self.groups(kind, key)
            numbered = (
                (value if kind == AMOUNT else integer(value), nodes) for value, nodes in groups.items()
            )
            rungs = sorted(
                ((number, nodes) for number, nodes in numbered if number is not None), reverse=True
            )
            ladder = [number for number, _ in rungs], list(accumulate((nodes for _, nodes in rungs), or_))
            if groups:
                self._ladders[kind, key] = ladder
        return ladder

    def _at_least(self, kind: str, key: str, least: float) -> NodeSet:
        numbers, nodes = self._ladder(kind, key)
        rungs = bisect_right(numbers, -least, key=neg)
        return nodes[rungs - 1] if rungs else 0

    def offering(self, resource: str, thousandths: int = 1) -> NodeSet:
        return self._at_least(AMOUNT, resource, thousandths)

    def most(self, resource: str, among: NodeSet) -> int:
        """The largest amount on any of these nodes."""
        amounts, nodes = self._ladder(AMOUNT, resource)
        rung = bisect_left(nodes, True, key=lambda each: bool(each & among))
        return amounts[rung] if rung < len(amounts) else 0

    def selected(self, selector: Mapping[str, str]) -> NodeSet:
        nodes = self.everything
        for key, value in selector.items():
            nodes &= self.having(LABEL, key, value)
        return nodes

    def meeting(self, requirement: Requirement) -> NodeSet:
        key, operator, values, on_name = requirement
        if operator in ("In", "NotIn"):
            listed = union(self.named(each) if on_name else self.having(LABEL, key, each) for each in values)
            return listed if operator == "In" else self.everything & ~listed
        if operator in ("Exists", "DoesNotExist"):
            return self._with_label(key) if operator == "Exists" else self.everything & ~self._with_label(key)
        bound = integer(values[0]) if len(values) == 1 else None
        if bound is None or operator not in ("Gt", "Lt"):
            return 0
        if operator == "Gt":
            return self._at_least(LABEL, key, bound + 1)
        return self._at_least(LABEL, key, -inf) & ~self._at_least(LABEL, key, bound)

    def meeting_all(self, term: Iterable[Requirement]) -> NodeSet:
        return reduce(and_, map(self.meeting, term), self.everything)

    def meeting_any(self, terms: Sequence[Sequence[Requirement]]) -> NodeSet:
        """An empty term matches no node, while no term at all matches every node."""
        return union(map(self.meeting_all, filter(None, terms))) if terms else self.everything

    def _with_label(self, key: str) -> NodeSet:
        if key not in self._labelled and (groups := self.groups(LABEL, key)):
            self._labelled[key] = union(groups.values())
        return self._labelled.get(key, 0)

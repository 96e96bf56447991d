"""The few fields of a Node that placement depends on."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from webhook.analysis.fleet import hami, hardware
from webhook.analysis.fleet.gpu_signs import GpuSign, gpu_sign
from webhook.analysis.fleet.selectors import CORDON, NO_EXECUTE, NO_SCHEDULE, Taint
from webhook.model.gpu import names
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import NOTHING, Json
from webhook.model.pod.unvalidated import mapping, objects, text, texts

UNLIMITED = 10**30
# Every kubelet reports these, so only a hand-written node lacks one.
_ALWAYS_REPORTED = ("cpu", "memory", "pods")
_AUTOSCALER_MARKS = (
    "karpenter.sh/",
    "cluster-autoscaler.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
)

# Thousands of nodes repeat the same strings. Unlike sys.intern, this forgets those of departed nodes.
interned: Callable[[Any], Any] = lru_cache(maxsize=8192)(lambda value: value)


class Node(NamedTuple):
    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    """Those that keep Pods off. A cordon is one of them."""
    allocatable: Mapping[str, int]
    """In thousandths. A resource with none is absent."""
    devices: Mapping[str, hardware.Devices]
    cards: tuple[hami.Card, ...] | None
    """None without HAMi; empty where its annotation is unreadable."""
    autoscaled: bool
    pool: bool
    """Stands for any number of nodes that the policy says can be added."""
    unhealthy: Mapping[str, int]
    """Thousandths of an extended resource that are in its capacity and are not allocatable."""
    handlers: frozenset[str] | None
    """Its runtime handlers. None with an older runtime, which lists none."""
    gpu_sign: GpuSign | None
    """What shows that it has a GPU, whether or not it offers one."""

    def healed(self) -> "Node":
        restored = {name: self.allocatable.get(name, 0) + lost for name, lost in self.unhealthy.items()}
        return self._replace(allocatable={**self.allocatable, **restored}, unhealthy=NOTHING)

    def serves_by_hami(self, resource: str) -> bool:
        return resource in hami.RESOURCES and self.cards is not None


def read_taints(spec: Json) -> tuple[Taint, ...]:
    taints = [
        Taint(text(taint.get("key")), text(taint.get("value")), taint["effect"])
        for taint in objects(spec.get("taints"))
        if taint.get("effect") in (NO_SCHEDULE, NO_EXECUTE)
    ]
    if spec.get("unschedulable") is True:
        taints.append(CORDON)
    return tuple(dict.fromkeys(taints))


def _allocatable(status: Json, pool: bool) -> dict[str, int]:
    listed = mapping(status, "allocatable") or mapping(status, "capacity")
    amounts = dict.fromkeys((*_ALWAYS_REPORTED, "ephemeral-storage") if pool else _ALWAYS_REPORTED, UNLIMITED)
    amounts.update({interned(text(name)): milli(amount) or 0 for name, amount in listed.items()})
    return {name: amount for name, amount in amounts.items() if amount > 0}


def _unhealthy(status: Json) -> Mapping[str, int]:
    """The kubelet keeps an unhealthy device in capacity, and takes it out of allocatable."""
    capacity = mapping(status, "capacity")
    lost = {
        name: (milli(capacity.get(name)) or 0) - usable
        for name, amount in mapping(status, "allocatable").items()
        if "/" in text(name) and (usable := milli(amount)) is not None
    }
    return {name: amount for name, amount in lost.items() if amount > 0} or NOTHING


def read_node(raw: Json, *, pool: bool = False) -> Node:
    """Never fails: a malformed field costs only the detail that it held."""
    metadata, spec, status = (mapping(raw, key) for key in ("metadata", "spec", "status"))
    labels = {interned(key): interned(value) for key, value in texts(metadata.get("labels")).items()}
    annotations = texts(metadata.get("annotations"))
    allocatable, unhealthy = _allocatable(status, pool), _unhealthy(status)
    installed = {
        name: allocatable.get(name, 0) + unhealthy.get(name, 0) for name in (*allocatable, *unhealthy)
    }
    taints = read_taints(spec)
    cards = None
    if hami.REGISTER in annotations:
        cards = interned(tuple(hami.read_cards(annotations[hami.REGISTER]).values()))
    probe = annotations.get(hardware.PROBE, "")
    devices = {
        name: interned(hardware.describe(name, amount // 1000, labels, probe, cards))
        for name, amount in installed.items()
        if name.removesuffix(names.SHARED) == names.GPU or name.startswith(names.MIG_PREFIX)
    }
    keys = (*labels, *annotations, *(taint.key for taint in taints))
    autoscaled = any(key.startswith(_AUTOSCALER_MARKS) for key in keys)
    handlers = frozenset(text(each.get("name")) for each in objects(status.get("runtimeHandlers")))
    listed = (*mapping(status, "capacity"), *mapping(status, "allocatable"))
    return Node(
        text(metadata.get("name")),
        labels,
        interned(taints),
        allocatable,
        devices,
        cards,
        autoscaled,
        pool,
        unhealthy,
        interned(handlers or None),
        interned(gpu_sign(labels, annotations, map(text, listed))),
    )

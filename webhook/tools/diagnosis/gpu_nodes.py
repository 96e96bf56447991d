"""Which nodes have GPUs and which of those are in trouble, from the lists of Nodes and Pods alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.analysis.fit.nearest_node import MIG_STATE_LABEL
from webhook.analysis.fleet.node import Node
from webhook.analysis.inventory.cluster import Inventory
from webhook.kube.client import Client
from webhook.kube.listing import read_inventory
from webhook.model.gpu import names
from webhook.model.pod.model import Json
from webhook.model.pod.status import condition, container_statuses
from webhook.model.pod.unvalidated import mapping, objects, text
from webhook.model.policy.settings import Policy
from webhook.tools.diagnosis.containers import NEVER_RAN
from webhook.tools.diagnosis.known_errors import recognise
from webhook.tools.diagnosis.stack import Link, Role, role_of

UPGRADE_LABEL = "nvidia.com/gpu-driver-upgrade-state"
PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin"
_ABOUT_GPUS = re.compile(r"gpu|xid|nvidia|nvlink|accelerat", re.IGNORECASE)
_BAD_IF_TRUE = re.compile(r"error|fail|unhealthy|lost|missing|problem|notready", re.IGNORECASE)


class StackPod(NamedTuple):
    role: Role
    raw: Json


@dataclass
class GpuNode:
    node: Node
    raw: Json
    stack: Sequence[StackPod]
    witness: tuple[Json, str] | None
    """Any Pod that the runtime cannot start for a fault of the node, with the runtime's words."""
    offers: bool
    """Whether it has a GPU to allocate."""
    unhealthy: dict[str, int]
    """Devices, by resource."""
    is_certain: bool
    """Not so where the only sign is a plugin that runs on every node, and serves GPUs on another."""

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def vendors(self) -> set[str]:
        sign = self.node.gpu_sign
        return {each.role.vendor for each in self.stack} | ({sign.vendor} if sign else set())

    @property
    def is_set_aside(self) -> bool:
        """Its administrator has told the GPU Operator to offer containers nothing here."""
        labels = self.node.labels
        for_machines = labels.get("nvidia.com/gpu.workload.config", "").startswith("vm-")
        switched_off = "false" in (labels.get("nvidia.com/gpu.deploy.operands"), labels.get(PLUGIN_LABEL))
        return not self.offers and not self.plugins and (for_machines or switched_off)

    @property
    def plugins(self) -> list[StackPod]:
        return [each for each in self.stack if each.role.link is Link.DEVICE_PLUGIN]

    @property
    def lacks_cards(self) -> bool:
        return not self.offers or bool(self.unhealthy)

    @property
    def mig_change(self) -> str:
        """The state of one that has not succeeded."""
        return self.node.labels.get(MIG_STATE_LABEL, "").replace("success", "")

    @property
    def not_ready(self) -> Json | None:
        return condition(self.raw, "Ready", "False") or condition(self.raw, "Ready", "Unknown")

    @property
    def alarm(self) -> Json | None:
        """A condition by which a health monitor reports a card."""
        for each in objects(mapping(self.raw, "status").get("conditions")):
            if _ABOUT_GPUS.search(kind := text(each.get("type"))):
                bad = "True" if _BAD_IF_TRUE.search(kind) else "False" * kind.endswith(("Ready", "Healthy"))
                if each.get("status") == bad:
                    return each
        return None

    @property
    def is_troubled(self) -> bool:
        return not self.is_set_aside and bool(
            self.lacks_cards
            or self.not_ready
            or self.mig_change
            or self.alarm
            or self.witness
            or self.node.labels.get(UPGRADE_LABEL) == "upgrade-failed"
            or not all(condition(each.raw, "Ready") for each in self.stack)
        )


class GpuCluster(NamedTuple):
    inventory: Inventory
    nodes: dict[str, GpuNode]
    """By name, in order."""


@dataclass
class _Pods:
    """Keeps the few Pods that tell of their node."""

    stack: dict[str, list[StackPod]] = field(default_factory=dict)
    witnesses: dict[str, tuple[Json, str]] = field(default_factory=dict)

    def add(self, pod: Json) -> None:
        if not (node := pod["spec"].get("nodeName")):
            return
        if role := role_of(pod):
            self.stack.setdefault(node, []).append(StackPod(role, pod))
        elif node not in self.witnesses and (said := _runtime_refusal(pod)):
            known = recognise(said, of_node=True)
            if known and known[0].proves_node:
                self.witnesses[node] = pod, said


def _runtime_refusal(pod: Json) -> str:
    """Never the message of a container that has run, since its app can write that."""
    for each in container_statuses(pod):
        if waiting := mapping(each, "state", "waiting"):
            last = mapping(each, "lastState", "terminated")
            return text((last if last.get("reason") in NEVER_RAN else waiting).get("message"))
    return ""


def _runs_anywhere(pod: StackPod) -> bool:
    selects = any(not key.startswith("kubernetes.io/") for key in mapping(pod.raw, "spec", "nodeSelector"))
    return pod.role.link is Link.DEVICE_PLUGIN and not selects


def _gpu_nodes(inventory: Inventory, pods: _Pods) -> dict[str, GpuNode]:
    fleet = inventory.fleet
    idle = {each.name for each in fleet.nodes.members(fleet.idle_gpu_nodes)}
    serving = {each.name for each in fleet.nodes.members(fleet.serving_nodes & ~fleet.pools)}
    vendors_served = set(fleet.gpu_resources.values())
    found = {}
    for name, raw in sorted(inventory.raw_nodes.items()):
        stack = pods.stack.get(name, [])
        is_known = name in serving or name in idle
        if (node := fleet.nodes.get(name)) and (is_known or stack):
            unhealthy = {key: lost // 1000 for key, lost in node.unhealthy.items() if fleet.gpu_vendor(key)}
            if sick := sum(not card.healthy for card in node.cards or ()):
                unhealthy = {names.GPU: sick}
            may_be_plain = all(_runs_anywhere(each) and each.role.vendor in vendors_served for each in stack)
            witness, offers = pods.witnesses.get(name), name in serving
            found[name] = GpuNode(node, raw, stack, witness, offers, unhealthy, is_known or not may_be_plain)
    return found


async def read_gpu_cluster(
    client: Client, policy: Policy, nodes: list[Json], namespace: str = ""
) -> GpuCluster:
    pods = _Pods()
    inventory = await read_inventory(client, policy, nodes, namespace, also=pods.add)
    return GpuCluster(inventory, _gpu_nodes(inventory, pods))

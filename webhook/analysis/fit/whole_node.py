"""Whether a container has every GPU of its node to itself."""

import re

from webhook.analysis.fit import needs
from webhook.analysis.fit.admission import remembered
from webhook.analysis.fit.demand import read_demand
from webhook.analysis.fleet.node_index import AMOUNT, DEVICES, NodeSet, union
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.gpu.quantity import whole
from webhook.model.gpu.vendors import Unit
from webhook.model.pod.model import Container, Pod
from webhook.model.policy.settings import Policy

# Few nodes have more, so a container of this size is unlikely to share one that we cannot see.
_LARGEST_USUAL_NODE = 8
# A tray of an NVL72 rack is one node, with four GPUs.
_TRAY, _GPUS_OF_A_TRAY = re.compile(r"(?i)(?<![a-z0-9])gb[23]00(?![0-9])"), 4


def _possible_nodes(pod: Pod, fleet: Fleet) -> NodeSet:
    return needs.fitting(read_demand(pod, fleet).patient(fleet), fleet, as_scheduler=True)


def _held(container: Container, policy: Policy) -> dict[str, int]:
    """Its GPU limits. Empty if any is for a part of a card."""
    held = {}
    for name in container.limits:
        if (kind := names.granting(name, policy.resources)) and (count := whole(container.limits[name])):
            if kind.unit == Unit.SHARE or name.startswith((names.MIG_PREFIX, names.DRA_PREFIX)):
                return {}
            held[name] = count
    return held


def _possible_gpus(fleet: Fleet) -> list[str]:
    """With the shares of a card, and the names that we do not know."""
    return [
        name
        for name in fleet.offered
        if fleet.gpu_vendor(name) or (not fleet.policy.resource(name) and names.says_gpu(name))
    ]


def _has_all_capacity(held: dict[str, int], nodes: NodeSet, fleet: Fleet) -> bool:
    index = fleet.nodes
    others = (name for name in fleet.remember(_possible_gpus, _possible_gpus, fleet) if name not in held)
    if not nodes or nodes & (fleet.hami_nodes | union(map(index.offering, others))):
        return False
    if any(map(fleet.served_by_dra, held)):
        return False
    if any(each.slices for name in held for each in index.values(DEVICES, name, nodes)):
        return False
    return not any(nodes & ~index.having(AMOUNT, name, count * 1000) for name, count in held.items())


def holds_whole_node(pod: Pod, container: Container, fleet: Fleet | None, policy: Policy) -> bool:
    """It must do so on every node that the Pod fits, and there must be one."""
    if not (held := _held(container, policy)):
        return False
    selects_a_tray = any(_TRAY.search(str(value)) for value in pod.node_selector.values())
    is_large = max(held.values()) >= (_GPUS_OF_A_TRAY if selects_a_tray else _LARGEST_USUAL_NODE)
    if fleet is None or not fleet.healed.gpu_nodes:
        return is_large
    if fleet.may_gain_unknown_nodes and not is_large:
        return False
    return _has_all_capacity(held, remembered(_possible_nodes, pod, fleet.healed), fleet.healed)


def has_counted_cards(pod: Pod, fleet: Fleet | None) -> bool:
    """Whether labels or the probe show that each unit on the Pod's nodes is an NVIDIA card of its own."""
    if fleet is None:
        return False
    nodes = remembered(_possible_nodes, pod, fleet.healed)
    kinds = fleet.healed.nodes.values(DEVICES, names.GPU, nodes)
    return bool(kinds) and all(each.physical and not each.sharing for each in kinds)

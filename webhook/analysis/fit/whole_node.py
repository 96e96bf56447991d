"""Whether a container has every GPU of its node to itself."""

from dataclasses import replace

from webhook.analysis.fit import needs
from webhook.analysis.fit.admission import remembered
from webhook.analysis.fit.demand import passing_tolerations, read_demand
from webhook.analysis.fleet.node_index import DEVICES, union
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.gpu.quantity import whole
from webhook.model.pod.model import Container, Pod

# Few nodes have more, so a container of this size is unlikely to share one that an autoscaler adds.
_LARGEST_USUAL_NODE = 8


def _cards_per_node(pod: Pod, fleet: Fleet) -> int | None:
    """How many whole, unshared cards each node that the Pod fits has. None if unknown, or if they differ."""
    demand = read_demand(pod, fleet)
    recovered = replace(demand, tolerations=[*demand.tolerations, *passing_tolerations(fleet)])
    nodes = needs.fitting(recovered, fleet, as_scheduler=True)
    with_others = union(fleet.nodes.offering(name) for name in fleet.gpu_resources if name != names.GPU)
    if fleet.served_by_dra(names.GPU) or nodes & with_others:
        return None
    kinds = fleet.nodes.values(DEVICES, names.GPU, nodes)
    counts = {None if each.sharing or each.slices else each.physical for each in kinds}
    return counts.pop() if len(counts) == 1 else None


def holds_whole_node(pod: Pod, container: Container, fleet: Fleet | None) -> bool:
    """True only if it does so on every node that the Pod fits, and there is one."""
    limit = whole(container.limits.get(names.GPU))
    if fleet is None or not limit or (fleet.may_gain_unknown_nodes and limit < _LARGEST_USUAL_NODE):
        return False
    # A node that is cordoned or has unhealthy cards today may take the Pod tomorrow.
    return remembered(_cards_per_node, pod, fleet.healed) == limit

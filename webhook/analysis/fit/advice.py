"""Further sentences for a warning, on what takes room away from a Pod."""

from collections.abc import Collection
from itertools import islice

from webhook.analysis.fit.demand import Demand
from webhook.analysis.fit.phrases import listing, named
from webhook.analysis.fleet.node_index import NodeSet
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names

_MOST_NAMED = 4


def unhealthy_devices(resources: Collection[str], fleet: Fleet, among: NodeSet) -> str:
    """Such as `1 of 8 nvidia.com/gpu on node a`. Empty if there are none."""
    sick = fleet.unhealthy_nodes & among
    found = [
        f"{node.unhealthy[name] // 1000} of {node.healed().allocatable[name] // 1000} {name} on {named(node)}"
        for node in islice(fleet.nodes.members(sick), _MOST_NAMED)
        for name in resources
        if name in node.unhealthy
    ]
    return listing([*found, "others"] if found and sick.bit_count() > _MOST_NAMED else found)


def on_health(demand: Demand, fleet: Fleet, among: NodeSet) -> str:
    unhealthy = unhealthy_devices(demand.totals(), fleet, among)
    return unhealthy and f"Some cards are unhealthy: {unhealthy}."


def on_whole_cards(demand: Demand) -> str:
    """For a Pod that HAMi's cards have no room for."""
    if {names.HAMI_MEMORY, names.HAMI_MEMORY_PERCENTAGE} & demand.totals().keys():
        return ""
    return f"Without {names.HAMI_MEMORY}, HAMi gives a container the whole card: set it to share one."


def sentences(*advice: str) -> str:
    return " ".join(filter(None, advice))

"""A demand as separate needs, each with the set of nodes that meet it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from webhook.analysis.fit.demand import Demand, fits_cards
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.hardware import REPLICATED
from webhook.analysis.fleet.node_index import CARDS, DEVICES, LABEL, TRAIT, NodeSet, union
from webhook.analysis.fleet.selectors import NO_EXECUTE, Requirement, Taint, tolerated
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names

HEALTH = "health"  # no taint for a passing condition
TOLERATION = "toleration"
OFFER = "offer"  # the resource at all
ENOUGH = "enough"  # enough of it
DISTINCT = "distinct"  # enough physical devices behind time-sliced ones; the scheduler does not check this
SHARES = "shares"  # room on HAMi's cards
SELECTOR = "selector"
AFFINITY = "affinity"
NAME = "name"

# How much it costs an author to give a need up. The cheapest way out is the one suggested.
COST = {
    HEALTH: 1,
    TOLERATION: 2,
    OFFER: 3,
    ENOUGH: 3,
    DISTINCT: 3,
    SHARES: 3,
    SELECTOR: 4,
    AFFINITY: 4,
    NAME: 9,
}


class NodeNeed(NamedTuple):
    kind: str
    subject: Any
    """The resource name, label key or Requirement; None for an affinity term that is empty."""
    nodes: NodeSet


def untolerated(demand: Demand, taints: Iterable[Taint]) -> list[Taint]:
    """A Pod that names its node skips the scheduler, and the kubelet minds only NoExecute."""
    return [
        taint
        for taint in taints
        if (taint.effect == NO_EXECUTE or not demand.node_name) and not tolerated(taint, demand.tolerations)
    ]


def most_in_one_container(demand: Demand, resource: str) -> int:
    return max(part.amounts.get(resource, 0) for part in demand.parts) // 1000


def _resource_needs(demand: Demand, fleet: Fleet) -> Iterator[NodeNeed]:
    nodes = fleet.nodes
    totals = demand.totals()
    for name, amount in totals.items():
        by_hami = fleet.hami_nodes if name in hami.RESOURCES else 0
        yield NodeNeed(OFFER, name, nodes.offering(name) | by_hami)
        yield NodeNeed(ENOUGH, name, nodes.offering(name, amount) | by_hami)
        if fleet.may_be_time_sliced(name):
            asked = most_in_one_container(demand, name)
            too_few = union(
                members
                for devices, members in nodes.groups(DEVICES, name).items()
                if devices.sharing in REPLICATED and (devices.physical or asked) < asked
            )
            yield NodeNeed(DISTINCT, name, nodes.everything & ~too_few)
    if fleet.has_hami and names.GPU in totals:
        roomy = union(
            members
            for cards, members in nodes.groups(TRAIT, CARDS).items()
            if not cards or fits_cards(demand.parts, list(filter(demand.usable, cards)))
        )
        yield NodeNeed(SHARES, names.GPU, roomy)


def common_needs(demand: Demand, fleet: Fleet) -> list[NodeNeed]:
    """All but the affinity."""
    nodes = fleet.nodes
    needs = list(_resource_needs(demand, fleet))
    needs += [
        NodeNeed(SELECTOR, key, nodes.having(LABEL, key, value)) for key, value in demand.selector.items()
    ]
    taints = untolerated(demand, fleet.taints)
    for kind, passing in ((TOLERATION, False), (HEALTH, True)):
        tainted = union(fleet.taints[taint] for taint in taints if taint.passing == passing)
        needs.append(NodeNeed(kind, None, nodes.everything & ~tainted))
    if demand.node_name:
        needs.append(NodeNeed(NAME, demand.node_name, nodes.named(demand.node_name)))
    return needs


def term_needs(term: Sequence[Requirement], fleet: Fleet) -> list[NodeNeed]:
    needs = [NodeNeed(AFFINITY, requirement, fleet.nodes.meeting(requirement)) for requirement in term]
    return needs or [NodeNeed(AFFINITY, None, 0)]


def usable(demand: Demand, fleet: Fleet) -> NodeSet:
    """No change to the Pod would take it to any other node."""
    nodes = fleet.nodes.offering("pods")
    return nodes if demand.allowed is None else nodes & demand.allowed


def fitting(demand: Demand, fleet: Fleet, *, as_scheduler: bool = False) -> NodeSet:
    """The nodes that could run the Pod if they were empty."""
    nodes = usable(demand, fleet) & fleet.nodes.meeting_any(demand.terms)
    for need in common_needs(demand, fleet):
        if not (as_scheduler and need.kind == DISTINCT):
            nodes &= need.nodes
    return nodes

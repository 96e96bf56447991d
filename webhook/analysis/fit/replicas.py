"""How many copies of a Pod the nodes hold when they are otherwise empty."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.analysis.fit import advice, autoscaling, needs
from webhook.analysis.fit.demand import Demand, gpu_requests, share_phases
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.node import UNLIMITED
from webhook.analysis.fleet.node_index import AMOUNT, CARDS, LABEL, TRAIT, NodeSet, union
from webhook.analysis.fleet.node_pools import NODE_POOL_LABEL
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names

HAMI_ROOM = "HAMi's memory, cores and slots"


class Room(NamedTuple):
    total: int
    exhausted: Sequence[str]
    """What runs out."""
    fewest: int
    """On any one node."""
    advice: str
    may_grow: bool = False
    """An autoscaler may add to the total."""
    limited_pools: Sequence[str] = ()
    """The NodePools whose limits are part of the total."""


def pieces(fleet: Fleet, resource: str, nodes: NodeSet, size: int) -> int:
    """How many requests of that size the nodes hold."""
    groups = fleet.nodes.groups(AMOUNT, resource).items()
    return sum(amount // size * (members & nodes).bit_count() for amount, members in groups)


def _fewer_than(
    known: int, resource: str, amount: int, nodes: NodeSet, demand: Demand, fleet: Fleet
) -> Iterator[tuple[int, NodeSet]]:
    """The nodes on which this resource allows fewer than `known` copies, by the number that it allows."""
    index = fleet.nodes
    if resource == HAMI_ROOM:
        *_, shares = share_phases(demand.parts)
        for cards, members in index.groups(TRAIT, CARDS).items():
            if cards and shares and members & nodes:
                count = hami.copies(list(filter(demand.usable, cards)), shares)
                yield from [(count, members & nodes)] if count < known else ()
        return
    nodes &= ~index.offering(resource, known * amount) & ~(
        fleet.hami_nodes if resource in hami.RESOURCES else 0
    )
    # One step for each count, however many different amounts the nodes have.
    while nodes:
        count = index.most(resource, nodes) // amount
        members = nodes & index.offering(resource, count * amount) if count else nodes
        yield count, members
        nodes &= ~members


def _on_nodes(demand: Demand, fleet: Fleet, nodes: NodeSet) -> Room:
    tightest, totals = [(UNLIMITED, "", nodes)], {**demand.totals(), "pods": 1000}
    gpus_first = sorted(totals, key=lambda name: name not in fleet.gpu_resources)
    for resource in (*gpus_first, HAMI_ROOM):
        before, tightest = tightest, []
        for known, cause, members in before:
            fewer = _fewer_than(known, resource, totals.get(resource, 0), members, demand, fleet)
            lowered = [(count, resource, each) for count, each in fewer]
            rest = members & ~union(each for _, _, each in lowered)
            tightest += [*lowered, (known, cause, rest)] if rest else lowered
    total = sum(count * members.bit_count() for count, _, members in tightest)
    causes = sorted({cause for _, cause, _ in tightest})
    hints = advice.sentences(
        advice.on_health(demand, fleet, fleet.unhealthy_nodes and needs.fitting(demand, fleet.healed)),
        advice.on_whole_cards(demand) if HAMI_ROOM in causes else "",
    )
    return Room(total, causes, min((count for count, _, _ in tightest), default=0), hints)


def room(demand: Demand, fleet: Fleet, nodes: NodeSet) -> Room | None:
    """`nodes` are those that suit the Pod. None if there is no bound, or no room for even one."""
    serving, totals = autoscaling.serving_pools(demand, fleet), demand.totals()
    resource = next(iter(gpu_requests(demand, fleet)), names.GPU)
    if nodes & fleet.pools or not (nodes or serving) or any(resource not in pool.limits for pool in serving):
        return None
    if not serving:
        return _on_nodes(demand, fleet, nodes)._replace(may_grow=autoscaling.may_grow(demand, fleet))
    # A pool's limit covers the nodes that it has added already.
    own = union(fleet.nodes.having(LABEL, NODE_POOL_LABEL, pool.name) for pool in serving)
    others = _on_nodes(demand, fleet, nodes & ~own)
    total = others.total + sum(pool.limits[resource] // totals[resource] for pool in serving)
    may_grow = len(serving) < len(autoscaling.open_pools(demand, fleet))
    return Room(total, [resource], others.fewest, others.advice, may_grow, [pool.name for pool in serving])

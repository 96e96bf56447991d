"""How many copies of a Pod the nodes hold when they are otherwise empty."""

from collections.abc import Iterable, Iterator

from webhook.fit.demand import Demand, share_phases
from webhook.fleet import hami
from webhook.fleet.node import UNLIMITED
from webhook.fleet.node_index import AMOUNT, CARDS, TRAIT, NodeSet
from webhook.fleet.snapshot import Fleet
from webhook.gpu import names

HAMI_ROOM = "HAMi's memory, cores and slots"

_Copies = Iterable[tuple[int, NodeSet]]


def _limits(demand: Demand, fleet: Fleet) -> Iterator[tuple[str, _Copies]]:
    """For each thing that can run out, GPUs first: how many copies it allows on which nodes."""
    totals = {**demand.totals(), "pods": 1000}
    for name in sorted(totals, key=lambda name: name not in fleet.gpu_resources):
        ignored = fleet.hami_nodes if name in hami.RESOURCES else 0
        groups = fleet.nodes.groups(AMOUNT, name).items()
        yield name, [(amount // totals[name], nodes & ~ignored) for amount, nodes in groups]
    *_, shares = share_phases(demand.parts)
    if shares and names.GPU in totals:
        shapes = fleet.nodes.groups(TRAIT, CARDS).items()
        usable = [(list(filter(demand.usable, cards)), nodes) for cards, nodes in shapes if cards]
        yield HAMI_ROOM, [(hami.copies(cards, shares), nodes) for cards, nodes in usable]


def room(demand: Demand, fleet: Fleet, nodes: NodeSet) -> tuple[int, list[str]]:
    """The copies that these nodes hold, and what runs out on them."""
    tightest = {(UNLIMITED, ""): nodes}
    for name, copies in _limits(demand, fleet):
        merged: dict[int, NodeSet] = {}
        for count, members in copies:
            merged[count] = merged.get(count, 0) | members
        for count, members in merged.items():
            for (before, cause), held in list(tightest.items()):
                if count < before and held & members:
                    tightest[before, cause] &= ~members
                    tightest[count, name] = tightest.get((count, name), 0) | held & members
    total = sum(count * members.bit_count() for (count, _), members in tightest.items())
    return total, sorted({cause for (_, cause), members in tightest.items() if members})

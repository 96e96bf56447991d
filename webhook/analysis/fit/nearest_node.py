"""For a Pod that fits nowhere: the node that it misses by least, and why."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from webhook.analysis.fit import advice, autoscaling, needs
from webhook.analysis.fit.causes import Causes
from webhook.analysis.fit.demand import Demand, Part, gpu_requests
from webhook.analysis.fit.needs import NodeNeed
from webhook.analysis.fit.phrases import counted, listing
from webhook.analysis.fit.resize import resize, substitute
from webhook.analysis.fleet.node_index import CARDS, DEVICES, GPU_VENDOR, LABEL, TRAIT, NodeSet, union
from webhook.analysis.fleet.selectors import Requirement
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.model import FieldPath
from webhook.model.pod.unvalidated import integer

MIG_STATE_LABEL = "nvidia.com/mig.config.state"

_DOCTOR = "ask your administrator to run gpu-warden doctor, which says why"
_MOST_CLAUSES = 12
_MOST_COMPARED = 200  # a label with more values names single nodes
_PATHS: dict[str, FieldPath] = {
    needs.SELECTOR: ("spec", "nodeSelector"),
    needs.AFFINITY: ("spec", "affinity", "nodeAffinity"),
    needs.TOLERATION: ("spec", "tolerations"),
    needs.NAME: ("spec", "nodeName"),
}


class Misfit(NamedTuple):
    cause: str
    fix: str
    advice: str = ""
    path: FieldPath = ("spec",)
    gpus_left: tuple[tuple[str, int], ...] = ()
    """Each GPU container that the fix resizes, and how many GPUs it is left with."""


def _cheapest(all_needs: Sequence[NodeNeed], candidates: NodeSet) -> tuple[int, NodeSet]:
    """The lowest total cost of unmet needs on any candidate, and the candidates that have it."""
    by_cost = {0: candidates}
    for need in all_needs:
        before, by_cost = by_cost, {}
        for cost, nodes in before.items():
            for extra, subset in ((0, nodes & need.nodes), (needs.COST[need.kind], nodes & ~need.nodes)):
                if subset:
                    by_cost[cost + extra] = by_cost.get(cost + extra, 0) | subset
    return min(by_cost.items())


def _wanted_label(need: NodeNeed, demand: Demand) -> str | None:
    if need.kind == needs.SELECTOR:
        return demand.selector[need.subject]
    if need.kind == needs.AFFINITY and need.subject and need.subject.operator == "In":
        return " ".join(need.subject.values)
    return None


def _likeness(wanted: str, value: str) -> int:
    """The pairs of letters that they share: enough to lead from T4 to Tesla-T4."""
    return len(set(pairwise(wanted.lower())).intersection(pairwise(value.lower())))


def _closest_on(need: NodeNeed, nodes: NodeSet, demand: Demand, fleet: Fleet) -> NodeSet:
    """Those of the nodes that come closest to meeting the need."""
    index, subject = fleet.nodes, need.subject
    ranked: list[tuple[object, NodeSet]] = []
    if need.kind == needs.OFFER:
        offered = [name for name in fleet.gpu_resources if index.offering(name) & nodes]
        subject = substitute(subject, offered, fleet) or ""
    if need.kind in (needs.OFFER, needs.ENOUGH):
        return nodes & index.offering(subject, index.most(subject, nodes)) or nodes
    if need.kind == needs.DISTINCT:
        ranked = [(each.physical or 0, members) for each, members in index.groups(DEVICES, subject).items()]
    elif need.kind == needs.SHARES:
        ranked = [
            ((max(card.memory for card in cards), len(cards)), members)
            for cards, members in index.groups(TRAIT, CARDS).items()
            if cards
        ]
    elif need.kind == needs.AFFINITY and subject and subject.operator in ("Gt", "Lt"):
        sign = 1 if subject.operator == "Gt" else -1
        numbers = ((integer(value), members) for value, members in index.groups(LABEL, subject.key).items())
        ranked = [(sign * number, members) for number, members in numbers if number is not None]
    elif wanted := _wanted_label(need, demand):
        groups = index.groups(LABEL, subject if need.kind == needs.SELECTOR else subject.key).items()
        ranked = [(_likeness(wanted, value), members) for value, members in islice(groups, _MOST_COMPARED)]
    return max([(rank, members & nodes) for rank, members in ranked if members & nodes] or [(0, nodes)])[1]


def _worth_telling(unmet: Sequence[NodeNeed]) -> list[NodeNeed]:
    """Drops "not enough" of a resource for which there is a more exact cause."""
    worse = {need.subject for need in unmet if need.kind in (needs.OFFER, needs.DISTINCT, needs.SHARES)}
    return [need for need in unmet if need.kind != needs.ENOUGH or need.subject not in worse]


def _idle_gpu_nodes(demand: Demand, fleet: Fleet) -> str:
    """Says which nodes have the right vendor's GPUs and offer none. Empty if there are none."""
    vendors = gpu_requests(demand, fleet).values()
    idle = fleet.idle_gpu_nodes & union(fleet.nodes.having(TRAIT, GPU_VENDOR, each) for each in vendors)
    node = next(fleet.nodes.members(idle), None)
    if node is None or node.gpu_sign is None:
        return ""
    others = idle.bit_count() - 1
    more = f", like {counted(others, 'other node')}" if others else ""
    return f"{node.name} has {node.gpu_sign.seen}, yet offers no GPU{more}"


def _mig_change(fleet: Fleet) -> str:
    nodes = fleet.nodes
    for state, verb in (("failed", "has failed"), ("pending", "is pending"), ("rebooting", "is pending")):
        if found := next(nodes.members(nodes.having(LABEL, MIG_STATE_LABEL, state)), None):
            return f"A MIG reconfiguration of node {found.name} {verb}."
    return ""


def _growth(demand: Demand, fleet: Fleet) -> str:
    return "An autoscaler may yet add a node that fits." if autoscaling.may_grow(demand, fleet) else ""


def _advice(demand: Demand, fleet: Fleet, unmet: Sequence[NodeNeed]) -> str:
    """A node that offers no GPU may be the very one that the Pod is meant for."""
    chosen = union(need.nodes for need in unmet if need.kind in (needs.SELECTOR, needs.AFFINITY, needs.NAME))
    is_short = any(need.kind == needs.OFFER for need in unmet) or chosen & fleet.idle_gpu_nodes
    idle = _idle_gpu_nodes(demand, fleet) if is_short else ""
    return advice.sentences(
        _mig_change(fleet) if is_short else "", idle and f"Node {idle}: {_DOCTOR}.", _growth(demand, fleet)
    )


def _without_candidates(demand: Demand, fleet: Fleet) -> Misfit:
    asked = listing(sorted(gpu_requests(demand, fleet)))
    cause = f"no node can run this Pod: it asks for {asked}, which no node offers"
    further = advice.sentences(_mig_change(fleet), _growth(demand, fleet))
    if idle := _idle_gpu_nodes(demand, fleet):
        return Misfit(f"{cause} (node {idle})", _DOCTOR, further)
    if renamed := fleet.unknown_gpu_resources:
        fix = f"ask for {renamed[0]} instead, if that is this cluster's name for a GPU"
        return Misfit(f"{cause} (they offer {listing([*fleet.gpu_resources, *renamed])})", fix, further)
    if any(map(fleet.dra_nodes.get, gpu_requests(demand, fleet).values())):
        fix = "ask for the GPU with a ResourceClaim, or set extendedResourceName in its DeviceClass"
        return Misfit(f"{cause} (their GPUs are served by DRA)", fix, further)
    others = f"they offer {listing(fleet.gpu_resources)}" if fleet.gpu_nodes else "none shows such a GPU"
    fix = "add such a node with its device plugin, or declare its pool under fit.pools in the policy"
    return Misfit(f"{cause} ({others})", fix, further)


def _joined(clauses: Iterable[str], untold: int = 0) -> str:
    distinct = list(dict.fromkeys(clauses))
    if untold := untold + len(distinct[_MOST_CLAUSES:]):
        distinct[_MOST_CLAUSES:] = [f"{untold} more"]
    return ", and ".join(distinct)


def _gpus_left(before: Sequence[Part], after: Sequence[Part], fleet: Fleet) -> Iterator[tuple[str, int]]:
    def gpus(part: Part) -> int:
        return sum(amount for name, amount in part.amounts.items() if name in fleet.gpu_resources) // 1000

    for old, new in zip(before, after, strict=True):
        if gpus(new) and old.amounts != new.amounts:
            yield new.label, gpus(new)


def _nearest_node(demand: Demand, fleet: Fleet) -> Misfit:
    requests = gpu_requests(demand, fleet)
    alike = (name for name, vendor in fleet.gpu_resources.items() if vendor in requests.values())
    candidates = union(map(fleet.nodes.offering, alike)) & needs.usable(demand, fleet)
    if demand.node_name:
        candidates &= ~fleet.pools
    if not candidates:
        return _without_candidates(demand, fleet)
    common = needs.common_needs(demand, fleet)
    options: list[tuple[Sequence[Requirement], list[NodeNeed]]] = [
        (term, common + needs.term_needs(term, fleet)) for term in demand.terms
    ]

    def distance(option: tuple[Sequence[Requirement], list[NodeNeed]]) -> tuple[int, int]:
        """Of terms that miss alike, the one with the largest nodes asks for the least change."""
        cost, nodes = _cheapest(option[1], candidates)
        return cost, -sum(fleet.nodes.most(name, nodes) for name in requests)

    term, all_needs = min(options or [((), common)], key=distance)
    nearest = _cheapest(all_needs, candidates)[1]
    unmet = []
    for need in all_needs:
        if nearest & need.nodes:
            nearest &= need.nodes
        else:
            unmet.append(need)
    best = nearest
    for need in unmet[:_MOST_CLAUSES]:
        best = _closest_on(need, best, demand, fleet)
    node = next(fleet.nodes.members(best))
    causes = Causes(demand, fleet, candidates, nearest, node)
    scheduled = needs.fitting(demand, fleet, as_scheduler=True)
    verdict = "this Pod would get fewer GPUs than it asks for" if scheduled else "no node can run this Pod"
    told = _worth_telling(unmet)
    has_cards = any(card.healthy and demand.usable(card) for card in node.cards or ())
    too_few_cards = has_cards and any(need.kind == needs.SHARES for need in unmet)
    resizing, parts = resize(demand, node, fleet)
    fix = _joined([*resizing, *causes.orders(unmet, term)]) or "add a larger node"
    if resizing and fleet.autoscaler:
        fix = f"{'add a' if fleet.pools else 'check that the autoscaler has a'} pool that fits, or {fix}"
    return Misfit(
        f"{verdict}: {_joined(map(causes.cause, told[:_MOST_CLAUSES]), len(told[_MOST_CLAUSES:]))}",
        fix,
        advice.sentences(
            advice.on_whole_cards(demand) if too_few_cards else "",
            _advice(demand, fleet, unmet),
        ),
        _PATHS.get(unmet[0].kind, ("spec",)),
        tuple(_gpus_left(demand.parts, parts, fleet)),
    )


def diagnose(demand: Demand, fleet: Fleet) -> Misfit:
    """Only for a demand that no node fits, and that has a GPU request."""
    if serving := autoscaling.serving_pools(demand, fleet):
        pools = listing(pool.name for pool in serving)
        return Misfit(
            f"no node fits it yet, and NodePool {pools} may add one", "wait, or read Karpenter's events"
        )
    if fleet.unhealthy_nodes and (recovered := needs.fitting(demand, fleet.healed)):
        # A node keeps its place in the index when it is replaced, so the two fleets' sets agree.
        unhealthy = advice.unhealthy_devices(demand.totals(), fleet, recovered)
        fix = "ask your administrator to repair them, starting with the device plugin's log"
        return Misfit(f"no node can run this Pod while its cards are unhealthy: {unhealthy}", fix)
    # Nobody should shrink a request to what is left of a node, so the sizes told are the healthy ones.
    misfit = _nearest_node(demand, fleet.healed)
    totals = demand.totals()
    if not all(fleet.healed.nodes.offering(name, totals[name]) for name in gpu_requests(demand, fleet)):
        health = advice.on_health(demand, fleet, fleet.nodes.everything)
        misfit = misfit._replace(advice=advice.sentences(health, misfit.advice))
    if blocked := autoscaling.nearest_obstacle(demand, fleet):
        return misfit._replace(cause=f"{misfit.cause}, and {blocked.cause}", fix=blocked.fix, gpus_left=())
    return misfit

"""Why a Pod is Pending now."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.explain import usage
from webhook.explain.usage import Holder
from webhook.fit import needs
from webhook.fit.admission import is_modelled
from webhook.fit.demand import Demand, fits_cards, read_demand
from webhook.fit.nearest_node import MIG_STATE_LABEL, diagnose, gpu_requests
from webhook.fit.phrases import counted, listing, quantity
from webhook.fit.replicas import HAMI_ROOM
from webhook.fleet.node import Node
from webhook.fleet.node_index import LABEL, NodeSet
from webhook.fleet.snapshot import Fleet
from webhook.gpu import names
from webhook.pod.model import Json, Pod
from webhook.pod.unvalidated import mapping, objects


class Cluster(NamedTuple):
    fleet: Fleet
    raw_nodes: Mapping[str, Json]
    holders: Mapping[str, Sequence[Holder]] | None
    """By node. None if the Pods could not be read."""


def _report(raw: Json, reason: str, cause: str, fix: str = "", **details: list[Json]) -> Json:
    status = mapping(raw, "status")
    refusals = (
        condition.get("message")
        for condition in objects(status.get("conditions"))
        if condition.get("type") == "PodScheduled" and condition.get("status") == "False"
    )
    return {
        "pod": raw["metadata"]["name"],
        "namespace": raw["metadata"]["namespace"],
        "phase": status.get("phase", "Pending"),
        "node": raw["spec"].get("nodeName"),
        "reason": reason,
        "cause": cause,
        "fix": fix or None,
        "scheduler": next(refusals, None),
        "holders": [],
        "migReconfigurations": [],
        **details,
    }


def from_status(raw: Json) -> Json | None:
    """The answer for a Pod that is not waiting for a node, which takes nothing but the Pod."""
    spec, status = raw["spec"], mapping(raw, "status")
    node = spec.get("nodeName")
    if status.get("phase", "Pending") != "Pending":
        detail = f": {status['message']}" if status.get("message") else ""
        return _report(raw, "NotPending", f"it is not waiting, and its node is {node or 'unset'}{detail}")
    if gates := objects(spec.get("schedulingGates")):
        cause = f"it is held by the scheduling gate {listing(gate['name'] for gate in gates)}"
        return _report(raw, "Gated", cause, "wait for the controller that owns the gate, such as a job queue")
    if not node:
        return None
    waiting = [
        f'container "{each["name"]}": {state.get("reason", "waiting")} {state.get("message", "")}'.strip()
        for each in objects(status.get("initContainerStatuses")) + objects(status.get("containerStatuses"))
        if (state := mapping(each, "state", "waiting"))
    ]
    cause = (
        f"it has node {node}, and is starting there ({'; '.join(waiting) or 'no word from the kubelet yet'})"
    )
    where = f"-n {raw['metadata']['namespace']} {raw['metadata']['name']}"
    return _report(raw, "Starting", cause, f"see the events in `kubectl describe pod {where}`")


def _reconfigurations(fleet: Fleet) -> list[Json]:
    return [
        {"node": node.name, "config": node.labels.get("nvidia.com/mig.config"), "state": state}
        for state in ("failed", "pending", "rebooting")
        for node in fleet.nodes.members(fleet.nodes.having(LABEL, MIG_STATE_LABEL, state))
    ]


def _short_of(demand: Demand, node: Node, cluster: Cluster, holders: Sequence[Holder]) -> list[str]:
    short = [
        name
        for name, amount in {**demand.totals(), "pods": 1000}.items()
        if not node.serves_by_hami(name)
        and amount > node.allocatable.get(name, 0) - usage.used(name, holders)
    ]
    if node.cards and not short:
        loads = usage.card_loads(cluster.raw_nodes[node.name], holders).values()
        usable = [(card, load) for card, load in zip(node.cards, loads, strict=True) if demand.usable(card)]
        if not fits_cards(demand.parts, [card for card, _ in usable], [load for _, load in usable]):
            return [HAMI_ROOM]
    return short


def _holding(holder: Holder, resources: Sequence[str]) -> Json:
    held = {name: quantity(name, holder.amounts[name]) for name in resources if name in holder.amounts}
    if holder.shares and names.GPU in held:
        held[names.HAMI_MEMORY] = str(max(memory for _, memory, _ in holder.shares))
        held[names.HAMI_CORES] = str(max(cores for _, _, cores in holder.shares))
    where = {"namespace": holder.namespace, "pod": holder.name, "node": holder.node}
    return {**where, "holds": held, "terminating": holder.terminating}


def _crowding(demand: Demand, cluster: Cluster, fitting: NodeSet) -> tuple[str, str, str, list[Json]]:
    """Reason, cause, fix and holders, for a Pod that would fit these nodes if they were empty."""
    fleet = cluster.fleet
    suitable = counted(fitting.bit_count(), "node")
    if cluster.holders is None:
        cause = f"it would fit {suitable} if empty, but you may not list the Pods that run there"
        return "Unknown", cause, "ask for permission to list Pods in all namespaces", []
    lacking: list[str] = []
    holdings = []
    for node in sorted(fleet.nodes.members(fitting), key=lambda node: node.name):
        holders = cluster.holders.get(node.name, ())
        short = _short_of(demand, node, cluster, holders)
        if not short:
            cause = f"node {node.name} has room for it, so its GPUs are not what it waits for"
            fix = (
                "check its volumes, claims, host ports, Pod affinity and spread, and that its scheduler runs"
            )
            return "HasRoom", cause, fix, []
        lacking += short
        shown = [*gpu_requests(demand, fleet), *(name for name in short if name != "pods")]
        holdings += [each for holder in holders if (each := _holding(holder, shown))["holds"]]
    cause = f"it fits {suitable}, but other Pods there leave too little of {listing(lacking)}"
    return "Busy", cause, "wait for one of them to end, delete one, or add a node", holdings


def from_cluster(raw: Json, cluster: Cluster) -> Json:
    """The answer for a Pod that waits for a node."""
    fleet = cluster.fleet
    pod = Pod(raw, raw["metadata"]["namespace"])
    demand = read_demand(pod, fleet, admitted=True)
    reconfigurations = _reconfigurations(fleet)
    if not is_modelled(pod, fleet):
        cause = f"it waits for the scheduler {pod.spec['schedulerName']}, whose rules are its own"
        fix = "check that this scheduler runs, and read its queue and events"
        return _report(raw, "OtherScheduler", cause, fix, migReconfigurations=reconfigurations)
    if not gpu_requests(demand, fleet):
        return _without_gpu_request(raw, pod, fleet)
    fitting = needs.fitting(demand, fleet, as_scheduler=True)
    if nodes := fitting & ~fleet.pools:
        reason, cause, fix, holders = _crowding(demand, cluster, nodes)
        return _report(raw, reason, cause, fix, holders=holders, migReconfigurations=reconfigurations)
    if fitting:
        suitable = listing(each.name for each in fleet.nodes.members(fitting))
        cause = f"it fits no node, but would fit the pool {suitable}"
        return _report(raw, "AwaitsPool", cause, "wait for the autoscaler, or read its events")
    misfit = diagnose(demand, fleet)
    fix = ". ".join(filter(None, (misfit.fix, misfit.advice)))
    return _report(raw, "CannotFit", misfit.cause, fix, migReconfigurations=reconfigurations)


def _without_gpu_request(raw: Json, pod: Pod, fleet: Fleet) -> Json:
    asked = [name for container in pod.containers for name in (*container.limits, *container.requests)]
    if pod.spec.get("resourceClaims") or any(map(fleet.served_by_dra, asked)):
        fix = f"see `kubectl describe resourceclaims -n {pod.namespace}`"
        return _report(raw, "Claims", "its devices come through DRA, which the nodes do not show", fix)
    for name in asked:
        if not fleet.offers(name) and (meant := names.near_miss(name)):
            return _report(raw, "CannotFit", f"it asks for {name}, which no node offers", f"write {meant}")
    return _report(raw, "NoGpu", "it asks for no GPU, so only the scheduler can say why it waits")

"""Why a Pod has no node."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from webhook.analysis.fit import autoscaling, needs
from webhook.analysis.fit.admission import is_modelled
from webhook.analysis.fit.allowance import within_allowance
from webhook.analysis.fit.demand import Demand, fits_cards, gpu_requests, read_demand, resource_names
from webhook.analysis.fit.nearest_node import MIG_STATE_LABEL, diagnose
from webhook.analysis.fit.phrases import counted, listing, quantity
from webhook.analysis.fit.replicas import HAMI_ROOM
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.node_index import LABEL, NodeSet
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.cluster import Inventory
from webhook.analysis.inventory.holdings import Holding, requested
from webhook.model.gpu import names
from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.status import latest_message, scheduler_message
from webhook.model.pod.unvalidated import objects
from webhook.tools.diagnosis.answer import Answer, first_of
from webhook.tools.explain import scheduler


def gated(raw: Json) -> Answer | None:
    if gates := objects(raw["spec"].get("schedulingGates")):
        cause = f"it is held by the scheduling gate {listing(gate['name'] for gate in gates)}"
        return Answer("Gated", cause, "wait for the controller that owns the gate, such as a job queue")
    return None


def awaits_claims(pod: Pod, warnings: list[Json], findings: list[Finding]) -> Answer | None:
    """The scheduler does not look at a Pod, or say anything of it, until all its claims exist."""
    if not pod.spec.get("resourceClaims") or scheduler_message(pod.raw):
        return None
    if finding := first_of(findings, "gpu-fit"):
        return Answer.of_finding("CannotFit", finding)
    if failure := latest_message(warnings, "FailedResourceClaimCreation"):
        fix = "create the ResourceClaimTemplate that it names, or cure what the message says"
        return Answer("Claims", "its DRA claim cannot be created", fix, evidence=failure)
    fix = f"check that they exist: `kubectl get resourceclaims -n {pod.namespace}`"
    return Answer("Claims", "it waits for its DRA claims", fix)


def _reconfigurations(fleet: Fleet) -> list[Json]:
    return [
        {"node": node.name, "config": node.labels.get("nvidia.com/mig.config"), "state": state}
        for state in ("failed", "pending", "rebooting")
        for node in fleet.nodes.members(fleet.nodes.having(LABEL, MIG_STATE_LABEL, state))
    ]


def _short_of(demand: Demand, node: Node, inventory: Inventory) -> list[str]:
    short = [
        name
        for name, amount in {**demand.totals(), "pods": 1000}.items()
        if not node.serves_by_hami(name)
        and amount > node.allocatable.get(name, 0) - requested(name, inventory.on(node.name))
    ]
    if node.cards and not short:
        loads = inventory.card_loads(node.name)
        usable = [(card, load) for card, load in zip(node.cards, loads, strict=True) if demand.usable(card)]
        if not fits_cards(demand.parts, [card for card, _ in usable], [load for _, load in usable]):
            return [HAMI_ROOM]
    return short


def holders_of(resources: Collection[str], holdings: Iterable[Holding]) -> list[Json]:
    """Those that hold any of the resources, in the form of `Answer.holders`."""
    holders = []
    for each in holdings:
        held = {name: quantity(name, each.requests[name]) for name in resources if name in each.requests}
        if each.shares and names.GPU in held:
            held[names.HAMI_MEMORY] = str(max(share.memory for share in each.shares))
            held[names.HAMI_CORES] = str(max(share.cores for share in each.shares))
        if held:
            where = {"namespace": each.namespace, "pod": each.name, "node": each.node}
            holders.append({**where, "holds": held, "terminating": each.terminating})
    return holders


def _crowding(demand: Demand, inventory: Inventory, fitting: NodeSet, refusal: str) -> Answer:
    """For a Pod that would fit these nodes if they were empty."""
    fleet = inventory.fleet
    suitable = counted(fitting.bit_count(), "node")
    if not inventory.has_every_pod:
        cause = f"it would fit {suitable} if empty, but you may not list the Pods that run there"
        return scheduler.by_tally(refusal, gpu_requests(demand, fleet)) or Answer(
            "Unknown", cause, "ask for permission to list Pods in all namespaces"
        )
    lacking: list[str] = []
    holders: list[Json] = []
    for node in sorted(fleet.nodes.members(fitting), key=lambda node: node.name):
        short = _short_of(demand, node, inventory)
        if not short:
            cause = f"node {node.name} has room for it, so its GPUs are not what it waits for"
            fix = "wait a moment, then check that its scheduler runs"
            return scheduler.beyond_gpus(refusal, "HasRoom") or Answer("HasRoom", cause, fix)
        lacking += short
        shown = [*gpu_requests(demand, fleet), *(name for name in short if name != "pods")]
        holders += holders_of(shown, inventory.on(node.name))
    cause = f"it fits {suitable}, but other Pods there leave too little of {listing(lacking)}"
    fix = "wait for one of them to end, delete one, or add a node"
    return Answer("Busy", cause, fix, short_of=lacking, holders=holders)


def _other_scheduler(pod: Pod) -> Answer:
    cause = f"it waits for the scheduler {pod.spec['schedulerName']}, whose rules are its own"
    return Answer("OtherScheduler", cause, "check that this scheduler runs, and read its queue and events")


def _as_steered(demand: Demand, pod: Pod, fleet: Fleet) -> Demand:
    """So that no advice leads to another model. The scheduler holds only a steered Pod to its allowance."""
    held = within_allowance(demand, pod, fleet)
    return held if needs.fitting(held, fleet) == needs.fitting(demand, fleet) else demand


def from_cluster(pod: Pod, inventory: Inventory, findings: list[Finding]) -> Answer:
    """The answer for a Pod that waits for a node."""
    fleet = inventory.fleet
    demand = _as_steered(read_demand(pod, fleet, admitted=True), pod, fleet)
    if not is_modelled(pod, fleet):
        answer = _other_scheduler(pod)
    elif not gpu_requests(demand, fleet):
        return _without_gpu_request(pod, fleet, findings)
    elif nodes := (fitting := needs.fitting(demand, fleet, as_scheduler=True)) & ~fleet.pools:
        answer = _crowding(demand, inventory, nodes, scheduler_message(pod.raw))
        if answer.reason == "Busy" and demand.allowed is not None:
            answer.cause += (
                f", and its namespace may use only {listing(fleet.policy.models_for(pod.namespace) or ())}"
            )
    elif fitting:
        suitable = listing(each.name for each in fleet.nodes.members(fitting))
        cause = f"it fits no node, but would fit the pool {suitable}"
        return Answer("AwaitsPool", cause, "wait for the autoscaler, or read its events")
    else:
        misfit = diagnose(demand, fleet)
        reason = "AwaitsPool" if autoscaling.serving_pools(demand, fleet) else "CannotFit"
        answer = Answer(reason, misfit.cause, ". ".join(filter(None, (misfit.fix, misfit.advice))))
    answer.reconfigurations = _reconfigurations(fleet)
    return answer


def _misspelt(asked: Iterable[str]) -> Answer | None:
    for name in asked:
        if meant := names.near_miss(name):
            return Answer("CannotFit", f"it asks for {name}, which no node offers", f"write {meant}")
    return None


def _without_gpu_request(pod: Pod, fleet: Fleet, findings: list[Finding]) -> Answer:
    told = scheduler.by_tally(scheduler_message(pod.raw), ())
    if pod.spec.get("resourceClaims") or any(map(fleet.served_by_dra, resource_names(pod))):
        if finding := first_of(findings, "gpu-fit"):
            return Answer.of_finding("CannotFit", finding)
        fix = f"see `kubectl describe resourceclaims -n {pod.namespace}`"
        return replace(
            told or Answer("", "it waits for its DRA claims to be allocated", fix), reason="Claims"
        )
    return _misspelt(name for name in resource_names(pod) if not fleet.offers(name)) or replace(
        told or Answer("", "it asks for no GPU, and the scheduler has not said why it waits"), reason="NoGpu"
    )


def from_scheduler(pod: Pod) -> Answer:
    """The same for a user who may not list the nodes."""
    message = scheduler_message(pod.raw)
    short = [name for name in resource_names(pod) if "/" in name and f"Insufficient {name}" in message]
    if answer := _misspelt(short) or scheduler.by_tally(message, short):
        return answer
    if pod.spec.get("schedulerName", "default-scheduler") != "default-scheduler":
        return _other_scheduler(pod)
    return Answer("Unknown", "the scheduler has not said why it waits", "ask for permission to list Nodes")

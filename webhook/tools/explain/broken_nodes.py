"""The nodes in trouble that could otherwise run a waiting Pod."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.analysis.fit import needs
from webhook.analysis.fit.demand import Demand, gpu_requests, read_demand
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import mig, names
from webhook.model.pod.model import Pod
from webhook.model.pod.unvalidated import positive
from webhook.tools.diagnosis.answer import Answer
from webhook.tools.diagnosis.gpu_nodes import GpuCluster, GpuNode


def _may_offer(node: GpuNode, resource: str, thousandths: int, fleet: Fleet) -> bool:
    """For a node that does not tell what it would offer."""
    labels = node.node.labels
    if fleet.gpu_vendor(resource) not in node.vendors:
        return False
    if resource.startswith(names.MIG_PREFIX):
        layout = labels.get("nvidia.com/mig.config", "all-disabled")
        return mig.profile_of(resource) in layout or not layout.startswith("all-") or layout == "all-balanced"
    if resource != names.GPU:
        return not node.offers
    cards = (positive(labels.get("nvidia.com/gpu.count")) or 0) * 1000
    if cards:
        return thousandths <= cards
    # It is taken to be no larger than the nodes that work.
    return not fleet.offers(resource) or bool(fleet.nodes.offering(resource, thousandths))


def _could_run(node: GpuNode, demand: Demand, all_needs: list[needs.NodeNeed], fleet: Fleet) -> bool:
    itself, totals = fleet.nodes.named(node.name), demand.totals()
    is_silent = node.mig_change or not itself & fleet.gpu_nodes
    for need in all_needs:
        if need.nodes & itself or (need.kind == needs.HEALTH and (node.not_ready or node.lacks_cards)):
            continue
        if need.kind in (needs.OFFER, needs.ENOUGH):
            excused = is_silent and _may_offer(node, need.subject, totals[need.subject], fleet)
        else:
            # Feature discovery labels a node only once its driver works.
            key = str(getattr(need.subject, "key", need.subject))
            excused = is_silent and key.startswith("nvidia.com/") and key not in node.node.labels
        if not excused:
            return False
    return True


def that_could_run(pod: Pod, cluster: GpuCluster, *, is_busy: bool) -> Iterator[GpuNode]:
    """`is_busy` says that the Pod fits other nodes, so that one which may have no GPU is of no interest."""
    fleet = cluster.inventory.fleet.healed
    demand = read_demand(pod, fleet, admitted=True)
    if not gpu_requests(demand, fleet):
        return
    common = needs.common_needs(demand, fleet)
    options = [common + needs.term_needs(term, fleet) for term in demand.terms] or [common]
    for node in sorted(cluster.nodes.values(), key=lambda each: not each.is_certain):
        withholds = node.lacks_cards or node.not_ready or node.mig_change
        is_suspect = withholds and (node.is_certain or not is_busy)
        if is_suspect and any(_could_run(node, demand, each, fleet) for each in options):
            yield node


def instead_of(answer: Answer, fault: Answer) -> Answer:
    if answer.reason != "Busy":
        return replace(fault, reconfigurations=answer.reconfigurations)
    return replace(
        fault,
        cause=f"{fault.cause}. Other Pods hold the GPUs that work",
        fix=f"{fault.fix}. Or wait for one of those Pods to end",
        holders=answer.holders,
        reconfigurations=answer.reconfigurations,
    )

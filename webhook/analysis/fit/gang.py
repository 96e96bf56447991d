"""Whether the nodes could hold all the Pods of a job that must run at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from webhook.analysis.fit import admission, autoscaling
from webhook.analysis.fit.demand import Amounts, gpu_requests
from webhook.analysis.fit.job_size import Gang, JobRole, fewest_needed
from webhook.analysis.fit.phrases import counted, listing, quantity
from webhook.analysis.fit.replicas import pieces
from webhook.analysis.fleet.node_index import NodeSet, union
from webhook.analysis.fleet.snapshot import Fleet

# The sets of nodes and the sizes that are tried. Real jobs have two or three of each.
_MOST_TRIED = 8


@dataclass(frozen=True)
class _Placed:
    count: int
    gpus: Amounts
    nodes: NodeSet


def _placed(role: JobRole, fleet: Fleet) -> _Placed | None:
    """None if it fits nowhere, which gpu-fit tells, or if nodes may be added for it."""
    demand, nodes = admission.demand_of(role.pod, fleet), admission.suitable_nodes(role.pod, fleet)
    if not demand or not nodes or nodes & fleet.pools or autoscaling.may_grow(demand, fleet):
        return None
    totals = demand.totals()
    return _Placed(role.count, {name: totals[name] for name in gpu_requests(demand, fleet)}, nodes)


def _too_few(resource: str, roles: Sequence[_Placed], spare: int, fleet: Fleet) -> str:
    """Counts in pieces of each size asked for, as GPUs that are left over on one node help no larger Pod."""
    everywhere = union(role.nodes for role in roles)
    for nodes in list(dict.fromkeys((everywhere, *(role.nodes for role in roles))))[:_MOST_TRIED]:
        confined = [(role.count, role.gpus[resource]) for role in roles if not role.nodes & ~nodes]
        for piece in sorted({1000, *(size for _, size in confined)})[:_MOST_TRIED]:
            needed = fewest_needed([(count, size // piece) for count, size in confined], spare)
            held = pieces(fleet, resource, nodes, piece)
            if needed > held:
                what = (
                    resource
                    if piece == 1000
                    else f"sets of {quantity(resource, piece)} {resource} on one node"
                )
                supply = f"even when empty the nodes that suit them hold {held}"
                return f"its Pods need {needed} {what} at once, and {supply}"
    return ""


def shortfall(gang: Gang, fleet: Fleet) -> str:
    """Why they could not; empty if no reason is certain."""
    roles = [role for role in gang.roles if role.count and role.pod.gpu_containers]
    placed = list(filter(None, (_placed(role, fleet) for role in roles)))
    for resource in sorted({name for role in placed for name in role.gpus} & fleet.gpu_resources.keys()):
        if cause := _too_few(resource, [role for role in placed if resource in role.gpus], gang.spare, fleet):
            return cause
    for role in roles:
        room, needed = admission.room(role.pod, fleet), role.count - gang.spare
        if room and not room.may_grow and room.total < needed:
            why = f"even when empty, the nodes that suit them run out of {listing(room.exhausted)}"
            return f"only {room.total} of the {counted(needed, 'Pod')} that it needs at once will run: {why}"
    return ""

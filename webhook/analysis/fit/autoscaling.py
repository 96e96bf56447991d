"""Whether a Karpenter NodePool could add a node for a Pod, by what the pool itself says."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.analysis.fit.demand import Demand, gpu_requests
from webhook.analysis.fit.needs import untolerated
from webhook.analysis.fit.phrases import listing, quantity, toleration
from webhook.analysis.fleet.node_pools import NodePool
from webhook.analysis.fleet.selectors import Requirement, as_term
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.unvalidated import integer

# Karpenter learns these labels from the instance type. Any other must be in the pool's template.
_WELL_KNOWN = ("kubernetes.io", "karpenter.", "k8s.aws", "eks.amazonaws.com", "azure.com")
_ZONE = "topology.kubernetes.io/zone"
# Karpenter reads each of these as another label.
_ALIASES = {
    "topology.ebs.csi.aws.com/zone": _ZONE,
    "topology.disk.csi.azure.com/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
}
_MOST_GPUS = 1024
# A Pod that selects by more labels and values than this is not compared with each pool.
_MOST_COMPARED = 100


class Obstacle(NamedTuple):
    cause: str
    fix: str


def _can_all_hold(requirements: Sequence[Requirement]) -> bool:
    """Whether one value of a label, or its absence, meets them all."""
    allowed = [set(each.values) for each in requirements if each.operator == "In"]
    refused = {value for each in requirements if each.operator == "NotIn" for value in each.values}
    others = [each for each in requirements if each.operator not in ("In", "NotIn")]
    bounds = [number for each in others if (number := integer("".join(each.values))) is not None]
    unlisted = {None, "any other", *(str(bound + step) for bound in bounds for step in (-2, -1, 1, 2))}
    tried = set.intersection(*allowed) if allowed else unlisted
    return any(all(each.accepts(value) for each in others) for value in tried if value not in refused)


def _label_obstacle(pool: NodePool, wanted: Sequence[Requirement]) -> Obstacle | None:
    for asked in wanted:
        key = _ALIASES.get(asked.key, asked.key)
        own = [each for each in pool.requirements if _ALIASES.get(each.key, each.key) == key]
        if own and not _can_all_hold([*own, asked]):
            cause = f"""NodePool {pool.name} requires {listing(f'"{each}"' for each in own)}"""
            return Obstacle(cause, f'allow "{asked}" in that NodePool, or select what it allows')
        well_known = any(domain in key.rpartition("/")[0] for domain in _WELL_KNOWN)
        if not own and not well_known and not asked.accepts(None):
            cause = f"NodePool {pool.name} does not set the label {asked.key}"
            return Obstacle(cause, "add the label to that NodePool's template, or do not select it")
    return None


def _size_obstacle(pool: NodePool, demand: Demand, fleet: Fleet) -> Obstacle | None:
    totals, most = demand.totals(), pool.most_gpus
    for name in gpu_requests(demand, fleet):
        if most is not None and totals[name] > most * 1000:
            fix = f"allow nodes with {quantity(name, totals[name])} GPUs in that NodePool"
            return Obstacle(
                f"NodePool {pool.name} adds nodes with at most {most} GPUs", f"{fix}, or ask for {most}"
            )
    for name, amount in totals.items():
        if amount > (limit := pool.limits.get(name, amount)):
            cause = f"NodePool {pool.name} is limited to {name}: {quantity(name, limit)}"
            return Obstacle(cause, f"raise that limit to {quantity(name, amount)} or more")
    return None


def obstacle(pool: NodePool, demand: Demand, fleet: Fleet) -> Obstacle | None:
    """What in the pool's own spec rules the Pod out."""
    if found := _size_obstacle(pool, demand, fleet):
        return found
    if taints := untolerated(demand, pool.taints):
        fix = f"add the toleration {listing(map(toleration, taints))}"
        return Obstacle(f"it does not tolerate the taint {listing(taints)} of NodePool {pool.name}", fix)
    selected = as_term(demand.selector)
    if sum(len(each.values) + 1 for term in (selected, *demand.terms) for each in term) > _MOST_COMPARED:
        return None
    by_term = [_label_obstacle(pool, [*selected, *term]) for term in demand.terms[:_MOST_COMPARED] or [()]]
    return by_term[0] if all(by_term) else None


def has_gpus(pool: NodePool, demand: Demand, fleet: Fleet) -> bool:
    """Whether the pool shows that it is meant for this kind of GPU."""
    requests = gpu_requests(demand, fleet)
    if pool.most_gpus == 0 or not all(name.endswith("/gpu") for name in requests):
        return False  # an instance type tells Karpenter of whole cards only
    makers = pool.gpu_requirements("manufacturer")
    if not all(each.accepts(vendor) for each in makers for vendor in requests.values()):
        return False
    named = {*pool.limits, *(taint.key for taint in pool.taints)}
    return bool(pool.gpu_requirements() or named & requests.keys())


def open_pools(demand: Demand, fleet: Fleet) -> list[NodePool]:
    """The pools that nothing rules out. They may still have no instance type that fits."""
    if not fleet.autoscaler or demand.node_name:
        return []
    return [pool for pool in fleet.node_pools.values() if not obstacle(pool, demand, fleet)]


def serving_pools(demand: Demand, fleet: Fleet) -> list[NodePool]:
    return [pool for pool in open_pools(demand, fleet) if has_gpus(pool, demand, fleet)]


def nearest_obstacle(demand: Demand, fleet: Fleet) -> Obstacle | None:
    """Of the GPU pools, preferably one that is large enough."""
    pools = [pool for pool in fleet.node_pools.values() if fleet.autoscaler and has_gpus(pool, demand, fleet)]
    pools.sort(key=lambda pool: (bool(_size_obstacle(pool, demand, fleet)), -(pool.most_gpus or _MOST_GPUS)))
    return obstacle(pools[0], demand, fleet) if pools else None


def may_grow(demand: Demand, fleet: Fleet) -> bool:
    """Whether a node of unknown size may be added for the Pod."""
    return fleet.may_gain_unknown_nodes and (not fleet.node_pools or bool(open_pools(demand, fleet)))

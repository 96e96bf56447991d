"""Fit as admission asks for it: when to step aside, and answers remembered for each snapshot."""

from collections.abc import Callable
from typing import TypeVar

import orjson

from webhook.analysis.fit import autoscaling, gates, needs, replicas
from webhook.analysis.fit.allowance import within_allowance
from webhook.analysis.fit.demand import (
    AVOID_TYPE,
    USE_TYPE,
    Demand,
    gpu_requests,
    read_demand,
    resource_names,
)
from webhook.analysis.fit.nearest_node import Misfit, diagnose
from webhook.analysis.fleet.node_index import NodeSet
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import mig, names
from webhook.model.gpu.quantity import whole
from webhook.model.pod.model import Container, Pod, once
from webhook.model.text import work

_MODELLED_SCHEDULERS = ("", "default-scheduler", "hami-scheduler")
# All of a spec that fit depends on, but for its containers' resources.
PLACEMENT_FIELDS = (
    "affinity",
    "nodeName",
    "nodeSelector",
    "overhead",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
)
_LONGEST_REMEMBERED = 8192
_DIAGNOSIS_STEPS = 2000
_MOST_RESOURCES = 100
_HIGHEST = {
    names.HAMI_MEMORY: 2**20,  # a card of a tebibyte; more is a unit mistake
    names.HAMI_MEMORY_PERCENTAGE: 100,
    names.HAMI_CORES: 100,
}

Answer = TypeVar("Answer")


def is_modelled(pod: Pod, fleet: Fleet) -> bool:
    scheduler = pod.spec.get("schedulerName") or ""
    return scheduler in _MODELLED_SCHEDULERS or scheduler in fleet.policy.schedulers


def _is_invalid(name: str, container: Container, fleet: Fleet) -> bool:
    """Whether another rule already tells the author to change this resource."""
    if not fleet.policy.resource(name):
        return not fleet.offers(name) and mig.is_attempt(name)
    amount = whole(container.limits.get(name))
    if amount is None or not 0 <= amount <= _HIGHEST.get(name, amount):
        return True
    if name in container.requests and whole(container.requests[name]) != amount:
        return True
    if fleet.offers(name) or not name.startswith(names.MIG_PREFIX):
        return False
    profile, policy = mig.profile_of(name), fleet.policy
    known = profile in mig.PROFILES or profile in policy.mig_profiles
    return not known or (policy.mig_strategy or fleet.mig_strategy) in ("none", "single")


def demand_of(pod: Pod, fleet: Fleet) -> Demand | None:
    """None where fit has nothing to say."""
    if not is_modelled(pod, fleet) or len(set(resource_names(pod))) > _MOST_RESOURCES:
        return None
    for container in pod.containers:
        if any(_is_invalid(name, container, fleet) for name in (*container.limits, *container.requests)):
            return None
    demand = read_demand(pod, fleet)
    demand = demand.size_alone() if gates.is_placed_later(pod) else demand
    return within_allowance(demand, pod, fleet) if gpu_requests(demand, fleet) else None


@once
def _likeness(pod: Pod) -> str:
    """Equal for Pods that are alike in what fit reads. Empty for one that cannot be compared."""
    annotations = pod.annotations
    inputs = (
        [(container.name, container.kind, container.resources) for container in pod.containers],
        list(map(pod.spec.get, PLACEMENT_FIELDS)),
        annotations.get(USE_TYPE),
        annotations.get(AVOID_TYPE),
        pod.workload and (pod.workload.get("apiVersion"), pod.workload.get("kind")),
        gates.is_queued(pod),
    )
    try:
        # The quickest way from nested JSON to a key. The copy drops orjson's spare capacity.
        likeness = orjson.dumps(inputs).decode()
    except orjson.JSONEncodeError:  # a YAML file can hold more than JSON can
        return ""
    return likeness if len(likeness) <= _LONGEST_REMEMBERED else ""


def remembered(answer_of: Callable[[Pod, Fleet], Answer], pod: Pod, fleet: Fleet) -> Answer:
    """`answer_of(pod, fleet)`, done once for all Pods that are alike in what fit reads.

    Rules ask for each container, so a Pod keeps its answers and is compared with others only once.
    """
    known = pod.derived
    if (answer_of, fleet) not in known:
        like = _likeness(pod)
        question = answer_of, like, fleet.policy.models_for(pod.namespace)
        known[answer_of, fleet] = (
            fleet.remember(question, answer_of, pod, fleet) if like else answer_of(pod, fleet)
        )
    answer: Answer = known[answer_of, fleet]
    return answer


def _suitable_nodes(pod: Pod, fleet: Fleet) -> NodeSet:
    demand = demand_of(pod, fleet)
    return needs.fitting(demand, fleet, as_scheduler=True) if demand else 0


def _size_tells(demand: Demand, fleet: Fleet) -> bool:
    """A queue may get nodes provisioned, or send its jobs to a cluster that has the GPUs."""
    has_gpus = all(map(fleet.healed.offers, gpu_requests(demand, fleet))) or bool(fleet.node_pools)
    return has_gpus and not autoscaling.may_grow(demand, fleet)


def _misfit(pod: Pod, fleet: Fleet) -> Misfit | None:
    demand = demand_of(pod, fleet)
    if demand is None or needs.fitting(demand, fleet) or autoscaling.serving_pools(demand, fleet):
        return None
    work.count(_DIAGNOSIS_STEPS)
    return diagnose(demand, fleet) if not gates.is_queued(pod) or _size_tells(demand, fleet) else None


def _room(pod: Pod, fleet: Fleet) -> replicas.Room | None:
    demand = demand_of(pod, fleet)
    return replicas.room(demand, fleet, needs.fitting(demand, fleet, as_scheduler=True)) if demand else None


def suitable_nodes(pod: Pod, fleet: Fleet) -> NodeSet:
    """Where the scheduler could put the Pod if the nodes were empty. Empty where fit steps aside."""
    return remembered(_suitable_nodes, pod, fleet)


def misfit(pod: Pod, fleet: Fleet) -> Misfit | None:
    """Why no node could run the Pod even if it were empty."""
    return remembered(_misfit, pod, fleet)


def room(pod: Pod, fleet: Fleet) -> replicas.Room | None:
    """How many such Pods the nodes hold. None if unknown, unlimited or 0."""
    return remembered(_room, pod, fleet)

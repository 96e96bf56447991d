"""Updates that could never finish, because the old Pods hold what the new one waits for."""

from collections.abc import Iterator, Sequence

from webhook.admission.rules.rule import Context, WholeObject, object_rule
from webhook.analysis.fit import admission, gates
from webhook.analysis.fit.demand import requests_of
from webhook.analysis.fit.job_size import JobRole, gangs
from webhook.analysis.fit.phrases import listing
from webhook.analysis.fit.quota import QuotaLimit, charges
from webhook.analysis.fit.replicas import HAMI_ROOM, pieces
from webhook.model.pod import field_types
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import named
from webhook.model.pod.model import Json, Pod, controller_of
from webhook.model.pod.surge import Surge
from webhook.model.pod.unvalidated import dig, integer, mapping


def _running_now(role: JobRole, stored: Json | None) -> tuple[int, dict[str, int]]:
    """How many Pods of the template that is being replaced will stay, and what each holds."""
    template = mapping(dig(stored, role.pod.at))
    spec = mapping(template, "spec")
    if field_types.faults(template) or any(
        spec.get(field) != role.pod.spec.get(field) for field in admission.PLACEMENT_FIELDS
    ):
        return 0, {}
    count = min(integer(mapping(stored, "spec").get("replicas")) or 0, role.count)
    return count, requests_of(Pod(template, role.pod.namespace))


def _of_quota(limit: QuotaLimit) -> str:
    return f"all the {limit.resource} that ResourceQuota {limit.quota} allows"


def _of_nodes(exhausted: Sequence[str]) -> str:
    return f"their nodes' {listing(exhausted)}" if HAMI_ROOM not in exhausted else "HAMi's cards"


def _held_by_larger_pods(role: JobRole, extra: int, context: Context) -> str:
    """The Pods that this very update replaces may be larger than the new ones."""
    pod, fleet = role.pod, context.facts.fleet
    kept, old = _running_now(role, context.stored)
    for limit, size in charges(pod, context.facts.quotas.get(pod.namespace, ()), context.policy):
        if 0 <= limit.hard - kept * old.get(limit.resource, 0) < size * extra:
            return _of_quota(limit)
    room = admission.room(pod, fleet) if fleet and kept else None
    if not fleet or not room or room.may_grow or room.limited_pools:
        return ""
    nodes, new = admission.suitable_nodes(pod, fleet), requests_of(pod)
    for name in fleet.gpu_resources:
        running = old.get(name, 0) > new.get(name, 0) > 0 and pieces(fleet, name, nodes, old[name]) >= kept
        if running and pieces(fleet, name, nodes, 1) - kept * old[name] < new[name] * extra:
            return _of_nodes([name])
    return ""


def _held_by_old_pods(role: JobRole, extra: int, context: Context) -> str:
    """Empty if the update has room. Also if the replicas themselves have none, which other rules tell."""
    pod, fleet = role.pod, context.facts.fleet
    charged = charges(pod, context.facts.quotas.get(pod.namespace, ()), context.policy)
    bounds = [(limit.hard // size, _of_quota(limit)) for limit, size in charged]
    room = admission.room(pod, fleet) if fleet else None
    if room and not room.may_grow:
        pools = f"all the GPUs that NodePool {listing(room.limited_pools)} allows"
        bounds.append((room.total, pools if room.limited_pools else _of_nodes(room.exhausted)))
    most, held = min(bounds, default=(role.count + extra, ""))
    if most < role.count + extra:
        return held if most >= role.count else ""
    return _held_by_larger_pods(role, extra, context)


def _stall(whole: WholeObject, context: Context) -> tuple[Surge | None, str]:
    """How the update goes, and what the old Pods hold that it waits for."""
    fleet, kind = context.facts.fleet, named(whole.group, whole.kind)
    if kind.update is None:
        return None, ""
    if kind.per_node:
        surge = kind.update(whole.raw, 1)
        room = admission.room(whole.pods[0], fleet) if surge and fleet else None
        return surge, _of_nodes(room.exhausted) if room and room.fewest == 1 else ""
    for gang in gangs(whole.raw, kind, whole.pods[:1]):
        for role in gang.roles:
            if role.count and (surge := kind.update(whole.raw, role.count)):
                return surge, _held_by_old_pods(role, surge.extra, context)
    return None, ""


def advice_on_filling(whole: WholeObject, replicas: int) -> str:
    """For a message that leaves so many replicas and no spare GPU, of which this rule would then warn."""
    update = named(whole.group, whole.kind).update
    is_own = not controller_of(mapping(whole.raw, "metadata"))
    surge = update(whole.raw, replicas) if update and replicas and is_own else None
    return f"With no GPU to spare for an update, also {surge.fix}." if surge else ""


@object_rule(
    "rollout-fit",
    "Warns of an update that could never finish for want of a spare GPU",
    gpu_only=True,
    advisory=True,
)
def rollout_fit(whole: WholeObject, context: Context) -> Iterator[Finding]:
    # Where another controller owns the workload, the strategy is not the author's to write.
    if whole.kind == "Pod" or controller_of(mapping(whole.raw, "metadata")) or gates.is_held(whole.pods[0]):
        return
    surge, held = _stall(whole, context)
    if surge and held:
        room = context.facts.fleet and admission.room(whole.pods[0], context.facts.fleet)
        cause = f"an update would never finish: the old Pods stay until a new one runs, and they hold {held}"
        yield Finding(Severity.WARN, None, surge.path, cause, surge.fix, advice=room.advice if room else "")

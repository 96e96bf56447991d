"""Tells the author at once when a GPU Pod, or some of a workload's, would wait for ever."""

from collections.abc import Iterator, Mapping

from webhook.admission.rules.apps.gpu_count import to_take_fewer
from webhook.admission.rules.placement.rollout import advice_on_filling
from webhook.admission.rules.rule import Context, WholeObject, object_rule, rule
from webhook.analysis.fit import admission, gates
from webhook.analysis.fit.advice import sentences
from webhook.analysis.fit.claims import claim_misfit
from webhook.analysis.fit.gang import shortfall
from webhook.analysis.fit.job_size import JobRole, gangs
from webhook.analysis.fit.phrases import listing
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import PROJECTS, kind_of, named
from webhook.model.pod.model import Pod, controller_of
from webhook.model.pod.unvalidated import mapping

_MOST_APPS = 8


def _is_raisable(pod: Pod) -> bool:
    """A policy that raises gpu-fit may date from before it judged queued jobs and custom kinds at apply."""
    return not gates.is_queued(pod) and kind_of(pod.workload).group not in PROJECTS


@rule("gpu-fit", "Warns of a GPU Pod that no node could run even if it were empty", advisory=True)
def gpu_fit(pod: Pod, context: Context) -> Iterator[Finding]:
    fleet = context.facts.fleet
    if fleet is None:
        return
    of_nodes = admission.misfit(pod, fleet) if pod.gpu_containers else None
    found = of_nodes or claim_misfit(pod, fleet, context.facts.objects)
    if found and not gates.hides_fit(pod):
        raisable = found is of_nodes and _is_raisable(pod)
        fix = ", and ".join([found.fix, *_app_orders(pod, dict(found.gpus_left))])
        yield Finding(
            Severity.WARN, None, found.path, found.cause, fix, advice=found.advice, raisable=raisable
        )


def _app_orders(pod: Pod, gpus_left: Mapping[str, int]) -> Iterator[str]:
    """An app that still counted on the GPUs that it gives up would draw gpu-count, and be sent back here."""
    for container in pod.gpu_containers[:_MOST_APPS]:
        if (gpus := gpus_left.get(str(container))) and (order := to_take_fewer(pod, container, gpus)):
            yield f"{order} in {container}"


def _too_many_replicas(
    role: JobRole, whole: WholeObject, fleet: Fleet, *, built_in: bool
) -> Iterator[Finding]:
    room = admission.room(role.pod, fleet) if role.count > 1 else None
    if room is None or room.total >= role.count:
        return
    what = "replicas will run" if role.field == "replicas" else "Pods will run at a time"
    why = f"even when empty, the nodes that suit it run out of {listing(room.exhausted)}"
    lower = f"set {role.field}: {room.total}"
    if room.limited_pools:
        why = f"NodePool {listing(room.limited_pools)} reaches its limit on {listing(room.exhausted)}"
        fix = f"raise that limit, or {lower}"
    elif room.may_grow:
        fix = f"check that the autoscaler can add GPU nodes, or {lower}"
    else:
        fix = f"{lower}, or add GPU nodes"
    cause, raisable = f"only {room.total} of {role.count} {what}: {why}", built_in and not room.limited_pools
    advice = sentences("" if room.may_grow else advice_on_filling(whole, room.total), room.advice)
    yield Finding(Severity.WARN, None, ("spec",), cause, fix, advice=advice, raisable=raisable)


@object_rule(
    "replica-fit", "Says how many of a workload's Pods the GPUs can run at once", gpu_only=True, advisory=True
)
def replica_fit(whole: WholeObject, context: Context) -> Iterator[Finding]:
    fleet = context.facts.fleet
    if fleet is None or whole.kind == "Pod" or any(map(gates.is_held, whole.pods)):
        return
    kind = named(whole.group, whole.kind)
    if kind.is_revision and controller_of(mapping(whole.raw, "metadata")):
        return
    for gang in gangs(whole.raw, kind, whole.pods):
        if gang.roles and gang.roles[0].field:
            yield from _too_many_replicas(gang.roles[0], whole, fleet, built_in=bool(kind.template))
        elif cause := shortfall(gang, fleet):
            rooms = (admission.room(role.pod, fleet) for role in gang.roles)
            advice = next((room.advice for room in rooms if room and room.advice), "")
            fix = "run fewer Pods, ask for less in each, or add GPU nodes"
            yield Finding(Severity.WARN, None, ("spec",), cause, fix, advice=advice, raisable=False)

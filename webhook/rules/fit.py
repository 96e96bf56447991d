"""Tells the author at once when a GPU Pod, or some of a workload's, would wait for ever."""

from collections.abc import Iterable

from webhook.fit.admission import misfit, room
from webhook.fit.phrases import listing
from webhook.pod.finding import Finding, Severity
from webhook.pod.kinds import BY_GROUP_AND_KIND
from webhook.pod.model import Json, Pod, controller_of
from webhook.pod.templates import group_of
from webhook.pod.unvalidated import dig, integer, mapping, text
from webhook.rules.rule import Context, rule

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def _is_held(pod: Pod) -> bool:
    """Whatever releases a suspended or queued Pod may first change it, or add nodes for it."""
    if pod.spec.get("schedulingGates") or _QUEUE_LABEL in mapping(pod.metadata.get("labels")):
        return True
    if not pod.workload:
        return False
    spec = mapping(pod.workload, "spec")
    switches = (spec, mapping(spec, "runPolicy"), mapping(spec, "jobTemplate", "spec"))
    queued = _QUEUE_LABEL in mapping(pod.workload, "metadata", "labels")
    return queued or any(each.get("suspend") is True for each in switches)


@rule("gpu-fit", "Warns of a GPU Pod that no node could run even if it were empty", gpu_only=True)
def gpu_fit(pod: Pod, context: Context) -> Iterable[Finding]:
    fleet = context.facts.fleet
    # The mutating call has given the warning, so the final one matters only if it could be a denial.
    if fleet is None or (context.final and not context.policy.severities):
        return ()
    found = misfit(pod, fleet)
    if not found or _is_held(pod):
        return ()
    return (Finding(Severity.WARN, None, found.path, found.cause, found.fix, advice=found.advice),)


def _wanted(workload: Json) -> tuple[str, int]:
    """The field that says how many Pods run at once, and that number."""
    kind = BY_GROUP_AND_KIND.get((group_of(workload), text(workload.get("kind"))))
    # A Deployment has been told already, and its ReplicaSets follow it.
    if (
        not kind
        or not kind.count
        or (kind.kind == "ReplicaSet" and controller_of(mapping(workload, "metadata")))
    ):
        return "", 0
    count = integer(dig(workload, kind.count)) or 0
    completions = integer(dig(workload, (*kind.count[:-1], "completions")))
    return str(kind.count[-1]), count if completions is None else min(count, completions)


@rule("replica-fit", "Says how many of a workload's replicas the GPUs can run", gpu_only=True)
def replica_fit(pod: Pod, context: Context) -> Iterable[Finding]:
    if pod.workload is None or context.facts.fleet is None:
        return ()
    field, wanted = _wanted(pod.workload)
    if wanted < 2 or _is_held(pod):
        return ()
    fleet = context.facts.fleet
    held, exhausted = room(pod, fleet) or (wanted, [])
    if held >= wanted:
        return ()
    what = "replicas will run" if field == "replicas" else "Pods will run at a time"
    why = f"even when empty, the nodes that suit it run out of {listing(exhausted)}"
    cause = f"only {held} of {wanted} {what}: {why}"
    advice = "An autoscaler may add nodes for the rest." if fleet.autoscaler else ""
    fix = f"set {field}: {held}, or add GPU nodes"
    return (Finding(Severity.WARN, None, ("spec",), cause, fix, advice=advice),)

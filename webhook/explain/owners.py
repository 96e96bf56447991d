"""Why a workload lacks Pods, or its rollout does not end."""

import re
from collections.abc import Iterable, Mapping

from webhook.explain.answer import Answer, first_of
from webhook.explain.gpu_errors import excerpt
from webhook.explain.status import condition, is_active, latest_message
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Json
from webhook.pod.templates import group_of
from webhook.pod.unvalidated import dig, integer, mapping, text

_QUOTA = r"exceeded quota: ([^,]+), requested: (\S+), used: (\S+), limited: (\S+)"
_OUR_DENIAL = r'gpu-warden\.io" denied the request:[^\[]*(\[.*)'
_OUR_OUTAGE = r'failed calling webhook "[^"]*gpu-warden\.io"'
_REVISION = "deployment.kubernetes.io/revision"


def is_a(raw: Json, group: str, kind: str) -> bool:
    return (group_of(raw), raw["kind"]) == (group, kind)


def is_pod(raw: Json) -> bool:
    """An owner that could not be read has no spec."""
    return is_a(raw, "", "Pod") and "spec" in raw


def has_ended(raw: Json) -> bool:
    return any(condition(raw, kind) for kind in ("Complete", "Completed", "Succeeded"))


def is_suspended(raw: Json) -> bool:
    return True in (dig(raw, ("spec", "suspend")), dig(raw, ("spec", "runPolicy", "suspend")))


def lacks_pods(controller: Json, pods: list[Json]) -> bool:
    """Whether it should have more than these, its own. Of a custom kind we know only that it needs one."""
    spec, status = mapping(controller, "spec"), mapping(controller, "status")
    if has_ended(controller) or is_suspended(controller) or condition(controller, "Failed"):
        return False
    wanted = integer(status.get("desiredNumberScheduled", spec.get("replicas", 1)))
    if is_a(controller, "batch", "Job"):
        wanted, done = spec.get("parallelism", 1), status.get("succeeded", 0)
        left = spec["completions"] - done if "completions" in spec else 0 if done else wanted
        wanted = min(wanted, left)
    return sum(map(is_active, pods)) < (1 if wanted is None else wanted)


def refusal(controller: Json, warnings: list[Json]) -> str:
    """What the API server last told a controller that tried to create a Pod."""
    own = text((condition(controller, "ReplicaFailure") or {}).get("message"))
    # The condition keeps the first refusal, but outlasts the Events.
    return latest_message(warnings, "FailedCreate", "FailedCreatePod") or own


def not_created(message: str) -> Answer:
    if quota := re.search(_QUOTA, message):
        name, requested, used, limited = quota.groups()
        cause = (
            f'its next Pod needs {requested}, but the quota "{name}" allows {limited} and {used} is in use'
        )
        fix = "run fewer or smaller Pods in this namespace, or ask your administrator to raise that quota"
        return Answer("Quota", cause, fix)
    if denial := re.search(_OUR_DENIAL, message):
        cause, _, fix = denial[1].partition("; ")
        return Answer("Denied", f"gpu-warden denies its Pods: {cause}", fix)
    if re.search(_OUR_OUTAGE, message):
        cause = "gpu-warden does not answer, so the API server refuses its Pods"
        fix = "ask your administrator to check gpu-warden's replicas; the controller keeps trying"
        return Answer("WebhookDown", cause, fix, evidence=excerpt(message))
    if absent := re.search(r'RuntimeClass "([^"]+)" not found', message):
        cause = f'its Pods name the RuntimeClass "{absent[1]}", which does not exist'
        return Answer("NotCreated", cause, "remove runtimeClassName, or have that class created")
    cause = "the API server refuses its Pods"
    return Answer("NotCreated", cause, "cure what the message names", evidence=excerpt(message))


def foreseen(findings: list[Finding]) -> Answer | None:
    """For a workload that lacks Pods where no Event says why. Events last an hour."""
    if denial := next((each for each in findings if each.severity == Severity.DENY and not each.retry), None):
        return Answer.of_finding("Denied", denial)
    for rule, reason in (("gpu-quota", "Quota"), ("gpu-fit", "CannotFit")):
        if finding := first_of(findings, rule):
            return Answer.of_finding(reason, finding)
    return None


def without_pods(raw: Json) -> Answer:
    where = f"-n {raw['metadata']['namespace']} {raw['kind'].lower()}/{raw['metadata']['name']}"
    if failure := condition(raw, "Failed"):
        cause = f"it has failed ({failure.get('reason')}), and its Pods are gone"
        fix = "run it again with restartPolicy: Never, which keeps a failed Pod and its log"
        return Answer("Failed", cause, fix, evidence=excerpt(text(failure.get("message"))))
    if is_suspended(raw):
        if queue := mapping(raw, "metadata", "labels").get("kueue.x-k8s.io/queue-name"):
            fix = f"see its place in `kubectl describe workloads -n {raw['metadata']['namespace']}`"
            return Answer("Queued", f'it waits in the Kueue queue "{queue}"', fix)
        return Answer("Suspended", "it is suspended", "set suspend to false")
    fix = f"check that its controller runs, and read `kubectl describe {where}`"
    return Answer("NoPods", "Pods of it have not been created, and no Event says why", fix)


def newest_revision(replica_sets: Iterable[Json]) -> Json | None:
    def revision(raw: Json) -> int:
        return integer(mapping(raw, "metadata", "annotations").get(_REVISION)) or 0

    return max(replica_sets, key=revision, default=None)


def _spares_no_old_pod(deployment: Json) -> bool:
    """The controller rounds maxUnavailable down, and takes it as 1 if maxSurge is 0 too."""
    rolling = mapping(deployment, "spec", "strategy", "rollingUpdate")
    unavailable = rolling.get("maxUnavailable", 1)
    if isinstance(unavailable, str):
        unavailable = int(unavailable.removesuffix("%")) * deployment["spec"]["replicas"] // 100
    return not unavailable and rolling.get("maxSurge") not in (0, "0%")


def stuck_rollout(deployment: Json, needs: Mapping[str, int], freed: Mapping[str, int]) -> Answer | None:
    """For a new Pod that finds no room or quota. `freed` is what the end of one old Pod would give back."""
    cured = needs and all(freed.get(name, 0) >= amount for name, amount in needs.items())
    if not (cured and _spares_no_old_pod(deployment)):
        return None
    return Answer(
        "StuckRollout",
        "its old Pods hold the GPUs that the new one waits for, and none may go before that one is ready",
        'set "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"',
    )

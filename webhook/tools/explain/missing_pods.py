"""Why a workload lacks Pods."""

import re

from webhook.analysis.fit.gates import QUEUE_LABEL
from webhook.analysis.fleet.quotas import REQUESTS
from webhook.model.pod import templates
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import group_of, kind_of
from webhook.model.pod.model import Json
from webhook.model.pod.status import (
    condition,
    created_at,
    has_failed,
    has_succeeded,
    is_a,
    is_active,
    is_pod,
    latest_message,
    seen_at,
)
from webhook.model.pod.unvalidated import dig, mapping, text
from webhook.tools.diagnosis.answer import Answer, first_of
from webhook.tools.diagnosis.known_errors import excerpt
from webhook.tools.explain.owner_graph import OwnerGraph

_QUOTA = r"exceeded quota: ([^,]+), requested: (\S+), used: (\S+), limited: (\S+)"
_OUR_DENIAL = r'gpu-warden\.io" denied the request:[^\[]*(\[.*)'
_OUR_OUTAGE = r'failed calling webhook "[^"]*gpu-warden\.io"'


def is_suspended(raw: Json) -> bool:
    return any(dig(raw, (*at, "suspend")) is True for at in kind_of(raw).switches)


def _wanted(controller: Json, pods: list[Json]) -> int:
    spec, status = controller["spec"], mapping(controller, "status")
    kind = kind_of(controller)
    if kind.job_template:  # it has none between runs
        return 0
    if not kind.template:
        # Of a custom kind we know only that it needs a Pod, unless it says that all is well.
        return int(not pods and not condition(controller, "Ready") and spec.get("replicas") != 0)
    if kind.count != "parallelism":
        return int(status.get("desiredNumberScheduled", spec.get("replicas", 0)))
    at_once, done = spec["parallelism"], status.get("succeeded", 0)
    # With no count of completions, a Job starts no more Pods once one has succeeded.
    return int(min(at_once, spec.get("completions", done or at_once) - done))


def lacks_pods(raw: Json, graph: OwnerGraph) -> bool:
    """Only for what makes Pods itself. A workload that makes other workloads is judged by them."""
    children = graph.dependents(raw)
    if "spec" not in raw or is_pod(raw) or not all(map(is_pod, children)):
        return False
    if has_succeeded(raw) or has_failed(raw) or is_suspended(raw):
        return False
    if is_a(raw, "apps", "Deployment") and "replicasets" in graph.refused:
        return False
    has_template = bool(templates.find(raw, group_of(raw), raw["kind"]))
    return has_template and sum(map(is_active, children)) < _wanted(raw, children)


def refusal(controller: Json, warnings: list[Json], pods: list[Json]) -> str:
    """What the API server last told a controller that tried to create a Pod, unless it has made one since."""
    since = max(map(created_at, pods), default="")
    recent = [each for each in warnings if seen_at(each) >= since]
    # The condition keeps the first refusal, but outlasts the Events.
    own = text((condition(controller, "ReplicaFailure") or {}).get("message"))
    return latest_message(recent, "FailedCreate", "FailedCreatePod") or own


def not_created(message: str) -> Answer:
    if quota := re.search(_QUOTA, message):
        name, requested, used, limited = quota.groups()
        cause = (
            f'its next Pod needs {requested}, but the quota "{name}" allows {limited} and {used} is in use'
        )
        fix = "run fewer or smaller Pods in this namespace, or ask your administrator to raise that quota"
        exceeded = [each.partition("=")[0].removeprefix(REQUESTS) for each in requested.split(",")]
        return Answer("Quota", cause, fix, short_of=exceeded)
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
    if has_failed(raw):
        said = text((condition(raw, "Failed") or mapping(raw, "status")).get("message"))
        fix = "run it again with restartPolicy: Never, which keeps a failed Pod and its log"
        fix = fix if is_a(raw, "batch", "Job") else f"read `kubectl describe {where}`"
        return Answer(
            "Failed", "it has failed, and no Pod is left that shows why", fix, evidence=excerpt(said)
        )
    if is_suspended(raw):
        if queue := mapping(raw, "metadata", "labels").get(QUEUE_LABEL):
            fix = f"see its place in `kubectl describe workloads -n {raw['metadata']['namespace']}`"
            return Answer("Queued", f'it waits in the Kueue queue "{queue}"', fix)
        return Answer("Suspended", "it is suspended", "set suspend to false")
    fix = f"check that its controller runs, and read `kubectl describe {where}`"
    return Answer("NoPods", "Pods of it have not been created, and no Event says why", fix)

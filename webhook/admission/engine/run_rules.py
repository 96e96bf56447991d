"""Runs rules over one Pod or one whole object, and contains their failures."""

from collections.abc import Iterable
from typing import Any

from webhook.admission.engine import exemptions, grants, limits
from webhook.admission.engine.catalog import FOR_POD_UPDATES, OBJECT_RULES
from webhook.admission.engine.limits import MOST_CONTAINERS, MOST_FINDINGS, TooLargeError
from webhook.admission.engine.request import Request
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Context, Rule, Subject, WholeObject
from webhook.model.pod import field_types
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import CONTAINER_LISTS, FieldPath, Json, Pod
from webhook.model.text import work

MALFORMED = "malformed-pod"
TOO_LARGE = "too-large"
_FINDING_STEPS = 60


def read_pod(request: Request, raw: Any, workload: Json | None, at: FieldPath = ()) -> Pod:
    """Its types are not checked yet, so this may raise. `failure` then names the field."""
    if pod := request.pods.get(id(raw)):
        return pod
    if sum(len(raw["spec"].get(key) or ()) for key, _ in CONTAINER_LISTS) > MOST_CONTAINERS:
        raise TooLargeError(f"the Pod has over {MOST_CONTAINERS:,} containers, too many to review")
    pod = request.pods[id(raw)] = Pod(raw, request.namespace, workload, at)
    return pod


def failure(raw: Any, rule_id: str, error: Exception, verdict: Verdict) -> list[Finding]:
    """Blames the Pod if it is malformed or too large, and otherwise the rule. `raw` is None for no Pod."""
    if isinstance(error, TooLargeError):
        verdict.room = -1
        return [
            Finding(Severity.DENY, None, ("spec",), str(error), "split it into smaller Pods", rule=TOO_LARGE)
        ]
    if faults := field_types.faults(raw) if raw is not None or rule_id == MALFORMED else []:
        findings = [
            Finding(Severity.DENY, None, path, cause, fix, rule=MALFORMED) for path, cause, fix, _ in faults
        ]
    else:
        verdict.crashes.append((rule_id, error))
        cause = f"this rule failed with {type(error).__name__}, which is a fault in gpu-warden"
        fix = "ask your administrator to report it, or to turn the rule off"
        findings = [Finding(Severity.DENY, None, (), cause, fix, rule=rule_id)]
    verdict.room -= len(findings)
    return findings


def is_unreviewed(findings: list[Finding]) -> bool:
    """Whether the rules could not run at all. No policy lifts that, and neither does an earlier admission."""
    return bool(findings) and findings[0].rule in (MALFORMED, TOO_LARGE)


def _run(
    rules: Iterable[Rule[Subject]], subject: Subject, has_gpu: bool, context: Context, verdict: Verdict
) -> list[Finding]:
    findings = []
    for rule in rules:
        if rule.gpu_only and not has_gpu:
            continue
        try:
            for finding in rule.check(subject, context):
                finding.rule = rule.id
                findings.append(finding)
                work.count(_FINDING_STEPS)
                verdict.room -= 1
                if verdict.room < 0:
                    raise TooLargeError(f"it has over {MOST_FINDINGS:,} findings, too many to review")
        except Exception as error:
            blamed = failure(subject.raw if isinstance(subject, Pod) else None, rule.id, error, verdict)
            if is_unreviewed(blamed):
                return blamed
            if rule.advisory or rule.only_warns:  # losing advice is no reason to stop a Pod
                blamed[0].severity, blamed[0].raisable = Severity.WARN, False
            findings += blamed
    return findings


def _check_and_grant(pod: Pod, context: Context, verdict: Verdict, *, is_new: bool) -> None:
    size = limits.with_fields(verdict.size, pod)
    work.count(size - verdict.size)
    # After the size, which bounds this walk. From here on the types are trusted.
    if field_types.faults(pod.raw, quantities=False):
        raise TypeError("not a Pod")
    grants.assign(pod, context)
    verdict.size = limits.with_references(size, pod, context.facts.objects) if is_new else size
    work.count(verdict.size - size)


def judge_pod(
    request: Request,
    raw: Any,
    rules: Iterable[Rule[Pod]],
    context: Context,
    verdict: Verdict,
    workload: Json | None = None,
    at: FieldPath = (),
    *,
    is_final: bool = False,
) -> tuple[Pod | None, list[Finding]]:
    """The Pod with its grants, unless it could not be reviewed, and the findings that stand.

    `is_final` says that the Pod's spec can no longer be changed.
    """
    try:
        pod = read_pod(request, raw, workload, at)
        # What exists already is not refused for the ConfigMaps that it reads.
        _check_and_grant(pod, context, verdict, is_new=bool(rules) and rules is not FOR_POD_UPDATES)
        findings = _run(rules, pod, bool(pod.gpu_containers), context, verdict)
        if is_unreviewed(findings):
            return None, findings
        if is_final:
            findings = [each for each in findings if not each.lapses]
        return pod, findings and exemptions.remaining(findings, request, pod, context.policy, verdict)
    except Exception as error:
        return None, failure(raw, MALFORMED, error, verdict)


def judge_object(request: Request, whole: WholeObject, context: Context, verdict: Verdict) -> list[Finding]:
    with_gpu = [pod for pod in whole.pods if pod.gpu_containers]
    findings = _run(OBJECT_RULES, whole, bool(with_gpu), context, verdict)
    if not findings or is_unreviewed(findings):
        return findings
    # Exemptions select Pods. For an object that has none, only those by namespace or user can match.
    pod = next(iter(with_gpu + whole.pods), None) or Pod({"spec": {"containers": [{}]}}, whole.namespace)
    return exemptions.remaining(findings, request, pod, context.policy, verdict)

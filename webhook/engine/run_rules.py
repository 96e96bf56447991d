"""Runs rules over one Pod, and applies the policy's exemptions and severities."""

from collections.abc import Iterable
from typing import Any, TypeVar

from webhook.engine import grants
from webhook.engine.exemptions import covers, exemptions_for, severity_for
from webhook.engine.request import Request
from webhook.engine.verdict import MOST_FINDINGS, Verdict
from webhook.pod import field_types
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Json, Pod
from webhook.rules.rule import Context, Rule

MALFORMED = "malformed-pod"
TOO_LARGE = "too-large"
_MOST_CONTAINERS = 1000
_Item = TypeVar("_Item")


class _TooLargeError(Exception):
    pass


def read_pod(request: Request, raw: Any, workload: Json | None) -> Pod:
    """Raises on a field of the wrong type. Checking every type first would double the cost of a review."""
    if pod := request.pods.get(id(raw)):
        return pod
    spec = raw["spec"]
    count = (
        len(spec["containers"])
        + len(spec.get("initContainers") or ())
        + len(spec.get("ephemeralContainers") or ())
    )
    if count > _MOST_CONTAINERS:
        raise _TooLargeError(f"the Pod has over {_MOST_CONTAINERS:,} containers")
    if not spec["containers"]:
        raise TypeError("no containers")
    pod = request.pods[id(raw)] = Pod(raw, request.namespace, workload)
    return pod


def failure(raw: Any, rule_id: str, error: Exception, verdict: Verdict) -> list[Finding]:
    """Blames the Pod if it is malformed or too large, and otherwise the rule."""
    if isinstance(error, _TooLargeError):
        rule_id = TOO_LARGE
        findings = [
            Finding(
                Severity.DENY, None, ("spec",), f"{error}, too many to review", "split it into smaller Pods"
            )
        ]
    elif findings := [Finding(Severity.DENY, None, *fault) for fault in field_types.faults(raw)]:
        rule_id = MALFORMED
    else:
        verdict.crashes.append((rule_id, error))
        cause = f"this rule failed with {type(error).__name__}, which is a fault in gpu-warden"
        findings = [
            Finding(
                Severity.DENY, None, (), cause, "ask your administrator to report it, or to turn the rule off"
            )
        ]
    for finding in findings:
        finding.rule = rule_id
    verdict.room -= len(findings)
    return findings


def _run(rules: Iterable[Rule], pod: Pod, context: Context, verdict: Verdict) -> list[Finding]:
    findings = []
    for rule in rules:
        if rule.gpu_only and not pod.gpu_containers:
            continue
        try:
            for finding in rule.check(pod, context):
                finding.rule = rule.id
                findings.append(finding)
                verdict.room -= 1
                if verdict.room < 0:
                    raise _TooLargeError(f"it has over {MOST_FINDINGS:,} findings")
        except Exception as error:
            blamed = failure(pod.raw, rule.id, error, verdict)
            if blamed[0].rule != rule.id:
                return blamed
            findings += blamed
    return findings


def judge(
    request: Request,
    raw: Any,
    workload: Json | None,
    rules: Iterable[Rule],
    context: Context,
    verdict: Verdict,
) -> list[Finding]:
    policy = context.policy
    try:
        pod = read_pod(request, raw, workload)
        grants.assign(pod, context)
        findings = _run(rules, pod, context, verdict)
        if findings and policy.exemptions:
            findings = _not_exempt(findings, request, pod, context, verdict)
    except Exception as error:
        return failure(raw, MALFORMED, error, verdict)
    if findings and policy.severities:
        findings = [each for each in findings if _keeps_after_override(each, pod, context, verdict)]
    return findings


def _note(noted: list[_Item], item: _Item) -> None:
    if item not in noted:
        noted.append(item)


def _not_exempt(
    findings: list[Finding], request: Request, pod: Pod, context: Context, verdict: Verdict
) -> list[Finding]:
    exemptions = exemptions_for(request, pod, context.policy)
    kept = []
    for finding in findings:
        if exemption := next((each for each in exemptions if covers(each, finding, pod)), None):
            _note(verdict.exemptions, exemption.name)
        else:
            kept.append(finding)
    return kept


def _keeps_after_override(finding: Finding, pod: Pod, context: Context, verdict: Verdict) -> bool:
    severity = severity_for(finding.rule, pod.namespace, context.policy)
    # Nobody can be asked to make a silent repair by hand, so `deny` leaves it a repair.
    if severity is None or severity == finding.severity or (severity == Severity.DENY and finding.silent):
        return True
    _note(verdict.overrides, (finding.rule, severity))
    if severity not in (Severity.DENY, Severity.WARN) or finding.silent:
        return False
    finding.severity, finding.edits = Severity(severity), ()
    return True

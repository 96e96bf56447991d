"""Reviews of Pods."""

from typing import Any

from webhook.engine import outcomes, reapply
from webhook.engine.catalog import FOR_POD_UPDATES, GUARDS, RULES
from webhook.engine.messages import Tense
from webhook.engine.request import Request
from webhook.engine.run_rules import judge
from webhook.engine.verdict import Verdict
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import EPHEMERAL, Json
from webhook.pod.patch import applied, assemble
from webhook.pod.unvalidated import dig
from webhook.rules.rule import Context

_ANNOTATIONS = ("metadata", "annotations")


def create(request: Request, context: Context, warn_only: bool, verdict: Verdict) -> None:
    findings = judge(request, request.object, None, RULES, context, verdict)
    if not findings:
        return
    if warn_only:
        outcomes.only_warn(findings, verdict)
    elif context.final:
        outcomes.decide(outcomes.past_repair(findings), verdict, Tense.DONE)
        # /mutate has told the client the rest. They stay among the findings, for the Events.
        verdict.told = [
            each.message
            for each in verdict.findings
            if each.severity == Severity.WARN and each.rule in GUARDS
        ]
    else:
        outcomes.decide(findings, verdict, Tense.DONE)
        if verdict.allowed and (edits := outcomes.edits_of(findings)):
            verdict.patch = assemble(request.object, edits + outcomes.record(request.object, findings, edits))


def _identity(finding: Finding, pod: Json) -> tuple[Any, ...]:
    value = dig(pod, finding.path) if finding.path[:2] == _ANNOTATIONS else None
    return finding.rule, finding.path, str(finding.container), finding.cause, finding.severity, str(value)


def _can_repair(finding: Finding, request: Request) -> bool:
    if request.sub_resource:
        return finding.container is not None and finding.container.kind == EPHEMERAL
    return finding.path[:2] == _ANNOTATIONS


def update(request: Request, context: Context, warn_only: bool, verdict: Verdict) -> None:
    """Judges only what the UPDATE brings, so whatever was admitted once can always be scaled or deleted."""
    pod, stored, validating = request.object, request.old_object, context.final
    # This goes on in warn mode too: the Pod may date from a time when its namespace enforced.
    if not validating and not request.sub_resource and (restoring := reapply.restoring_edits(pod, stored)):
        verdict.patch = assemble(pod, restoring)
        pod = applied(pod, verdict.patch)
    if pod.get("spec") == stored.get("spec") and dig(pod, _ANNOTATIONS) == dig(stored, _ANNOTATIONS):
        return
    context.final = validating or not request.sub_resource
    before = {
        _identity(each, stored) for each in judge(request, stored, None, FOR_POD_UPDATES, context, Verdict())
    }
    findings = judge(request, pod, None, FOR_POD_UPDATES, context, verdict)
    findings = [each for each in findings if _identity(each, pod) not in before]
    repairable = [each for each in findings if not validating and _can_repair(each, request)]
    findings = repairable + outcomes.past_repair([each for each in findings if each not in repairable])
    if warn_only:
        outcomes.only_warn(findings, verdict)
        return
    outcomes.decide(findings, verdict, Tense.DONE)
    edits = outcomes.edits_of(findings)
    if not verdict.allowed:
        verdict.patch = []
    elif edits:
        # The API server keeps nothing but the ephemeral containers from that subresource.
        recorded = [] if request.sub_resource else outcomes.record(pod, findings, [])
        verdict.patch += assemble(pod, edits + recorded)

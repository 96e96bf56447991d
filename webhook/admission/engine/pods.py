"""Reviews of Pods."""

from typing import Any

from webhook.admission.engine import mark, outcomes, reapply, records
from webhook.admission.engine.catalog import FOR_POD_UPDATES, GUARDS, POD_RULES
from webhook.admission.engine.messages import Tense
from webhook.admission.engine.request import Request
from webhook.admission.engine.run_rules import is_unreviewed, judge_object, judge_pod
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Context, WholeObject
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import EPHEMERAL, Json, Pod
from webhook.model.pod.patch import applied, assemble
from webhook.model.pod.unvalidated import dig

_ANNOTATIONS = ("metadata", "annotations")
_DEBUGGING = "ephemeralcontainers"
SUB_RESOURCES = ("", _DEBUGGING, "status")


def _refuse_unrepaired(findings: list[Finding]) -> None:
    """/mutate failed open. Only the repairs are missing, so the same Pod will pass when it is sent again."""
    for finding in findings:
        if finding.severity == Severity.FIX:
            finding.become(Severity.DENY)
            finding.retry = True
            finding.advice = "gpu-warden missed its turn to do that, and will if the Pod is sent again."


def _validate_new(pod: Pod | None, findings: list[Finding], is_final: bool, verdict: Verdict) -> None:
    if not is_final:
        if pod and not mark.is_expected_on(pod):  # a Pod without a GPU may go without its void
            findings = [each for each in findings if not each.routine]
        _refuse_unrepaired(findings)
    # Another webhook has changed the Pod after our last turn.
    missed = [
        each
        for each in findings
        if each.severity == Severity.FIX and not (each.routine or each.rule in GUARDS)
    ]
    for finding in missed:
        finding.become(Severity.WARN)
    outcomes.decide(outcomes.past_repair(findings), verdict, Tense.DONE)
    if is_final:
        # /mutate has told the client the rest. They stay among the findings, for the Events.
        verdict.told = [
            each.message
            for each in verdict.findings
            if each.severity == Severity.WARN and (each.rule in GUARDS or each in missed)
        ]


def _repair_new(pod: Pod, findings: list[Finding], uses_mark: bool, verdict: Verdict) -> None:
    edits = outcomes.edits_of(findings)
    recorded = records.record(pod.raw, findings, edits)
    verdict.patch = assemble(pod.raw, edits + records.setting(recorded))
    if uses_mark and (marks := mark.for_admitted(pod, findings, recorded)):
        verdict.marked_patch = assemble(pod.raw, edits + records.setting(recorded | marks))


def create(request: Request, context: Context, warn_only: bool, validating: bool, verdict: Verdict) -> None:
    uses_mark = not (context.strict or warn_only)
    is_final = validating and (not uses_mark or mark.is_marked(request.object))
    pod, findings = judge_pod(request, request.object, POD_RULES, context, verdict, is_final=is_final)
    if pod:
        findings += judge_object(
            request, WholeObject(pod.raw, "", "Pod", pod.namespace, [pod]), context, verdict
        )
    if warn_only:
        outcomes.only_warn(findings, verdict)
    elif validating:
        _validate_new(pod, findings, is_final, verdict)
    else:
        outcomes.decide(findings, verdict, Tense.DONE)
        if pod and verdict.allowed:
            _repair_new(pod, findings, uses_mark, verdict)
            if any(each.uncovers and each.edits for each in findings):
                _repair_again(request, context, verdict)


def _repair_again(request: Request, context: Context, verdict: Verdict) -> None:
    """Does now what a second pass would, as the API server may make none."""
    repaired = applied(request.object, verdict.patch)
    _, findings = judge_pod(request, repaired, POD_RULES, context, Verdict())
    repairs = [each for each in findings if each.severity == Severity.FIX]
    outcomes.decide(repairs, verdict, Tense.DONE)
    edits = outcomes.edits_of(repairs)
    patch = assemble(repaired, edits + records.setting(records.record(repaired, repairs, edits)))
    verdict.patch += patch
    verdict.marked_patch += patch if verdict.marked_patch else []


def _identity(finding: Finding, pod: Json) -> tuple[Any, ...]:
    value = dig(pod, finding.path) if finding.path[:2] == _ANNOTATIONS else None
    return finding.rule, finding.path, str(finding.container), finding.cause, finding.severity, str(value)


def _can_repair(finding: Finding, request: Request) -> bool:
    if request.sub_resource == _DEBUGGING:
        return finding.container is not None and finding.container.kind == EPHEMERAL
    return finding.path[:2] == _ANNOTATIONS


def update(request: Request, context: Context, warn_only: bool, validating: bool, verdict: Verdict) -> None:
    """Judges only what the UPDATE brings, so whatever was admitted once can always be scaled or deleted."""
    pod, stored = request.object, request.old_object
    if request.sub_resource == "status":  # the API server keeps its annotations, but not its spec
        pod = {**pod, "spec": stored.get("spec")}
    # This goes on in warn mode too: the Pod may date from a time when its namespace enforced.
    if not validating and not request.sub_resource and (restoring := reapply.restoring_edits(pod, stored)):
        verdict.patch = assemble(pod, restoring)
        pod = applied(pod, verdict.patch)
    if pod.get("spec") == stored.get("spec") and dig(pod, _ANNOTATIONS) == dig(stored, _ANNOTATIONS):
        return
    is_final = validating or request.sub_resource != _DEBUGGING
    _, earlier = judge_pod(request, stored, FOR_POD_UPDATES, context, Verdict(), is_final=is_final)
    before = set() if is_unreviewed(earlier) else {_identity(each, stored) for each in earlier}
    _, findings = judge_pod(request, pod, FOR_POD_UPDATES, context, verdict, is_final=is_final)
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
        recorded = {} if request.sub_resource == _DEBUGGING else records.record(pod, findings, [])
        verdict.patch += assemble(pod, edits + records.setting(recorded))

"""Reviews of workloads. They are checked and never changed, so GitOps tools see no drift."""

from collections.abc import Iterable
from typing import Any

from webhook.engine import outcomes
from webhook.engine.catalog import FOR_SCALING, REPLICA_FIT, RULES
from webhook.engine.messages import Tense
from webhook.engine.request import UPDATE, Request
from webhook.engine.run_rules import judge
from webhook.engine.verdict import Verdict
from webhook.pod import templates
from webhook.pod.finding import Finding, Severity
from webhook.pod.kinds import SCALABLE, WORKLOADS
from webhook.pod.model import Json, controller_of
from webhook.pod.patch import assemble
from webhook.pod.templates import Template
from webhook.pod.unvalidated import dig
from webhook.rules.rule import Context, Need, Rule

_PARENTS = [each.kind for each in WORKLOADS if each.makes_workloads]


def _replicas(workload: Json) -> int:
    count = dig(workload, ("spec", "replicas")) or dig(workload, ("spec", "parallelism"))
    return count if isinstance(count, int) else 0


def _grows(request: Request) -> bool:
    return _replicas(request.object) > _replicas(request.old_object)


def scale_target(request: Request) -> Need | None:
    """The workload to read for `kubectl scale`, which sends nothing but a count."""
    known = SCALABLE.get(request.resource)
    return (known.kind, request.namespace, request.name) if known and _grows(request) else None


def templates_to_judge(request: Request) -> list[Template]:
    metadata = request.object.get("metadata") or {}
    # A Deployment's ReplicaSet and a CronJob's Job have no reader, and their parent was checked.
    if metadata.get("deletionTimestamp") or (controller_of(metadata) or {}).get("kind") in _PARENTS:
        return []
    return templates.find(request.object, request.group, request.kind)


def _identity(finding: Finding) -> tuple[Any, ...]:
    return finding.rule, str(finding.container), finding.cause


def _judged(
    request: Request,
    workload: Json,
    found: list[Template],
    rules: Iterable[Rule],
    context: Context,
    verdict: Verdict,
) -> list[tuple[Template, list[Finding]]]:
    unspent = (each for each in found if verdict.room >= 0)
    return [(each, judge(request, each.raw, workload, rules, context, verdict)) for each in unspent]


def _updated(request: Request, context: Context, verdict: Verdict) -> list[tuple[Template, list[Finding]]]:
    found = templates_to_judge(request)
    stored = templates.find(request.old_object, request.group, request.kind)
    if [each.raw for each in found] == [each.raw for each in stored]:
        return (
            _judged(request, request.object, found, FOR_SCALING, context, verdict) if _grows(request) else []
        )
    before = _judged(request, request.old_object, stored, RULES, context, Verdict())
    known = {_identity(finding) for _, findings in before for finding in findings}
    judged = _judged(request, request.object, found, RULES, context, verdict)
    harmless = () if _grows(request) else (REPLICA_FIT,)
    for finding in (each for _, findings in judged for each in findings):
        if finding.severity == Severity.DENY and (_identity(finding) in known or finding.rule in harmless):
            finding.severity = Severity.WARN
    return judged


def _scaled(request: Request, context: Context, verdict: Verdict) -> list[tuple[Template, list[Finding]]]:
    target = scale_target(request)
    stored = context.facts.objects.get(target) if target else None
    if stored is None:
        return []
    workload = {**stored, "spec": {**stored["spec"], "replicas": _replicas(request.object)}}
    kind = SCALABLE[request.resource]
    found = templates.find(workload, kind.group, kind.kind)
    return _judged(request, workload, found, FOR_SCALING, context, verdict)


def review(request: Request, context: Context, warn_only: bool, verdict: Verdict) -> None:
    context.final = False  # its Pods are yet to be repaired, whichever webhook asks
    if request.sub_resource:
        judged = _scaled(request, context, verdict) if request.sub_resource == "scale" else []
    elif request.operation == UPDATE:
        judged = _updated(request, context, verdict)
    else:
        judged = _judged(request, request.object, templates_to_judge(request), RULES, context, verdict)
    everything = []
    for template, findings in judged:
        for finding in findings:
            finding.path = template.locate(finding.path)
        everything += findings
    if warn_only:
        outcomes.only_warn(everything, verdict)
    else:
        outcomes.decide(everything, verdict, Tense.LATER)
    verdict.told = list(dict.fromkeys(verdict.told))
    if verdict.allowed:
        for template, findings in judged:
            if edits := outcomes.edits_of([each for each in findings if each.severity == Severity.FIX]):
                verdict.previews.append((template, assemble(template.raw, edits)))

"""Reviews of workloads and other objects. They are never changed, so GitOps tools see no drift."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from webhook.admission.engine import outcomes
from webhook.admission.engine.catalog import POD_RULES
from webhook.admission.engine.limits import MOST_FITTED_TEMPLATES
from webhook.admission.engine.messages import Tense
from webhook.admission.engine.request import UPDATE, Request
from webhook.admission.engine.run_rules import judge_object, judge_pod
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Context, Need, Rule, WholeObject
from webhook.model.pod import templates
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import SCALABLE, WORKLOADS
from webhook.model.pod.model import Json, Pod, controller_of
from webhook.model.pod.patch import assemble
from webhook.model.pod.templates import Template
from webhook.model.pod.unvalidated import dig

_PARENTS = [each.kind for each in WORKLOADS.values() if each.makes_workloads]


def _replicas(workload: Json) -> int:
    count = dig(workload, ("spec", "replicas")) or dig(workload, ("spec", "parallelism"))
    return count if isinstance(count, int) else 0


def _grows(request: Request) -> bool:
    return _replicas(request.object) > _replicas(request.old_object)


def scale_target(request: Request) -> Need | None:
    """The workload to read for `kubectl scale`, which sends nothing but a count."""
    known = SCALABLE.get(request.resource)
    return (known.kind, request.namespace, request.name) if known and _grows(request) else None


def _has_no_reader(request: Request) -> bool:
    """Nobody would read a warning on a Deployment's ReplicaSet or a CronJob's Job; the parent was checked."""
    metadata = request.object.get("metadata") or {}
    return bool(metadata.get("deletionTimestamp")) or (controller_of(metadata) or {}).get("kind") in _PARENTS


def templates_to_judge(request: Request) -> list[Template]:
    return [] if _has_no_reader(request) else templates.find(request.object, request.group, request.kind)


@dataclass
class _Judged:
    by_template: list[tuple[Template, list[Finding]]] = field(default_factory=list)
    of_object: list[Finding] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return [each for _, findings in self.by_template for each in findings] + self.of_object


def _identity(finding: Finding) -> tuple[Any, ...]:
    return finding.rule, str(finding.container), finding.cause


def _say_unfitted(pod: Pod, context: Context) -> Iterator[Finding]:
    if pod.gpu_containers and context.facts.fleet:
        cause = f"only its first {MOST_FITTED_TEMPLATES} GPU templates were checked against the nodes"
        yield Finding(Severity.WARN, None, ("spec",), cause, "split it into smaller objects", raisable=False)


def _within_fit_limit(rules: Sequence[Rule[Pod]], fitted: int) -> Sequence[Rule[Pod]]:
    if fitted < MOST_FITTED_TEMPLATES:
        return rules
    return [replace(rule, check=_say_unfitted) if rule.id == "gpu-fit" else rule for rule in rules]


def _judge(
    request: Request, raw: Json, rules: Sequence[Rule[Pod]], context: Context, verdict: Verdict
) -> _Judged:
    scaled = SCALABLE.get(request.resource) if request.sub_resource else None
    group, kind = (scaled.group, scaled.kind) if scaled else (request.group, request.kind)
    judged, whole = _Judged(), WholeObject(raw, group, kind, request.namespace, [])
    with_gpus = 0
    for template in templates.find(raw, group, kind):
        chosen = _within_fit_limit(rules, with_gpus)
        pod, findings = judge_pod(request, template.raw, chosen, context, verdict, raw, template.at)
        whole.pods += [pod] if pod else []
        with_gpus += bool(pod and pod.gpu_containers)
        judged.by_template.append((template, findings))
        if verdict.room < 0:
            break
    if len(whole.pods) == len(judged.by_template):
        judged.of_object = judge_object(request, whole, context, verdict)
    return judged


def _updated(request: Request, context: Context, verdict: Verdict) -> _Judged:
    """A fault that it already had only warns, and is not repeated while its templates stay the same."""
    new, old = request.object, request.old_object
    new_pods, old_pods = (
        [each.raw for each in templates.find(raw, request.group, request.kind)] for raw in (new, old)
    )
    same_pods = new_pods == old_pods
    if same_pods and (_replicas(new) < _replicas(old) or (new_pods and new.get("spec") == old.get("spec"))):
        return _Judged()
    rules = () if same_pods else POD_RULES
    judged = _judge(request, new, rules, context, verdict)
    if not any(same_pods or each.severity == Severity.DENY for each in judged.findings):
        return judged
    known = {_identity(each) for each in _judge(request, old, rules, context, Verdict()).findings}
    if same_pods:
        judged.of_object = [each for each in judged.of_object if _identity(each) not in known]
    harmless = set() if _grows(request) else {each.rule for each in judged.of_object}
    for finding in judged.findings:
        if finding.severity == Severity.DENY and (_identity(finding) in known or finding.rule in harmless):
            finding.severity = Severity.WARN
    return judged


def _scaled(request: Request, context: Context, verdict: Verdict) -> _Judged:
    target = scale_target(request)
    stored = context.facts.objects.get(target) if target else None
    if stored is None:
        return _Judged()
    context.stored = stored
    workload = {**stored, "spec": {**stored["spec"], "replicas": _replicas(request.object)}}
    return _judge(request, workload, (), context, verdict)


def review(request: Request, context: Context, warn_only: bool, verdict: Verdict) -> None:
    if request.sub_resource == "scale":
        judged = _scaled(request, context, verdict)
    elif request.sub_resource or _has_no_reader(request):
        return
    elif request.operation == UPDATE:
        judged = _updated(request, context, verdict)
    else:
        judged = _judge(request, request.object, POD_RULES, context, verdict)
    for template, findings in judged.by_template:
        for finding in findings:
            finding.path = template.locate(finding.path)
            finding.suggestion = template.locate_edits(finding.suggestion)
    if warn_only:
        outcomes.only_warn(judged.findings, verdict)
    else:
        outcomes.decide(judged.findings, verdict, Tense.LATER)
    verdict.told = list(dict.fromkeys(verdict.told))
    if verdict.allowed:
        for template, findings in judged.by_template:
            if edits := outcomes.edits_of([each for each in findings if each.severity == Severity.FIX]):
                verdict.previews.append((template, assemble(template.raw, edits)))

"""Reviews of a part of a container. Something else completes it, so only what no addition mends is said."""

from webhook.admission.engine import kept_privilege, outcomes
from webhook.admission.engine.catalog import POD_RULES
from webhook.admission.engine.messages import Tense
from webhook.admission.engine.request import Request
from webhook.admission.engine.run_rules import judge_pod
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Context
from webhook.model.pod.finding import Finding, Severity

_BESIDE_A_GRANT = (*kept_privilege.RULES, "visible-devices", "runtime-variables", "hami-variables")
_ALWAYS = (
    *("gpu-name", "gpu-quantity", "mig-profile", "mig-strategy"),
    *("hami-memory", "hami-range", "hami-memory-twice", "typographic-dash", "curly-quotes"),
)
_LIMIT = "gpu-limit"
_RULES = [rule for rule in POD_RULES if rule.id in (*_ALWAYS, *_BESIDE_A_GRANT, _LIMIT)]
_INDICES = [rule for rule in POD_RULES if rule.id == "gpu-indices"]


def _is_certain(finding: Finding) -> bool:
    container = finding.container
    if container is None:  # the rules could not run
        return True
    if finding.rule == _LIMIT:  # a missing limit may be added, but an unequal one stays so
        return finding.path[-1] in container.limits
    return finding.rule in _ALWAYS or (finding.rule in _BESIDE_A_GRANT and container.grant is not None)


def _soften(privileged: Finding, context: Context, verdict: Verdict) -> None:
    """The rest of the container may show a need for it."""
    if context.strict or (privileged.rule, Severity.DENY) in verdict.overrides:
        return
    if privileged.severity == Severity.FIX:
        privileged.fix += " if it can do without"
        privileged.advice = "enforce removes it, unless the whole container shows a need for it."
    privileged.become(Severity.WARN)


def _is_entangled(request: Request, context: Context) -> bool:
    """Indices, privileged and device variables change together, and only the whole container says how."""
    pod, indices = judge_pod(request, request.object, _INDICES, context, Verdict())
    return pod is None or pod.containers[0].privileged or bool(indices)


def review(request: Request, context: Context, warn_only: bool, verdict: Verdict) -> None:
    _, findings = judge_pod(request, request.object, _RULES, context, verdict)
    findings = [each for each in findings if not each.routine and _is_certain(each)]
    removals = [each for each in findings if each.rule in _BESIDE_A_GRANT and each.suggestion]
    for finding in removals if removals and _is_entangled(request, context) else ():
        finding.suggestion = ()
    for finding in findings:
        if finding.rule in kept_privilege.RULES:
            _soften(finding, context, verdict)
        elif finding.edits:
            finding.path = finding.edits[0].path  # the variable's own line
        if finding.container and not finding.container.name:
            finding.container = None
    if warn_only:
        outcomes.only_warn(findings, verdict)
        return
    for finding in findings:  # one by one, or a denial would hide the repairs that name no container
        own = Verdict()
        outcomes.decide([finding], own, Tense.LATER)
        verdict.allowed &= own.allowed
        verdict.findings += own.findings

"""What the policy's exemptions and severities, and the author's ignore list, make of a finding."""

from typing import TypeVar

from webhook.admission.engine import kept_privilege, messages
from webhook.admission.engine.catalog import BY_ID
from webhook.admission.engine.request import Request
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import ignored_rules, named_severity
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Pod
from webhook.model.policy.patterns import image_matches, matches
from webhook.model.policy.settings import Exemption, Policy

_Item = TypeVar("_Item")


def _selects(patterns: tuple[str, ...], *candidates: str) -> bool:
    return not patterns or any(name and matches(name, patterns) for name in candidates)


def _exemptions_for(request: Request, pod: Pod, policy: Policy) -> list[Exemption]:
    """Those that reach this Pod. `_covers` then judges their images and rules."""
    return [
        exemption
        for exemption in policy.exemptions
        if (exemption.expires is None or request.day <= exemption.expires)
        and _selects(exemption.namespaces, pod.namespace)
        and _selects(exemption.users, request.user)
        and _selects(exemption.groups, *request.groups)
        and _selects(exemption.runtime_classes, pod.spec.get("runtimeClassName") or "")
        and _selects(exemption.service_accounts, pod.spec.get("serviceAccountName") or "default")
    ]


def _runs(container: Container, images: tuple[str, ...]) -> bool:
    return any(image_matches(container.raw.get("image") or "", pattern) for pattern in images)


def _ids(finding: Finding) -> tuple[str, str]:
    """The ids by which a policy may name this finding's rule."""
    return finding.rule, BY_ID[finding.rule].part_of


def _covers(exemption: Exemption, finding: Finding, pod: Pod) -> bool:
    if exemption.rules and not any(each in exemption.rules for each in _ids(finding)):
        return False
    # What is set on the Pod reaches every container, so every one of them must be exempt.
    affected = [finding.container] if finding.container else pod.containers
    return not exemption.images or all(_runs(container, exemption.images) for container in affected)


def _note(noted: list[_Item], item: _Item) -> None:
    if item not in noted:
        noted.append(item)


def _keeps_after_override(finding: Finding, namespace: str, policy: Policy, verdict: Verdict) -> bool:
    severity = named_severity(policy, namespace, *_ids(finding))
    if finding.quiet and severity is None:
        finding.message, finding.routine, finding.silent = messages.message(finding), True, True
        verdict.untold.append(finding)
        return False
    # Nobody can be asked to make a silent repair by hand, so `deny` leaves it a repair.
    stays = severity == Severity.DENY and (finding.silent or not finding.raisable)
    if severity is None or severity == finding.severity or stays:
        return True
    _note(verdict.overrides, (finding.rule, severity))
    if severity not in (Severity.DENY, Severity.WARN) or finding.silent:
        return False
    finding.become(Severity(severity))
    return True


def remaining(
    findings: list[Finding], request: Request, pod: Pod, policy: Policy, verdict: Verdict
) -> list[Finding]:
    """The findings that stand, at the severity that the policy gives them."""
    ignored = ignored_rules(pod)
    is_plain = not any(each.quiet or each.rule in kept_privilege.RULES for each in findings)
    if is_plain and not (ignored or policy.exemptions or policy.severities):
        return findings
    exemptions = _exemptions_for(request, pod, policy)
    kept = []
    for finding in findings:
        if exemption := next((each for each in exemptions if _covers(each, finding, pod)), None):
            _note(verdict.exemptions, exemption.name)
        elif _keeps_after_override(finding, pod.namespace, policy, verdict):
            is_advice = finding.severity == Severity.WARN and BY_ID[finding.rule].advisory
            if not (is_advice and finding.rule in ignored):
                kept.append(finding)
    return kept if is_plain else kept_privilege.without_its_indices(findings, kept)

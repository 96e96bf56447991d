"""From findings to a verdict: what each mode and phase repairs, denies and says."""

from webhook.admission.engine import messages
from webhook.admission.engine.catalog import GUARDS
from webhook.admission.engine.messages import Tense
from webhook.admission.engine.verdict import Verdict
from webhook.model.pod.finding import Edit, Finding, Severity


def past_repair(findings: list[Finding]) -> list[Finding]:
    """For a Pod that can no longer be changed: a guard's repair becomes a denial, and other repairs lapse."""
    kept = [each for each in findings if each.severity != Severity.FIX or each.rule in GUARDS]
    for finding in kept:
        if finding.severity == Severity.FIX:
            finding.become(Severity.DENY)
    return kept


def only_warn(findings: list[Finding], verdict: Verdict) -> None:
    for finding in findings:
        if finding.silent:
            continue
        tense = Tense.WOULD if finding.severity == Severity.FIX else None
        lead = "enforce would deny this: " if finding.severity == Severity.DENY and not finding.retry else ""
        finding.message = messages.message(finding, tense, lead)
        finding.severity, finding.edits = Severity.WARN, ()
        finding.routine = finding.routine and not finding.foretold
        verdict.findings.append(finding)
        if not finding.routine:
            verdict.told.append(finding.message)


def decide(findings: list[Finding], verdict: Verdict, tense: Tense) -> None:
    """Words the findings and sets `allowed`. `tense` says when the repairs of an admitted object happen."""
    for finding in findings:
        if finding.severity == Severity.DENY:
            verdict.allowed = False
    if not verdict.allowed:
        tense = Tense.LATER
        # What would have been injected is no fault, and would bury the denial.
        findings = [
            each
            for each in findings
            if each.severity != Severity.FIX or each.container or each.rule in GUARDS
        ]
    for finding in findings:
        finding.message = messages.message(finding, tense if finding.severity == Severity.FIX else None)
        if finding.severity != Severity.DENY and not finding.routine:
            verdict.told.append(finding.message)
    verdict.findings += findings


def edits_of(findings: list[Finding]) -> list[Edit]:
    return [edit for finding in findings for edit in finding.edits]

"""From findings to a verdict: what each mode and phase repairs, denies and says."""

from itertools import accumulate

from webhook.engine import messages, reapply
from webhook.engine.catalog import GUARDS
from webhook.engine.messages import Tense
from webhook.engine.verdict import Verdict
from webhook.pod.finding import Action, Edit, Finding, Severity
from webhook.pod.model import Json
from webhook.pod.unvalidated import dig

# A Pod's annotations may hold 256 KiB in all, and most of that is its author's.
_LONGEST_RECORD = 8192


def past_repair(findings: list[Finding]) -> list[Finding]:
    """For a Pod that can no longer be changed: a guard's repair becomes a denial, and other repairs lapse."""
    kept = [each for each in findings if each.severity != Severity.FIX or each.rule in GUARDS]
    for finding in kept:
        if finding.severity == Severity.FIX:
            finding.severity, finding.edits, finding.silent = Severity.DENY, (), False
    return kept


def only_warn(findings: list[Finding], verdict: Verdict) -> None:
    for finding in findings:
        if finding.silent:
            continue
        tense = Tense.WOULD if finding.severity == Severity.FIX else None
        lead = "enforce would deny this: " if finding.severity == Severity.DENY else ""
        finding.message = messages.message(finding, tense, lead)
        finding.severity, finding.edits = Severity.WARN, ()
        verdict.findings.append(finding)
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
        if finding.severity != Severity.DENY and not finding.silent:
            verdict.told.append(finding.message)
    verdict.findings += findings


def edits_of(findings: list[Finding]) -> list[Edit]:
    return [edit for finding in findings for edit in finding.edits]


def _adding(pod: Json, key: str, separator: str, new: list[str]) -> Edit:
    """Keeps the last entries that fit, each of them whole."""
    path = ("metadata", "annotations", key)
    if earlier := dig(pod, path):
        new = list(dict.fromkeys(earlier.split(separator) + new))
    lengths = accumulate(len(entry) + len(separator) for entry in reversed(new))
    fitting = sum(length <= _LONGEST_RECORD for length in lengths)
    return Edit(Action.SET, path, separator.join(new[-max(fitting, 1) :])[:_LONGEST_RECORD])


def record(pod: Json, findings: list[Finding], edits: list[Edit]) -> list[Edit]:
    """The annotations that say what was changed. An earlier pass's lines stay."""
    told = [each.message for each in findings if each.severity == Severity.FIX and not each.silent]
    if not told:
        return []
    recorded = [_adding(pod, reapply.CHANGES, "\n", told)]
    if marks := list(reapply.marks(pod, edits)):
        recorded.append(_adding(pod, reapply.REPLACED, " ", marks))
    return recorded

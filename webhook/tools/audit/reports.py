"""The output formats of `audit`."""

import json
from collections import Counter
from itertools import groupby

from webhook.analysis.fit.phrases import counted
from webhook.model.pod.finding import Severity
from webhook.model.pod.model import Json, dotted
from webhook.model.policy.modes import Mode
from webhook.model.text.terminal import CYAN, GREEN, RED, YELLOW, styled, wrapped
from webhook.model.text.writing import as_yaml
from webhook.tools.audit.scan import Audited, Owner, Scan

_OUTCOMES = {Severity.DENY: "denied", Severity.FIX: "changed", Severity.WARN: "warned"}
_COUNTED = (*_OUTCOMES.values(), "repaired", "fine")
_COLOURS = {Severity.DENY: RED, Severity.FIX: CYAN, Severity.WARN: YELLOW}
_REPORT_RESULTS = {Severity.DENY: "fail", Severity.FIX: "warn", Severity.WARN: "warn"}
_INDENT = "    "


def _outcome(workload: Audited) -> str:
    severities = {finding.severity for finding in workload.findings.values() if not finding.routine}
    quiet = "repaired" if workload.repairs else "fine"
    return next((word for severity, word in _OUTCOMES.items() if severity in severities), quiet)


def _has(workload: Audited, rule: str) -> bool:
    return any(finding.rule == rule for finding in workload.findings.values())


def _summary(scan: Scan) -> Json:
    workloads = [each for each in scan.audited.values() if each.is_workload]
    outcomes = Counter(map(_outcome, workloads))
    pods = sum(workload.pods for workload in workloads)
    return {"pods": pods, "workloads": len(workloads), **{word: outcomes[word] for word in _COUNTED}}


def _modes(scan: Scan) -> list[Mode]:
    used = {each.mode for each in scan.audited.values()}
    return [mode for mode in Mode if mode in used] or [scan.mode or Mode.ENFORCE]


def _in_order(scan: Scan) -> list[tuple[Owner, Audited]]:
    return sorted(scan.audited.items(), key=lambda item: item[0])


def _print_entry(subject: str, action: str, colour: int, message: str) -> None:
    """The first line holds all that one would grep for."""
    rule, _, text = message.partition("] ")
    print(styled(wrapped(f"{subject}: {action} {rule}]", rest=_INDENT), colour))
    print(wrapped(text, _INDENT, _INDENT))


def _print_closing_lines(scan: Scan) -> None:
    summary, modes = _summary(scan), _modes(scan)
    counts = ", ".join(f"{summary[word]} {word}" for word in _COUNTED if summary[word] or word != "repaired")
    workloads, pods = counted(summary["workloads"], "workload"), counted(summary["pods"], "Pod")
    how = f"{modes[0]} mode" if len(modes) == 1 else "each namespace's own mode"
    lines = [f"In {how}, of {workloads} ({pods}): {counts}."]
    if scan.installed.policy_origin:
        lines.append(f"The policy is the installed one, {scan.installed.policy_origin}.")
    if scan.passed_over:
        named = ", ".join(f"{name} ({why})" for name, why in sorted(scan.passed_over.items()))
        lines.append(f"The webhook does not see {named}.")
    losing = [owner for owner, workload in _in_order(scan) if _has(workload, "gpu-wanted")]
    voided = {owner for owner, each in scan.audited.items() if _has(each, "image-visible-devices")}
    if unsuspected := len(voided - set(losing)):
        lines.append(
            f"{counted(unsuspected, 'workload')} would get NVIDIA_VISIBLE_DEVICES=void on a container that "
            "shows no use for a GPU; -v lists them."
        )
    if losing:
        lines.append(f"{counted(len(losing), 'workload')} would lose a GPU that was never asked for:")
    print(*map(wrapped, lines), sep="\n")
    for owner in losing:
        print(wrapped(f"{owner.namespace} {owner.kind}/{owner.name}", _INDENT, _INDENT))


def print_text(scan: Scan, *, verbose: bool = False) -> None:
    is_mixed, gap = len(_modes(scan)) > 1, ""
    for owner, workload in _in_order(scan):
        details = [counted(workload.pods, "Pod")] * workload.is_workload + [workload.mode] * is_mixed
        subject = f"{owner.namespace} {owner.kind}/{owner.name}" + f" ({', '.join(details)})" * bool(details)
        shown = [each for each in workload.findings.values() if verbose or not each.routine]
        for finding in shown:
            _print_entry(subject, finding.severity, _COLOURS[finding.severity], finding.message)
        for repair in workload.repairs:
            _print_entry(subject, "repaired", GREEN, repair)
        gap = "\n" if shown or workload.repairs else gap
    print(end=gap)
    _print_closing_lines(scan)


def print_json(scan: Scan) -> None:
    workloads = [
        {
            "namespace": owner.namespace,
            "kind": owner.kind,
            "name": owner.name,
            "pods": workload.pods,
            "mode": workload.mode,
            "allowed": workload.allowed,
            "outcome": _outcome(workload),
            "losesGpu": _has(workload, "gpu-wanted"),
            "repairs": list(workload.repairs),
            "findings": [
                {
                    "rule": each.rule,
                    "severity": each.severity,
                    "path": dotted(each.path),
                    "message": each.message,
                }
                for each in workload.findings.values()
            ],
        }
        for owner, workload in _in_order(scan)
        if workload.findings or workload.repairs
    ]
    mode, *others = _modes(scan)
    report = {"mode": "mixed" if others else mode, "summary": _summary(scan), "workloads": workloads}
    print(json.dumps(report | {"passedOver": scan.passed_over, "gaps": list(scan.gaps)}, indent=2))


def _report_results(owner: Owner, workload: Audited) -> list[Json]:
    def result(outcome: str, **details: str) -> Json:
        resource = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
        resources = [resource | {"namespace": owner.namespace, "uid": owner.uid}]
        policy = workload.mode.value
        return {
            "source": "gpu-warden",
            "policy": policy,
            "result": outcome,
            **details,
            "resources": resources,
        }

    told = [each for each in workload.findings.values() if not each.silent]
    results = [result(_REPORT_RESULTS[each.severity], rule=each.rule, message=each.message) for each in told]
    return results or [result("pass")]


def print_policy_reports(scan: Scan) -> None:
    """One report for each namespace, in the format of the Kubernetes Policy Working Group."""
    reports = []
    for namespace, group in groupby(_in_order(scan), key=lambda item: item[0].namespace):
        results = [each for owner, workload in group for each in _report_results(owner, workload)]
        tally = Counter(each["result"] for each in results)
        reports.append(
            {
                "apiVersion": "wgpolicyk8s.io/v1alpha2",
                "kind": "PolicyReport",
                "metadata": {"name": "gpu-warden", "namespace": namespace},
                "summary": {word: tally[word] for word in ("pass", "fail", "warn", "error", "skip")},
                "results": results,
            }
        )
    print(*map(as_yaml, reports), sep="---\n", end="")

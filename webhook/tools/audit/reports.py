"""The text and the JSON of `audit`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

from webhook.analysis.fit.phrases import counted
from webhook.model.pod.finding import Severity
from webhook.model.pod.model import Json, dotted
from webhook.model.policy.modes import Mode
from webhook.model.text.terminal import CYAN, GREEN, RED, YELLOW, styled, wrapped
from webhook.tools.audit import notices
from webhook.tools.audit.scan import TOLERATIONS, Audited, Owner, Scan

_OUTCOMES = {Severity.DENY: "denied", Severity.FIX: "changed", Severity.WARN: "warned"}
_COUNTED = (*_OUTCOMES.values(), "repaired", "fine")
_COLOURS = {Severity.DENY: RED, Severity.FIX: CYAN, Severity.WARN: YELLOW}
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


def _pods_by_outcome(scan: Scan) -> dict[str, int]:
    pods = dict.fromkeys(_COUNTED, 0)
    for workload in scan.audited.values():
        pods[_outcome(workload)] += workload.pods
    return pods


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[word]} {word}" for word in _COUNTED if counts[word] or word != "repaired")


def _named(owner: Owner) -> str:
    return f"{owner.namespace} {owner.kind}/{owner.name}"


def _identity(owner: Owner) -> Json:
    return {"namespace": owner.namespace, "kind": owner.kind, "name": owner.name}


def _print_entry(subject: str, action: str, colour: int, message: str) -> None:
    """The first line holds all that one would grep for."""
    rule, _, text = message.partition("] ")
    print(styled(wrapped(f"{subject}: {action} {rule}]", rest=_INDENT), colour))
    print(wrapped(text, _INDENT, _INDENT))


def _totals(scan: Scan) -> Iterator[str]:
    summary, modes = _summary(scan), scan.modes
    workloads, pods = counted(summary["workloads"], "workload"), counted(summary["pods"], "Pod")
    how = f"{modes[0]} mode" if len(modes) == 1 else "each namespace's own mode"
    yield f"In {how}, of {workloads} ({pods}): {_tally(summary)}."
    if (by_outcome := _pods_by_outcome(scan)) != {word: summary[word] for word in _COUNTED}:
        yield f"In Pods, by their workload's outcome: {_tally(by_outcome)}."
    if others := Counter(_outcome(each) for each in scan.audited.values() if not each.is_workload):
        yield f"Of Namespaces and ResourceQuotas: {', '.join(f'{n} {word}' for word, n in others.items())}."


def _print_dependents(scan: Scan, *, in_full: bool) -> None:
    """Unless `in_full`, it names only those that would stay Pending."""
    if not scan.dependents:
        return
    shown = {owner: rules for owner, rules in scan.dependents.items() if in_full or TOLERATIONS in rules}
    line = (
        f"{counted(len(scan.dependents), 'workload')} would lose a toleration, RuntimeClass or selector from "
        "gpu-warden in warn mode, or with it off."
    )
    if len(shown) < len(scan.dependents):
        line += " -v lists them all."
    if any(TOLERATIONS in rules for rules in shown.values()):
        line += " Without its tolerations, a new Pod stays Pending if the GPU nodes are tainted."
    print(wrapped(line))
    for owner, rules in sorted(shown.items()):
        print(wrapped(f"{_named(owner)}: {', '.join(sorted(rules))}", _INDENT, _INDENT))


def _print_gpu_losses(scan: Scan) -> None:
    losing = [owner for owner, workload in scan.in_order() if _has(workload, "gpu-wanted")]
    voided = {owner for owner, each in scan.audited.items() if _has(each, "image-visible-devices")}
    if unsuspected := len(voided - set(losing)):
        line = (
            f"{counted(unsuspected, 'workload')} would get NVIDIA_VISIBLE_DEVICES=void on a container that "
            "shows no use for a GPU; -v lists them."
        )
        print(wrapped(line))
    if losing:
        print(wrapped(f"{counted(len(losing), 'workload')} would lose a GPU that was never asked for:"))
    for owner in losing:
        print(wrapped(_named(owner), _INDENT, _INDENT))


def _subject(owner: Owner, workload: Audited, message: str, is_mixed: bool) -> str:
    details = []
    if workload.is_workload:
        pods, affected = counted(workload.pods, "Pod"), workload.pods_with.get(message, workload.pods)
        details.append(pods if affected == workload.pods else f"{affected} of {pods}")
    if is_mixed:
        details.append(workload.mode)
    return f"{_named(owner)} ({', '.join(details)})" if details else _named(owner)


def print_text(scan: Scan, *, verbose: bool = False) -> None:
    is_mixed, gap = len(scan.modes) > 1, ""
    for owner, workload in scan.in_order():
        entries: list[tuple[str, int, str]] = [
            (each.severity, _COLOURS[each.severity], each.message)
            for each in workload.findings.values()
            if verbose or not each.routine
        ]
        entries += [("repaired", GREEN, repair) for repair in workload.repairs]
        for action, colour, message in entries:
            _print_entry(_subject(owner, workload, message, is_mixed), action, colour, message)
        if verbose and not entries:
            print(wrapped(f"{_subject(owner, workload, '', is_mixed)}: fine", rest=_INDENT))
        gap = "\n" if entries or verbose else gap
    print(end=gap)
    print(*map(wrapped, [*_totals(scan), *notices.lines(scan)]), sep="\n")
    _print_dependents(scan, in_full=verbose or scan.mode is Mode.WARN)
    _print_gpu_losses(scan)


def _workload_json(owner: Owner, workload: Audited) -> Json:
    return {
        **_identity(owner),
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
                "pods": workload.pods_with.get(each.message, workload.pods),
            }
            for each in workload.findings.values()
        ],
    }


def print_json(scan: Scan) -> None:
    workloads, sound = [], []
    for owner, workload in scan.in_order():
        if workload.findings or workload.repairs:
            workloads.append(_workload_json(owner, workload))
        else:
            sound.append(_identity(owner) | {"pods": workload.pods})
    mode, *others = scan.modes
    report = {
        "mode": "mixed" if others else mode,
        "summary": _summary(scan),
        "podsByOutcome": _pods_by_outcome(scan),
        "workloads": workloads,
        "sound": sound,
        "dependents": [
            _identity(owner) | {"rules": sorted(rules)} for owner, rules in sorted(scan.dependents.items())
        ],
        "expiringExemptions": [
            {"name": name, "expires": day.isoformat(), "expired": days_left < 0}
            for name, day, days_left in notices.expiring(scan)
        ],
        "installedPolicy": scan.installed.policy_origin or None,
        "switchedOff": scan.installed.is_switched_off,
        "passedOver": scan.passed_over,
        "gaps": list(scan.gaps),
    }
    print(json.dumps(report, indent=2))

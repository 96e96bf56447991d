"""The output formats of `audit`."""

import json
from collections import Counter
from itertools import groupby

import yaml
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from webhook.audit.scan import Owner, Scan, Workload
from webhook.fit.phrases import counted
from webhook.pod.finding import Severity
from webhook.pod.model import Json, dotted

_OUTCOMES = {Severity.DENY: "denied", Severity.FIX: "changed", Severity.WARN: "warned"}
_COLOURS = {Severity.DENY: "red", Severity.FIX: "cyan", Severity.WARN: "yellow"}
_REPORT_RESULTS = {Severity.DENY: "fail", Severity.FIX: "warn", Severity.WARN: "warn"}
_PIPE_WIDTH = 1000


def _outcome(workload: Workload) -> str:
    severities = {finding.severity for finding in workload.findings.values() if not finding.silent}
    return next((word for severity, word in _OUTCOMES.items() if severity in severities), "fine")


def _summary(scan: Scan) -> Json:
    outcomes = Counter(map(_outcome, scan.workloads.values()))
    pods = sum(workload.pods for workload in scan.workloads.values())
    counts = {word: outcomes[word] for word in (*_OUTCOMES.values(), "fine")}
    return {"pods": pods, "workloads": len(scan.workloads), **counts}


def _in_order(scan: Scan) -> list[tuple[Owner, Workload]]:
    return sorted(scan.workloads.items(), key=lambda item: item[0])


def print_table(scan: Scan) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("NAMESPACE", "WORKLOAD", "PODS", "ACTION", "FINDING"):
        table.add_column(heading, overflow="fold")
    for owner, workload in _in_order(scan):
        cells = [owner.namespace, f"{owner.kind}/{owner.name}", str(workload.pods)]
        for finding in workload.findings.values():
            if not finding.silent:
                table.add_row(
                    *cells, Text(finding.severity, _COLOURS[finding.severity]), Text(finding.message)
                )
                cells = ["", "", ""]
    # In a pipe each finding stays on one line, for grep.
    console = Console(width=None if Console().is_terminal else _PIPE_WIDTH)
    if table.row_count:
        console.print(table, "")
    summary = _summary(scan)
    counts = ", ".join(f"{summary[word]} {word}" for word in (*_OUTCOMES.values(), "fine"))
    workloads, pods = counted(summary["workloads"], "workload"), counted(summary["pods"], "Pod")
    print(f"In {scan.mode} mode, of {workloads} ({pods}): {counts}.")
    voided = sum(
        any(finding.rule == "image-visible-devices" for finding in workload.findings.values())
        for workload in scan.workloads.values()
    )
    if voided:
        print(f"{voided} have a container that asks for no GPU, and would get NVIDIA_VISIBLE_DEVICES=void.")


def print_json(scan: Scan) -> None:
    workloads = [
        {
            "namespace": owner.namespace,
            "kind": owner.kind,
            "name": owner.name,
            "pods": workload.pods,
            "allowed": workload.allowed,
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
        if workload.findings
    ]
    print(json.dumps({"mode": scan.mode, "summary": _summary(scan), "workloads": workloads}, indent=2))


def _report_results(owner: Owner, workload: Workload, mode: str) -> list[Json]:
    def result(outcome: str, **details: str) -> Json:
        resource = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
        resources = [resource | {"namespace": owner.namespace, "uid": owner.uid}]
        return {
            "source": "gpu-warden",
            "policy": str(mode),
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
        results = [each for owner, workload in group for each in _report_results(owner, workload, scan.mode)]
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
    print(yaml.safe_dump_all(reports, sort_keys=False), end="")


FORMATS = {"table": print_table, "json": print_json, "policyreport": print_policy_reports}

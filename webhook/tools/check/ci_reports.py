"""The output of `check` for CI systems: SARIF, JUnit XML and GitHub's annotations."""

import json
import os
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from webhook import __version__
from webhook.admission.engine.catalog import RULES
from webhook.model.pod.finding import Severity
from webhook.model.pod.model import Json
from webhook.model.text.documents import NO_BREAK_SPACE, REPEATED_KEY
from webhook.model.text.source import SourceError
from webhook.model.text.terminal import printable
from webhook.tools.check.checking import Result
from webhook.tools.check.fragments.parts import UNCHECKED
from webhook.tools.check.layout import UNKNOWN_FIELD
from webhook.tools.check.reports import Report, title

_SARIF_LEVELS = {Severity.DENY: "error", Severity.WARN: "warning", Severity.FIX: "note"}
_REMARKS = {
    NO_BREAK_SPACE: "A no-break space at the edge of a key or value draws a warning",
    REPEATED_KEY: "A key that is given twice draws a warning",
    UNCHECKED: "A GPU request outside any whole Pod spec is counted as not checked whole",
    UNKNOWN_FIELD: "A Pod field that Kubernetes does not have draws a warning",
}


def _locations(file: str, line: int | None) -> list[Json]:
    place = {"artifactLocation": {"uri": quote(os.fsencode(Path(file).as_posix()))}}
    return [{"physicalLocation": place | ({"region": {"startLine": line}} if line else {})}]


def as_sarif(report: Report) -> str:
    summaries = {rule.id: rule.summary for rule in RULES} | _REMARKS
    rules = [{"id": rule, "shortDescription": {"text": summary}} for rule, summary in summaries.items()]
    notices = [
        {"level": "error", "message": {"text": str(error)}, "locations": _locations(error.file, error.line)}
        for error in report.errors
    ]
    results = [
        {
            "ruleId": problem.rule,
            "level": _SARIF_LEVELS[problem.severity],
            "message": {"text": problem.message},
            "locations": _locations(result.file, problem.line),
        }
        for result in report.results
        for problem in report.shown(result)
    ]
    # The schema wants each notice once, and two objects on one line may have the same fault.
    distinct = list({json.dumps(notice): notice for notice in notices}.values())
    notes = [{"level": "note", "message": {"text": line}} for line in report.coverage_lines]
    run = {
        "tool": {"driver": {"name": "gpu-warden", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not notices, "toolExecutionNotifications": distinct + notes}],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _annotation(level: str, file: str, line: int | None, heading: str, message: str) -> str:
    def escaped(text: object, special: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in special else each for each in printable(text))

    properties = {"file": Path(file).as_posix(), "line": line, "title": f"gpu-warden: {heading}"}
    listed = ",".join(f"{key}={escaped(value, '%:,')}" for key, value in properties.items() if value)
    return f"::{level} {listed}::{escaped(message, '%')}"


def as_github(report: Report) -> str:
    lines = [_annotation("error", each.file, each.line, "unreadable", str(each)) for each in report.errors]
    for result in report.results:
        for problem in report.shown(result):
            level = (
                "error" if problem.severity == Severity.DENY else "notice" if problem.routine else "warning"
            )
            lines.append(_annotation(level, result.file, problem.line, title(result), problem.message))
    return "\n".join([*lines, report.totals, *map(printable, report.coverage_lines)])


def _add_case(suite: Element, file: str, name: str) -> Element:
    return SubElement(suite, "testcase", name=printable(name), classname=printable(file), time="0")


def _add_suite(root: Element, file: str, outcomes: list[Result | SourceError], report: Report) -> None:
    suite = SubElement(root, "testsuite", name=printable(file), package="gpu-warden", id=str(len(root)))
    SubElement(suite, "properties")
    warnings = []
    for each in outcomes:
        if isinstance(each, SourceError):
            case = _add_case(suite, file, f"{file}:{each.line or 1}")
            SubElement(case, "error", type="unreadable", message=printable(each))
            continue
        case = _add_case(suite, file, f"{title(each)} ({file}:{each.line})")
        shown = [one for one in each.problems if one.rule == UNCHECKED or one in report.shown(each)]
        lines = [printable(f"{file}:{problem.line}: {problem.message}") for problem in shown]
        if each.skipped:
            SubElement(case, "skipped", message=printable(each.skipped))
        elif report.fails(each):
            worst = next((one for one in each.notable if one.severity == Severity.DENY), each.notable[0])
            message = printable(f"{file}:{worst.line}: {worst.message}")
            SubElement(case, "failure", type=worst.rule, message=message).text = "\n".join(lines)
        else:
            warnings += lines
    SubElement(suite, "system-out").text = "\n".join(warnings)
    SubElement(suite, "system-err")
    for count, tag in (("tests", "."), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suite.attrib |= {
        "time": "0",
        "hostname": "localhost",
        "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}",
    }


def as_junit(report: Report) -> str:
    """A suite for each file and a case for each object, as Apache Ant's schema has them."""
    root = Element("testsuites")
    outcomes: list[Result | SourceError] = [*report.results, *report.errors]
    for file, its_own in groupby(sorted(outcomes, key=lambda each: each.file), key=lambda each: each.file):
        _add_suite(root, file, list(its_own), report)
    ElementTree.indent(root)
    # Pure ASCII reads as UTF-8, whatever the encoding of stdout.
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root).decode()

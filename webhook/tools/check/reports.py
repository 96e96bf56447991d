"""The output of `check` for people, and as JSON or YAML."""

import json
from collections import Counter
from dataclasses import dataclass

from webhook.analysis.fit.phrases import counted
from webhook.model.pod.finding import Severity
from webhook.model.pod.model import Json
from webhook.model.text import writing
from webhook.model.text.source import SourceError
from webhook.model.text.terminal import BOLD, CYAN, RED, YELLOW, columns, printable, styled, wrapped
from webhook.tools.check.checking import Problem, Result
from webhook.tools.check.coverage import Coverage
from webhook.tools.check.loading import PassedOver

_COLOURS = {Severity.DENY: RED, Severity.WARN: YELLOW, Severity.FIX: CYAN}
_MARGIN = " " * 8
# In a longer list, the objects with nothing to say would bury the others.
_MOST_LISTED = 20
_PARTLY = "partly checked"


@dataclass
class Report:
    results: list[Result]
    """Of the objects that hold a Pod spec or drew a finding."""
    errors: list[SourceError]
    passed_over: Counter[PassedOver]
    coverage: Coverage
    not_rendered: list[SourceError]
    fail_on_warning: bool
    verbose: bool

    def shown(self, result: Result) -> list[Problem]:
        return result.problems if self.verbose else result.notable

    def fails(self, result: Result) -> bool:
        return not result.verdict.allowed or (self.fail_on_warning and bool(result.notable))

    @property
    def totals(self) -> str:
        objects = {each.manifest: each for each in self.results}.values()  # one may be under several files
        outcomes = Counter(_outcome(each).removesuffix(" with changes") for each in objects)
        passed, denied = outcomes["admitted"], outcomes["denied"]
        others = {
            _PARTLY: outcomes[_PARTLY],
            "with warnings": sum(map(self.fails, objects)) - denied,
            "not checked": sum(bool(each.skipped) for each in objects),
            "unreadable": len(self.errors),
        }
        listed = [f"{count} {what}" for what, count in others.items() if count]
        return ", ".join([f"{passed} admitted, {denied} denied", *listed])

    @property
    def passed_over_line(self) -> str:
        kinds = [
            counted(self.passed_over[each], *each.value) for each in PassedOver if self.passed_over[each]
        ]
        return f"passed over {', '.join(kinds)}" if kinds else ""

    @property
    def coverage_lines(self) -> list[str]:
        return [*(f"not rendered: {each}" for each in self.not_rendered), *self.coverage.lines()]


def title(result: Result) -> str:
    manifest = result.manifest
    named = f"{manifest.kind} {manifest.name}".strip()
    return (
        f"{named} ({manifest.part})"
        if named and manifest.part not in ("", manifest.kind)
        else named or manifest.part
    )


def _outcome(result: Result) -> str:
    if result.skipped:
        return f"not checked, since {result.skipped}"
    if not result.verdict.allowed:
        return "denied"
    if result.manifest.fragments:
        return _PARTLY
    if not result.manifest.templates:
        return "no Pod spec"
    changed = any(each.severity == Severity.FIX for each in result.notable)
    return "admitted with changes" if changed else "admitted"


def _problem_lines(problem: Problem) -> list[str]:
    message = wrapped(problem.message, _MARGIN, _MARGIN).removeprefix(_MARGIN)
    excerpt = printable(_MARGIN + problem.excerpt)
    excerpt = excerpt if len(excerpt) <= columns() else excerpt[: columns() - 3] + "..."
    label = styled(f"{problem.severity:4}", _COLOURS[problem.severity])
    return [f"  {label}  {message}", *([] if problem.routine and problem.path else [excerpt])]


def as_text(report: Report) -> str:
    lines = []
    lists_all = report.verbose or len(report.results) <= _MOST_LISTED
    for result in report.results:
        if (problems := report.shown(result)) or (lists_all and result.manifest.templates):
            heading = wrapped(
                f"{result.file}:{result.line}: {title(result)}: {_outcome(result)}", rest="    "
            )
            lines.append(styled(heading, BOLD) if problems else heading)
            lines += [line for problem in problems for line in _problem_lines(problem)]
    summary = [report.totals, report.passed_over_line, *report.coverage_lines]
    return "\n".join([*lines, *(wrapped(line, rest="    ") for line in summary if line)])


def _data(report: Report) -> Json:
    results = [
        {
            "kind": result.manifest.kind,
            "name": result.manifest.name,
            "file": result.file,
            "allowed": result.verdict.allowed,
            **({"skipped": result.skipped} if result.skipped else {}),
            **({"partly": True} if result.manifest.fragments else {}),
            "findings": [
                {key: getattr(each, key) for key in ("rule", "severity", "path", "message", "line")}
                for each in result.problems
            ],
            "object": result.admitted,
        }
        for result in report.results
    ]
    others = {
        "errors": list(map(str, report.errors)),
        "notRendered": list(map(str, report.not_rendered)),
        "gpuFiles": report.coverage.files if any(report.coverage.files.values()) else {},
    }
    return {"results": results} | {key: value for key, value in others.items() if value}


def as_json(report: Report) -> str:
    return json.dumps(_data(report), indent=2)


def as_yaml(report: Report) -> str:
    return writing.as_yaml(_data(report)).rstrip("\n")

"""The output formats of `check`."""

import json
from urllib.parse import quote

import yaml

from webhook import __version__
from webhook.engine.catalog import RULES
from webhook.manifests.checking import Line, Result
from webhook.pod.finding import Severity
from webhook.pod.model import Json

_SARIF_LEVELS = {Severity.DENY: "error", Severity.WARN: "warning", Severity.FIX: "note"}


def _outcome(result: Result) -> str:
    if result.reviewed is None:
        return "no Pod spec"
    if not result.allowed:
        return "denied"
    return (
        "admitted with changes"
        if any(each.severity == Severity.FIX for each in result.findings)
        else "admitted"
    )


def text(results: list[Result], errors: list[str]) -> str:
    lines = []
    for result in results:
        if result.reviewed or result.findings:
            manifest = result.manifest
            place = f"{manifest.file}:{manifest.line_of(())}"
            lines.append(f"{place}: {manifest.kind} {manifest.name}: {_outcome(result)}")
            lines += [f"  {each.severity:4}  {each.message}" for each in result.findings]
    checked = [result for result in results if result.reviewed]
    denied = sum(not result.allowed for result in checked)
    unreadable = f", {len(errors)} unreadable" if errors else ""
    lines.append(f"{len(checked) - denied} admitted, {denied} denied{unreadable}")
    return "\n".join(lines)


def _report(results: list[Result], errors: list[str]) -> Json:
    report: Json = {
        "results": [
            {
                "kind": result.manifest.kind,
                "name": result.manifest.name,
                "file": result.manifest.file,
                "allowed": result.allowed,
                "findings": [
                    {key: getattr(each, key) for key in ("rule", "severity", "path", "message", "line")}
                    for each in result.findings
                ],
                "object": result.admitted,
            }
            for result in results
            if result.reviewed
        ]
    }
    return report | {"errors": errors} if errors else report


def as_json(results: list[Result], errors: list[str]) -> str:
    return json.dumps(_report(results, errors), indent=2)


class _Dumper(yaml.SafeDumper):
    """Also quotes what PyYAML takes for text and kubectl does not."""

    def represent_text(self, value: str) -> yaml.ScalarNode:
        doubtful = value.lower() in ("y", "n") or value.lstrip("+-.")[:1].isdigit()
        return self.represent_scalar("tag:yaml.org,2002:str", value, '"' if doubtful else None)


_Dumper.add_multi_representer(str, _Dumper.represent_text)  # enums too
_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(results: list[Result], errors: list[str]) -> str:
    return yaml.dump(_report(results, errors), Dumper=_Dumper, sort_keys=False).rstrip("\n")


def _sarif_result(result: Result, finding: Line) -> Json:
    place = {"artifactLocation": {"uri": quote(result.manifest.file)}, "region": {"startLine": finding.line}}
    return {
        "ruleId": finding.rule,
        "level": _SARIF_LEVELS[finding.severity],
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": place}],
    }


def sarif(results: list[Result], errors: list[str]) -> str:
    rules = [{"id": rule.id, "shortDescription": {"text": rule.summary}} for rule in RULES]
    notices = [{"level": "error", "message": {"text": error}} for error in errors]
    run = {
        "tool": {"driver": {"name": "gpu-warden", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notices}],
        "results": [
            _sarif_result(result, each) for result in results for each in result.findings if not each.silent
        ],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


FORMATS = {"text": text, "json": as_json, "yaml": as_yaml, "sarif": sarif}

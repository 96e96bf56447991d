"""Runs the engine over manifests, with the other objects among them as its facts."""

import os
from typing import NamedTuple

from webhook.engine.request import Request
from webhook.engine.review import admitted, review
from webhook.engine.verdict import Verdict
from webhook.errors import UserError
from webhook.fleet.snapshot import Fleet
from webhook.manifests.layout import checked_templates
from webhook.manifests.reader import Manifest, files_under, read_manifests, read_objects
from webhook.pod.finding import Severity
from webhook.pod.model import Json, dotted
from webhook.policy.modes import Mode
from webhook.policy.settings import Policy
from webhook.rules.rule import Facts, Need

_READABLE = ("ConfigMap", "ResourceClaim", "ResourceClaimTemplate")


class Line(NamedTuple):
    """A finding, or a remark on the file itself."""

    rule: str
    severity: Severity
    path: str
    message: str
    line: int
    silent: bool = False


class Result:
    def __init__(self, manifest: Manifest, reviewed: tuple[Request, Verdict] | None) -> None:
        self.manifest = manifest
        self.reviewed = reviewed
        """None for an object that holds no Pod spec."""
        self.allowed = reviewed is None or reviewed[1].allowed
        self.findings = [
            Line(
                each.rule,
                Severity.WARN,
                "",
                f"[{each.rule}] line {each.line}: {each.cause}; {each.fix}",
                each.line,
            )
            for each in manifest.remarks
        ] + [
            Line(
                each.rule,
                each.severity,
                dotted(each.path),
                each.message,
                manifest.line_of(each.path),
                each.silent,
            )
            for each in (reviewed[1].findings if reviewed else ())
        ]

    @property
    def admitted(self) -> Json:
        return admitted(*self.reviewed) if self.reviewed else self.manifest.raw


def _read_all(paths: list[str], errors: list[str]) -> list[Manifest]:
    manifests = []
    for path in paths:
        is_folder = os.path.isdir(path)
        for file in files_under(path) if is_folder else [path]:
            try:
                manifests += read_manifests(file, only_if_kubernetes=is_folder)
            except UserError as error:
                errors.append(str(error))
    return manifests


def _namespace(manifest: Manifest, default: str) -> str:
    return str(manifest.metadata.get("namespace") or default)


def _facts(manifests: list[Manifest], nodes_file: str | None, namespace: str) -> Facts:
    objects: dict[Need, Json | None] = {
        (each.kind, _namespace(each, namespace), each.name): each.raw
        for each in manifests
        if each.kind in _READABLE
    }
    if nodes_file is None:
        return Facts(None, objects)
    cluster = read_objects(nodes_file)
    if not any(each["kind"] == "Node" for each in cluster):
        raise UserError(f"{nodes_file}: it holds no Node; save one with `kubectl get nodes -o yaml`")
    classes = [each.raw for each in manifests if each.kind == "DeviceClass"]
    return Facts(Fleet.from_objects(cluster + classes), objects)


def check(
    paths: list[str], policy: Policy, mode: Mode, nodes_file: str | None, namespace: str
) -> tuple[list[Result], list[str]]:
    """A result for each object, and an error for each file or object that could not be read."""
    errors: list[str] = []
    manifests = _read_all(paths, errors)
    facts = _facts(manifests, nodes_file, namespace)
    results = []
    for manifest in manifests:
        try:
            holds_pods = checked_templates(manifest)
        except UserError as error:
            errors.append(str(error))
            continue
        request = Request.creating(manifest.raw, _namespace(manifest, namespace))
        results.append(
            Result(manifest, (request, review(request, policy, facts, mode)) if holds_pods else None)
        )
    return results, errors

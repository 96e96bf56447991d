"""Groups the findings' suggestions into changes that are safe to write by themselves."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import CONTAINER_LISTS, Json
from webhook.model.pod.unvalidated import objects, walk
from webhook.model.text.documents import Document
from webhook.tools.check.checking import Result
from webhook.tools.check.reader import Manifest

_INDICES, _DASH = "gpu-indices", "typographic-dash"
# Indices count the cards that the other two let a container see. Changing only one side breaks the Pod.
_TOGETHER = ("privileged", "visible-devices", _INDICES)


@dataclass(eq=False)
class Proposal:
    """Written whole or not at all."""

    rules: list[str] = field(default_factory=list)
    edits: dict[Document, list[Edit]] = field(default_factory=dict)

    def add(self, manifest: Manifest, edits: list[Edit]) -> None:
        for edit in (edit._replace(path=manifest.at + edit.path) for edit in edits):
            if edit not in (known := self.edits.setdefault(manifest.document, [])):
                known.append(edit)


@dataclass(eq=False)
class _Repairs:
    """One container's findings of the rules that go together."""

    result: Result
    findings: list[Finding]

    def config_texts(self) -> dict[Manifest, dict[str, str]]:
        texts: dict[Manifest, dict[str, str]] = defaultdict(dict)
        for finding in self.findings:
            for (name, key), text in (finding.config_texts or {}).items():
                if config_map := self.result.config_map(name):
                    texts[config_map][key] = text
        return texts


def _config_maps_in(node: Any) -> Iterator[str]:
    for path, value in walk(node):
        if path[-1] in ("configMap", "configMapRef", "configMapKeyRef") and isinstance(value, dict):
            yield str(value.get("name"))


def _readers(results: list[Result]) -> dict[Manifest, int]:
    """How many containers read each ConfigMap. An object with no Pod spec that names one counts as one."""
    readers: dict[Manifest, int] = defaultdict(int)
    for result in results:
        users: list[Any] = [] if result.manifest.templates else [result.manifest.raw]
        for template in result.manifest.templates:
            spec: Json = template.raw["spec"]
            for container in (each for key, _ in CONTAINER_LISTS for each in objects(spec.get(key))):
                mounted = {mount.get("name") for mount in objects(container.get("volumeMounts"))}
                users.append(
                    [container, *(v for v in objects(spec.get("volumes")) if v.get("name") in mounted)]
                )
        for user in users:
            for config_map in filter(None, map(result.config_map, set(_config_maps_in(user)))):
                readers[config_map] += 1
    return readers


def _overlaps(finding: Finding, others: list[Finding]) -> bool:
    paths = [edit.path for other in others for edit in other.suggestion if edit.action != Action.APPEND]
    is_same_fault = finding.severity == Severity.DENY and any(other.path == finding.path for other in others)
    return is_same_fault or any(
        edit.path[: len(path)] == path for edit in finding.suggestion for path in paths
    )


def _are_certain(together: list[Finding], findings: list[Finding]) -> bool:
    """While privileged stays, or the count is in dispute, the indices that it has may be the right ones."""
    container = findings[0].container
    stays_privileged = (
        container and container.privileged and all(each.rule != "privileged" for each in together)
    )
    is_denied = any(each.severity == Severity.DENY for each in findings)
    return not (stays_privileged or is_denied) and all(
        each.suggestion or each.config_texts for each in together
    )


def _of_container(result: Result, findings: list[Finding]) -> Iterator[Proposal | _Repairs]:
    denials = [finding for finding in findings if finding.severity == Severity.DENY]
    container = findings[0].container
    # These may change its grant, or uncover an index, so the rest waits for the next pass.
    first = [each for each in findings if each.suggestion and (each in denials or each.rule == _DASH)]
    if first:
        findings = first
    elif denials and container and not container.grant:
        return
    together = [each for each in findings if each.rule in _TOGETHER and each.severity == Severity.FIX]
    if all(each.rule != _INDICES for each in together):
        together = []
    taken = list(together) if together and _are_certain(together, findings) else []
    if taken:
        yield _Repairs(result, together)
    for finding in findings:
        # A second edit of one value would be made on its old text, so it waits too.
        if finding.suggestion and finding not in together and not _overlaps(finding, taken):
            taken.append(finding)
            proposal = Proposal([finding.rule])
            proposal.add(result.manifest, list(finding.suggestion))
            yield proposal


def _joined(repairs: list[_Repairs]) -> Proposal:
    proposal = Proposal()
    for each in repairs:
        for finding in each.findings:
            proposal.rules.append(finding.rule)
            proposal.add(each.result.manifest, list(finding.suggestion))
        for config_map, texts in each.config_texts().items():
            proposal.add(config_map, [Edit(Action.SET, ("data", key), text) for key, text in texts.items()])
    return proposal


def _agreed(repairs: list[_Repairs], results: list[Result]) -> Iterator[Proposal]:
    """A ConfigMap is rewritten only if every container that reads it wants the same text."""
    wanted_by: dict[Manifest, list[_Repairs]] = defaultdict(list)
    for each in repairs:
        for config_map in each.config_texts():
            wanted_by[config_map].append(each)
    readers = _readers(results) if wanted_by else {}
    seen: set[_Repairs] = set()
    for first in repairs:
        if first in seen:
            continue
        seen.add(first)
        group, agree = [first], True
        for member in group:  # grows with those that share a ConfigMap
            for config_map, texts in member.config_texts().items():
                if sharing := wanted_by.pop(config_map, None):
                    agree &= len(sharing) == readers[config_map]
                    agree &= all(other.config_texts()[config_map] == texts for other in sharing)
                    group += [other for other in sharing if other not in seen]
                    seen.update(sharing)
        if agree:
            yield _joined(group)


def proposals(results: list[Result]) -> Iterator[Proposal]:
    repairs = []
    for result in results:
        by_container: dict[int, list[Finding]] = defaultdict(list)
        for finding in (each for each in result.verdict.findings if not each.routine):
            by_container[id(finding.container)].append(finding)
        for findings in by_container.values():
            for each in _of_container(result, findings):
                if isinstance(each, _Repairs):
                    repairs.append(each)
                else:
                    yield each
    yield from _agreed(repairs, results)

"""The Kubernetes objects in a YAML or JSON document."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.templates import Template
from webhook.model.pod.unvalidated import mapping
from webhook.model.text.documents import Document, Remark, parse
from webhook.model.text.source import IncompleteError, Source, SourceError, read
from webhook.tools.check.fragments.fragment import Fragment


@dataclass(eq=False)
class Manifest:
    """One object, or the fragments of something that is none, and where it stands."""

    document: Document
    at: FieldPath
    raw: Json
    remarks: list[Remark] = field(default_factory=list)
    templates: list[Template] = field(default_factory=list)
    fragments: list[Fragment] = field(default_factory=list)
    part: str = ""
    """What it is in place of an object, such as "values". Its `raw` is then empty."""
    has_gpu_pod: bool = False
    target: str = ""
    """The namespace that a release is deployed to, where it names one."""

    def __post_init__(self) -> None:
        self.identify(self.raw)

    def identify(self, raw: Json) -> None:
        metadata = mapping(raw, "metadata")
        self.kind = str(raw.get("kind", ""))
        self.name = str(metadata.get("name") or metadata.get("generateName") or "")
        self.namespace = str(metadata.get("namespace") or "")

    @property
    def source(self) -> Source:
        return self.document.source

    def line_of(self, path: FieldPath) -> int:
        return self.document.line_of(self.at + path)

    def error(
        self, path: FieldPath, cause: str, fix: str, kind: type[SourceError] = SourceError
    ) -> SourceError:
        line = self.line_of(path)
        return self.source.diagnosed([line, line + 1], cause, fix, kind)


def _manifests(document: Document, at: FieldPath, value: Any, inherited: Json) -> Iterator[Manifest]:
    if isinstance(value, list) and not at:
        for index, item in enumerate(value):
            yield from _manifests(document, (index,), item, {})
        return
    line = document.line_of(at)
    if not isinstance(value, dict):
        raise document.source.diagnosed(
            [line], "this is not a Kubernetes object", "write apiVersion and kind"
        )
    raw = value | {key: implied for key, implied in inherited.items() if key not in value}
    for key, error in (("apiVersion", IncompleteError), ("kind", SourceError)):
        if not raw.get(key) or not isinstance(raw[key], str):
            fix = "add it at the top level, and check the spelling and the indentation"
            raise document.source.diagnosed([line, line + 1], f"this object has no {key}", fix, error)
    if raw["kind"].endswith("List") and isinstance(raw.get("items"), list):
        # The items of a PodList, as the API serves it, have no kind of their own.
        implied = {"apiVersion": raw["apiVersion"], "kind": raw["kind"].removesuffix("List")}
        for index, item in enumerate(raw["items"]):
            yield from _manifests(document, (*at, "items", index), item, implied)
    else:
        yield Manifest(document, at, raw)


def manifests_in(document: Document) -> list[Manifest]:
    found = list(_manifests(document, (), document.value, {}))
    starts = [manifest.line_of(()) for manifest in found]
    for remark in document.remarks if found else ():
        found[max(bisect_right(starts, remark.line) - 1, 0)].remarks.append(remark)
    return found


def read_manifests(path: str) -> list[Manifest]:
    return [manifest for document in parse(read(path)) for manifest in manifests_in(document)]

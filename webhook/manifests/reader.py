"""The Kubernetes objects in files, folders and stdin."""

import os
from collections.abc import Iterator
from typing import Any

from webhook.errors import UserError
from webhook.pod.model import FieldPath, Json
from webhook.reading.documents import Document, Remark, parse
from webhook.reading.source import read

_SUFFIXES = (".yaml", ".yml", ".json")


class Manifest:
    """One object, and where it stands."""

    def __init__(self, document: Document, at: FieldPath, raw: Json, remarks: list[Remark]) -> None:
        self.document = document
        self.at = at
        self.raw = raw
        self.remarks = remarks
        self.kind: str = raw["kind"]
        metadata = raw.get("metadata")
        self.metadata: Json = metadata if isinstance(metadata, dict) else {}
        self.name = str(self.metadata.get("name") or self.metadata.get("generateName") or "")
        self.file = document.source.name

    def line_of(self, path: FieldPath) -> int:
        return self.document.line_of(self.at + path)

    def error(self, path: FieldPath, cause: str, fix: str) -> UserError:
        line = self.line_of(path)
        return self.document.source.diagnosed([line, line + 1], cause, fix)


def files_under(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: {error.strerror}; check its permissions")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (name for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith("._"))
        found += [os.path.join(parent, name) for name in sorted(wanted)]
    if not found:
        raise UserError(f"{folder}: it holds no {', '.join(_SUFFIXES)} file; name the files themselves")
    return found


def _looks_meant_for_kubernetes(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and "apiVersion" in item and "kind" in item for item in value)
    return isinstance(value, dict) and any(str(key).strip().lower() in ("kind", "spec") for key in value)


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
    for key, implied in inherited.items():
        value.setdefault(key, implied)
    for key in ("apiVersion", "kind"):
        if not value.get(key) or not isinstance(value[key], str):
            fix = "add it at the top level, and check the spelling and the indentation"
            raise document.source.diagnosed([line, line + 1], f"this object has no {key}", fix)
    if value["kind"].endswith("List") and isinstance(value.get("items"), list):
        # The items of a PodList, as the API serves it, have no kind of their own.
        implied = {"apiVersion": value["apiVersion"], "kind": value["kind"].removesuffix("List")}
        for index, item in enumerate(value["items"]):
            yield from _manifests(document, (*at, "items", index), item, implied)
    else:
        yield Manifest(document, at, value, [])


def read_manifests(path: str, *, only_if_kubernetes: bool = False) -> list[Manifest]:
    """`only_if_kubernetes` passes over other YAML, such as the values.yaml in a folder."""
    manifests: list[Manifest] = []
    for document in parse(read(path)):
        if only_if_kubernetes and not _looks_meant_for_kubernetes(document.value):
            continue
        found = list(_manifests(document, (), document.value, {}))
        for remark in document.remarks if found else ():
            above = [each for each in found if each.line_of(()) <= remark.line]
            (above or found)[-1].remarks.append(remark)
        manifests += found
    return manifests


def read_objects(path: str) -> list[Json]:
    return [manifest.raw for manifest in read_manifests(path)]

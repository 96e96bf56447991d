"""Reads one file, and tells a broken manifest from a file that was never meant for kubectl as it is."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from webhook.model.gpu import names
from webhook.model.pod.templates import BUILT_IN
from webhook.model.pod.unvalidated import mapping
from webhook.model.text.documents import Document, Remark, parse
from webhook.model.text.source import IncompleteError, Source, SourceError, UnrenderedError
from webhook.tools.check import layout
from webhook.tools.check.reader import Manifest, manifests_in

SUFFIXES = (".yaml", ".yml", ".json")
_POD_KINDS = [kind for _, kind in BUILT_IN]
_KEY = r"""(?im)(?:^[^\S\n]*+|[{,]\s*+)["'\u201c]?%s["'\u201d]?\s*:"""
_POD_KIND = rf"(?m)^\W{{0,2}}kind:\s*(?:{'|'.join(_POD_KINDS)})\b"
_REQUEST = r"""(?m)^[^#\n]*?(?<![\w./-])([\w.-]+/[\w.-]+)["']?:"""
_DEFINITION = "\nkind: CustomResourceDefinition\n"


class FileOrigin(Enum):
    ALONE = auto()
    """The only file named, or a pipe: whatever is wrong with it is an error."""
    LISTED = auto()
    """Named among others."""
    FOUND = auto()
    """In a folder."""


class PassedOver(Enum):
    """Why a file was not checked, in the singular and the plural."""

    CHART_TEMPLATE = "chart template", "chart templates"
    KUSTOMIZE = "kustomize file", "kustomize files"
    TEMPLATE = "other template or patch", "other templates or patches"
    OTHER = "file that is no manifest", "files that are no manifests"


@dataclass(eq=False)
class ManifestFile:
    source: Source
    origin: FileOrigin
    folder: str
    """The objects of one folder, chart or kustomization belong together."""
    manifests: list[Manifest] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    passed_over: PassedOver | None = None


def _is_meant_for_kubectl(value: Any, beside_objects: bool) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and "apiVersion" in item and "kind" in item for item in value)
    # A tokenizer's vocabulary has these keys too, with numbers for values.
    keys = {key.strip().lower() for key, each in mapping(value).items() if not isinstance(each, int)}
    if beside_objects or ("kind" in keys and mapping(value).get("kind") in _POD_KINDS):
        return bool(keys & {"kind", "spec"})
    return {"apiversion", "kind"} <= keys or ("metadata" in keys and bool(keys & {"apiversion", "kind"}))


def _meant_for_kubectl(documents: list[Document]) -> list[Document]:
    has_objects = any(_is_meant_for_kubectl(each.value, beside_objects=False) for each in documents)
    return [each for each in documents if _is_meant_for_kubectl(each.value, has_objects)]


def _looks_like_a_manifest(source: Source) -> bool:
    """For a text that does not parse."""
    text = source.text
    has_keys = re.search(_POD_KIND, text) or all(
        re.search(_KEY % key, text) for key in ("kind", "apiVersion")
    )
    return bool(has_keys) and source.name.lower().endswith(SUFFIXES)


def _is_garbled(source: Source) -> bool:
    """With no-break spaces after its colons, a manifest may parse as one long text."""
    return _looks_like_a_manifest(source) and re.search(r"(?m)^apiVersion:[^ \t\n]", source.text) is not None


def _without_definitions(source: Source) -> Source:
    """Blanks each CustomResourceDefinition: they hold no Pod, and most of an operator's YAML."""
    documents = re.split(r"(\n---(?!\S))", source.text)
    for index, text in enumerate(documents):
        if _DEFINITION in text and f"\n{text}".count("\nkind:") == 1:
            documents[index] = ("\n" * text.count("\n")).rjust(len(text))
    return replace(source, text="".join(documents))


def _read(file: ManifestFile) -> None:
    source, is_alone = file.source, file.origin is FileOrigin.ALONE
    documents = parse(source)
    if not is_alone and not _is_garbled(source):
        documents = _meant_for_kubectl(documents)
    for document in documents:
        try:
            found = manifests_in(document)
        except SourceError as error:
            file.errors.append(error)
            continue
        for manifest in found:
            try:
                layout.inspect(manifest)
                file.manifests.append(manifest)
            except SourceError as error:
                file.errors.append(error)


def _is_by_design(error: SourceError) -> bool:
    """A template is unfinished on purpose, and so is a patch or a Spark pod template that is so named."""
    path = Path(error.file)
    is_named_so = re.search("patch|template", f"{path.parent.name}/{path.name}".lower())
    return isinstance(error, UnrenderedError) or bool(is_named_so and isinstance(error, IncompleteError))


def _unchecked(file: ManifestFile) -> list[Manifest]:
    """Stands for what could not be read of a template, if that asks for a GPU."""
    text = file.source.text
    read = {manifest.document.start: manifest.document.end for manifest in file.manifests}
    for start, end in zip([0, *read.values()], [*read, len(text)], strict=True):
        for match in re.compile(_REQUEST).finditer(text, start, end):
            if names.lookup(match[1]) or names.near_miss(match[1]):
                line = text.count("\n", 0, match.start()) + 1
                cause = f"this template asks for {match[1]}, and was not checked"
                remark = Remark(
                    layout.UNCHECKED, line, cause, "fill it in, and pipe it to `gpu-warden check -`"
                )
                return [Manifest(Document(file.source, line, start), (), {}, [remark])]
    return []


def load(source: Source, origin: FileOrigin, folder: str | None = None) -> ManifestFile:
    is_alone = origin is FileOrigin.ALONE
    has_definitions = not is_alone and _DEFINITION in source.text
    source = _without_definitions(source) if has_definitions else source
    file = ManifestFile(source, origin, folder or str(Path(source.name).parent))
    try:
        # Large JSON data is common in repositories, and slow to parse.
        if is_alone or any(word in source.text.lower() for word in ("kind", "apiversion")):
            _read(file)
    except SourceError as error:
        file.errors += [error] if is_alone or _looks_like_a_manifest(source) else []
    if is_alone:
        return file
    if unfinished := [error for error in file.errors if _is_by_design(error)]:
        file.errors = [error for error in file.errors if error not in unfinished]
        file.passed_over = PassedOver.TEMPLATE
        file.manifests += _unchecked(file)
    elif not (file.manifests or file.errors or has_definitions):
        file.passed_over = PassedOver.OTHER
    return file

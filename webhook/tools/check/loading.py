"""Reads one file, and tells a broken manifest from a file that was never meant for kubectl as it is."""

import os
import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from webhook.model.pod.kinds import group_of
from webhook.model.pod.templates import BUILT_IN
from webhook.model.pod.unvalidated import mapping, walk
from webhook.model.text.documents import Document, parse
from webhook.model.text.source import IncompleteError, Source, SourceError, UnrenderedError
from webhook.tools.check import layout
from webhook.tools.check.fragments import parts
from webhook.tools.check.fragments.search import mentions_gpu
from webhook.tools.check.reader import Manifest, manifests_in
from webhook.tools.check.tracing import Values

SUFFIXES = (".yaml", ".yml", ".json")
_POD_KINDS = [kind for _, kind in BUILT_IN]
_KEY = r"""(?im)(?:^[^\S\n]*+|[{,]\s*+)["'\u201c]?%s["'\u201d]?\s*:"""
_POD_KIND = rf"(?m)^\W{{0,2}}kind:\s*(?:{'|'.join(_POD_KINDS)})\b"
_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder")
_TEMPLATE_NAME = r"[._-](tftpl|tpl|tmpl|gotmpl|j2|jinja2?)\.\w+$"
_DEPLOYERS = (".toolkit.fluxcd.io", "helm.fluxcd.io", "helm.cattle.io", "kustomize.config.k8s.io")
_OBJECT_KEYS = {"spec", "data", "stringdata", "rules", "subjects", "items"}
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


class Role(NamedTuple):
    """What a chart or a kustomization makes of a file."""

    packaged: PassedOver | None = None
    namespace: str = ""
    is_base: bool = False
    """An overlay may add to its objects."""


_NO_ROLE = Role()


@dataclass(eq=False)
class ManifestFile:
    source: Source
    origin: FileOrigin
    folder: str
    """The objects of one folder, chart or kustomization belong together."""
    manifests: list[Manifest] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    role: Role = _NO_ROLE
    unfinished: list[SourceError] = field(default_factory=list)
    """What would be errors, were it no template or patch."""
    has_objects: bool = False
    """Even if none of them is among its manifests."""
    values: Values | None = None
    """What it was rendered with."""

    @property
    def passed_over(self) -> PassedOver | None:
        if self.origin is FileOrigin.ALONE or any(each.part for each in self.manifests):
            return None
        if self.role.packaged or self.unfinished:
            return self.role.packaged or PassedOver.TEMPLATE
        return None if self.manifests or self.errors or self.has_objects else PassedOver.OTHER


def is_named_as_values(name: str) -> bool:
    path = Path(name.lower())
    return "values" in path.name or "values" in path.parent.name or path.parent.name == "ci"


def _is_meant_for_kubectl(value: Any, beside_objects: bool) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and "apiVersion" in item and "kind" in item for item in value)
    # A tokenizer's vocabulary has these keys too, with numbers for values.
    keys = {key.strip().lower() for key, each in mapping(value).items() if not isinstance(each, int)}
    if beside_objects or ("kind" in keys and mapping(value).get("kind") in _POD_KINDS):
        return bool(keys & {"kind", "spec"})
    if "kind" in keys and "apiVersion" not in mapping(value) and not keys & _OBJECT_KEYS:
        return False  # some tools' settings borrow an object's first lines
    return {"apiversion", "kind"} <= keys or ("metadata" in keys and bool(keys & {"apiversion", "kind"}))


def _meant_for_kubectl(documents: list[Document]) -> list[Document]:
    has_objects = any(_is_meant_for_kubectl(each.value, beside_objects=False) for each in documents)
    return [each for each in documents if _is_meant_for_kubectl(each.value, has_objects)]


def _looks_like_a_manifest(source: Source) -> bool:
    """For a text that does not parse."""
    written = source.text
    has_keys = re.search(_POD_KIND, written) or all(
        re.search(_KEY % key, written) for key in ("kind", "apiVersion")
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


def _is_patch(document: Document) -> bool:
    """Only a strategic merge patch has these keys. Values may hold one, but have no kind."""
    written = document.source.text[document.start : document.end]
    is_possible = "kind" in mapping(document.value) and any(each in written for each in _DIRECTIVES)
    return is_possible and any(str(path[-1]).startswith(_DIRECTIVES) for path, _ in walk(document.value))


def _holds_only_parts(manifest: Manifest) -> bool:
    """What looks like a Pod spec in these is a chart's values or a patch."""
    group = group_of(manifest.raw)
    return group.endswith(_DEPLOYERS) or (group == "argoproj.io" and manifest.kind.startswith("Application"))


def _is_by_design(error: SourceError) -> bool:
    """A template is unfinished on purpose, and so is a patch or a Spark pod template that is so named."""
    path = Path(error.file)
    is_named_so = re.search("patch|template", f"{path.parent.name}/{path.name}".lower())
    is_template = isinstance(error, UnrenderedError) or re.search(_TEMPLATE_NAME, path.name.lower())
    return bool(is_template or (is_named_so and isinstance(error, IncompleteError)))


def _part(file: ManifestFile, document: Document) -> list[Manifest]:
    if file.role.packaged or isinstance(document.value, list) or _is_patch(document):
        return parts.of_document(document, parts.PATCH)
    # In any other program's settings, `gpus: 2` asks Kubernetes for nothing.
    return parts.of_document(document, parts.VALUES, has_own_words=is_named_as_values(file.source.name))


def _of_release(release: Manifest) -> list[Manifest]:
    found, spec = parts.of_document(release.document, release.kind), mapping(release.raw, "spec")
    for each in found:
        each.target = str(spec.get("targetNamespace") or mapping(spec, "destination").get("namespace") or "")
    return found


def _add_objects(file: ManifestFile, document: Document) -> None:
    errors = []
    try:
        found = manifests_in(document)
    except SourceError as error:
        found, errors = [], [error]
    whole = []
    for manifest in found:
        try:
            if _holds_only_parts(manifest) and not manifest.at:
                file.manifests += _of_release(manifest)
                file.has_objects = True
            else:
                layout.inspect(manifest)
                whole += parts.of_object(manifest)
        except SourceError as error:
            errors.append(error)
    file.manifests += whole
    unfinished = [error for error in errors if file.origin is not FileOrigin.ALONE and _is_by_design(error)]
    file.errors += [error for error in errors if error not in unfinished]
    file.unfinished += unfinished
    if unfinished and not whole:
        file.manifests += parts.of_document(document, parts.TEMPLATE)


def _read(file: ManifestFile) -> None:
    source, is_alone = file.source, file.origin is FileOrigin.ALONE
    documents = parse(source)
    meant = set(documents if _is_garbled(source) else _meant_for_kubectl(documents))
    as_parts = {
        each: _part(file, each)
        for each in documents
        if file.role.packaged or each not in meant or _is_patch(each)
    }
    if is_alone:
        # Nothing in it is passed over, and a Pod that has lost its first lines is no values file.
        as_parts = {
            each: found
            for each, found in as_parts.items()
            if found and (file.role.packaged or _is_patch(each) or "spec" not in mapping(each.value))
        }
    for document in documents:
        file.manifests += as_parts.get(document, [])
        if document not in as_parts:
            _add_objects(file, document)


def _may_matter(file: ManifestFile) -> bool:
    """Large JSON data and most values files need not be parsed, which is slow."""
    text = file.source.text
    if not file.role.packaged and any(word in text.lower() for word in ("kind", "apiversion")):
        return True
    is_json = file.source.name.lower().endswith(".json")
    return mentions_gpu(text) and (not is_json or re.search(r'["/](limits|requests)["/]', text) is not None)


def _fill(file: ManifestFile) -> None:
    source, is_alone = file.source, file.origin is FileOrigin.ALONE
    if file.role.packaged is PassedOver.CHART_TEMPLATE:
        file.manifests = parts.of_template(source, parts.TEMPLATE)
        return
    try:
        if is_alone or _may_matter(file):
            _read(file)
    except SourceError as error:
        is_manifest = not file.role.packaged and _looks_like_a_manifest(source)
        if is_alone or (is_manifest and not _is_by_design(error)):
            file.errors.append(error)
        elif source.name.lower().endswith(SUFFIXES):
            file.unfinished += [error] if is_manifest else []
            file.manifests = parts.of_template(source, parts.TEMPLATE)


def load(
    source: Source, origin: FileOrigin, role: Role = _NO_ROLE, folder: str | None = None
) -> ManifestFile:
    has_definitions = origin is not FileOrigin.ALONE and _DEFINITION in source.text
    source = _without_definitions(source) if has_definitions else source
    file = ManifestFile(source, origin, folder or os.path.dirname(os.path.abspath(source.name)), role=role)
    file.has_objects = has_definitions
    _fill(file)
    for manifest in file.manifests:
        manifest.namespace = manifest.target or role.namespace or manifest.namespace
    return file

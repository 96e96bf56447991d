"""Gives manifests their fragments, and makes manifests of the documents and templates that are no objects."""

import re
from collections.abc import Iterator

from webhook.admission.rules.resources.custom_resources import asked_outside
from webhook.model.pod import templates
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import CONTAINER_LISTS, FieldPath, dotted
from webhook.model.pod.unvalidated import dig, mapping, sequence
from webhook.model.text.documents import Document, Remark, plain_value
from webhook.model.text.embedded import embedded
from webhook.model.text.source import Source
from webhook.tools.check.fragments.fragment import is_gpu_name
from webhook.tools.check.fragments.search import Found, mentions_gpu, search
from webhook.tools.check.reader import Manifest

UNCHECKED = "unchecked"
VALUES, PATCH, TEMPLATE = "values", "patch", "template"
_DEEPEST_TEXT = 3
_AMOUNT = re.compile(r"""(?<![\w./-])([\w.-]+/[\w.-]+)["']?:\s*["']?([^\s"',}]*)""")
_SIDE = re.compile(r"(?i)(limits|requests)\W*(&\S+\s*)?$|\b(limits|requests)\W*:\s*\{")


def _note(manifest: Manifest, path: FieldPath, cause: str) -> None:
    fix = "check what is rendered or made from it"
    manifest.remarks.append(Remark(UNCHECKED, manifest.line_of(path), f"{dotted(path)} {cause}", fix))


def _take(manifest: Manifest, found: Found, own_words: list[FieldPath]) -> None:
    manifest.fragments = found.fragments
    for fragment in found.fragments:
        _note(manifest, fragment.asks[0], "is in a part of a container, so it was only partly checked")
    for path in () if found.fragments else own_words:
        _note(manifest, path, "is in no Pod spec that gpu-warden can find, so it was not checked")


def _in_texts(manifest: Manifest, found: Found, depth: int) -> Iterator[Manifest]:
    for path in found.texts if depth < _DEEPEST_TEXT and manifest.kind != "Secret" else ():
        for document in embedded(manifest.document, manifest.at + path):
            document.is_editable &= manifest.kind != "ConfigMap"  # it is data
            for inner in of_document(document, manifest.part or manifest.kind, depth=depth + 1):
                inner.kind, inner.name, inner.namespace = manifest.kind, manifest.name, manifest.namespace
                yield inner


def of_document(
    document: Document, part: str, *, has_own_words: bool = True, depth: int = 0
) -> list[Manifest]:
    """For values or a patch. Nothing, unless it asks for a GPU."""
    if not mentions_gpu(document.source.text[document.start : document.end or None]):
        return []
    manifest = Manifest(document, (), {}, part=part)
    manifest.identify(mapping(document.value))
    found = search(document.value, group_of(mapping(document.value)))
    _take(manifest, found, found.own_words[:1] if has_own_words else [])
    # The rest of such a file is its chart's business.
    lines = {manifest.line_of(ask) for fragment in found.fragments for ask in fragment.asks}
    manifest.remarks += [remark for remark in document.remarks if remark.line in lines]
    return [*([manifest] if manifest.remarks else []), *_in_texts(manifest, found, depth)]


def _resources_of_pods(manifest: Manifest) -> Iterator[FieldPath]:
    for template in manifest.templates:
        yield template.locate(("spec", "resources"))
        for key, _ in CONTAINER_LISTS:
            for index in range(len(sequence(dig(template.raw, ("spec", key))))):
                yield template.locate(("spec", key, index, "resources"))


def of_object(manifest: Manifest) -> list[Manifest]:
    """The object with the fragments beside its Pod specs, and those in its strings."""
    document, group = manifest.document, group_of(manifest.raw)
    # The items of a List share one text, which is too long to read for each.
    if not (manifest.at or mentions_gpu(document.source.text[document.start : document.end])):
        return [manifest]
    found, whole = search(manifest.raw, group), set(_resources_of_pods(manifest))
    manifest.has_gpu_pod = any(each.at in whole for each in found.fragments)
    if (group, manifest.kind) in templates.BUILT_IN:
        return [manifest]
    found.fragments = [each for each in found.fragments if each.at not in whole]
    asked = [] if found.fragments else [ask.path for ask in asked_outside(manifest.raw, group, manifest.kind)]
    _take(manifest, found, asked or ([] if manifest.templates or not group else found.own_words[:1]))
    return [manifest, *_in_texts(manifest, found, 0)]


def _amount_lines(source: Source) -> Iterator[tuple[int, str, str]]:
    """The line, name and amount of each GPU under limits or requests, going by indentation alone."""
    parents: list[tuple[int, str]] = []
    for number, line in enumerate(source.text.split("\n"), 1):
        code = line[:1000].partition("#")[0].rstrip()
        if not code or code.lstrip().startswith(("{{", "{%", "%{")):
            continue
        indent = len(code) - len(code.lstrip())
        while parents and parents[-1][0] >= indent:
            parents.pop()
        for match in _AMOUNT.finditer(code) if "/" in code else ():
            is_amount = _SIDE.search(code[: match.start()]) or (parents and _SIDE.search(parents[-1][1]))
            if is_amount and is_gpu_name(match[1]):
                yield number, match[1], match[2]
        parents.append((indent, code))


def of_template(source: Source, part: str) -> list[Manifest]:
    """For a text that is no YAML yet. Its lines may lie in different branches, so each is judged alone."""
    if not mentions_gpu(source.text):
        return []
    value: list[object] = []
    document = Document(source, 1, 0, value=value, is_editable=False)
    for line, name, amount in _amount_lines(source):
        amounts = {name: plain_value(amount) if amount else "?"}
        value.append({"limits": amounts})
        document.lines[id(amounts)] = {name: line}
    manifest = Manifest(document, (), {}, part=part)
    manifest.fragments = search(value).fragments
    for fragment in manifest.fragments:
        (ask,) = fragment.asks
        cause = f"this template asks for {ask[-1]}, and only that line was checked"
        manifest.remarks.append(
            Remark(UNCHECKED, manifest.line_of(ask), cause, "check what is rendered from it")
        )
    document.line = manifest.remarks[0].line if manifest.remarks else 1
    return [manifest] if manifest.fragments else []

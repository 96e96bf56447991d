"""Traces what was rendered back to the values that it came from."""

from os.path import commonprefix
from typing import NamedTuple

from webhook.model.pod.model import FieldPath
from webhook.model.pod.unvalidated import dig, mapping, text, walk
from webhook.model.text.documents import Document
from webhook.model.text.source import Source
from webhook.tools.check.reader import Manifest


class Place(NamedTuple):
    source: Source
    line: int


class Values:
    """The values of one rendering. Helm keeps no record, so a value is found by its text and its keys."""

    def __init__(self, documents: list[Document]) -> None:
        """The later ones outrank the earlier."""
        in_force = {
            path: (each, text(value))
            for each in documents
            for path, value in walk(each.value)
            if not isinstance(value, dict | list)
        }
        self._documents = documents
        self._by_text: dict[str, list[tuple[Document, FieldPath]]] = {}
        for path, (document, value) in in_force.items():
            for written in {value, *map(str, path[-1:])}:  # a variable's name may be a key
                self._by_text.setdefault(written, []).append((document, path))

    def origin(self, manifest: Manifest, path: FieldPath) -> Place | None:
        """None where the template itself has the value, or no value is like it."""
        source, value = manifest.source, dig(manifest.raw, path)
        if "name" in mapping(value) and path[-2:-1] == ("env",):
            path, value = (*path, "name"), value["name"]
        line = manifest.line_of(path)
        in_template = source.template.line(source.reported(line)) if source.template else ""
        if not text(value) or in_template.strip() == source.line(line).strip():
            return None
        names = f"{manifest.name} {source.name} {dig(manifest.raw, (*path[:-3], 'name'))}".lower()

        def likeness(candidate: tuple[Document, FieldPath]) -> tuple[int, ...]:
            document, keys = candidate
            dotted = ".".join(map(str, keys))
            shared = len(commonprefix([list(map(str, reversed(each))) for each in (keys, path)]))  # noqa: RUF071
            is_gpu_count = "gpu" in dotted.lower() and "gpu" in str(path[-1]).lower()
            signs = (f".Values.{dotted}" in in_template, shared + (keys[-1:] == (value,)), is_gpu_count)
            return *signs, sum(str(key).lower() in names for key in keys), self._documents.index(document)

        best = max(self._by_text.get(text(value), ()), key=likeness, default=None)
        return Place(best[0].source, best[0].line_of(best[1])) if best and any(likeness(best)[:3]) else None

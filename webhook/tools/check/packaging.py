"""Which files belong to a Helm chart or a kustomization, and so are no manifests by themselves."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, sequence
from webhook.model.text.documents import parse
from webhook.model.text.source import SourceError, read
from webhook.tools.check.finding_files import absolute, up_to_repository
from webhook.tools.check.fragments.search import mentions_gpu

CHART = "Chart.yaml"
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902", "replacements")
_PLUGINS = ("transformers", "generators", "configurations")
_RESOURCES = ("resources", "bases", "components")


def settings_in(file: Path) -> Json:
    """What a Chart.yaml or kustomization says. If it is broken, its own tool will say how."""
    try:
        return mapping(next((document.value for document in parse(read(str(file)))), None))
    except SourceError:
        return {}


def chart_of(file: Path) -> Path | None:
    """The chart that has this among its templates."""
    folders = (folder for folder in file.parents if folder.name == "templates")
    return next((folder.parent for folder in folders if os.path.isfile(folder.parent / CHART)), None)


def chart_above(file: Path) -> Path | None:
    """The nearest chart whose folder holds it."""
    return next((each for each in up_to_repository(file.parent) if os.path.isfile(each / CHART)), None)


def outermost(chart: Path) -> Path:
    """A subchart is rendered with the chart that holds it."""
    is_held = chart.parent.name == "charts" and os.path.isfile(chart.parent.parent / CHART)
    return outermost(chart.parent.parent) if is_held else chart


def _may_name_a_gpu(patch: Path) -> bool:
    try:
        return not os.path.isfile(patch) or mentions_gpu(read(str(patch)).text)
    except SourceError:
        return True


@dataclass(eq=False)
class Kustomization:
    file: Path
    fields: Json

    def _paths(self, keys: Iterable[str]) -> Iterator[Path]:
        entries: list[Any] = [entry for key in keys for entry in sequence(self.fields.get(key))]
        for entry in entries:
            if isinstance(path := mapping(entry).get("path", entry), str):
                yield absolute(self.file.parent / path)

    @property
    def patches(self) -> Iterator[Path]:
        return self._paths(_PATCHES + _PLUGINS)

    @property
    def resources(self) -> Iterator[Path]:
        return self._paths(_RESOURCES)

    @property
    def plugins(self) -> Iterator[Path]:
        return self._paths(_PLUGINS)

    @property
    def is_base(self) -> bool:
        """By its name, for its overlays may be kept elsewhere."""
        return not {"base", "bases"}.isdisjoint(self.file.parts[-3:-1])

    @property
    def may_add_a_gpu(self) -> bool:
        """By a component, or by a patch that names one or cannot be read."""
        entries = [entry for key in _PATCHES for entry in sequence(self.fields.get(key))]
        inline = [each if isinstance(each, str) else mapping(each).get("patch") for each in entries]
        in_files = map(_may_name_a_gpu, self._paths(_PATCHES))
        return bool(self.fields.get("components")) or mentions_gpu(str(inline)) or any(in_files)


class Kustomizations:
    """Reads each folder's kustomization once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, Kustomization | None] = {}

    def of(self, folder: Path) -> Kustomization | None:
        if folder not in self._by_folder:
            names = KUSTOMIZATIONS if os.path.isdir(folder) else ()
            file = next((folder / name for name in names if os.path.isfile(folder / name)), None)
            self._by_folder[folder] = Kustomization(file, settings_in(file)) if file else None
        return self._by_folder[folder]

    def known(self) -> list[Kustomization]:
        return list(filter(None, self._by_folder.values()))

    def tops(self) -> list[Kustomization]:
        """Of those read so far, the ones that no other builds on."""
        known = self.known()
        inner = {self.of(path) for each in known for path in each.resources}
        return [each for each in known if each not in inner]

    def patches_among(self, files: Iterable[Path]) -> dict[Path, Kustomization]:
        """A kustomization may name files in its own folder and below, so those above each file are read."""
        folders = {above for folder in {file.parent for file in files} for above in up_to_repository(folder)}
        found = filter(None, map(self.of, sorted(folders)))
        return {path: each for each in found for path in (each.file, *each.patches)}

    def built_into(self, top: Kustomization) -> set[Path]:
        """The files and the other kustomizations' files that a build takes in."""
        taken: set[Path] = set()
        waiting = [top]
        while waiting:
            for path in waiting.pop().resources:
                inner = self.of(path)
                if inner and inner.file not in taken:
                    waiting.append(inner)
                taken.add(inner.file if inner else path)
        return taken - {top.file}

"""Decides what --render builds, and puts each build in the place of its files."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path

from webhook.model.errors import UserError
from webhook.model.text.documents import Document, parse
from webhook.model.text.source import UNRENDERED, SourceError, read
from webhook.tools.check import packaging, rendering
from webhook.tools.check.finding_files import absolute
from webhook.tools.check.fragments.parts import PATCH, UNCHECKED
from webhook.tools.check.fragments.search import search
from webhook.tools.check.inputs import Inputs
from webhook.tools.check.kustomized import made_by_a_script, stays_in_repository
from webhook.tools.check.loading import ManifestFile, PassedOver, is_named_as_values
from webhook.tools.check.packaging import CHART, Kustomization
from webhook.tools.check.reader import Manifest
from webhook.tools.check.rendering import NeedsMoreError, shown
from webhook.tools.check.settings_file import Release
from webhook.tools.check.tracing import Values

_DEFAULTS = "values.yaml"


def _is_values(path: Path, file: ManifestFile) -> bool:
    if file.role.packaged or file.errors or any(each.kind for each in file.manifests):
        return False
    return path.suffix != ".json" and (is_named_as_values(str(path)) or bool(file.manifests))


def _charts(inputs: Inputs) -> dict[Path, dict[Path, ManifestFile]]:
    """Each chart to render, and its files among the inputs."""
    charts: dict[Path, dict[Path, ManifestFile]] = defaultdict(dict)
    for file in inputs.files:
        path = absolute(file.source.name)
        is_own = path.name == CHART or _is_values(path, file)
        if chart := packaging.chart_of(path) or (packaging.chart_above(path) if is_own else None):
            charts[packaging.outermost(chart)][path] = file
    return {
        chart: files
        for chart, files in charts.items()
        if packaging.settings_in(chart / CHART).get("type") != "library"
    }


def chart_among(inputs: Inputs) -> Path:
    """The one that --values is for."""
    charts = list(_charts(inputs))
    if len(charts) != 1:
        raise UserError(
            f"--values is for one chart, and the paths hold {len(charts)}; "
            "name that chart's folder, or list several under charts in .gpu-warden.yaml"
        )
    return charts[0]


def _gpu_origins(file: ManifestFile, values: Values) -> Iterator[tuple[str, int]]:
    for manifest in (each for each in file.manifests if each.has_gpu_pod and not each.fragments):
        for ask in (ask for fragment in search(manifest.raw).fragments for ask in fragment.asks):
            if place := values.origin(manifest, ask):
                yield place.source.name, place.line


class Builder:
    def __init__(self, inputs: Inputs, namespace: str) -> None:
        self._inputs, self._namespace = inputs, namespace
        self._by_path = {absolute(file.source.name): file for file in inputs.files}
        self._rendered: list[ManifestFile] = []
        self._replaced: set[Path] = set()
        self._kept: set[Manifest] = set()
        """Of the files that are replaced."""
        self._seen: set[Hashable] = set()
        self._traced: set[tuple[str, int]] = set()
        """The lines of values whose GPUs were rendered into a Pod spec."""

    def _values(self, path: Path) -> list[Document]:
        """Under the name that the file has among the inputs."""
        return parse(self._by_path[path].source if path in self._by_path else read(shown(path)))

    def _render(self, release: Release) -> list[ManifestFile]:
        """Only what no other values have rendered already."""
        release = release._replace(namespace=release.namespace or self._namespace)
        given = [document for path in release.values for document in self._values(path)]
        documents = rendering.chart(release)
        defaults = (
            self._values(release.chart / _DEFAULTS) if os.path.isfile(release.chart / _DEFAULTS) else []
        )
        values, files = Values(defaults + given), rendering.chart_files(release, documents)
        new = []
        for file, document in zip(files, documents, strict=True):
            file.values = values
            traced = frozenset(_gpu_origins(file, values))
            self._traced |= traced
            key = document, release.namespace, traced
            # A workload is judged beside its own release's ConfigMaps, so those are kept even if they repeat.
            if key not in self._seen or all(each.kind == "ConfigMap" for each in file.manifests):
                self._seen.add(key)
                new.append(file)
        return new

    def _try(self, chart: Path, files: dict[Path, ManifestFile]) -> bool:
        """Renders it with its defaults, and with each values file in its folder. False if none would do."""
        tried = [
            path
            for path, file in files.items()
            if _is_values(path, file) and path != chart / _DEFAULTS and packaging.chart_above(path) == chart
        ]
        is_rendered, failures = False, []
        for values in [(), *((path,) for path in tried)]:
            try:
                rendered = self._render(Release(chart, values))
            except SourceError as error:
                if values:  # it may be meant to go on top of another, or for another chart
                    fix = "list what it goes with under charts in .gpu-warden.yaml"
                    failures.append(SourceError(shown(values[0]), None, error.cause, fix))
                    continue
                (failures if isinstance(error, NeedsMoreError) else self._inputs.failures).append(error)
                if error.fix != rendering.GIVE_VALUES:
                    break
            else:
                is_rendered = True
                self._rendered += rendered
        self._inputs.not_rendered += failures
        return is_rendered

    def add_charts(self, releases: list[Release]) -> None:
        """A chart that has releases is rendered as those, and what fails there is an error: it was named."""
        charts = _charts(self._inputs)
        rendered = set()
        for release in releases:
            if release.chart in charts or any(path in self._by_path for path in release.values):
                try:
                    self._rendered += self._render(release)
                    rendered.add(release.chart)
                except SourceError as error:
                    self._inputs.failures.append(error)
            elif not os.path.isfile(release.chart / CHART):
                fix = "correct its path under charts in .gpu-warden.yaml"
                self._inputs.failures.append(
                    SourceError(shown(release.chart), None, f"it has no {CHART}", fix)
                )
        named = {release.chart for release in releases}
        for chart, files in charts.items():
            if chart in rendered or (chart not in named and self._try(chart, files)):
                self._replaced.update(
                    path
                    for path, file in files.items()
                    if file.role.packaged is PassedOver.CHART_TEMPLATE or not file.manifests
                )

    def _overlays(self) -> dict[Kustomization, set[Path]]:
        """Each kustomization that no other builds on, and the files that its build takes in."""
        patches: dict[Kustomization, set[Path]] = defaultdict(set)
        for path in self._by_path:
            if owner := self._inputs.patches.get(path):
                patches[owner].add(path)
        by_file = {each.file: paths for each, paths in patches.items()}
        taken = {each: self._inputs.kustomizations.built_into(each) for each in patches}
        bases = set().union(*taken.values())
        return {
            each: paths.union(patches[each], *(by_file.get(path, ()) for path in paths))
            for each, paths in taken.items()
            if each.file not in bases and each.fields.get("kind") != "Component"
        }

    def _build(self, top: Kustomization, own: set[Path]) -> None:
        files = [self._by_path[path] for path in sorted(own) if path in self._by_path]
        built = [each for each in self._inputs.kustomizations.known() if each.file in own or each is top]
        try:
            rendered = rendering.kustomization(top.file, lambda: stays_in_repository(top, built))
        except NeedsMoreError as error:
            self._inputs.not_rendered.append(error)
        except SourceError as error:
            if missing := made_by_a_script(built):
                cause = f"it names {shown(missing)}, which is made from a template"
                self._inputs.not_rendered.append(SourceError(error.file, None, cause, "make that file first"))
            else:
                # kustomize names no file or line for a placeholder that is no YAML.
                causes = [
                    each for file in files for each in file.unfinished if each.cause == UNRENDERED.cause
                ]
                causes = [] if "no such file" in str(error) else causes
                self._inputs.failures.append(next(iter(causes), error))
        else:
            self._add_built(rendered, files)
            self._replaced |= own

    def _add_built(self, rendered: ManifestFile, files: list[ManifestFile]) -> None:
        """What has no Pod spec even when built is judged where it is written, at its own lines."""
        kinds = {each.kind for each in rendered.manifests if each.fragments and not each.templates}
        written = [each for file in files for each in file.manifests if each.fragments and not each.templates]
        kept = [each for each in written if each.kind in kinds or (kinds and each.part == PATCH)]
        kinds &= {each.kind for each in kept}
        rendered.manifests = [
            each
            for each in rendered.manifests
            if each.templates or not each.fragments or each.kind not in kinds
        ]
        rendered.has_objects = True
        self._kept.update(kept)
        self._rendered.append(rendered)

    def add_kustomizations(self) -> None:
        for top, own in self._overlays().items():
            self._build(top, own)

    def finish(self) -> None:
        inputs = self._inputs
        for file in (file for path, file in self._by_path.items() if path in self._replaced):
            file.manifests, file.errors = [each for each in file.manifests if each in self._kept], []
        inputs.files = [
            file
            for file in inputs.files
            if file.manifests or absolute(file.source.name) not in self._replaced
        ]
        for manifest in (manifest for file in inputs.files for manifest in file.manifests):
            lines = {line for name, line in self._traced if name == manifest.source.name}
            manifest.fragments = [
                each for each in manifest.fragments if manifest.line_of(each.asks[0]) not in lines
            ]
            manifest.remarks = [
                each for each in manifest.remarks if each.rule != UNCHECKED or each.line not in lines
            ]
        inputs.rendered_from = {absolute(name) for name, _ in self._traced}
        inputs.files += self._rendered

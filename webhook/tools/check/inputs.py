"""Everything that `check` reads from its paths."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from webhook.model.text.source import STDIN, NotTextError, SourceError, read
from webhook.tools.check import packaging, rendering
from webhook.tools.check.finding_files import Exclusions, absolute, files_under
from webhook.tools.check.loading import SUFFIXES, FileOrigin, ManifestFile, PassedOver, load
from webhook.tools.check.packaging import Kustomization, Kustomizations


@dataclass
class Inputs:
    files: list[ManifestFile] = field(default_factory=list)
    left: dict[Path, PassedOver] = field(default_factory=dict)
    """The files that hold nothing to check as they are."""
    failures: list[SourceError] = field(default_factory=list)
    """Of paths that could not be read at all."""
    kustomizations: Kustomizations = field(default_factory=Kustomizations)
    patches: dict[Path, Kustomization] = field(default_factory=dict)

    @property
    def errors(self) -> list[SourceError]:
        return [*self.failures, *(error for file in self.files for error in file.errors)]

    @property
    def passed_over(self) -> Counter[PassedOver]:
        return Counter([*self.left.values(), *(file.passed_over for file in self.files if file.passed_over)])


def _named(
    paths: list[str], exclusions: list[Exclusions], as_folder: bool, inputs: Inputs
) -> dict[str, FileOrigin]:
    named: dict[str, FileOrigin] = {}
    for path in paths:
        if path != STDIN and os.path.isdir(path):
            found = list(files_under(path, exclusions, inputs.failures))
            named |= {file: named.get(file, FileOrigin.FOUND) for file in found}
            if not found and not any(each.globs for each in exclusions):
                cause = f"it holds no {', '.join(SUFFIXES)} file that Git does not ignore"
                inputs.failures.append(SourceError(path, None, cause, "name the files themselves"))
        elif path == STDIN or not os.path.isfile(path) or (len(paths) == 1 and not as_folder):
            named[path] = FileOrigin.ALONE
        elif not any(each.cover(path) for each in exclusions):
            named[path] = FileOrigin.FOUND if as_folder else FileOrigin.LISTED
    return named


def _packaged(path: Path, inputs: Inputs) -> PassedOver | None:
    if packaging.chart_of(path):
        return PassedOver.CHART_TEMPLATE
    return PassedOver.KUSTOMIZE if path in inputs.patches else None


def gather(paths: list[str], exclusions: list[Exclusions], *, as_folder: bool, render: bool) -> Inputs:
    inputs = Inputs()
    named = _named(paths, exclusions, as_folder, inputs)
    among_others = [name for name, origin in named.items() if render or origin is not FileOrigin.ALONE]
    inputs.patches = inputs.kustomizations.patches_among(map(absolute, among_others))
    seen = set()
    for name, origin in named.items():
        path, is_alone = absolute(name), origin is FileOrigin.ALONE
        if render and path.name in (packaging.CHART, "values.yaml"):
            inputs.left[path] = PassedOver.OTHER
        elif (render or not is_alone) and (reason := _packaged(path, inputs)):
            inputs.left[path] = reason
        elif (target := os.path.realpath(name)) not in seen:
            seen.add(target)
            try:
                inputs.files.append(load(read(name), origin))
            except SourceError as error:
                if isinstance(error, NotTextError) and not is_alone:
                    inputs.left[path] = PassedOver.OTHER
                else:
                    inputs.failures.append(error)
    return inputs


def _charts(inputs: Inputs) -> dict[Path, list[Path]]:
    """Each chart to render, and its files among the inputs."""
    charts: dict[Path, list[Path]] = {}
    for path in inputs.left:
        beside_chart = path.parent if os.path.isfile(path.parent / packaging.CHART) else None
        if chart := packaging.chart_of(path) or beside_chart:
            charts.setdefault(packaging.outermost(chart), []).append(path)
    return {
        chart: paths
        for chart, paths in charts.items()
        if packaging.settings_in(chart / packaging.CHART).get("type") != "library"
    }


def _overlays(inputs: Inputs) -> dict[Path, set[Path]]:
    """Each kustomization that no other builds on, and the files that its build takes in."""
    patches: dict[Kustomization, set[Path]] = {}
    for path in inputs.left:
        if owner := inputs.patches.get(path):
            patches.setdefault(owner, set()).add(path)
    by_file = {each.file: paths for each, paths in patches.items()}
    taken = {each: inputs.kustomizations.built_into(each) for each in patches}
    bases = set().union(*taken.values())
    return {
        each.file: paths.union(patches[each], *(by_file.get(path, ()) for path in paths))
        for each, paths in taken.items()
        if each.file not in bases and each.fields.get("kind") != "Component"
    }


def add_rendered(inputs: Inputs, namespace: str) -> None:
    """What a chart or kustomization builds takes the place of its files."""
    builds: list[tuple[Callable[[], list[ManifestFile]], set[Path]]] = [
        *((partial(rendering.chart, chart, namespace), set(own)) for chart, own in _charts(inputs).items()),
        *((partial(rendering.kustomization, file), own) for file, own in _overlays(inputs).items()),
    ]
    rendered: list[ManifestFile] = []
    replaced: set[Path] = set()
    for build, own in builds:
        try:
            rendered += build()
            replaced |= own
        except SourceError as error:
            inputs.failures.append(error)
    inputs.files = [file for file in inputs.files if absolute(file.source.name) not in replaced] + rendered
    inputs.left = {path: reason for path, reason in inputs.left.items() if path not in replaced}

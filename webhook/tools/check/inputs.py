"""Everything that `check` reads from its paths."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from webhook.model.text.source import STDIN, NotTextError, SourceError, read
from webhook.tools.check import kustomized, packaging
from webhook.tools.check.finding_files import Exclusions, absolute, files_under
from webhook.tools.check.loading import (
    SUFFIXES,
    FileOrigin,
    ManifestFile,
    PassedOver,
    Role,
    is_named_as_values,
    load,
)
from webhook.tools.check.packaging import Kustomization, Kustomizations


@dataclass
class Inputs:
    files: list[ManifestFile] = field(default_factory=list)
    not_text: int = 0
    failures: list[SourceError] = field(default_factory=list)
    """Of paths that could not be read at all."""
    kustomizations: Kustomizations = field(default_factory=Kustomizations)
    patches: dict[Path, Kustomization] = field(default_factory=dict)
    not_rendered: list[SourceError] = field(default_factory=list)
    """Of charts and kustomizations that are sound, but need more than the repository has."""
    rendered_from: set[Path] = field(default_factory=set)
    """The files whose GPU requests were checked in what was rendered from them."""

    @property
    def errors(self) -> list[SourceError]:
        return [*self.failures, *(error for file in self.files for error in file.errors)]

    @property
    def passed_over(self) -> Counter[PassedOver]:
        reasons = (file.passed_over for file in self.files)
        return Counter([*filter(None, reasons), *[PassedOver.OTHER] * self.not_text])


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


def _role(path: Path, origin: FileOrigin, inputs: Inputs, roles: dict[Path, Role]) -> Role:
    role = roles.get(path, Role())
    if origin is not FileOrigin.ALONE and packaging.chart_of(path):
        return role._replace(packaged=PassedOver.CHART_TEMPLATE)
    return role._replace(packaged=PassedOver.KUSTOMIZE) if path in inputs.patches else role


def _is_built(path: Path, inputs: Inputs) -> bool:
    is_values = is_named_as_values(str(path)) and packaging.chart_above(path)
    return bool(
        path.name == packaging.CHART or is_values or packaging.chart_of(path) or path in inputs.patches
    )


def gather(paths: list[str], exclusions: list[Exclusions], *, as_folder: bool, render: bool) -> Inputs:
    inputs = Inputs()
    named = _named(paths, exclusions, as_folder, inputs)
    inputs.patches = inputs.kustomizations.patches_among(absolute(name) for name in named if name != STDIN)
    roles = kustomized.roles(inputs.kustomizations)
    seen = set()
    for name, found in named.items():
        path = absolute(name)
        is_built = render and found is FileOrigin.ALONE and os.path.isfile(name) and _is_built(path, inputs)
        origin = FileOrigin.LISTED if is_built else found
        if (target := os.path.realpath(name)) not in seen:
            seen.add(target)
            try:
                inputs.files.append(load(read(name), origin, _role(path, origin, inputs, roles)))
            except SourceError as error:
                if isinstance(error, NotTextError) and origin is not FileOrigin.ALONE:
                    inputs.not_text += 1
                else:
                    inputs.failures.append(error)
    inputs.files += list(kustomized.generated(inputs.kustomizations, roles, inputs.files))
    return inputs

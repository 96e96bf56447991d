"""Builds charts and kustomizations with the user's own helm and kubectl."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from webhook.model.text.source import Source, SourceError, read
from webhook.tools.check.loading import FileOrigin, ManifestFile, load
from webhook.tools.check.packaging import CHART
from webhook.tools.check.settings_file import Release

_SECONDS = 120
# Helm heads each document with its template's path, which starts with the chart's name.
_HEADER = re.compile(r"^---\n# Source: [^/\n]+/(.+)\n", re.MULTILINE)
GIVE_VALUES = "give its values with --values, or under charts in .gpu-warden.yaml"
# What Helm and kustomize say of something that is sound, and what it then needs.
_NEEDS = {
    r"missing in charts/ directory": "run `helm dependency build`",
    r"execution error at|nil pointer evaluating|wrong type for value|invalid value; expected|of untyped nil"
    r"|of nil pointer|don't meet the specifications": GIVE_VALUES,
    r"chart requires kubeVersion": "pipe `helm template --kube-version` to `gpu-warden check -`",
    r"must specify --enable-helm": "pipe `kubectl kustomize --enable-helm` to `gpu-warden check -`",
    r"external plugins disabled": "pipe your own build, with its plugins, to `gpu-warden check -`",
    r"failed to run '\S*git fetch|timeout running|dial tcp|no 'git' program": "let it reach its remotes",
    r"kustomization.yaml is empty": "give it resources",
    r"loading KV pairs.*no such file": "create the file that its generator reads",
}


class NeedsMoreError(SourceError):
    """A chart or kustomization lacks something that a repository need not hold."""


class RestrictedError(SourceError):
    """A kustomization reads a file outside its own folder."""


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _output(file: Path, tool: str, *arguments: str) -> str:
    def failure(cause: str, fix: str) -> SourceError:
        return SourceError(shown(file), None, cause, fix)

    if (program := shutil.which(tool)) is None:
        raise failure(f"--render needs {tool}, which is not on PATH", "install it, or leave out --render")
    command = f"`{tool} {arguments[0]}`"
    try:
        done = subprocess.run(
            [program, *arguments, str(file.parent)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise failure(f"{command} took over {_SECONDS} s", "run it yourself to see why") from None
    except OSError as error:
        raise failure(f"{program} cannot be run ({error.strerror})", "install it again") from None
    if done.returncode:
        said = " ".join(done.stderr[max(done.stderr.lower().find("error:"), 0) :].split())
        cause = f"{command} failed ({said[:600] or f'exit status {done.returncode}'})"
        if need := next((need for sign, need in _NEEDS.items() if re.search(sign, said)), None):
            raise NeedsMoreError(shown(file), None, cause, need)
        kind = RestrictedError if "is not in or below" in said else SourceError
        raise kind(shown(file), None, cause, "mend it, or pipe your own rendering to `gpu-warden check -`")
    return done.stdout


def _loaded(template: Path, text: str, folder: str) -> ManifestFile:
    name = shown(template)
    # A packed subchart's templates are no files.
    written = read(name) if os.path.isfile(name) else Source(name, "")
    return load(Source(name, text, template=written), FileOrigin.ALONE, folder=folder)


def chart(release: Release) -> list[tuple[Path, str]]:
    """Each document that it renders, with its template."""
    # Helm reads this flag as a line of CSV.
    quoted = ('--values="{}"'.format(str(each).replace('"', '""')) for each in release.values)
    output = _output(release.chart / CHART, "helm", "template", f"--namespace={release.namespace}", *quoted)
    _, *parts = _HEADER.split(output)
    return [(release.chart / path, text) for path, text in zip(parts[::2], parts[1::2], strict=True)]


def chart_files(release: Release, documents: list[tuple[Path, str]]) -> list[ManifestFile]:
    files = [_loaded(template, text, str(release)) for template, text in documents]
    for manifest in (manifest for file in files for manifest in file.manifests):
        manifest.namespace = manifest.namespace or release.namespace
    return files


def kustomization(file: Path, stays_in_repository: Callable[[], bool]) -> ManifestFile:
    """An object may come from a base and several patches, so it is reported under the kustomization."""
    try:
        output = _output(file, "kubectl", "kustomize")
    except RestrictedError:
        if not stays_in_repository():
            raise
        output = _output(
            file, "kubectl", "kustomize", "--load-restrictor=LoadRestrictionsNone"
        )  # as Flux does
    source = Source(shown(file), output, template=Source(shown(file), ""))
    return load(source, FileOrigin.FOUND, folder=str(file))

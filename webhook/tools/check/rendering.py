"""Builds charts and kustomizations with the user's own helm and kubectl."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from webhook.model.text.source import Source, SourceError, read
from webhook.tools.check.loading import FileOrigin, ManifestFile, load
from webhook.tools.check.packaging import CHART

_SECONDS = 120
# Helm heads each document with its template's path, which starts with the chart's name.
_HEADER = re.compile(r"^---\n# Source: [^/\n]+/(.+)\n", re.MULTILINE)


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _output(file: Path, tool: str, *arguments: str) -> str:
    def failure(cause: str, fix: str) -> SourceError:
        return SourceError(_shown(file), None, cause, fix)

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
        fix = "mend it, or pipe your own rendering to `gpu-warden check -`"
        raise failure(f"{command} failed ({said[:600] or f'exit status {done.returncode}'})", fix)
    return done.stdout


def _loaded(template: Path, text: str, folder: Path) -> ManifestFile:
    name = _shown(template)
    # A packed subchart's templates are no files.
    written = read(name) if os.path.isfile(name) else Source(name, "")
    return load(Source(name, text, template=written), FileOrigin.ALONE, str(folder))


def chart(folder: Path, namespace: str) -> list[ManifestFile]:
    _, *parts = _HEADER.split(_output(folder / CHART, "helm", "template", f"--namespace={namespace}"))
    return [_loaded(folder / path, text, folder) for path, text in zip(parts[::2], parts[1::2], strict=True)]


def kustomization(file: Path) -> list[ManifestFile]:
    """An object may come from a base and several patches, so it is reported under the kustomization."""
    name = _shown(file)
    source = Source(name, _output(file, "kubectl", "kustomize"), template=Source(name, ""))
    return [load(source, FileOrigin.ALONE, str(file))]

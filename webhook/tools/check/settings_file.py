"""The settings for `check` that a repository keeps in .gpu-warden.yaml."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from webhook.model.policy.modes import Mode
from webhook.model.text.documents import Document, parse
from webhook.model.text.source import read
from webhook.tools.check.finding_files import absolute, up_to_repository

NAME = ".gpu-warden.yaml"
FAIL_ON = ("deny", "warn")
# There is no key for --render or --fix: a repository's own file must not make us run or write anything.
_CHOICES: dict[str, tuple[str, ...]] = {"mode": tuple(Mode), "failOn": FAIL_ON}
_PATHS = ("policy", "nodes")
_KEYS = ("charts", "exclude", "failOn", "mode", "namespace", *_PATHS)


class Release(NamedTuple):
    """A chart as it is deployed."""

    chart: Path
    values: tuple[Path, ...] = ()
    namespace: str = ""


@dataclass
class CheckSettings:
    folder: Path
    values: dict[str, str] = field(default_factory=dict)
    exclude: list[str] = field(default_factory=list)
    charts: list[Release] = field(default_factory=list)


def _is_release(entry: Any) -> bool:
    if not isinstance(entry, dict) or not set(entry) <= {"path", "values", "namespace"}:
        return False
    values = entry.get("values") or []
    texts = [entry.get("path"), entry.get("namespace", ""), *values] if isinstance(values, list) else [None]
    return all(isinstance(each, str) for each in texts)


def _release(entry: Any, folder: Path) -> Release:
    values = tuple(absolute(folder / each) for each in entry.get("values") or ())
    return Release(absolute(folder / entry["path"]), values, entry.get("namespace", ""))


def _fault(key: str, value: Any) -> tuple[str, str] | None:
    if key not in _KEYS:
        return f'"{key}" is not a setting', f"use {', '.join(_KEYS)}"
    if key == "charts":
        is_list = isinstance(value, list) and all(map(_is_release, value))
        fix = "write it as [{path: charts/app, values: [prod.yaml], namespace: team}]"
        return None if is_list else ("charts is not a list of charts with their values", fix)
    if key == "exclude":
        is_list = isinstance(value, list) and all(isinstance(glob, str) for glob in value)
        return None if is_list else ("exclude is not a list of patterns", 'write it as ["tests/", "*.json"]')
    if key in _CHOICES and value not in _CHOICES[key]:
        return f'{key} cannot be "{value}"', f"write {' or '.join(_CHOICES[key])}"
    return None if isinstance(value, str) else (f"{key} is not text", "put it in straight quotes")


def _add(document: Document, settings: CheckSettings) -> None:
    source = document.source
    if not isinstance(document.value, dict):
        raise source.diagnosed([document.line], "these are no settings", 'write "key: value" lines')
    for remark in document.remarks:
        raise source.error(remark.line, remark.cause, remark.fix)
    for key, value in document.value.items():
        if value is None and key in _KEYS:
            continue
        if fault := _fault(key, value):
            raise source.diagnosed([document.line_of((key,))], *fault)
        if key == "exclude":
            settings.exclude += value
        elif key == "charts":
            settings.charts += [_release(entry, settings.folder) for entry in value]
        else:
            settings.values[key] = str(settings.folder / value) if key in _PATHS else value


def find(first_path: str) -> str | None:
    """The nearest one above the first path, or else above the current folder, within a repository."""
    folders = (folder for start in (first_path, ".") for folder in up_to_repository(absolute(start)))
    return next((str(folder / NAME) for folder in folders if os.path.isfile(folder / NAME)), None)


def read_settings(path: str | None) -> CheckSettings:
    settings = CheckSettings(absolute(path).parent if path else Path.cwd())
    for document in parse(read(path)) if path else ():
        _add(document, settings)
    return settings

"""Makes sure that the rules will find every field of a Pod in a file.

kubectl refuses a misspelt or misplaced field. Here the rules would simply not see it, and pass the Pod.
"""

import json
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from webhook.model.gpu import names
from webhook.model.pod import field_types, templates
from webhook.model.pod.field_types import Quantity
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import CONTAINER_LISTS, FieldPath, Json, dotted
from webhook.model.pod.templates import Template
from webhook.model.pod.unvalidated import dig
from webhook.model.text.documents import Remark
from webhook.model.text.source import UNRENDERED, IncompleteError, SourceError, UnrenderedError
from webhook.tools.check.reader import Manifest

FIELDS_FILE = Path(__file__).with_name("pod_fields.json")
"""Generated from the Kubernetes client's models."""
_FIELDS: dict[str, list[str]] = json.loads(FIELDS_FILE.read_bytes())
_IN_CONTAINER = {
    "resources": "a container's resources",
    "securityContext": "a container's securityContext",
    "env": "an env entry",
    "envFrom": "an envFrom entry",
    "volumeMounts": "a volume mount",
}
# These have a rule of their own.
_FORK = (("the Pod's spec", "extendedResources"), ("a container", "extendedResourceRequests"))
UNKNOWN_FIELD = "unknown-field"
_BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
_LOST = "its indentation was probably lost"


def _container_places(container: Json, at: FieldPath) -> Iterator[tuple[str, FieldPath, Any]]:
    yield "a container", at, container
    for key, place in _IN_CONTAINER.items():
        if isinstance(value := container.get(key), list):
            yield from ((place, (*at, key, index), item) for index, item in enumerate(value))
        else:
            yield place, (*at, key), value
    capabilities = ("securityContext", "capabilities")
    yield "capabilities", at + capabilities, dig(container, capabilities)


def _places(pod: Json) -> Iterator[tuple[str, FieldPath, Any]]:
    """Each mapping whose fields we know: what it is, its path and its value."""
    yield "the Pod", (), pod
    yield "metadata", ("metadata",), pod.get("metadata")
    yield "the Pod's spec", ("spec",), pod.get("spec")
    yield "the Pod's securityContext", ("spec", "securityContext"), dig(pod, ("spec", "securityContext"))
    for key, _ in CONTAINER_LISTS:
        if isinstance(containers := dig(pod, ("spec", key)), list):
            for index, container in enumerate(containers):
                if isinstance(container, dict):
                    yield from _container_places(container, ("spec", key, index))


def _strangers(template: Template) -> Iterator[tuple[str, FieldPath]]:
    if isinstance(template.raw, dict):
        for place, at, fields in _places(template.raw):
            if isinstance(fields, dict):
                unknown = (key for key in fields if key not in _FIELDS[place] and (place, key) not in _FORK)
                yield from ((place, (*at, key)) for key in unknown)


def _slip(place: str, key: str) -> tuple[str, str] | None:
    """The cause and fix, if an unknown field is a known one that is misplaced or misspelt."""
    if names.lookup(key):
        return f'"{key}" is not under resources.limits, so {_LOST}', "indent it under a container's limits"
    by_lower = {field.lower(): field for field in _FIELDS[place]}
    if home := next((other for other, fields in _FIELDS.items() if key in fields), None):
        return f'"{key}" is not a field of {place}, so {_LOST}', f"indent it under {home}"
    if close := get_close_matches(key.lower().replace("_", ""), by_lower, n=1, cutoff=0.85):
        return f'"{key}" is not a field of {place}', f'write "{by_lower[close[0]]}"'
    return None


def _check_types(manifest: Manifest, template: Template) -> None:
    for path, cause, fix, expected in field_types.faults(template.raw):
        value, line = dig(template.raw, path), manifest.line_of(template.locate(path))
        if isinstance(value, str) and "{{" in value:
            raise manifest.source.error(line, *UNRENDERED)
        if isinstance(value, str) and ("$" in value if expected is Quantity else value.startswith("$")):
            unfilled = f"{dotted(path)} is {value}, a variable that was never filled in"
            raise UnrenderedError(
                manifest.source.name, line, unfilled, "write its value, or run envsubst first"
            )
        lacks_containers = path == ("spec",) and isinstance(value, dict | None)
        kind = IncompleteError if lacks_containers else SourceError
        raise manifest.error(template.locate(path), cause, fix, kind)


def _check(manifest: Manifest, template: Template, built_in: bool) -> None:
    for place, path in _strangers(template):
        key, located = str(path[-1]), template.locate(path)
        # A custom resource may add fields of its own to a Pod spec or a container.
        if not built_in and place in ("the Pod", "the Pod's spec", "a container", "metadata"):
            if key in ("limits", "requests", "privileged") or names.lookup(key):
                raise manifest.error(located, f'"{key}" is out of place, so {_LOST}', "indent it further")
        elif slip := _slip(place, key):
            raise manifest.error(located, *slip)
        else:
            cause = f'"{key}" is not a known field of {place}, so no rule reads it'
            manifest.remarks.append(
                Remark(UNKNOWN_FIELD, manifest.line_of(located), cause, "check its spelling")
            )
    _check_types(manifest, template)


def _check_kind(manifest: Manifest, holds_pods: bool) -> None:
    """Kubernetes' own groups have no other kinds with a Pod spec, so this one may be a slip."""
    by_lower = {kind.lower(): (group, kind) for group, kind in templates.BUILT_IN}
    if holds_pods or manifest.kind.lower() in by_lower:
        typed = unicodedata.normalize("NFKC", manifest.kind).lower()
        group, kind = by_lower[get_close_matches(typed, by_lower, n=1, cutoff=0)[0]]
        cause = f'{manifest.raw["apiVersion"]} has no kind "{manifest.kind}"'
        version = f"{group}/v1" if group else "v1"
        raise manifest.error(("kind",), cause, f'write "apiVersion: {version}" and "kind: {kind}"')


def inspect(manifest: Manifest) -> None:
    """Finds its Pod specs. A field that the rules could miss is an error; lesser doubts become remarks."""
    group = group_of(manifest.raw)
    built_in = (group, manifest.kind) in templates.BUILT_IN
    found = templates.find(manifest.raw, group, manifest.kind)
    if not built_in and group in _BUILT_IN_GROUPS:
        _check_kind(manifest, holds_pods=bool(found))
    for template in found:
        if template.raw is None:
            cause = f"{dotted(template.at)} is empty, so {_LOST}"
            raise manifest.error(template.at, cause, "indent the Pod under it", IncompleteError)
        _check(manifest, template, built_in)
    manifest.templates = found

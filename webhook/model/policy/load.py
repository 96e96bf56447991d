"""Reads a policy from its own file, the chart's values or the installed ConfigMap.

An unknown key or a bad value is an error, never a silent default.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from webhook.model.policy.settings import Policy
from webhook.model.text.documents import Document, Keys, parse
from webhook.model.text.source import Source

API_VERSION = "gpu-warden.io/v1"
CONFIG_MAP_KEY = "policy.yaml"
# Loaded by name, as the commands are: pydantic takes longer to import than all the rest of `check`.
_MODELS = "webhook.model.policy.models"


def _in_config_maps(document: Document, value: Any, place: Keys = ()) -> Iterator[Source]:
    match value:
        case {"kind": "List", "items": list(items)}:
            for index, item in enumerate(items):
                yield from _in_config_maps(document, item, (*place, "items", index))
        case {"kind": "ConfigMap", "data": dict(data)} if isinstance(text := data.get(CONFIG_MAP_KEY), str):
            source, line = document.source, document.line_of((*place, "data", CONFIG_MAP_KEY))
            if source.line(line).rstrip("-+ ").endswith("|"):  # so that errors name the file's own lines
                yield Source(source.name, "\n" * line + text)
            else:
                yield Source(f"{source.name}[{CONFIG_MAP_KEY}]", text)


def _in_values(document: Document) -> Document | None:
    match document.value:
        case {"apiVersion": _}:
            return None
        case {"gpu-warden": {"policy": value}}:  # of a chart that has ours as a dependency
            line = document.line_of(("gpu-warden", "policy"))
        case {"policy": value}:
            line = document.line_of(("policy",))
        case _:
            return None
    if not isinstance(value, dict | None):
        raise document.source.error(line, "policy is not a mapping", "put the policy's keys under it")
    return replace(document, value=value or {}, line=line)


def _only_document(source: Source, documents: list[Document]) -> Document:
    if len(documents) != 1:
        line = documents[1].line if documents else 1
        cause = f"a policy is one YAML document, and this has {len(documents)}"
        raise source.error(line, cause, f'begin it with "apiVersion: {API_VERSION}"')
    for remark in documents[0].remarks:
        raise source.error(remark.line, remark.cause, remark.fix)
    return documents[0]


def _check_version(document: Document) -> None:
    source, fields = document.source, document.value if isinstance(document.value, dict) else {}
    if fields.get("kind") == "ConfigMap":
        raise source.error(document.line, f"this ConfigMap has no {CONFIG_MAP_KEY}", "pass gpu-warden's own")
    line, fix = document.line_of(("apiVersion",)), f'write "apiVersion: {API_VERSION}"'
    if not (version := fields.get("apiVersion")):
        raise source.error(line, "apiVersion is missing", f'{fix}, or "policy: {{}}" in the chart\'s values')
    if version != API_VERSION:
        raise source.error(line, "apiVersion is not one that this release reads", fix)


def _policy_document(source: Source) -> Document:
    documents = parse(source)
    held = [each for document in documents for each in _in_config_maps(document, document.value)]
    if len(held) > 1:
        raise source.error(1, f"{len(held)} ConfigMaps here have a {CONFIG_MAP_KEY}", "pass only one")
    document = _only_document(held[0], parse(held[0])) if held else _only_document(source, documents)
    if not held and (values := _in_values(document)):
        return values
    _check_version(document)
    return document


def from_source(source: Source, rule_ids: Sequence[str], guard_ids: Sequence[str]) -> Policy:
    policy: Policy = import_module(_MODELS).validated(_policy_document(source), rule_ids, guard_ids)
    return policy

"""Reads a policy file. An unknown key or a bad value is an error, never a silent default."""

from collections.abc import Sequence
from importlib import import_module

from webhook.model.policy.settings import Policy
from webhook.model.text.documents import parse
from webhook.model.text.source import Source

API_VERSION = "gpu-warden.io/v1"
# Loaded by name, as the commands are: pydantic takes longer to import than all the rest of `check`.
_MODELS = "webhook.model.policy.models"


def from_source(source: Source, rule_ids: Sequence[str], guard_ids: Sequence[str]) -> Policy:
    documents = parse(source)
    fix = f'write "apiVersion: {API_VERSION}"'
    if len(documents) != 1:
        line = documents[1].line if documents else 1
        cause = f"a policy is one YAML document, and this has {len(documents)}"
        raise source.error(line, cause, f'begin it with "apiVersion: {API_VERSION}"')
    (document,) = documents
    for remark in document.remarks:
        raise source.error(remark.line, remark.cause, remark.fix)
    version = document.value.get("apiVersion") if isinstance(document.value, dict) else None
    if version != API_VERSION:
        cause = "is not one that this release reads" if version else "is missing"
        raise source.error(document.line_of(("apiVersion",)), f"apiVersion {cause}", fix)
    policy: Policy = import_module(_MODELS).validated(document, rule_ids, guard_ids)
    return policy

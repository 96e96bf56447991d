"""Finds the shapes that all charts, patches and custom kinds share, wherever they stand in a value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from webhook.admission.rules.resources.custom_resources import ASK_FOR_NONE
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.unvalidated import text
from webhook.tools.check.fragments.fragment import Fragment
from webhook.tools.check.fragments.trees import JsonPatch, Tree

# Not only Kubernetes' own two words: JupyterHub has extra_resource_limits and extra_resource_guarantees.
_SIDE = re.compile(r"(?i)(?P<limits>limits|resources)$|(?P<requests>requests|guarantees)$")
_BOUND = re.compile(r"(?i)(quota|queue|nodepool|provisioner|limitrange|capacity|autoscaler)s?$")
_HOLDS_YAML = re.compile(r"(values(Content|\.ya?ml)?|[pP]atch|patchesStrategicMerge)$")
_OWN_COUNT = re.compile(r"(?i)(^|\.)((num|requests?)_?)?gpus?([._]?(count|number|limit))?$")
_OWN_PROFILE = re.compile(r"(?i)resources?_?(profile|preset|flavor)$")


def mentions_gpu(written: str) -> bool:
    """A quick test, which a text with a fragment always passes."""
    lowered = written.lower()
    return any(word in lowered for word in ("gpu", "nvidia", "amd.com", "claims"))


@dataclass
class Found:
    fragments: list[Fragment] = field(default_factory=list)
    texts: list[FieldPath] = field(default_factory=list)
    """Of strings that hold YAML with a GPU in it."""
    own_words: list[FieldPath] = field(default_factory=list)
    """Where a GPU is asked for in words that only its chart or operator knows, such as `gpus: 2`."""


def _sets_bounds(at: FieldPath) -> bool:
    """`resources` under a queue or a pool is a workload of that name, but a quota is never one."""
    is_container = bool(at) and at[-1] == "resources"
    words = [match[1].lower() for key in at if (match := _BOUND.search(str(key)))]
    return "quota" in words or (bool(words) and not is_container)


def _sides(node: Json) -> Iterator[dict[str, str]]:
    """The keys that hold amounts. Kubernetes' own two belong together, and any other stands alone."""
    if "limits" in node or "requests" in node or "claims" in node:
        yield {"limits": "limits", "requests": "requests"}
    for key, value in node.items():
        if isinstance(value, dict) and key not in ("limits", "requests") and (side := _SIDE.search(str(key))):
            yield {str(side.lastgroup): key}


def _is_own_word(at: FieldPath, value: Any) -> bool:
    if _OWN_COUNT.search(".".join(map(str, at[-2:]))):
        return bool(milli(value))
    return "gpu" in text(value).lower() and _OWN_PROFILE.search(str(at[-1])) is not None


def _search(tree: Tree, node: Any, at: FieldPath, bare: str, found: Found) -> None:
    if JsonPatch.is_one(node) and not isinstance(tree, JsonPatch):
        patch = JsonPatch(node, at)
        _search(patch, patch.value, (), bare, found)
        return
    is_mapping = isinstance(node, dict)
    if is_mapping:
        if text(node.get("kind")).endswith((*ASK_FOR_NONE, "Class")):
            return
        fragments = (Fragment(tree, at, sides, bare) for sides in _sides(node))
        found.fragments += [each for each in fragments if each.asks and not _sets_bounds(at)]
    for key, value in node.items() if is_mapping else enumerate(node):
        if isinstance(value, dict | list):
            is_switched_off = isinstance(value, dict) and key == "gpu" and value.get("enabled") is False
            if not str(key).lower().endswith(("metadata", "status")) and not is_switched_off:
                _search(tree, value, (*at, key), bare, found)
        elif isinstance(value, str) and _HOLDS_YAML.search(str(key if is_mapping or not at else at[-1])):
            found.texts += [tree.locate((*at, key))] if mentions_gpu(value) else []
        elif is_mapping and _is_own_word((*at, key), value) and not _sets_bounds(at):
            found.own_words.append(tree.locate((*at, key)))


def search(value: Any, group: str = "") -> Found:
    # The operators of NVIDIA's own API group, such as Dynamo, make nvidia.com/gpu of a `gpu` under limits.
    found = Found()
    if isinstance(value, dict | list):
        _search(Tree(value), value, (), "gpu" if group == "nvidia.com" else "", found)
    return found

"""Turns the edits of independent rules into one JSON Patch."""

import json
from collections.abc import Iterable
from typing import Any

import jsonpatch

from webhook.model.gpu.memo import memoised
from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import FieldPath, Json


@memoised
def pointer(path: FieldPath) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


def _depth_present(document: Any, path: FieldPath) -> int:
    """How many keys of the path lead to something. What is empty gets replaced, whatever its type."""
    for depth, key in enumerate(path):
        document = document[key] if type(key) is int else document.get(key)
        if not document:
            return depth
    return len(path)


def assemble(document: Json, edits: Iterable[Edit]) -> list[Json]:
    """Operations that move list items come last, deepest and highest first, so no position goes stale."""
    operations: list[Json] = []
    moves: list[Edit] = []
    removals: dict[FieldPath, Edit] = {}
    created: dict[FieldPath, Any] = {}
    for edit in edits:
        action, path, value = edit
        if action == Action.REMOVE:
            removals[path] = edit
            continue
        parent = path if action == Action.APPEND else path[:-1]
        present = _depth_present(document, parent)
        if present < len(parent):
            # One operation adds the first missing parent. Later edits fill in that same value.
            root = parent[: present + 1]
            if root not in created:
                created[root] = [] if root == parent and action != Action.SET else {}
                operations.append(_set(root, created[root]))
            _fill(created[root], parent[present + 1 :], edit)
        elif action == Action.INSERT:
            moves.append(edit)
        elif action == Action.APPEND:
            operations.append({"op": "add", "path": pointer(path) + "/-", "value": value})
        else:
            operations.append(_set(path, value))
    if moves or removals:
        moves += removals.values()
        # The sort is stable, so inserts at one position run last to first and end up in their order.
        moves.sort(key=_shifts)
        operations.extend(_move(*edit) for edit in reversed(moves))
    return operations


def _set(path: FieldPath, value: Any) -> Json:
    return {"op": "replace" if type(path[-1]) is int else "add", "path": pointer(path), "value": value}


def _fill(node: Any, rest: FieldPath, edit: Edit) -> None:
    action, path, value = edit
    for depth, key in enumerate(rest, 1):
        node = node.setdefault(key, [] if depth == len(rest) and action != Action.SET else {})
    if action == Action.SET:
        node[path[-1]] = value
    else:
        node.append(value)


def _shifts(edit: Edit) -> tuple[int, int, bool]:
    action, path, _ = edit
    last = path[-1]
    return len(path), last if type(last) is int else -1, action == Action.REMOVE


def _move(action: Action, path: FieldPath, value: Any) -> Json:
    if action == Action.REMOVE:
        return {"op": "remove", "path": pointer(path)}
    return {"op": "add", "path": pointer(path), "value": value}


def applied(document: Json, operations: list[Json]) -> Json:
    """A patched copy that shares nothing with its inputs, nor within itself as YAML aliases do."""
    copy: Json = json.loads(json.dumps(document))
    if operations:
        jsonpatch.apply_patch(copy, json.loads(json.dumps(operations)), in_place=True)
    return copy

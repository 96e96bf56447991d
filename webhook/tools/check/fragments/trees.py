"""The value in which fragments are sought, and where each of its parts is written."""

from typing import Any

from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import FieldPath
from webhook.model.pod.patch import pointer
from webhook.model.pod.unvalidated import objects


class Tree:
    """A value as it is written."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def locate(self, path: FieldPath, *, of_key: bool = False) -> FieldPath:
        return path

    def locate_edit(self, edit: Edit) -> Edit | None:
        """None if it cannot be written."""
        return edit


def _keys(written: str, index: int) -> FieldPath:
    """A pointer's keys. `-` appends to a list, so it gets a position that no other item has."""
    keys = [key.replace("~1", "/").replace("~0", "~") for key in written.split("/")[1:]]
    return tuple(
        -1 - index if key == "-" else int(key) if key.isdecimal() and len(key) < 9 else key for key in keys
    )


class JsonPatch(Tree):
    """What its operations would make of an empty object. A list that one steps into becomes a mapping."""

    DEEPEST = 30

    def __init__(self, operations: list[Any], at: FieldPath) -> None:
        super().__init__({})
        self._own = {id(self.value)}
        self._written: dict[FieldPath, tuple[int, FieldPath]] = {}
        self._at = at
        for index, operation in enumerate(operations):
            if (
                self.sets_a_value(operation)
                and 0 < len(keys := _keys(operation["path"], index)) < self.DEEPEST
            ):
                self._set(keys, operation["value"])
                self._written[keys] = index, keys

    @staticmethod
    def sets_a_value(operation: Any) -> bool:
        is_setting = isinstance(operation, dict) and operation.get("op") in ("add", "replace")
        return is_setting and isinstance(operation.get("path"), str) and "value" in operation

    @classmethod
    def is_one(cls, value: Any) -> bool:
        return any(map(cls.sets_a_value, objects(value)))

    def _set(self, keys: FieldPath, value: Any) -> None:
        node = self.value
        for key in keys[:-1]:
            if id(inner := node.get(key)) not in self._own:  # the document's own values must not change
                items = (
                    enumerate(inner) if isinstance(inner, list) else inner if isinstance(inner, dict) else ()
                )
                node[key] = dict(items)
                self._own.add(id(node[key]))
            node = node[key]
        node[keys[-1]] = value

    def _operation(self, path: FieldPath) -> tuple[FieldPath, FieldPath] | None:
        """The last operation that wrote this path, and the rest of the path within its value."""
        found = [self._written[path[:end]] for end in range(len(path) + 1) if path[:end] in self._written]
        if not found:
            return None
        index, keys = max(found)
        return (*self._at, index), path[len(keys) :]

    def locate(self, path: FieldPath, *, of_key: bool = False) -> FieldPath:
        if (found := self._operation(path)) is None:
            return self._at
        operation, rest = found
        return (*operation, "path") if of_key and not rest else (*operation, "value", *rest)

    def locate_edit(self, edit: Edit) -> Edit | None:
        if (found := self._operation(edit.path)) is None:
            return None
        operation, rest = found
        if rest or edit.action == Action.SET:
            return edit._replace(path=(*operation, "value", *rest))
        if edit.action == Action.RENAME and not any(isinstance(key, int) and key < 0 for key in edit.path):
            return Edit(Action.SET, (*operation, "path"), pointer((*edit.path[:-1], edit.value)))
        return None

"""Reads JSON that nobody has validated: a field of the wrong type counts as absent."""

from collections.abc import Iterator
from typing import Any

from webhook.model.pod.model import FieldPath, Json


def dig(node: Any, path: FieldPath) -> Any:
    """What stands at the path; None where it leads nowhere."""
    try:
        for key in path:
            node = node[key]
    except (KeyError, IndexError, TypeError):
        return None
    return node


def walk(node: Any, at: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Everything below it, each with its path."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(sequence(node)):
        yield (*at, key), value
        yield from walk(value, (*at, key))


def mapping(value: object, *keys: str) -> Json:
    """The object at that path."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[Json]:
    return [item for item in sequence(value) if isinstance(item, dict)]


def text(value: object) -> str:
    """A scalar as a string, for a YAML file may leave `true` or `4096` unquoted."""
    if isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, int | float) else ""


def texts(value: object) -> dict[str, str]:
    return {text(key): text(item) for key, item in mapping(value).items()}


def integer(value: object) -> int | None:
    """A plain decimal integer, as the scheduler reads a label."""
    written = text(value)
    digits = written[1:] if written.startswith(("+", "-")) else written
    return int(written) if digits.isascii() and digits.isdigit() and len(digits) < 19 else None


def positive(value: object) -> int | None:
    number = integer(value)
    return number if number and number > 0 else None

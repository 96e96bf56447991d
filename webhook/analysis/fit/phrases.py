"""Numbers, lists and names as they appear in messages."""

from collections.abc import Iterable

from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.selectors import Taint

_MOST_LISTED = 6
_BYTE_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("G", 10**9), ("M", 10**6), ("Ki", 2**10))


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def quantity(resource: str, thousandths: int) -> str:
    """Exact, and in the form that a manifest takes."""
    whole, fraction = divmod(thousandths, 1000)
    if fraction:
        return f"{thousandths}m"
    if whole and is_bytes(resource):
        for suffix, size in _BYTE_UNITS:
            if whole % size == 0:
                return f"{whole // size}{suffix}"
    return str(whole)


def listing(items: Iterable[object]) -> str:
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(number: int, one: str, several: str = "") -> str:
    return f"{number} {one if number == 1 else several or one + 's'}"


def toleration(taint: Taint) -> str:
    return f"{{key: {taint.key}, operator: Exists, effect: {taint.effect}}}"


def named(node: Node) -> str:
    return f"{'pool' if node.pool else 'node'} {node.name}"

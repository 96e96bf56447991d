"""LimitRanges, reduced to the least that each container must ask for."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.analysis.fleet.classes import amounts
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, text

Floors = Mapping[str, int]
"""Thousandths by resource name."""


class LimitRange(NamedTuple):
    namespace: str
    floors: tuple[tuple[str, int], ...]


def read_limit_range(raw: Json) -> LimitRange | None:
    """None for one that sets no lower bound."""
    floors: list[tuple[str, int]] = []
    for entry in objects(mapping(raw, "spec").get("limits")):
        if entry.get("type") == "Container":
            floors += amounts(entry.get("min")).items()
            # LimitRanger refuses a request of 0 for whatever has a ratio.
            floors += [(name, 1) for name in amounts(entry.get("maxLimitRequestRatio"))]
    return LimitRange(text(mapping(raw, "metadata").get("namespace")), tuple(floors)) if floors else None


def floors_by_namespace(ranges: Mapping[str, LimitRange]) -> Mapping[str, Floors]:
    highest: dict[str, dict[str, int]] = {}
    for namespace, floors in ranges.values():
        own = highest.setdefault(namespace, {})
        for name, least in floors:
            own[name] = max(own.get(name, 0), least)
    return highest

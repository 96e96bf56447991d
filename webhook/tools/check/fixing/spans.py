"""Where each key and value of one YAML or JSON document stands in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from webhook.model.text.documents import LOADER


class NotEditableError(Exception):
    """An anchor, a repeated key or the like stands in the way of an edit."""


class Splice(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Span:
    start: int
    end: int
    value: str | None = None
    """A scalar's text, without its quotes and escapes."""
    style: str = ""
    """A scalar's quote, or the sign that opens its block."""
    is_flow: bool = False
    is_shared: bool = False
    """An alias, or an anchor that has one: an edit here would change some other place too."""
    entries: list["SpanEntry"] = field(default_factory=list)

    def position(self, key: str | int) -> int | None:
        """Which entry has this key; None if it can be added."""
        if isinstance(key, int):
            return key
        keys = [entry.key.value if entry.key else None for entry in self.entries]
        if keys.count(key) > 1 or (key not in keys and "<<" in keys):
            raise NotEditableError
        return keys.index(key) if key in keys else None

    def leaves(self) -> Iterator["Span"]:
        for entry in self.entries:
            yield from entry.leaves()
        if not self.entries:
            yield self


@dataclass
class SpanEntry:
    start: int
    """Of its key, or of its dash in a block list."""
    key: Span | None
    value: Span

    def leaves(self) -> Iterator[Span]:
        if self.key:
            yield self.key
        yield from self.value.leaves()


_DASH = re.compile(r"#.*|(-)")


def _dash(text: str, after: int) -> int:
    return next(match.start() for match in _DASH.finditer(text, after) if match[1])


def _span(event: Any, events: Iterator[Any], text: str, anchors: dict[str, Span]) -> Span:
    span = Span(event.start_mark.index, event.end_mark.index)
    if isinstance(event, yaml.AliasEvent):
        span.is_shared = anchors[str(event.anchor)].is_shared = True
        return span
    if event.anchor:
        anchors[event.anchor] = span
    if isinstance(event, yaml.ScalarEvent):
        span.value, span.style = event.value, event.style or ""
        span.end = span.start + len(text[span.start : span.end].rstrip(" \n"))
        return span
    span.is_flow = bool(event.flow_style)
    # The opening event of a block list may end after its first dash.
    previous = span.end - text.endswith("-", span.start, span.end)
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        first = _span(inner, events, text, anchors)
        if isinstance(event, yaml.MappingStartEvent):
            entry = SpanEntry(first.start, first, _span(next(events), events, text, anchors))
        else:
            entry = SpanEntry(first.start if span.is_flow else _dash(text, previous), None, first)
        span.entries.append(entry)
        previous = entry.value.end
    span.end = inner.end_mark.index if span.is_flow and inner.end_mark else previous
    return span


def spans_of(text: str) -> Span:
    """The text has been parsed before, so its depth is bounded."""
    # JSON escapes an emoji as a surrogate pair, which YAML refuses.
    masked = re.sub(r"(?i)(?<=\\u)d[89a-f]..", "fffd", text)
    try:
        events = iter(yaml.parse(masked, Loader=LOADER))
        root = next(event for event in events if isinstance(event, yaml.NodeEvent))
        return _span(root, events, text, {})
    except (yaml.YAMLError, RecursionError):  # JSON that is no YAML
        raise NotEditableError from None


def spliced(text: str, splices: list[Splice]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        if start < done:
            raise NotEditableError
        pieces += (text[done:start], new)
        done = end
    return "".join(pieces) + text[done:]

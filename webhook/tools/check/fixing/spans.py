"""Where each key and value of one YAML or JSON document stands in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from webhook.model.text.changes import NotEditableError
from webhook.model.text.walker import Node, TooDeepError, Walker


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


def _span(node: Node, walker: Walker, text: str, anchors: dict[str, Span]) -> Span:
    span = Span(node.start_mark.index, node.end_mark.index)
    if type(node) is yaml.AliasEvent:
        span.is_shared = anchors[str(node.anchor)].is_shared = True
        return span
    if node.anchor:
        anchors[node.anchor] = span
    if type(node) is yaml.ScalarEvent:
        span.value, span.style = node.value, node.style or ""
        span.end = span.start + len(text[span.start : span.end].rstrip(" \n"))
        return span
    span.is_flow = bool(node.flow_style)
    # The opening of a block list may end after its first dash.
    previous = span.end - text.endswith("-", span.start, span.end)
    children = (_span(child, walker, text, anchors) for child in walker.children())
    for first in children:
        if type(node) is yaml.MappingStartEvent:
            entry = SpanEntry(first.start, first, next(children))
        else:
            entry = SpanEntry(first.start if span.is_flow else _dash(text, previous), None, first)
        span.entries.append(entry)
        previous = entry.value.end
    span.end = walker.closing.end_mark.index if span.is_flow else previous
    return span


def spans_of(text: str) -> Span:
    # JSON escapes an emoji as a surrogate pair, which YAML refuses.
    masked = re.sub(r"(?i)(?<=\\u)d[89a-f]..", "fffd", text)
    try:
        walker = Walker(masked)
        next(walker.documents())
        return _span(next(walker.children()), walker, text, {})
    except (yaml.YAMLError, TooDeepError):  # JSON that is no YAML
        raise NotEditableError from None

"""Walks YAML as it is written, within limits. It expands no alias, and reads only as far as it is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from webhook.model.text import work

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ENDS = {yaml.StreamEndEvent, yaml.DocumentEndEvent, yaml.SequenceEndEvent, yaml.MappingEndEvent}

Node = Any
"""The event that opens a document, key or value. Its `start_mark` and `end_mark` have a line and an index."""


@dataclass
class TooDeepError(Exception):
    line: int


@dataclass
class TooManyAliasesError(Exception):
    line: int


class Walker:
    def __init__(self, text: str, deepest: int = 100, most_aliased: int = 1_000_000) -> None:
        self.deepest = deepest
        self.most_aliased = most_aliased
        self.depth = -1  # a document's root is at 0
        self.closing: Node = None  # the end of the document, list or mapping that was last read
        self._parser: Any = _LOADER(text)
        self._sizes: dict[str, int] = {}  # by anchor: how many nodes it expands to
        self._written = self._aliased = 0

    def _next(self) -> Node:
        work.spend(4)
        return self._parser.get_event()

    def documents(self) -> Iterator[Node]:
        self._next()  # the start of the stream
        while type(document := self._next()) not in _ENDS:
            self._aliased = 0
            yield document

    def children(self) -> Iterator[Node]:
        """Of the node just given; in a mapping, key and value in turn. Read each whole before the next."""
        self.depth += 1
        while (kind := type(node := self._next())) not in _ENDS:
            if self.depth > self.deepest:
                raise TooDeepError(node.start_mark.line + 1)
            if kind is yaml.AliasEvent:
                self._aliased += self._sizes.get(node.anchor, 1)
                if self._aliased > self.most_aliased:
                    raise TooManyAliasesError(node.start_mark.line + 1)
                yield node
                continue
            before = self._written + self._aliased
            self._written += 1
            yield node
            if node.anchor:
                self._sizes[node.anchor] = self._written + self._aliased - before
        self.depth -= 1
        self.closing = node

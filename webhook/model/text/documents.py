"""YAML and JSON documents as the JSON that kubectl would make of them, with the line of every key.

Built from the parser's events: PyYAML's own loaders recurse without limit, drop repeated keys in silence,
and read dates and `12:30` otherwise than kubectl does.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from webhook.model.errors import UserError
from webhook.model.text.source import ODD_SPACES, Source

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DEEPEST = 100
_MOST_ALIASED = 1_000_000
_WORDS: dict[str, Any] = {
    spelling: value
    for value, words in (
        (None, ("", "~", "null")),
        (True, ("true", "yes", "on", "y")),
        (False, ("false", "no", "off", "n")),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]*|0)"
_FLOAT = r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?"

_STRAY_SPACE = re.compile(f"^[{ODD_SPACES}]|:[{ODD_SPACES}]|[{ODD_SPACES}]$")
CURLY_QUOTES, NO_BREAK_SPACE, REPEATED_KEY = "curly-quotes", "no-break-space", "repeated-key"
PASTED = (CURLY_QUOTES, NO_BREAK_SPACE)

Keys = tuple[str | int, ...]


class Remark(NamedTuple):
    """Something that reads, but probably not as its author meant."""

    rule: str
    line: int
    cause: str
    fix: str


@dataclass(eq=False)
class Document:
    source: Source
    line: int
    start: int
    """Where it starts in the source's text."""
    end: int = 0
    value: Any = None
    remarks: list[Remark] = field(default_factory=list)
    lines: dict[tuple[int, str | int], int] = field(default_factory=dict)
    """By the id of a mapping or list, and a key in it."""

    def line_of(self, keys: Keys) -> int:
        """The line of the last of these keys that exists."""
        node, line = self.value, self.line
        for key in keys:
            if (id(node), key) in self.lines:
                line = self.lines[id(node), key]
            try:
                node = node[key]
            except (KeyError, IndexError, TypeError):
                break
        return line


def plain_value(text: str) -> Any:
    """What a scalar without quotes stands for."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 40:
        return text
    digits = text.replace("_", "")
    if digits.isascii() and digits.isdigit():
        octal = digits[0] == "0" and max(digits) < "8"
        return int(digits, 8 if octal else 10)
    if re.fullmatch(_INTEGER, digits):
        return int(digits, 0)
    if not re.fullmatch(_FLOAT, digits):
        return text
    number = float(digits)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


class _Builder:
    def __init__(self, document: Document, events: Iterator[Any]) -> None:
        self.document = document
        self.events = events
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.nodes = 0
        self.aliased = 0
        self.deepest = 0

    def error(self, event: Any, cause: str, fix: str) -> UserError:
        return self.document.source.diagnosed([event.start_mark.line + 1], cause, fix)

    def node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        self.reach(event, depth)
        first, self.nodes = self.nodes, self.nodes + 1
        if kind is yaml.ScalarEvent:
            value = self.scalar(event)
        else:
            value = self.mapping(event, depth) if kind is yaml.MappingStartEvent else self.sequence(depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - first, self.deepest - depth
        return value

    def reach(self, event: Any, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
            if depth > _DEEPEST:
                raise self.error(event, f"this nests more than {_DEEPEST} levels deep", "flatten it")

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self.error(
                event, f"no anchor &{event.anchor} ends before this", "define it, or quote the *"
            )
        value, size, height = self.anchors[event.anchor]
        self.reach(event, depth + (min(height, size) if size > 1 else 0))
        self.nodes += size
        self.aliased += size
        if self.aliased > _MOST_ALIASED:
            raise self.error(event, f"aliases expand to over {_MOST_ALIASED:,} values", "use fewer of them")
        return value

    def scalar(self, event: Any) -> Any:
        text = event.value
        if event.style or (event.tag or "").endswith((":str", "!")):
            return text
        if not text.isascii() and text[0] in "\u2018\u201c\u201e":
            cause = "curly quotes from a web page become part of the value"
            self.remark(CURLY_QUOTES, event, cause, 'type straight quotes (")')
        elif not text.isascii() and _STRAY_SPACE.search(text):
            cause = "a no-break space from a web page becomes part of a key or value"
            self.remark(NO_BREAK_SPACE, event, cause, "type a plain space")
        return plain_value(text)

    def remark(self, rule: str, event: Any, cause: str, fix: str) -> None:
        self.document.remarks.append(Remark(rule, event.start_mark.line + 1, cause, fix))

    def sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self.events)) is not yaml.SequenceEndEvent:
            self.document.lines[id(items), len(items)] = event.start_mark.line + 1
            items.append(self.node(event, depth + 1))
        return items

    def mapping(self, start: Any, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        own: set[str] = set()
        while type(event := next(self.events)) is not yaml.MappingEndEvent:
            key = self.node(event, depth + 1)
            if isinstance(key, dict | list):
                raise self.error(start, "a key here is a list or a mapping", "put it in quotes")
            value = self.node(next(self.events), depth + 1)
            if key == "<<" and not getattr(event, "style", ""):
                self.merge(fields, own, value, event)
                continue
            key = key if isinstance(key, str) else json.dumps(key)
            if key in own:
                self.remark(
                    REPEATED_KEY, event, f'"{key}" is given twice, and the last one wins', "delete one"
                )
            own.add(key)
            fields[key] = value
            self.document.lines[id(fields), key] = event.start_mark.line + 1
        return fields

    def merge(self, fields: dict[str, Any], own: set[str], merged: Any, event: Any) -> None:
        for source in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self.error(event, "<< can merge only mappings", "point it at one")
            # As with kubectl, a merge also overrides the keys that stand above it.
            fields.update(source)
            own.difference_update(source)


def _yaml_documents(source: Source) -> Iterator[Document]:
    events: Iterator[Any] = iter(yaml.parse(source.text, Loader=LOADER))
    for event in events:
        start = event.start_mark.index
        if type(event) is yaml.DocumentStartEvent:
            root = next(events)
            document = Document(source, root.start_mark.line + 1, start)
            document.value = _Builder(document, events).node(root, 0)
            document.end = next(events).start_mark.index
            yield document


def _json_documents(source: Source) -> Iterator[Document]:
    """For what only JSON allows: one object after another, and surrogate pairs."""
    decoder, text, position = json.JSONDecoder(), source.text.rstrip(), 0
    document = Document(source, 1, 0)
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        document = Document(source, document.line + text.count("\n", document.start, position), position)
        try:
            document.value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise source.diagnosed(
                [error.lineno], f"not valid JSON ({error.msg})", "check commas and quotes"
            ) from None
        except (RecursionError, ValueError):
            raise source.error(
                document.line, "this nests too deeply, or has a huge number", "simplify it"
            ) from None
        document.end = position
        yield document


def _syntax_error(source: Source, error: yaml.YAMLError) -> UserError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        found = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", source.text)
        line = source.text.count("\n", 0, found.start() if found else 0) + 1
        return source.error(line, "this line has a control character", "delete it")
    line = min(error.problem_mark.line, source.text.rstrip().count("\n")) + 1
    # The parser often stumbles a line or two after the slip.
    near = [line, line - 1, line - 2, *([error.context_mark.line + 1] if error.context_mark else [])]
    return source.diagnosed(near, f"not valid YAML ({error.problem})", "check the indentation and the quotes")


def parse(source: Source) -> list[Document]:
    """Every document that is not empty."""
    try:
        documents = list(_yaml_documents(source))
    except yaml.YAMLError as error:
        if not re.match(r'[\s\[]*\{\s*"', source.text):
            raise _syntax_error(source, error) from None
        documents = list(_json_documents(source))
    return [document for document in documents if document.value is not None]

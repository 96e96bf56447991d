"""YAML and JSON documents as the JSON that kubectl would make of them, with the line of every key.

PyYAML's own loaders recurse without limit, drop repeated keys in silence,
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
from webhook.model.text.walker import Node, TooDeepError, TooManyAliasesError, Walker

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
    lines: dict[int, dict[str | int, int]] = field(default_factory=dict)
    """By the id of a mapping or list, and a key in it."""
    is_editable: bool = True

    def line_of(self, keys: Keys) -> int:
        """The line of the last of these keys that exists."""
        node, line = self.value, self.line
        for key in keys:
            line = self.lines.get(id(node), {}).get(key, line)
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


def _height(value: Any) -> int:
    if not (value and isinstance(value, dict | list)):
        return 0
    return 1 + max(map(_height, value.values() if isinstance(value, dict) else value))


class _Builder:
    def __init__(self, document: Document, walker: Walker) -> None:
        self.document = document
        self.walker = walker
        self.anchors: dict[str, Any] = {}

    def error(self, node: Node, cause: str, fix: str) -> UserError:
        return self.document.source.diagnosed([node.start_mark.line + 1], cause, fix)

    def value(self, node: Node) -> Any:
        if type(node) is yaml.ScalarEvent:
            value = self.scalar(node)
        elif type(node) is yaml.AliasEvent:
            return self.alias(node)
        else:
            value = self.mapping(node) if type(node) is yaml.MappingStartEvent else self.sequence()
        if node.anchor:
            self.anchors[node.anchor] = value
        return value

    def alias(self, node: Node) -> Any:
        if node.anchor not in self.anchors:
            raise self.error(node, f"no anchor &{node.anchor} ends before this", "define it, or quote the *")
        if self.walker.depth + _height(self.anchors[node.anchor]) > self.walker.deepest:
            raise TooDeepError(node.start_mark.line + 1)
        return self.anchors[node.anchor]

    def scalar(self, node: Node) -> Any:
        text = node.value
        if node.style or (node.tag and node.tag.endswith((":str", "!"))):
            return text
        if not text.isascii() and text[0] in "\u2018\u201c\u201e":
            cause = "curly quotes from a web page become part of the value"
            self.remark(CURLY_QUOTES, node, cause, 'type straight quotes (")')
        elif not text.isascii() and _STRAY_SPACE.search(text):
            cause = "a no-break space from a web page becomes part of a key or value"
            self.remark(NO_BREAK_SPACE, node, cause, "type a plain space")
        return plain_value(text)

    def remark(self, rule: str, node: Node, cause: str, fix: str) -> None:
        self.document.remarks.append(Remark(rule, node.start_mark.line + 1, cause, fix))

    def sequence(self) -> list[Any]:
        items: list[Any] = []
        lines = self.document.lines[id(items)] = {}
        for index, node in enumerate(self.walker.children()):
            lines[index] = node.start_mark.line + 1
            items.append(self.value(node))
        return items

    def mapping(self, parent: Node) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        own: set[str] = set()
        lines = self.document.lines[id(fields)] = {}
        children = self.walker.children()
        for node in children:
            key = self.value(node)
            if isinstance(key, dict | list):
                raise self.error(parent, "a key here is a list or a mapping", "put it in quotes")
            value = self.value(next(children))
            if key == "<<" and not getattr(node, "style", ""):
                self.merge(fields, own, value, node)
                continue
            key = key if isinstance(key, str) else json.dumps(key)
            if key in own:
                cause = f'"{key}" is given twice, and the last one wins'
                self.remark(REPEATED_KEY, node, cause, "delete one")
            own.add(key)
            fields[key] = value
            lines[key] = node.start_mark.line + 1
        return fields

    def merge(self, fields: dict[str, Any], own: set[str], merged: Any, node: Node) -> None:
        for source in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self.error(node, "<< can merge only mappings", "point it at one")
            # As with kubectl, a merge also overrides the keys that stand above it.
            fields.update(source)
            own.difference_update(source)
            self.document.lines[id(fields)].update(self.document.lines[id(source)])


def _yaml_documents(source: Source) -> Iterator[Document]:
    walker = Walker(source.text)
    try:
        for opening in walker.documents():
            for root in walker.children():
                document = Document(source, root.start_mark.line + 1, opening.start_mark.index)
                document.value = _Builder(document, walker).value(root)
            document.end = walker.closing.start_mark.index
            yield document
    except TooDeepError as error:
        cause = f"this nests more than {walker.deepest} levels deep"
        raise source.diagnosed([error.line], cause, "flatten it") from None
    except TooManyAliasesError as error:
        cause = f"aliases expand to over {walker.most_aliased:,} values"
        raise source.diagnosed([error.line], cause, "use fewer of them") from None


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

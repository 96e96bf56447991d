"""YAML, read as a stream of events: nothing is built, so no alias is ever expanded."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from webhook.analysis.indices.sites import MAX_DEPTH, ConfigError, Field, Span, sibling_key, too_deep
from webhook.model.text import work

MAX_EXPANDED_NODES = 5_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PROPERTIES = re.compile(r"(?:[&!]\S*+\s*+(?:#[^\r\n]*+\s*+)*+)*+")
_STYLES = {"": "plain", ">": "folded", "'": "folded", '"': "folded", "|": ""}


@dataclass(slots=True)
class _Collection:
    path: tuple[str, ...]
    siblings: dict[str, str]
    is_map: bool
    items: list[Span]
    anchor: str | None = None
    first_node: int = 0
    is_mixed: bool = False
    key: tuple[str, ...] | None = None  # in a map: the key whose value comes next


class _EventReader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[Field] = []
        self.stack = [_Collection(("",), {}, is_map=False, items=[])]
        self.nodes = 0
        self.anchors: dict[str, tuple[int, Field | None]] = {}  # its size, and the field if it is one

    def scalar(self, event: Any) -> None:
        self.nodes += 1
        top = self.stack[-1]
        if top.is_map and top.key is None:
            top.key = tuple(event.value.rsplit(".", 8)) if "/" not in event.value else (event.value,)
            return
        start, end = event.start_mark.index, event.end_mark.index
        if (event.anchor or event.tag) and (properties := _PROPERTIES.match(self.text, start, end)):
            start = properties.end()
        if event.style in ("|", ">"):
            start = self.text.find("\n", start, end) + 1 or end
        style = _STYLES[event.style or ""]
        if top.key:
            top.siblings[sibling_key(top.key[-1])] = event.value
        elif not (event.anchor or event.style in ("|", ">")):
            top.items.append((start, end))
            return
        self._add(
            Field(self._path(), ((start, end),), top.siblings, not top.is_map, style=style), event.anchor
        )

    def alias(self, event: Any) -> None:
        size, field = self.anchors.get(event.anchor, (1, None))
        self.nodes += size
        if self.nodes > MAX_EXPANDED_NODES:
            raise ConfigError(f"its aliases expand to over {MAX_EXPANDED_NODES:,} values, which is the limit")
        top = self.stack[-1]
        if field:
            use = field._replace(path=self._path(), siblings=top.siblings, style="alias")
            self.fields.append(use._replace(is_list=field.is_list or not top.is_map))
        self._done()

    def open(self, event: Any, *, is_map: bool) -> None:
        if len(self.stack) > MAX_DEPTH:
            raise too_deep()
        top = self.stack[-1]
        heading = self.text[slice(*top.items[-1])][:80] if top.items else ""
        siblings = {"": heading} if is_map else top.siblings
        self.stack.append(_Collection(self._path(), siblings, is_map, [], event.anchor, self.nodes))
        self.nodes += 1

    def close(self) -> None:
        inner = self.stack.pop()
        field = Field(inner.path, tuple(inner.items), inner.siblings, is_list=True)
        if inner.items and not inner.is_mixed:
            self._add(field, inner.anchor, self.nodes - inner.first_node)
            return
        # Dropping an entry of a mixed list could take its neighbour along, so each stands alone.
        self.fields += [field._replace(items=(item,)) for item in inner.items]
        if inner.anchor:
            self.anchors[inner.anchor] = (self.nodes - inner.first_node, None)
        self._done()

    def _path(self) -> tuple[str, ...]:
        top = self.stack[-1]
        return top.path + top.key if top.key else top.path

    def _add(self, field: Field, anchor: str | None, size: int = 1) -> None:
        if anchor:
            field = field._replace(anchor=field.items[0][0])
            # A long value is no list of GPUs, and reading it again for each alias would be slow.
            is_short = field.items[-1][1] - field.items[0][0] < 1000
            self.anchors[anchor] = (size, field if is_short else None)
        self.fields.append(field)
        self._done()

    def _done(self) -> None:
        top = self.stack[-1]
        top.is_mixed = True
        top.key = ("",) if top.is_map and top.key is None else None


def fields(text: str) -> list[Field]:
    reader = _EventReader(text)
    # Stand-ins keep the parser's positions equal to ours, and let 8-bit encodings through.
    plain = text if text.isascii() else re.sub(r"[^\0-\x7f]", "_", text.replace("\xa0", " "))
    plain = plain.replace("%YAML:1", "#YAML:1", 1)  # OpenCV's header, which DeepStream's trackers have
    try:
        for event in yaml.parse(plain, _LOADER):
            work.spend(4)
            if isinstance(event, yaml.ScalarEvent):
                reader.scalar(event)
            elif isinstance(event, yaml.CollectionStartEvent):
                reader.open(event, is_map=isinstance(event, yaml.MappingStartEvent))
            elif isinstance(event, yaml.CollectionEndEvent):
                reader.close()
            elif isinstance(event, yaml.AliasEvent):
                reader.alias(event)
    except yaml.YAMLError as error:
        raise _explained(error, text) from None
    # A document that is one scalar is most likely another format under the wrong name.
    return reader.fields + [Field(("",), (item,), {}) for item in reader.stack[0].items]


def _explained(error: yaml.YAMLError, text: str) -> ConfigError:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return ConfigError("it is not valid YAML: it holds a control character")
    if "depth" in str(getattr(error, "problem", "")):  # libyaml's own limit, met while it looks ahead
        return too_deep()
    line = "".join(re.split(r"\r\n?|\n", text)[mark.line : mark.line + 1])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        cause = "it is indented with a tab; use spaces"
    elif "{{" in line or "{%" in line:
        cause = "it holds a template that was not rendered"
    else:
        cause = "check the indentation, quotes and brackets there and just above"
    return ConfigError(f"line {mark.line + 1} is not valid YAML: {cause}")

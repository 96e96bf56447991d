"""YAML, read as it is written: no value is built, so no alias is ever expanded."""

import re
from collections.abc import Iterator

import yaml

from webhook.analysis.indices.sites import MAX_DEPTH, ConfigError, Field, Span, sibling_key, too_deep
from webhook.model.text.walker import Node, TooDeepError, TooManyAliasesError, Walker

MAX_EXPANDED_NODES = 5_000_000

_PROPERTIES = re.compile(r"(?:[&!]\S*+\s*+(?:#[^\r\n]*+\s*+)*+)*+")
_STYLES = {"": "plain", ">": "folded", "'": "folded", '"': "folded", "|": ""}

_Path = tuple[str, ...]


class _Reader:
    def __init__(self, text: str, walker: Walker) -> None:
        self.text = text
        self.walker = walker
        self.fields: list[Field] = []
        self.anchors: dict[str, Field] = {}

    def value(self, node: Node, path: _Path, siblings: dict[str, str], heading: str | None = None) -> None:
        """Only a list's item has a heading: the simple scalar before it, which may be empty."""
        in_list = heading is not None
        if type(node) is yaml.ScalarEvent:
            field = Field(path, (self.span(node),), siblings, in_list, style=_STYLES[node.style or ""])
            self.add(field, node.anchor)
        elif type(node) is yaml.MappingStartEvent:
            self.mapping(node, path, {"": heading or ""})
        elif type(node) is yaml.SequenceStartEvent:
            self.sequence(node, path, siblings)
        elif anchored := self.anchors.get(node.anchor):
            use = anchored._replace(path=path, siblings=siblings, style="alias")
            self.fields.append(use._replace(is_list=anchored.is_list or in_list))

    def mapping(self, parent: Node, path: _Path, siblings: dict[str, str]) -> None:
        children = self.walker.children()
        for key in children:
            if type(key) is yaml.ScalarEvent:
                parts = (key.value,) if "/" in key.value else tuple(key.value.rsplit(".", 8))
            else:
                self.value(key, path, siblings)
                parts = ("",)
            node = next(children)
            if type(node) is yaml.ScalarEvent:
                siblings[sibling_key(parts[-1])] = node.value
            self.value(node, path + parts, siblings)
        self.anchors.pop(parent.anchor, None)

    def sequence(self, parent: Node, path: _Path, siblings: dict[str, str]) -> None:
        items, is_mixed = self.items(self.walker.children(), path, siblings)
        field = Field(path, tuple(items), siblings, is_list=True)
        if items and not is_mixed:
            self.add(field, parent.anchor)
        else:
            # Dropping an entry of a mixed list could take its neighbour along, so each stands alone.
            self.fields += [field._replace(items=(item,)) for item in items]
            self.anchors.pop(parent.anchor, None)

    def items(self, nodes: Iterator[Node], path: _Path, siblings: dict[str, str]) -> tuple[list[Span], bool]:
        """The simple scalars of a list, and whether it holds anything else."""
        items: list[Span] = []
        is_mixed = False
        for node in nodes:
            if type(node) is yaml.ScalarEvent and not (node.anchor or node.style in ("|", ">")):
                items.append(self.span(node))
            else:
                is_mixed = True
                self.value(node, path, siblings, heading=self.text[slice(*items[-1])][:80] if items else "")
        return items, is_mixed

    def span(self, scalar: Node) -> Span:
        start, end = scalar.start_mark.index, scalar.end_mark.index
        if (scalar.anchor or scalar.tag) and (properties := _PROPERTIES.match(self.text, start, end)):
            start = properties.end()
        if scalar.style in ("|", ">"):
            start = self.text.find("\n", start, end) + 1 or end
        return start, end

    def add(self, field: Field, anchor: str | None) -> None:
        if anchor:
            field = self.anchors[anchor] = field._replace(anchor=field.items[0][0])
            # A long value is no list of GPUs, and reading it again for each alias would be slow.
            if field.items[-1][1] - field.items[0][0] >= 1000:
                del self.anchors[anchor]
        self.fields.append(field)


def fields(text: str) -> list[Field]:
    # Stand-ins keep the parser's positions equal to ours, and let 8-bit encodings through.
    plain = text if text.isascii() else re.sub(r"[^\0-\x7f]", "_", text.replace("\xa0", " "))
    plain = plain.replace("%YAML:1", "#YAML:1", 1)  # OpenCV's header, which DeepStream's trackers have
    try:
        walker = Walker(plain, MAX_DEPTH, MAX_EXPANDED_NODES)
        reader = _Reader(text, walker)
        roots = (root for _ in walker.documents() for root in walker.children())
        scalars, _ = reader.items(roots, ("",), {})
    except TooDeepError:
        raise too_deep() from None
    except TooManyAliasesError:
        cause = f"its aliases expand to over {MAX_EXPANDED_NODES:,} values, which is the limit"
        raise ConfigError(cause) from None
    except yaml.YAMLError as error:
        raise _explained(error, text) from None
    # A document that is one scalar is most likely another format under the wrong name.
    return reader.fields + [Field(("",), (item,), {}) for item in scalars]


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

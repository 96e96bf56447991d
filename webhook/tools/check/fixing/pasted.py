"""Undoes what a web page does to YAML: no-break spaces, dashes and curly quotes.

Such a text may not parse, so this walks it by itself. Comments and the inside of values stay.
Outside a workload every value is its author's data, so there only the syntax around it is mended.
"""

import re
from collections.abc import Iterator

from webhook.model.text.changes import Splice
from webhook.model.text.documents import parse
from webhook.model.text.source import ODD_DASHES, ODD_SPACES, Source, SourceError

_SPACE = f" \t{ODD_SPACES}"
_THEN_SPACE = rf"(?=[{_SPACE}\n]|\Z)"
_DOUBLE, _SINGLE = "\u201c\u201d\u201e\u2033", "\u2018\u2019\u2032"
_DOCUMENT = re.compile(r"(?ms).+?(?=^---\s|\Z)")
_DATA_KIND = re.compile(r"\bkind\W+(Secret|ConfigMap)\b")


def _tokens(ends_plain: str) -> re.Pattern[str]:
    value_ends = rf"(?=[{_SPACE}]*(?:$|[,\]}}:#]))"
    letter = rf"(?:[^{_SPACE}\n:{ends_plain}]|:(?![{_SPACE}\n{ends_plain}]|\Z))"
    return re.compile(
        rf"""(?P<space>[{_SPACE}]+)
        | \#.*
        | (?P<dash>[-{ODD_DASHES}]){_THEN_SPACE}
        | (?P<block>[|>][-+0-9]*)(?=[{_SPACE}]*(?:\#|$))
        | "(?:[^"\\]|\\[\s\S])*+" | '(?:[^']|'')*+'
        | (?P<double>[{_DOUBLE}](?:[^"\\\n{_DOUBLE}]|\\.)*+[{_DOUBLE}]){value_ends}
        | (?P<single>[{_SINGLE}][^'\n{_SINGLE}]*+[{_SINGLE}]){value_ends}
        | (?P<open>[\[{{]) | (?P<close>[\]}}]) | [&!][^{_SPACE}\n]*
        | {letter}++(?:[{_SPACE}]++(?!\#){letter}++)*+
        | [\s\S]""",
        re.VERBOSE | re.MULTILINE,
    )


def _spaces(text: str, start: int, end: int) -> Iterator[Splice]:
    for odd in re.compile(f"[{ODD_SPACES}]").finditer(text, start, end):
        yield Splice(*odd.span(), "" if odd[0] == "\u200b" else " ")


def _block_margins(text: str, header: int) -> Iterator[tuple[int, int, int]]:
    """For each line of a block scalar: where it starts, where its doubtful margin ends, and where it ends."""
    line = re.compile(rf"\n([{_SPACE}]*)(.*)")
    lead = text[text.rfind("\n", 0, header) + 1 : header]
    # The block is indented further than its key, or else than its dash.
    owner = re.search(rf"[^-{_SPACE}{ODD_DASHES}]|[-{ODD_DASHES}][{_SPACE}]*$", lead)
    parent = owner.start() if owner else len(lead) - 1
    for match in line.finditer(text, header):
        if match[2] and len(match[1]) <= parent:
            return
        # After a sound margin, a no-break space is part of the value.
        is_sound = match[1].startswith(" " * (parent + 2))
        yield match.start(1), match.start(1) if is_sound else match.end(1), match.end()


def _syntax_spaces(text: str, start: int, end: int) -> Iterator[Splice]:
    """A line's margin, and what alone parts a colon or a dash from its value."""
    before = text[start - 1] if start else "\n"
    if before == "\n" or (before in f":-{ODD_DASHES}" and text[start] not in " \t"):
        yield from _spaces(text, start, end)


def _mended(text: str, *, keeps_values: bool) -> Iterator[Splice]:
    in_block, in_flow = _tokens(""), _tokens(r",\[\]{}")
    # Where a page has replaced every space, none of them was meant.
    all_odd = " " not in text and not keeps_values
    position = depth = 0
    while token := (in_flow if depth else in_block).match(text, position):
        start, position = token.span()
        kind = token.lastgroup
        if kind == "space" and keeps_values:
            yield from _syntax_spaces(text, start, position)
        elif kind == "space" or (all_odd and kind is None):
            yield from _spaces(text, start, position)
        elif kind is None:
            for margin in re.compile(rf"\n[{_SPACE}]+").finditer(
                text, start, position
            ):  # a long quote's lines
                yield from _spaces(text, *margin.span())
        elif kind == "dash" and token[0] != "-":
            yield Splice(start, position, "-")
        elif kind in ("double", "single") and not keeps_values:
            quote = '"' if kind == "double" else "'"
            yield from (Splice(start, start + 1, quote), Splice(position - 1, position, quote))
            yield from _spaces(text, start, position if all_odd else start)
        elif kind in ("open", "close"):
            depth = max(depth + (1 if kind == "open" else -1), 0)
        elif kind == "block":
            for first, indented, position in _block_margins(text, start):
                yield from _spaces(text, first, position if all_odd else indented)


def _has_sound_syntax(text: str) -> bool:
    """An odd space in a margin or after a colon ends up in a key, or makes one text of a mapping."""
    try:
        values = [document.value for document in parse(Source("", text))]
    except SourceError:
        return False
    return all(
        isinstance(value, dict)
        and "".join(value).isascii()
        and not any(isinstance(value.get(key), str) for key in ("metadata", "spec", "data", "stringData"))
        for value in values
    )


def mended(text: str) -> Iterator[Splice]:
    for document in _DOCUMENT.finditer(text):
        own, offset = document[0], document.start()
        is_data = "containers" not in own or _DATA_KIND.search(own) is not None
        if not (is_data and _has_sound_syntax(own)):
            for start, end, new in _mended(own, keeps_values=is_data):
                yield Splice(start + offset, end + offset, new)

"""Undoes what a web page does to YAML: no-break spaces, dashes and curly quotes.

Such a text may not parse, so this walks it by itself. Comments and the inside of values stay.
"""

import re
from collections.abc import Iterator

from webhook.model.text.changes import Splice
from webhook.model.text.source import ODD_DASHES, ODD_SPACES

_SPACE = f" \t{ODD_SPACES}"
_THEN_SPACE = rf"(?=[{_SPACE}\n]|\Z)"
_DOUBLE, _SINGLE = "\u201c\u201d\u201e\u2033", "\u2018\u2019\u2032"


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


def mended(text: str) -> Iterator[Splice]:
    in_block, in_flow = _tokens(""), _tokens(r",\[\]{}")
    # Where a page has replaced every space, none of them was meant.
    all_odd = " " not in text
    position = depth = 0
    while token := (in_flow if depth else in_block).match(text, position):
        start, position = token.span()
        kind = token.lastgroup
        if kind == "space" or (all_odd and kind is None):
            yield from _spaces(text, start, position)
        elif kind is None:
            for margin in re.compile(rf"\n[{_SPACE}]+").finditer(
                text, start, position
            ):  # a long quote's lines
                yield from _spaces(text, *margin.span())
        elif kind == "dash" and token[0] != "-":
            yield Splice(start, position, "-")
        elif kind in ("double", "single"):
            quote = '"' if kind == "double" else "'"
            yield from (Splice(start, start + 1, quote), Splice(position - 1, position, quote))
            yield from _spaces(text, start, position if all_odd else start)
        elif kind in ("open", "close"):
            depth = max(depth + (1 if kind == "open" else -1), 0)
        elif kind == "block":
            for first, indented, position in _block_margins(text, start):
                yield from _spaces(text, first, position if all_odd else indented)

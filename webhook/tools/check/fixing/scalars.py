"""Changes a few characters of a scalar, and keeps its quotes, escapes and line breaks."""

import re
from collections.abc import Iterator
from os.path import commonprefix

from webhook.model.text.changes import NotEditableError, Splice
from webhook.tools.check.fixing.spans import Span

_TOKEN = re.compile(r"\w+|\s+|[^\w\s]+")
# White space is folded and indented in a file, so only the other characters can be paired with a value's.
_VISIBLE = r"([^ \t\n])"
_UNITS = {
    '"': r"\\[nt \t\n]|(\\(?:x..|u.{4}|U.{8}|.)|[^ \t\n])",
    "'": r"(''|[^ \t\n])",
}


def _changes(old: str, new: str) -> Iterator[Splice]:
    """Line by line and word by word, wherever the two have as many."""
    lines = [each.splitlines(keepends=True) for each in (old, new)]
    position = 0
    for line in zip(*lines, strict=True) if len(lines[0]) == len(lines[1]) else [(old, new)]:
        words = [_TOKEN.findall(each) for each in line]
        for before, after in zip(*words, strict=True) if len(words[0]) == len(words[1]) else [line]:
            if before != after:
                head = len(commonprefix([before, after]))  # noqa: RUF071
                tail = len(commonprefix([before[head:][::-1], after[head:][::-1]]))  # noqa: RUF071
                yield Splice(position + head, position + len(before) - tail, after[head : len(after) - tail])
            position += len(before)


def rewritten(text: str, span: Span, new: str) -> Iterator[Splice]:
    old, start, end = span.value or "", span.start, span.end
    if span.style in _UNITS:
        start, end = text.index(span.style, start) + 1, end - 1
    elif span.style:
        start = text.find("\n", start)
    elif text.endswith(old, start, end):
        start = end - len(old)  # after any tag or anchor
    units = re.compile(_UNITS.get(span.style, _VISIBLE)).finditer(text, start, end)
    in_file = [unit.span() for unit in units if unit[1]]
    in_value = [match.start() for match in re.finditer(_VISIBLE, old)]
    if len(in_file) != len(in_value):
        raise NotEditableError
    before = {position: unit[0] for position, unit in zip(in_value, in_file, strict=True)}
    after = {position + 1: unit[1] for position, unit in zip(in_value, in_file, strict=True)}
    starts, ends = {0: start} | after | before, {0: start} | before | after
    for first, last, replacement in _changes(old, new):
        if first not in starts or last not in ends:
            raise NotEditableError
        yield Splice(min(starts[first], ends[last]), ends[last], replacement)

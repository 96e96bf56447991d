"""Changes parts of a text, and shows the change as a patch."""

import re
from collections.abc import Iterable, Iterator
from difflib import unified_diff
from typing import NamedTuple


class NotEditableError(Exception):
    """Another edit, an anchor, a repeated key or the like stands in the way of an edit."""


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        if start < done:
            raise NotEditableError
        pieces += (text[done:start], new)
        done = end
    return "".join(pieces) + text[done:]


def diff(name: str, before: str, after: str) -> Iterator[str]:
    """Lines as `patch` and `git apply` read them, each without its final newline."""
    old, new = (re.findall(".*\n|.+", text) for text in (before, after))
    for line in unified_diff(old, new, name, name):
        yield from [line[:-1]] if line.endswith("\n") else [line, r"\ No newline at end of file"]

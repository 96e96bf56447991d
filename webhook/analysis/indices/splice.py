"""Writes new indices into a text and leaves every other character where it is."""

import re
from collections.abc import Iterable, Iterator

from webhook.analysis.indices.mapping import Change
from webhook.model.text.changes import Splice, spliced

_IN_A_GAP = r"(?:#|//)[^\r\n]*|/\*[\s\S]*?\*/|(?P<separator>[,-])"


def apply(text: str, changes: Iterable[Change], others: Iterable[Splice] = ()) -> str:
    return spliced(text, [*others, *(splice for change in changes for splice in _splices(text, change))])


def _splices(text: str, change: Change) -> Iterator[Splice]:
    site = change.site
    seen = set()
    kept = []
    previous_end = 0
    for entry in site.entries:
        new = change.table.get(entry.number, entry.number)
        if site.is_set and new >= 0 and new in seen:
            yield from _dropped(text, previous_end, *entry.item)
        else:
            kept.append(entry)
            if new != entry.number:
                yield Splice(*entry.digits, str(new))
        seen.add(new)
        previous_end = entry.item[1]
    if len(kept) == 1 < len(site.entries):
        start, end = kept[0].item
        yield Splice(start, start, site.alone[0])
        # To a shell, the 0 in `0>log` would be a file descriptor.
        is_redirected = site.in_command and text.startswith(("<", ">"), previous_end)
        yield Splice(end, end, site.alone[1] or (" " if is_redirected else ""))


def _dropped(text: str, previous_end: int, start: int, end: int) -> Iterator[Splice]:
    """Removes an entry with the comma or dash before it. A comment between the two stays."""
    marks = list(re.finditer(_IN_A_GAP, text[previous_end:start]))
    if all(mark["separator"] for mark in marks):
        yield Splice(previous_end, end, "")
        return
    for mark in marks:
        if mark["separator"]:
            yield Splice(previous_end + mark.start(), previous_end + mark.end(), "")
    yield Splice(start, end, "")

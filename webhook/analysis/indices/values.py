"""Reads a value that is nothing but GPU indices: `3`, `"cuda:1"`, `2,3`, `(0, 1)`, `${GPU:-2}`."""

import re
from typing import NamedTuple

from webhook.analysis.indices.sites import Entry, Field, Span
from webhook.model.text import work

_ITEM = re.compile(
    r"""(?P<quote>\\?["']|)
    (?: (?P<prefix>(?:cuda|gpu|/gpu|/device:gpu):|cuda|rocm)?(?P<digits>-?[0-9]{1,3})(?![0-9])
        (?(prefix)|(?:\.0)?)
      | (?P<uuid>(?:GPU|MIG)-[0-9a-f][-0-9a-f/]*|MIG-GPU-[-0-9a-f/]+) | cpu | auto )
    (?P=quote) (?P<separator>\s*[,;]\s*|\s+|-(?=[0-9])|\Z)""",
    re.VERBOSE | re.IGNORECASE,
)
_SHARES = re.compile(r"[0-9.]++(?:(?:,[0-9.]++){1,15}|(?:/[0-9.]++){1,15})")
_DEFAULT = re.compile(r"\$\{\w+:?[-=]")


class Value(NamedTuple):
    entries: tuple[Entry, ...]
    prefix: str = ""  # "cuda:" and the like, in lower case
    is_list: bool = False
    quoted: bool = False
    brackets: str = ""  # "[" or "(" around a list inside one scalar
    open_commas: bool = False  # commas between the entries, and none after the last
    is_flat: bool = True  # False for ["0,1", "2,3"]
    is_range: bool = False
    is_grouped: bool = False  # 0,1 2,3
    has_uuid: bool = False


def unquoted(text: str, span: Span) -> Span:
    """The span without the spaces and the one pair of quotes around it."""
    start, end = span
    raw = text[start:end]
    start, raw = end - len(raw.lstrip()), raw.strip()
    end = start + len(raw)
    for quote in ('"""', "'''", '"', "'", '\\"') if raw[:1] in "\"'\\" else ():
        size = len(quote)
        if len(raw) >= 2 * size and raw.startswith(quote) and raw.endswith(quote):
            inner = raw[size:-size]
            if quote not in (inner.replace('\\"', "") if quote == '"' else inner):
                return start + size, end - size
    return start, end


def read(text: str, field: Field, offset: int = 0) -> Value | None:
    """None unless all of the value is devices. Spans come back moved by `offset`."""
    if not field.is_list:
        return _scalar(text, field.items[0], offset)
    parts = []
    for span in field.items:
        part = _scalar(text, span, offset)
        if part is None:
            return None
        parts.append(part)
    is_flat = all(part.entries and not part.is_list for part in parts)
    entries = tuple(
        entry._replace(item=(start + offset, end + offset)) if is_flat else entry
        for part, (start, end) in zip(parts, field.items, strict=True)
        for entry in part.entries
    )
    return Value(
        entries,
        prefix=max((part.prefix for part in parts), default=""),
        is_list=True,
        is_flat=is_flat,
        is_range=any(part.is_range for part in parts),
        is_grouped=any(part.is_grouped for part in parts),
        has_uuid=any(part.has_uuid for part in parts),
    )


def by_digit(text: str, span: Span, offset: int) -> Value | None:
    """`012` as three indices."""
    start, end = unquoted(text, span)
    if not re.fullmatch(r"[0-9]{2,64}", text[start:end]):
        return None
    places = {at: (at + offset, at + offset + 1) for at in range(start, end)}
    return Value(tuple(Entry(int(text[at]), place, place) for at, place in places.items()), is_list=True)


def by_share(text: str, span: Span, offset: int) -> tuple[Entry, ...]:
    """`0,3,1` as the indices 1 and 2."""
    start, end = unquoted(text, span)
    if not _SHARES.fullmatch(text, start, end):
        return ()
    place = (start + offset, end + offset)
    shares = re.split("[,/]", text[start:end])
    return tuple(Entry(index, place, place) for index, share in enumerate(shares) if share.strip("0."))


def _scalar(text: str, span: Span, offset: int) -> Value | None:
    start, end = unquoted(text, span)
    quoted = start > span[0] and text[start - 1] in "\"'"
    if (default := _DEFAULT.match(text, start, end)) and text[end - 1] == "}":
        start, end = default.end(), end - 1
    start, end = unquoted(text, (start, end))
    brackets = ""
    if end - start >= 2 and text[start] + text[end - 1] in ("[]", "()"):
        brackets, start, end = text[start], start + 1, end - 1
    start = end - len(text[start:end].lstrip())
    entries, separators, prefix, has_uuid = [], [], "", False
    while start < end:
        work.spend(3)
        match = _ITEM.match(text, start, end)
        if match is None:
            return None
        item = (start + offset, match.start("separator") + offset)
        if match["digits"]:
            digits = (match.start("digits") + offset, match.end("digits") + offset)
            entries.append(Entry(int(match["digits"]), digits, item))
            prefix = prefix or (match["prefix"] or "").lower()
        else:
            entries.append(Entry(-1, item, item))
            has_uuid = has_uuid or bool(match["uuid"])
        separators.append(match["separator"].strip())
        start = match.end()
    return Value(
        tuple(entries),
        prefix,
        is_list=bool(brackets) or len(entries) > 1 or any(separators),
        quoted=quoted,
        brackets=brackets,
        open_commas="," in separators and not separators[-1],
        is_range="-" in separators,
        is_grouped=len(set(separators[:-1])) > 1,
        has_uuid=has_uuid,
    )

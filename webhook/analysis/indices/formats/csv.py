"""A table whose header names its columns, such as DeepStream's list of sources."""

import re
from collections.abc import Iterator

from webhook.analysis.indices import keys
from webhook.analysis.indices.sites import Field, Span, syntax_error
from webhook.model.text import work


def fields(text: str) -> list[Field]:
    found: list[Field] = []
    columns: dict[int, str] = {}
    for row in _rows(text):
        if columns:
            found += [Field((columns[n],), (cell,), {}) for n, cell in enumerate(row) if n in columns]
        else:  # a title may stand above the header
            names = (text[start:end].strip("\"' \t") for start, end in row)
            columns = {n: name for n, name in enumerate(names) if _is_index(name)}
    return found


def _is_index(column: str) -> bool:
    return keys.kind_of(keys.name_of(column)) in (keys.KeyKind.SURE, keys.KeyKind.LOOSE)


def _rows(text: str) -> Iterator[list[Span]]:
    header = re.search(r"(?i)gpu[-_ ]?id", text)
    around = text[max(0, header.start() - 40) : header.end() + 40] if header else text[:200]
    delimiter = max(",;\t|", key=around.count)
    cell = re.compile(rf'( *+"(?:[^"]++|"")*+" *+|(?! *+")[^{delimiter}\r\n]*+)([{delimiter}]|\r\n?|\n|\Z)')
    comment = re.compile(r"#[^\r\n]*+\s*+")
    row: list[Span] = []
    position = 0
    while position < len(text):
        work.spend(3)
        if not row and (skipped := comment.match(text, position)):
            position = skipped.end()
            continue
        match = cell.match(text, position)
        if match is None:
            raise syntax_error(text, position, "CSV", "a quoted cell does not end at its closing quote")
        row.append(match.span(1))
        position = match.end()
        if match[2] != delimiter or position == len(text):
            yield row
            row = []

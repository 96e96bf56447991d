"""YAML that a document holds as a string."""

from dataclasses import replace

from webhook.model.text.documents import Document, Keys, parse
from webhook.model.text.source import Source, SourceError


def _moved(document: Document, source: Source, offset: int, first: int, step: int) -> Document:
    """With a step of 0, all of it is on one line."""

    def moved(line: int) -> int:
        return first + (line - 1) * step

    return replace(
        document,
        source=source,
        line=moved(document.line),
        start=document.start + offset,
        end=document.end + offset,
        remarks=[remark._replace(line=moved(remark.line)) for remark in document.remarks],
        lines={node: {key: moved(at) for key, at in keys.items()} for node, keys in document.lines.items()},
    )


def embedded(outer: Document, keys: Keys) -> list[Document]:
    """The documents in the string at these keys, with their places in the file. None if it is no YAML."""
    source, line, written = outer.source, outer.line_of(keys), outer.value
    for key in keys:
        written = written[key]
    lines = written.rstrip("\n").split("\n")
    block = [source.line(line + number) for number in range(1, len(lines) + 1)]
    is_block = list(map(str.strip, block)) == list(map(str.strip, lines))
    try:
        documents = parse(Source(source.name, written))
        if is_block and outer.is_editable and len(documents) == 1 and "---" not in lines:
            # A literal block is the same YAML, indented, so it can be edited where it stands.
            text, start = "\n".join(["", *block]), source.start_of(line + 1) - 1
            (document,) = parse(Source(source.name, text))
            return [_moved(replace(document, start=0, end=len(text)), source, start, line, 1)]
    except SourceError:
        return []
    return [
        replace(
            _moved(each, source, 0, line + is_block, is_block),
            start=outer.start,
            end=outer.end,
            is_editable=False,
        )
        for each in documents
    ]

"""JSON as configs are written: comments, trailing commas and one value a line are all fine."""

from webhook.analysis.indices.formats.brackets import STRING, BracketReader, KeyPath, tokens
from webhook.analysis.indices.sites import Field


class _Json(BracketReader):
    language = "JSON"
    pattern = tokens(r"(?://|\#)[^\r\n]*+|/\*[\s\S]*?\*/", STRING, "{}[],:")

    def key(self) -> KeyPath:
        name = self.name()
        self.expect(":")
        return tuple(name.rsplit(".", 8)) if "/" not in name else (name,)


def fields(text: str) -> list[Field]:
    reader = _Json(text)
    while reader.token != "end":
        if reader.token not in ("{", "["):
            raise reader.error("expected '{' or '['")
        reader.value(("",), {})
    return reader.fields

"""Protobuf text, as Triton's config.pbtxt and DeepStream's nvinferserver use it."""

from webhook.analysis.indices.formats.brackets import STRING, BracketReader, KeyPath, tokens
from webhook.analysis.indices.sites import Field


class _Prototext(BracketReader):
    language = "protobuf text"
    # Strings that follow each other are one value.
    pattern = tokens(r"\#[^\r\n]*+", rf"(?:{STRING})(?:\s*+(?:{STRING}))*+", "{}[]<>,;:")
    commas_required = False

    def key(self) -> KeyPath:
        name = self.name()
        if not self.take(":") and self.token not in ("{", "<", "["):
            raise self.error("expected ':' or '{' after a key")
        return (name,)


def fields(text: str) -> list[Field]:
    reader = _Prototext(text)
    reader.members((), "end")
    found = []
    parameter = ""
    for field in reader.fields:
        if field.path == ("parameters", "key"):
            parameter = text[slice(*field.items[0])].strip("\"'")
        elif field.path == ("parameters", "value", "string_value"):  # a backend's own setting
            found.append(field._replace(path=("parameters", parameter)))
            parameter = ""
        else:
            found.append(field)
    return found

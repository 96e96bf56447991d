"""TOML. `tomllib` judges the syntax but keeps no positions, so the spans are read here."""

import re
import tomllib

from webhook.analysis.indices.formats.brackets import BracketReader, KeyPath, tokens
from webhook.analysis.indices.sites import MAX_DEPTH, ConfigError, Field, too_deep

_STRING = (
    r'''"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}|"(?:[^"\\\r\n]++|\\.)*+"|'''
    r"""'''[\s\S]*?'{3,5}|'[^'\r\n]*+'"""
)
_ATOM = r"""[0-9]{4}-[0-9-]{5}[ ][0-9][0-9:.+Zz-]*+|[^\s{}\[\],="'#]++"""


class _Toml(BracketReader):
    language = "TOML"
    pattern = tokens(r"\#[^\r\n]*+", _STRING, "{}[],=", _ATOM)

    def dotted(self) -> KeyPath:
        parts = self.name().split(".")
        while self.token == "scalar":
            parts += self.name().split(".")
        if len(parts) > MAX_DEPTH:
            raise too_deep()
        return tuple(filter(None, parts)) or ("",)

    def key(self) -> KeyPath:
        path = self.dotted()
        self.expect("=")
        return path


def fields(text: str) -> list[Field]:
    reader = _Toml(text)
    table: KeyPath = ()
    siblings: dict[str, str] = {}
    while reader.token != "end":
        if reader.take("["):
            is_array = reader.take("[")
            table, siblings = reader.dotted(), {}
            for _ in range(1 + is_array):
                reader.expect("]")
        else:
            reader.value(table + reader.key(), siblings)
    try:
        tomllib.loads(text)
    except ValueError as error:
        line = re.search(r"\(at (line [0-9]+)", str(error))
        place = line[1] if line else "its end"
        raise ConfigError(
            f"{place} is not valid TOML: a bad value, an invisible character or a repeated key"
        ) from None
    return reader.fields

"""The part that JSON, TOML and protobuf text share: scalars, lists and maps, read with their spans."""

import re

from webhook.analysis.indices.sites import (
    MAX_DEPTH,
    ConfigError,
    Field,
    Span,
    sibling_key,
    syntax_error,
    too_deep,
)
from webhook.model.text import work

STRING = r""""(?:[^"\\\r\n]++|\\[\s\S])*+"|'(?:[^'\\\r\n]++|\\[\s\S])*+'"""
KeyPath = tuple[str, ...]


def tokens(comment: str, string: str, marks: str, atom: str = "") -> re.Pattern[str]:
    marks = re.escape(marks)
    atom = atom or rf"""[^\s{marks}"'#/]++"""
    return re.compile(
        rf"(?:\s++|{comment})*+(?:(?P<mark>[{marks}])|(?P<scalar>{string}|{atom})|(?P<end>\Z)|)"
    )


class BracketReader:
    """A format subclasses this and says how a key is written."""

    language: str
    pattern: re.Pattern[str]
    commas_required = True

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[Field] = []
        self.depth = 0
        self.span = (0, 0)
        self.token = ""  # a mark, "scalar" or "end"
        self.advance()

    def key(self) -> KeyPath:
        """Reads a key and what parts it from its value."""
        raise NotImplementedError

    def advance(self) -> Span:
        """Moves on, and returns the span of the token that it leaves."""
        work.spend(2)
        left = self.span
        match = self.pattern.match(self.text, left[1])
        kind = match and match.lastgroup
        if not match or not kind:
            self.span = (match.end(), match.end()) if match else left
            raise self.error("a stray character, or a quote or comment that is never closed")
        self.span = match.span(kind)
        self.token = match[kind] if kind == "mark" else kind
        return left

    def take(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.advance()
        return found

    def expect(self, token: str, what: str = "") -> Span:
        if self.token != token:
            ending = ", but the file ends" if self.token == "end" else ""
            raise self.error(f"expected {what or repr(token)}{ending}")
        return self.advance()

    def error(self, cause: str) -> ConfigError:
        return syntax_error(self.text, self.span[0], self.language, cause)

    def name(self) -> str:
        start, end = self.expect("scalar", "a key")
        return self.text[start:end].strip("\"' ")

    def value(self, path: KeyPath, siblings: dict[str, str], heading: str = "") -> None:
        if self.token not in ("{", "<", "["):
            start, end = self.expect("scalar", "a value")
            siblings[sibling_key(path[-1])] = self.text[start:end]
            self.fields.append(Field(path, ((start, end),), siblings))
            return
        self.depth += 1
        if self.depth > MAX_DEPTH or len(path) > MAX_DEPTH:
            raise too_deep()
        opener = self.token
        self.advance()
        if opener == "[":
            self._list(path, siblings)
        else:
            self.members(path, "}" if opener == "{" else ">", heading)
        self.depth -= 1

    def members(self, path: KeyPath, closer: str, heading: str = "") -> None:
        siblings = {"": heading}
        while not self.take(closer):
            self.value(path + self.key(), siblings)
            if not (self.take(",") or self.take(";")) and self.commas_required and self.token != closer:
                self.expect(closer, f"a comma or {closer!r}")

    def _list(self, path: KeyPath, siblings: dict[str, str]) -> None:
        items: list[Span] = []
        is_mixed = False
        while not self.take("]"):
            if self.token == "scalar":
                items.append(self.advance())
            else:
                is_mixed = True
                self.value(path, siblings, self.text[slice(*items[-1])][:80] if items else "")
            if not self.take(",") and self.commas_required and self.token != "]":
                self.expect("]", "a comma or ']'")
        # Dropping an entry of a mixed list could take its neighbour along, so each stands alone.
        for part in [(item,) for item in items] if is_mixed else [tuple(items)] if items else []:
            self.fields.append(Field(path, part, siblings, is_list=True))

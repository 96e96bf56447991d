"""A recursive-descent parser that cuts a shell script into its simple commands, in linear time.

tree-sitter-bash cannot be given a tenant's text: 12 KB of ASCII can take it 10 s and 2.5 GB.
"""

import re
from dataclasses import dataclass, field

from webhook.model.text import work

MAX_NESTING = 48

Span = tuple[int, int]

_QUOTED = r"""'[^']*+'?|\$'(?:[^'\\]++|\\.)*+'?"""
_BACKTICKS = r"`(?:[^`\\]++|\\.)*+`?"
# By what closes it, the text that a construct holds up to the next construct inside it.
_PLAIN = {
    closer: re.compile(rf"""(?:{text}|{_BACKTICKS}|\$(?![({{]))*+""", re.DOTALL)
    for closer, text in {
        "": rf"""[^\s'"\\;&|<>()`$]++|\\(?!\r?\n).?|{_QUOTED}""",
        '"': r"""[^"\\`$]++|\\.?""",
        "}": rf"""[^}}'"\\`$]++|\\.?|{_QUOTED}""",
        ")": rf"""(?<=\s)\#[^\n]*+|[^()'"\\`$#]++|\#|\\.?|{_QUOTED}""",
    }.items()
}
_TOKEN = re.compile(
    r"""(?:[^\S\n]++|\\\r?\n|\#[^\n]*+)*+
    (?: (?P<document><<(?!<)-?) | (?P<arithmetic>\(\((?:[^()]++|\([^()]*+\))*+\)\)) | (?P<process>[<>]\()
      | (?P<redirect>(?:[0-9]{1,3}|&)?(?:<<<|<[>&]?(?!<)|>[>&|]?)) | (?P<end>[\n;&|()]|\Z) |"""
    f"(?P<word>{_PLAIN[''].pattern}) )",
    re.VERBOSE | re.DOTALL,
)
# Outside a shell's syntax too: GStreamer's video/x-raw(memory:NVMM) is one word.
_OPENER = re.compile(r"""\$\(\(?|\$\{|"|(?<=[\w=])\((?!\s*+\))""")
_KEYWORDS = frozenset({"do", "then", "else", "if", "elif", "while", "until", "{", "!", "time"})


@dataclass(slots=True)
class Command:
    words: list[Span] = field(default_factory=list)
    """With their quotes."""
    targets: list[Span] = field(default_factory=list)
    """The files of its redirections."""
    documents: list[Span] = field(default_factory=list)
    """The bodies of its here-documents."""


class TooDeepError(Exception):
    """Quotes, brackets or shells are nested deeper than anyone writes them."""


def commands(script: str) -> list[Command]:
    """A command substitution stays part of its word."""
    work.spend(len(script) // 8 + 2 * sum(map(script.count, '\n"$(')))
    return _Parser(script).commands(0)


class _Parser:
    def __init__(self, script: str) -> None:
        self.script = script
        self.at = 0

    def commands(self, depth: int) -> list[Command]:
        """Up to the end, or inside a substitution up to its closing bracket."""
        found = [Command()]
        unread: list[tuple[Command, str]] = []  # here-documents, which begin on the next line
        brackets = cases = 0
        while (token := _TOKEN.match(self.script, self.at)) and token["end"] != "":
            work.spend(3)
            self.at, command, kind = token.end(), found[-1], token.lastgroup
            if kind == "word":
                word = self._rest_of_word(token.start(kind), depth)
                if not command.words:
                    first = self.script[slice(*word)]
                    cases = max(0, cases + (first == "case") - (first == "esac"))
                    if first in _KEYWORDS:
                        continue
                command.words.append(word)
            elif end := token["end"]:
                if end == ")" and depth and not (brackets or cases):
                    break
                brackets = max(0, brackets + (end == "(") - (end == ")"))
                found += [Command()] if command.words else []
                if end == "\n":
                    self._read_documents(unread)
            elif kind == "process":
                self._inside("$(", depth)
                command.words.append((token.start(kind), self.at))
            elif kind == "document":
                unread.append((command, re.sub(r"""["'\\]""", "", self.script[slice(*self._word(depth))])))
            elif kind == "redirect":
                command.targets.append(self._word(depth))
        return [command for command in found if command.words]

    def _word(self, depth: int) -> Span:
        while self.script.startswith((" ", "\t"), self.at):
            self.at += 1
        start = self.at
        self._skip_plain("")
        return self._rest_of_word(start, depth)

    def _rest_of_word(self, start: int, depth: int) -> Span:
        while opener := _OPENER.match(self.script, self.at):
            self.at = opener.end()
            self._inside(opener[0], depth)
            self._skip_plain("")
        return start, self.at

    def _skip_plain(self, closer: str) -> None:
        if plain := _PLAIN[closer].match(self.script, self.at):
            self.at = plain.end()

    def _skip_past(self, closer: str, depth: int) -> None:
        self._skip_plain(closer)
        while text := self.script[self.at : self.at + 1]:
            if text == closer:
                self.at += 1
                return
            if opener := _OPENER.match(self.script, self.at):
                text = opener[0]
            self.at += len(text)
            self._inside(text, depth)
            self._skip_plain(closer)

    def _inside(self, opener: str, depth: int) -> None:
        if depth > MAX_NESTING:
            raise TooDeepError
        if opener == "$(":
            self.commands(depth + 1)
            return
        for closer in {"$((": "))", "${": "}", "(": ")"}.get(opener, opener):
            self._skip_past(closer, depth + 1)

    def _read_documents(self, unread: list[tuple[Command, str]]) -> None:
        for command, closer in unread:
            start = end = self.at
            while end < len(self.script):
                self.at = self.script.find("\n", end) + 1 or len(self.script)
                if self.script[end : self.at].strip() == closer:  # inside YAML the line is indented
                    break
                end = self.at
            command.documents.append((start, end))
        unread.clear()

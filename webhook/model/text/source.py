"""A file's text, and errors that point into it."""

import re
import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from webhook.model.errors import UserError
from webhook.model.text.encoding import MARK, Decoded, decode

STDIN = "-"
# `kubectl get nodes -o yaml` for 5,000 nodes stays below this.
_LARGEST = 256 * 2**20
DROPPED = re.compile(f"\r(?=\n)|{MARK}(?<=[\r\n]{MARK})")
"""What a Source's text leaves out. Files that were joined with `cat` keep their byte order marks."""
ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u3000"
ODD_DASHES = "\u2010-\u2015\u2212\u2022"


class SourceError(UserError):
    """A fault in a file, or at one of its lines."""

    def __init__(self, file: str, line: int | None, cause: str, fix: str) -> None:
        super().__init__(f"{file}:{line}: {cause}; {fix}" if line else f"{file}: {cause}; {fix}")
        self.file, self.line = file, line
        self.cause, self.fix = cause, fix


class NotTextError(SourceError):
    """A binary file, or one of a size that only data has."""


class UnrenderedError(SourceError):
    """The text is a template, which some tool fills in before kubectl reads it."""


class IncompleteError(SourceError):
    """An object lacks what only a patch or a Pod template may leave out."""


class Diagnosis(NamedTuple):
    cause: str
    fix: str
    kind: type[SourceError] = SourceError


UNRENDERED = Diagnosis(
    "this line has an unrendered {{ }} template", "render it first, as `helm template` does", UnrenderedError
)
_LIKELY_CAUSES = {
    r"^ *\t|^\s*-\t": Diagnosis("a tab indents this line", "indent with spaces"),
    rf"^\s*[{ODD_DASHES}]": Diagnosis(
        "an en-dash or bullet from a web page starts this line", 'type a plain "-"'
    ),
    f"[{ODD_SPACES}]": Diagnosis("this line has a no-break space from a web page", "type plain spaces"),
    r"[\u2018-\u201e]": Diagnosis("this line has curly quotes from a web page", 'type straight quotes (")'),
    r"""^(?:[^"']|"[^"]*"|'[^']*')*?\{[{%]""": UNRENDERED,
    r"^\s*```": Diagnosis("this line is a Markdown fence", "delete it"),
}


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    saved: Decoded | None = None
    """The text as its file holds it. None for what a program printed."""
    template: "Source | None" = None
    """The file that this was rendered from, whose lines are the ones to report."""

    @classmethod
    def of(cls, name: str, saved: Decoded) -> Self:
        return cls(name, DROPPED.sub("", saved.text).replace("\r", "\n"), saved)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _first_line_with(self) -> dict[str, int]:
        """By a line's whole text, and by its key."""
        numbered = reversed(list(enumerate(map(str.strip, self._lines), 1)))
        return {part: number for number, line in numbered for part in (line, line.partition(":")[0])}

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    def start_of(self, number: int) -> int:
        return self._starts[number - 1]

    def line(self, number: int) -> str:
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def reported(self, number: int) -> int:
        """For rendered text, the template's line that reads the same or has the same key, or else 1."""
        if self.template is None:
            return number
        known, line = self.template._first_line_with, self.line(number).strip()
        return known.get(line) or known.get(line.partition(":")[0], 1)

    def error(self, line: int, cause: str, fix: str, kind: type[SourceError] = SourceError) -> SourceError:
        return kind(self.name, self.reported(line), cause, fix)

    def diagnosed(
        self, near: list[int], cause: str, fix: str, kind: type[SourceError] = SourceError
    ) -> SourceError:
        """The error for the first of these lines that shows a common slip, or else the given one."""
        for number in near:
            code = self.line(number).partition("#")[0]
            for pattern, likely in _LIKELY_CAUSES.items():
                if re.search(pattern, code[:1000]):
                    return self.error(number, *likely)
        return self.error(near[0], cause, fix, kind)


def read(path: str) -> Source:
    name = "stdin" if path == STDIN else path
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(_LARGEST + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(_LARGEST + 1)
    except OSError as error:
        raise SourceError(name, None, str(error.strerror), "check the path and its permissions") from None
    if len(data) > _LARGEST:
        raise NotTextError(name, None, f"this is over {_LARGEST >> 20} MiB", "split it into smaller files")
    if (saved := decode(data)) is None:
        raise NotTextError(name, None, "this is not a text file", "pass YAML or JSON")
    return Source.of(name, saved)

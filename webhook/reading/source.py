"""A file's text, and errors that point into it."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from webhook.errors import UserError
from webhook.reading.text import MARK, decode

STDIN = "-"
# `kubectl get nodes -o yaml` for 5,000 nodes stays below this.
_LARGEST = 256 * 2**20
_LIKELY_CAUSES = (
    (r"^ *\t|^\s*-\t", "a tab indents this line", "indent with spaces"),
    (
        r"^\s*[\u2010-\u2015\u2212\u2022]",
        "an en-dash or bullet from a web page starts this line",
        'type a plain "-"',
    ),
    (
        r"[\u00a0\u2000-\u200b\u202f\u3000]",
        "this line has a no-break space from a web page",
        "type plain spaces",
    ),
    (r"[\u2018-\u201e]", "this line has curly quotes from a web page", 'type straight quotes (")'),
    (r"\{\{|\{%", "this line has an unrendered {{ }} template", "render it first, as `helm template` does"),
    (r"^\s*```", "this line is a Markdown fence", "delete it"),
)


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def line(self, number: int) -> str:
        lines = self.text.split("\n", number)
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def error(self, line: int, cause: str, fix: str) -> UserError:
        return UserError(f"{self.name}:{line}: {cause}; {fix}")

    def diagnosed(self, near: list[int], cause: str, fix: str) -> UserError:
        """The error for the first of these lines that shows a common slip, or else the given one."""
        for number in near:
            code = self.line(number).partition("#")[0]
            for pattern, likely, remedy in _LIKELY_CAUSES:
                if re.search(pattern, code):
                    return self.error(number, likely, remedy)
        return self.error(near[0], cause, fix)


def read(path: str) -> Source:
    name = "stdin" if path == STDIN else path
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(_LARGEST + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(_LARGEST + 1)
    except OSError as error:
        raise UserError(f"{name}: {error.strerror}; check the path and its permissions") from None
    if len(data) > _LARGEST:
        raise UserError(f"{name}: this is over {_LARGEST >> 20} MiB; split it into smaller files")
    if (decoded := decode(data)) is None:
        raise UserError(f"{name}: this is not a text file; pass YAML or JSON")
    text = decoded.text.replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined with `cat` keep their byte order marks, each at the start of a line.
    return Source(name, text.replace("\n" + MARK, "\n"))

"""Prints text that others wrote, such as names and annotations, so that it stays text."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Collection, Mapping, Sequence

BOLD, RED, GREEN, YELLOW, CYAN = 1, 31, 32, 33, 36
_PIPE_COLUMNS = 120
_BLANK = (None, "")
# GitHub's runner obeys a line that starts with "::", and "##[" anywhere. Azure's obeys "##vso[".
_CI_COMMAND = re.compile(r"^( *:):|(##(?:vso)?)\[", re.IGNORECASE)


def printable(text: object) -> str:
    """One line that can drive neither a terminal nor a CI runner."""
    line = str(text)
    if not line.isprintable():
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    return _CI_COMMAND.sub(lambda command: f"{command[0][:-1]}\\{command[0][-1]}", line)


def warn(text: object) -> None:
    print(printable(f"gpu-warden: {text}"), file=sys.stderr)


def columns() -> int:
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else _PIPE_COLUMNS


def wrapped(text: object, first: str = "", rest: str = "") -> str:
    """Printable lines that fit the terminal, after these prefixes. A name or a path is never split."""
    lines = textwrap.wrap(
        printable(text),
        columns(),
        initial_indent=printable(first),
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(map(printable, lines))  # wrapping may have moved a "::" to the start of a line


def styled(text: str, style: int) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{style}m{text}\x1b[0m" if wanted else text


def print_table(
    rows: Sequence[Mapping[str, object]], optional: Collection[str] = (), *, headings: bool = True
) -> None:
    """The first row's keys head the columns. An `optional` column is left out if it has no value."""
    header = [
        key for key in rows[0] if key not in optional or any(row.get(key) not in _BLANK for row in rows)
    ]
    body = [["-" if row.get(key) in _BLANK else printable(row[key]) for key in header] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    first, *lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *body))
    if headings:
        print(styled(first, BOLD))
    print(*lines, sep="\n")

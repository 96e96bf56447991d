"""Turns edits of a file's text into its new bytes, and replaces the file."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from webhook.model.errors import UserError
from webhook.model.text.atomic import staged
from webhook.model.text.changes import Splice, diff, spliced
from webhook.model.text.encoding import Decoded
from webhook.model.text.source import DROPPED

_LINE_END = re.compile(r"\r\n?|\n")


def as_saved(saved: str, splices: list[Splice]) -> str:
    """The splices are positions in a Source's text, which lacks some characters of the saved one."""
    dropped = [match.start() - count for count, match in enumerate(DROPPED.finditer(saved))]
    first = _LINE_END.search(saved)
    moved = []
    for start, end, text in splices:
        at = start + bisect_left(dropped, start)
        newline = (_LINE_END.search(saved, at) or first) if "\n" in text else None
        written = text.replace("\n", newline[0]) if newline else text
        moved.append(Splice(at, end + bisect_left(dropped, end), written))
    return spliced(saved, moved)


@dataclass
class Rewrite:
    file: str
    before: Decoded
    after: str

    def diff(self) -> Iterator[str]:
        return diff(self.file, self.before.mark + self.before.text, self.before.mark + self.after)


def is_read_only(file: str) -> bool:
    """root may write any file, but one that nobody else may write is not meant to change."""
    return not (os.access(file, os.W_OK) and os.stat(file).st_mode & 0o222)


def _stage(rewrite: Rewrite, target: Path, cleanup: ExitStack) -> Path:
    if target.read_bytes() != rewrite.before.encode(rewrite.before.text):
        raise UserError(f"{rewrite.file}: it changed while it was checked, so no file was fixed; run again")
    return cleanup.enter_context(staged(target.parent, rewrite.before.encode(rewrite.after), target.stat()))


def save(rewrites: list[Rewrite]) -> None:
    """Every copy is written before any file is replaced, since one fix may span two files."""
    with ExitStack() as cleanup:
        copies, outcome = [], "no file was fixed"
        try:
            for rewrite in rewrites:
                target = Path(rewrite.file).resolve()
                copies.append((_stage(rewrite, target, cleanup), target))
            for copy, target in copies:
                copy.replace(target)
                outcome = "only some files were fixed"
        except OSError as error:
            raise UserError(
                f"{target}: {error.strerror}, so {outcome}; check the disk and the folder's permissions"
            ) from None

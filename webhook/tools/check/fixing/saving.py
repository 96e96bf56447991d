"""Turns edits of a file's text into its new bytes, and replaces the file."""

import os
import re
import shutil
import tempfile
from bisect import bisect_left
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from webhook.model.errors import UserError
from webhook.model.text.encoding import Decoded
from webhook.model.text.source import DROPPED
from webhook.tools.check.fixing.spans import Splice, spliced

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

    def diff(self) -> list[str]:
        """Lines as `patch` and `git apply` read them, each without its final newline."""
        old, new = (re.findall(".*\n|.+", self.before.mark + text) for text in (self.before.text, self.after))
        lines = []
        for line in unified_diff(old, new, self.file, self.file):
            lines += [line[:-1]] if line.endswith("\n") else [line, r"\ No newline at end of file"]
        return lines


def _stage(rewrite: Rewrite, target: Path, cleanup: ExitStack) -> Path:
    if target.read_bytes() != rewrite.before.encode(rewrite.before.text):
        raise UserError(f"{rewrite.file}: it changed while it was checked, so no file was fixed; run again")
    descriptor, name = tempfile.mkstemp(prefix=".gpu-warden-", dir=target.parent)
    cleanup.callback(Path(name).unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as copy:
        copy.write(rewrite.before.encode(rewrite.after))
        copy.flush()
        os.fsync(descriptor)
    # Only root may give a file away, and Windows has no owners of this kind.
    with suppress(PermissionError, AttributeError):
        os.chown(name, target.stat().st_uid, target.stat().st_gid)
    shutil.copymode(target, name)
    return Path(name)


def save(rewrites: list[Rewrite]) -> None:
    """Every copy is written before any file is replaced, since one fix may span two files."""
    with ExitStack() as cleanup:
        staged, outcome = [], "no file was fixed"
        try:
            for rewrite in rewrites:
                target = Path(rewrite.file).resolve()
                staged.append((_stage(rewrite, target, cleanup), target))
            for copy, target in staged:
                copy.replace(target)
                outcome = "only some files were fixed"
        except OSError as error:
            raise UserError(
                f"{target}: {error.strerror}, so {outcome}; check the disk and the folder's permissions"
            ) from None

"""Writes a file so that a reader sees all of it or none."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def write_atomically(path: str | Path, data: bytes, like: os.stat_result) -> None:
    """The file gets the mode of `like`, and its owner and group as far as we may give them."""
    folder = Path(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".gpu-warden-{os.urandom(6).hex()}"
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
        partial.chmod(stat.S_IMODE(like.st_mode) & 0o777)
        if hasattr(os, "chown"):
            for owner, group in ((-1, like.st_gid), (like.st_uid, -1)):
                with suppress(OSError):
                    os.chown(partial, owner, group)
        partial.replace(path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise

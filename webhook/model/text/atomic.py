"""Writes a file so that a reader sees all of it or none."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def on_termination(react: Callable[[int], object]) -> Iterator[None]:
    """For the signals that would otherwise end Python without running any `finally`."""
    is_main = threading.current_thread() is threading.main_thread()
    ending = [each for each in signal.Signals if is_main and each.name in ("SIGTERM", "SIGHUP")]
    handlers = {each: signal.signal(each, lambda number, _: react(number)) for each in ending}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


@contextmanager
def _termination_deferred() -> Iterator[None]:
    received: list[int] = []
    try:
        with on_termination(received.append):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


@contextmanager
def staged(folder: Path, data: bytes, like: os.stat_result) -> Iterator[Path]:
    """A hidden file, which is deleted unless it has been renamed by the end of the block.

    It gets the mode of `like`, and its owner and group as far as we may give them.
    """
    path = folder / f".gpu-warden-{os.urandom(6).hex()}"
    with _termination_deferred():
        try:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            path.chmod(like.st_mode & 0o777)
            for owner, group in ((-1, like.st_gid), (like.st_uid, -1)):
                with suppress(OSError, AttributeError):  # Windows has no chown
                    os.chown(path, owner, group)
            yield path
        finally:
            with suppress(OSError):
                path.unlink()


def write_atomically(path: str | Path, data: bytes, like: os.stat_result) -> None:
    folder = Path(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    with staged(folder, data, like) as copy:
        copy.replace(path)

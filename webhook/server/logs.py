"""One JSON object a line, written by a thread so that a blocked reader stalls no review."""

import logging
import os
import select
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

_MOST_BYTES = 2 << 20
_LONGEST_LINE = 2048
_LONGEST_FIELD = 500
_FLUSH_SECONDS = 0.1


def describe(error: BaseException) -> dict[str, Any]:
    """Its type and place. Its message is left out, as that may quote a value from a Pod."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = [f"{'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno} {frame.name}" for frame in frames]
    return {"error": type(error).__name__, "stack": " > ".join(places)}


class Log(logging.Handler):
    def __init__(self, level: str, descriptor: int = 1) -> None:
        super().__init__(level.upper())
        self.shows_reviews = self.level <= logging.INFO
        self.dropped = 0
        self._descriptor = descriptor
        self._waiting = bytearray()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._pump, name="log", daemon=True)

    def start(self) -> None:
        """Takes over all of the process's logging."""
        # Libraries stay at warning: at debug they print request bodies, the Secret's included.
        logging.basicConfig(handlers=[self], level=logging.WARNING, force=True)
        logging.captureWarnings(True)
        for package in ("webhook", "certs"):
            logging.getLogger(package).setLevel(self.level)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=1)

    def write(self, entry: dict[str, Any]) -> None:
        """Queues one line. The entry has its own `time`, `level` and `message`."""
        if len(self._waiting) >= _MOST_BYTES:
            self.dropped += 1
            return
        line = orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
        if len(line) > _LONGEST_LINE:
            short = {key: _shorten(value) for key, value in entry.items()}
            line = orjson.dumps(short, option=orjson.OPT_APPEND_NEWLINE)
        self._waiting.extend(line)

    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": datetime.now(UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            entry |= describe(record.exc_info[1])
        self.write(entry)

    def _pump(self) -> None:
        while not self._stopping.wait(_FLUSH_SECONDS):
            self.write_out()
        self.write_out()

    def write_out(self) -> None:
        # Other threads only append, so this needs no lock.
        lines = self._waiting[:]
        del self._waiting[: len(lines)]
        rest = memoryview(lines)
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError:
                self.dropped += lines.count(b"\n")
                return


def _shorten(value: Any) -> Any:
    if isinstance(value, str):
        return value[:_LONGEST_FIELD]
    return [_shorten(item) for item in value[:20]] if isinstance(value, list | tuple) else value

"""Lets a parser pay for its work as it goes. Text of one length can differ thirtyfold in cost.

Work is counted, not timed, so it is the same on every machine. One step is about a microsecond.
"""

from contextvars import ContextVar
from typing import ClassVar


class LimitError(Exception):
    """Whoever catches it says what went unread."""


class Interrupted(BaseException):
    """Passes every handler of errors, so that a result is either whole or not given at all."""


class _Counter:
    _current: ClassVar[ContextVar["_Counter | None"]]

    def __init__(self, steps: int) -> None:
        self.left = steps

    def __enter__(self) -> None:
        self._outer = self._current.set(self)

    def __exit__(self, *_: object) -> None:
        self._current.reset(self._outer)


class Limit(_Counter):
    """Within its `with` blocks, parsers raise LimitError once they have taken so many steps in all."""

    _current = ContextVar("limit", default=None)


class Slice(_Counter):
    """Within its `with` block, any work raises Interrupted after so many steps."""

    _current = ContextVar("slice", default=None)


def count(steps: int) -> None:
    """For work that is bounded in some other way."""
    if running := Slice._current.get():
        running.left -= steps
        if running.left < 0:
            raise Interrupted


def spend(steps: int) -> None:
    """For a parser, before it does the work."""
    count(steps)
    if limit := Limit._current.get():
        limit.left -= steps
        if limit.left < 0:
            raise LimitError

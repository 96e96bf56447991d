"""Lets a parser pay for its work as it goes. Text of one length can differ thirtyfold in cost.

Work is counted, not timed, so it is the same on every machine. One step is about a microsecond.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import ClassVar, Generic, TypeVar

_Result = TypeVar("_Result")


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


class Memo(Generic[_Result]):
    """Keeps what a pure parser returned, as a job's Pods bring the same texts.

    The steps are charged again, so a limit falls in the same place whatever was reviewed before.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = self._room = capacity
        self._known: dict[Hashable, tuple[_Result, int]] = {}

    def result(
        self, key: Hashable, parse: Callable[[], _Result], weigh: Callable[[_Result, int], int]
    ) -> _Result:
        """`weigh` gets a result and its steps. It tells how much of the capacity that and its key take."""
        if known := self._known.get(key):
            spend(known[1])
            return known[0]
        if (limit := Limit._current.get()) is None:  # nothing counts its steps
            return parse()
        before = limit.left
        result = parse()
        steps = before - limit.left
        weight = weigh(result, steps)
        if weight <= self._capacity // 64:  # so that one large text does not push out the rest
            if weight > self._room:
                self._known, self._room = {}, self._capacity
            self._known[key] = result, steps
            self._room -= weight
        return result

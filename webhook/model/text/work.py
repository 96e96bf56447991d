"""Lets a parser pay for its work as it goes. Text of one length can differ thirtyfold in cost."""

from collections.abc import Callable
from contextvars import ContextVar

METER: ContextVar[Callable[[int], None] | None] = ContextVar("meter", default=None)
"""Set by a caller that limits the work. It raises to stop the parser."""


def spend(units: int) -> None:
    """One unit is about a microsecond."""
    if meter := METER.get():
        meter(units)

"""Remembers what a function says of a name. Names come from Pods, so their number and length are bounded."""

from collections.abc import Callable
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MOST = 2048
_LONGEST = 512


class _Memo(dict[_Key, _Value]):
    def __init__(self, function: Callable[[_Key], _Value]) -> None:
        self._function = function

    def __missing__(self, key: _Key) -> _Value:
        value = self._function(key)
        if len(str(key)) <= _LONGEST:
            if len(self) >= _MOST:
                self.clear()
            self[key] = value
        return value


def memoised(function: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
    return _Memo(function).__getitem__

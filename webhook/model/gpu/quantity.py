"""Kubernetes quantities, read exactly."""

import re

from webhook.model.gpu.memo import memoised

# The longest quantity that the API server prints is far shorter; this keeps the arithmetic small.
_LONGEST = 64
GRAMMAR = r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?"
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}


def milli(quantity: object) -> int | None:
    """The quantity in thousandths, rounded away from zero as Kubernetes does; None if it is not one."""
    if type(quantity) is str:
        return _parse(quantity)
    if type(quantity) is int:
        return quantity * 1000 if quantity.bit_length() < 200 else None
    return _parse(str(quantity)) if type(quantity) is float else None


def whole(quantity: object) -> int | None:
    """The quantity as an integer; None for a fraction or for no quantity at all."""
    thousandths = milli(quantity)
    return None if thousandths is None or thousandths % 1000 else thousandths // 1000


@memoised
def _parse(text: str) -> int | None:
    if len(text) > _LONGEST:
        return None
    text = text.strip()
    if text.isascii() and text.isdigit():
        return int(text) * 1000
    match = re.fullmatch(GRAMMAR, text)
    if not match:
        return None
    sign, digits, decimals, suffix, exponent = match.groups("")
    if not digits and not decimals:
        return None
    number = int(digits + decimals) << _BINARY.get(suffix, 0)
    power = 3 - len(decimals) + _DECIMAL.get(suffix, 0) + int(exponent or 0)
    size: int = number * 10**power if power >= 0 else -(-number // 10**-power)
    return -size if sign == "-" else size

"""Bytes to text and back, without changing a byte."""

import math
from typing import NamedTuple

from charset_normalizer import from_bytes

MARK = "\ufeff"
# Latin-1 carries any other 8-bit encoding through unchanged.
_NARROW = ["utf_8", "cp1252", "latin_1"]
# Only with an explicit byte order does a text encode back to the same bytes.
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]


class Decoded(NamedTuple):
    text: str
    """Without its byte order mark, and with its own line ends."""
    encoding: str
    mark: str

    def encode(self, text: str) -> bytes:
        """An edited text, saved as the original was."""
        return (self.mark + text).encode(self.encoding)


def decode(data: bytes) -> Decoded | None:
    """None for a binary file."""
    # Configs are not prose: a reading may look odd and be right, and a wide one may look right by chance.
    readings = from_bytes(data, cp_isolation=_NARROW + _WIDE, threshold=math.inf, preemptive_behaviour=False)
    possible = [reading.encoding for reading in readings if "\0" not in str(reading)]
    if not possible:
        return None
    encoding = next((each for each in _NARROW if each in possible), possible[0])
    text = data.decode(encoding)
    return Decoded(text.removeprefix(MARK), encoding, MARK if text.startswith(MARK) else "")

"""The label by which a namespace opts in."""

from enum import StrEnum

MODE_LABEL = "gpu-warden.io/mode"


class Mode(StrEnum):
    WARN = "warn"
    ENFORCE = "enforce"
    STRICT = "strict"


_WORDS: dict[str, Mode | None] = {
    **{mode.value: mode for mode in Mode},
    "off": None,
    "false": None,
    "disabled": None,
}
LABEL_VALUES = {
    spelling: mode for word, mode in _WORDS.items() for spelling in (word, word.capitalize(), word.upper())
}
"""What each known value of the label means. None is off."""

NEVER_CHECKED = "kube-system"


def labelled_mode(value: str) -> Mode | None:
    """None is off. An unknown value enforces, so that a typo cannot turn isolation off."""
    return LABEL_VALUES.get(value, Mode.ENFORCE)

"""The label by which a namespace opts in."""

from enum import StrEnum

MODE_LABEL = "gpu-warden.io/mode"


class Mode(StrEnum):
    WARN = "warn"
    ENFORCE = "enforce"
    STRICT = "strict"

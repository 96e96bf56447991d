"""What the formats find, and what the map works on."""

from enum import StrEnum, auto
from typing import NamedTuple

from webhook.analysis.commands.programs import Script
from webhook.model.errors import UserError

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
MAX_INDICES = 10_000

Span = tuple[int, int]


class Role(StrEnum):
    # Rewritten.
    VISIBLE = auto()  # a list such as CUDA_VISIBLE_DEVICES, which renumbers the GPUs for the rest
    GRANTED = auto()  # counts among all of the container's GPUs, whatever is visible
    INDEX = auto()  # counts among the visible GPUs
    # Left alone.
    UNSURE = auto()  # an index to one app, a count or a camera to another
    OPAQUE = auto()  # an index where a splice is not safe: program code, a range, a shared anchor
    TILES = auto()  # ZE_AFFINITY_MASK counts cards or tiles, and a card may have two
    UUID = auto()
    COUNT = auto()
    REFERENCE = auto()  # the path of another DeepStream config
    VARIABLE = auto()  # an index that comes from an environment variable
    NOT_A_GPU = auto()  # never becomes a site


REWRITTEN = (Role.VISIBLE, Role.GRANTED, Role.INDEX)
SHARES = "shares that go by position"
"""The form of an OPAQUE site whose indices are the places of its numbers."""


class ConfigError(UserError):
    """A config that cannot be read. It may be a Secret, so the message never quotes it."""


class Field(NamedTuple):
    """A key and its scalar, or its list of scalars."""

    path: tuple[str, ...]
    items: tuple[Span, ...]  # each scalar with its quotes
    siblings: dict[str, str]  # the scalars beside it, by `sibling_key`
    is_list: bool = False
    app: str = ""  # in a command: the app's name in the catalog, or "shell" for one that we do not know
    # YAML's "plain", "folded" or "alias"; a "short" flag, an "assignment", a here-"document", "code"
    style: str = ""
    within: "Field | None" = None  # the visible-devices assignment in force for this command
    anchor: int | None = None  # shared by the fields that YAML gives one and the same value
    command: int = -1  # where its command starts
    script: Script | None = None  # if its value is one, and so is parsed already


class Entry(NamedTuple):
    """One member of a value: `cuda:3` is the item, and `3` its digits."""

    number: int  # negative for what stays: -1, cpu, auto
    digits: Span
    item: Span


class Site(NamedTuple):
    """A place in a text that has to do with GPU indices."""

    key: str
    role: Role
    start: int
    entries: tuple[Entry, ...] = ()
    is_set: bool = False
    alone: tuple[str, str] = ("", "")  # what keeps the value's type when one entry is left
    in_command: bool = False
    within: "Site | None" = None
    target: str = ""  # a reference's path; the variable that gives the value, or "?" if that is unknown
    command: int = -1  # where its command starts
    width: int = 1  # how many GPUs in a row each index stands for
    form: str = "code"  # what makes it OPAQUE
    has_device_names: bool = False  # CUDA0,CUDA1

    @property
    def covered(self) -> list[int]:
        return [number + step for number in self.numbers for step in range(self.width)]

    @property
    def numbers(self) -> list[int]:
        return [entry.number for entry in self.entries if entry.number >= 0]


def sibling_key(key: str) -> str:
    return key.lower().replace("-", "_")


def line_of(text: str, position: int) -> int:
    return 1 + (text.count("\n", 0, position) or text.count("\r", 0, position))


def syntax_error(text: str, position: int, language: str, cause: str) -> ConfigError:
    return ConfigError(f"line {line_of(text, position)} is not valid {language}: {cause}")


def too_deep() -> ConfigError:
    return ConfigError(f"it is nested more than {MAX_DEPTH} levels deep, which is the limit")

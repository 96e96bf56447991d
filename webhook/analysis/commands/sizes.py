"""How many GPUs an app's flags and variables ask for."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from webhook.analysis.commands.catalog import App, Factor

_FLAG = re.compile(r"--?([A-Za-z][\w.-]*+)(?:=(.*))?", re.DOTALL)
_MORE_FLAGS = re.compile(r"(?i)\$[({]?(?:[@*]|\w{0,64}(?:args|opts|options|flags|params|extra))")
_COUNT = re.compile(r"[1-9][0-9]{0,3}")
_SHORTEST_ABBREVIATION = 8


class Size(NamedTuple):
    gpus: int
    settings: tuple[str, ...]
    """What gives that number, as the user wrote it. Empty for the app's default."""


@dataclass(slots=True)
class Flag:
    written: str
    value: str


def _flags_of(app: App, arguments: Sequence[str]) -> dict[str, Flag] | None:
    """The app's own flags. None if a variable may hold more of them."""
    flags: dict[str, Flag] = {}
    waiting = ""  # a flag whose value may be the next word
    for word in arguments:
        if word.startswith(("$", "`")) and (
            _MORE_FLAGS.match(word) or not (waiting or "model" in word.lower())
        ):
            return None
        if flag := _FLAG.fullmatch(word):
            name = flag[1].replace("-", "_")
            flags[name] = Flag(word.partition("=")[0], flag[2] or "")
            waiting = name if flag[2] is None else ""
        elif app.runs_script and (word.endswith(".py") or not waiting or waiting in ("m", "module")):
            break
        elif waiting:
            flags[waiting].value, waiting = word, ""
    return flags


def size_of(app: App, arguments: Sequence[str], variables: Mapping[str, str]) -> Size | None:
    """On this node. None where a file, a variable or another node hides the answer."""
    flags = _flags_of(app, arguments)
    if flags is None or not app.factors or _is_hidden(app, flags):
        return None
    given = [flag for factor in app.factors if (flag := _setting(factor, flags, variables))]
    machines = flags.get(app.machines, Flag("", "1"))
    if not (given or app.count_flag) or not all(_is_count(flag.value) for flag in (*given, machines)):
        return None
    gpus = math.prod(int(flag.value) for flag in given) // int(machines.value)
    told = [flag for flag in (*given, machines) if flag.value != "1"] or given[:1]
    return Size(gpus, tuple(f"{flag.written}={flag.value}" for flag in told))


def _is_hidden(app: App, flags: Mapping[str, Flag]) -> bool:
    present = list(flags.keys() & app.hidden_by)
    present += [name for name in flags.keys() & app.hidden_above_one if flags[name].value != "1"]
    # The command line wins over a file that could have named more machines.
    return bool(present) and not (present == ["config_file"] and app.machines in flags)


@cache
def _spellings(names: tuple[str, ...]) -> frozenset[str]:
    """With their abbreviations, which argparse accepts."""
    return frozenset(names).union(
        name[:end] for name in names for end in range(_SHORTEST_ABBREVIATION, len(name))
    )


def _setting(factor: Factor, flags: Mapping[str, Flag], variables: Mapping[str, str]) -> Flag | None:
    if any(name in flags or name in variables for name in factor.unless):
        return None
    if given := list(filter(_spellings(factor.flags).__contains__, flags)):
        return flags[given[-1]]
    return Flag(factor.variable, variables[factor.variable]) if factor.variable in variables else None


def _is_count(text: str) -> bool:
    return _COUNT.fullmatch(text) is not None

"""The init step's arguments. They are also where a later admission pass finds the map."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.analysis.indices.mapping import IndexMap, Table

SCRIPTS = "scripts"


class MountedAt(NamedTuple):
    folder: str  # where the init step sees a mount
    path: str  # where the app does


class Job(NamedTuple):
    map: IndexMap
    out: str
    copies: Sequence[MountedAt] = ()  # mounts to copy whole
    sources: Sequence[MountedAt] = ()  # mounts that are only read
    listed: Sequence[str] = ()  # files that must be there
    found: Sequence[str] = ()  # ConfigMap files in which admission saw indices
    declared: Sequence[str] = ()
    annotation: str = ""  # the Pod's list, for the message that extends it
    container: str = ""  # set where that list must name the container


def spell(job: Job) -> list[str]:
    options = [("gpus", str(job.map.gpus)), ("map", _spell_table(job.map.granted))]
    if job.map.visible is not None:
        options += [("visible", str(job.map.visible)), ("visible-map", _spell_table(job.map.within))]
        options.append(("visible-set-by", SCRIPTS if job.map.by_scripts else ""))
    options.append(("out", job.out))
    options += [("copy", f"{source.folder}={source.path}") for source in job.copies]
    options += [("source", f"{source.folder}={source.path}") for source in job.sources]
    options += [("file", path) for path in job.listed]
    options += [("found", path) for path in job.found]
    options += [("index-key", key) for key in job.declared]
    options += [("annotation", job.annotation), ("container", job.container)]
    return [escaped(f"--{name}={value}") for name, value in options if value]


def escaped(argument: str) -> str:
    """The kubelet expands $(NAME) in arguments, and reads $$ as $."""
    return argument.replace("$", "$$")


def values_of(arguments: Sequence[str], option: str) -> list[str]:
    prefix = f"--{option}="
    return [each.removeprefix(prefix).replace("$$", "$") for each in arguments if each.startswith(prefix)]


def stored_map(arguments: Sequence[str], gpus: int) -> IndexMap | None:
    """None unless the arguments hold a sound map for this many GPUs. A Pod's author can write them."""
    options = ("gpus", "map", "visible", "visible-map", "visible-set-by")
    count, granted, visible, within, setter = ("".join(values_of(arguments, option)) for option in options)
    if count != str(gpus):
        return None
    try:
        return index_map(gpus, granted, int(visible) if visible else None, within, setter)
    except ValueError:
        return None


def index_map(gpus: int, granted: str, visible: int | None, within: str, setter: str | None) -> IndexMap:
    if gpus < 1 or not 0 <= (visible or 0) <= gpus:
        raise ValueError("a count of GPUs is out of range")
    return IndexMap(
        gpus, _read_table(granted, gpus), visible, _read_table(within, visible or 0), setter == SCRIPTS
    )


def _spell_table(table: Table) -> str:
    return ",".join(f"{old}={new}" for old, new in sorted(table.items()))


def _read_table(text: str, gpus: int) -> Table:
    pairs = [pair.partition("=") for pair in text.split(",") if pair]
    table = {int(old): int(new) for old, _, new in pairs}
    if not all(old >= 0 and 0 <= new < gpus for old, new in table.items()):
        raise ValueError("an index is out of range")
    return table

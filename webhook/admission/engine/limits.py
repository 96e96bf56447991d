"""How large an object may be for the rules to judge it. That is checked once, before any of them runs.

A size is about the microseconds that the rules take over the input. The parsers have limits of their own.
"""

from collections.abc import Mapping
from typing import Any

import orjson

from webhook.admission.init_step.listing import MAX_FILES
from webhook.admission.init_step.names import CONFIG_FILES
from webhook.admission.rules import config_maps
from webhook.admission.rules.rule import Need
from webhook.model.pod.model import Container, Json, Pod

MOST_CONTAINERS = 1000
LARGEST_SIZE = 150_000
MOST_FINDINGS = 3000
MOST_FITTED_TEMPLATES = 32
COMMAND_STEPS = 150_000
"""For parsing all of an object's command lines."""

Objects = Mapping[Need, Json | None]
_FITTING = 400
_COMMAND_FIELDS = ("command", "args", "lifecycle", "startupProbe", "livenessProbe", "readinessProbe")
_FIELDS = "its containers, variables, volumes and other fields"
_MOUNTS = "the volumes that its GPU containers mount"
_KEYS = "the ConfigMap keys that its GPU containers get"


class TooLargeError(Exception):
    """Its text is the cause, for the `too-large` denial."""


def size_of(fields: Any) -> int:
    """By the JSON's length, and by its commas as a count of its values."""
    try:
        written = orjson.dumps(fields)
    except orjson.JSONEncodeError:  # only a file can hold what JSON cannot, such as a number for a key
        written = ascii(fields).replace(", ", ',"').encode()
    return len(written) // 32 + 4 * (written.count(b',"') + written.count(b",{"))


def _own_fields(pod: Pod) -> int:
    around = len(pod.containers) + len(pod.spec.get("volumes") or ()) + len(pod.annotations)
    size = size_of((pod.spec, pod.annotations)) + len(pod.containers) * (30 + around // 16)
    for container in pod.containers:
        size += 6 * (len(container.limits) + len(container.requests))
        if container.privileged:  # searched for what it needs that for
            size += 10 * size_of([container.raw.get(key) for key in _COMMAND_FIELDS])
    if affinity := pod.spec.get("affinity"):  # each term is tried on the nodes
        size += 4 * size_of(affinity)
    if listed := pod.annotations.get(CONFIG_FILES):  # each is looked for in each container
        entries = min(1 + listed.count(",") + listed.count("\n"), MAX_FILES)
        folders = sum(len(each.raw.get("workingDir") or "") for each in pod.containers)
        size += len(pod.containers) * (60 * entries + len(listed)) + entries * folders
    return size


def _mounts(pod: Pod) -> int:
    """Each mount leads to its whole volume again, and each of its folders may be another mount's."""
    sizes = {each.get("name"): size_of(each) for each in pod.spec.get("volumes") or ()}
    return sum(
        20 + 2 * sizes.get(mount.get("name"), 0) + _path(mount)
        for container in pod.gpu_containers
        for mount in container.raw.get("volumeMounts") or ()
    )


def _path(mount: Json) -> int:
    path = mount.get("mountPath") or ""
    return path.count("/") * (1 + len(path) // 1024) + len(path) // 64


def _keys_for(container: Container, pod: Pod, keys: Mapping[str, int]) -> int:
    size = sum(
        keys.get((source.get("configMapRef") or {}).get("name") or "", 0)
        * (6 + len(source.get("prefix") or "") // 16)
        for source in container.raw.get("envFrom") or ()
    )
    for mount in container.raw.get("volumeMounts") or ():
        is_one_file = (mount.get("subPath") or "").strip("./")
        for source in pod.config_map_volumes.get(mount.get("name"), ()):
            shown = len(source.get("items") or ()) or (1 if is_one_file else keys.get(source["name"], 0))
            size += shown * (10 + _path(mount))
    return size


def _config_maps(pod: Pod, objects: Objects) -> int:
    """Past their own limits the rest go unread, which must not pass for a read that took too long."""
    wanted, most = config_maps.needs(pod), config_maps.MOST_CONFIG_MAPS
    if not wanted:
        return 0
    if len(wanted) > most:
        raise TooLargeError(f"its GPU containers read {len(wanted):,} ConfigMaps, and the limit is {most}")
    found = {need[2]: each for need in wanted if (each := objects.get(need))}
    keys = {
        name: len(each.get("data") or ()) + len(each.get("binaryData") or ()) for name, each in found.items()
    }
    size = 6 * sum(keys.values())
    if size > LARGEST_SIZE:  # too many to walk
        return size
    length = sum(map(config_maps.size_of, found.values()))
    if length > config_maps.MOST_BYTES:
        raise TooLargeError(
            f"its GPU containers read over {config_maps.MOST_BYTES >> 20} MiB of ConfigMaps, the limit"
        )
    # The encoding of each binary value has to be told from its bytes.
    binary = [text for each in found.values() for text in (each.get("binaryData") or {}).values()]
    size += length // 200 + sum(200 + len(str(text)) // 128 for text in binary)
    return size + sum(_keys_for(container, pod, keys) for container in pod.gpu_containers)


def _within(size: int, of: str) -> int:
    if size > LARGEST_SIZE:
        raise TooLargeError(f"{of} take it past the size limit of one review ({LARGEST_SIZE:,} steps)")
    return size


def with_fields(size: int, pod: Pod) -> int:
    """Adds a Pod's own size to that of the object's earlier templates."""
    return _within(size + _own_fields(pod), _FIELDS)


def with_references(size: int, pod: Pod, objects: Objects) -> int:
    """Adds what its GPU containers mount and read."""
    if pod.gpu_containers:
        size = _within(size + _FITTING, _FIELDS)
        size = _within(size + _mounts(pod), _MOUNTS)
        size = _within(size + _config_maps(pod, objects), _KEYS)
    return size

"""Which ConfigMaps a Pod's GPU containers read, and how much of them one review takes in."""

from collections.abc import Iterator, Mapping
from typing import Any

from webhook.admission.init_step.names import STEP_PREFIX
from webhook.admission.rules.rule import Need
from webhook.model.pod.model import Container, Json, Pod

MOST_CONFIG_MAPS = 256
MOST_BYTES = 16 * 2**20
_KEY_BYTES = 128

WITHHELD: Json = {"kind": "Status", "code": 403}
"""Stands in `facts.objects` for a ConfigMap that RBAC does not let us read."""


def need_of(pod: Pod, name: str) -> Need:
    return "ConfigMap", pod.namespace, name


def _references(pod: Pod) -> Iterator[tuple[Container, Json]]:
    """An init step of ours mounts a GPU container's ConfigMaps in its place."""
    for container in pod.gpu_containers:
        for entry in container.env:
            if reference := (entry.get("valueFrom") or {}).get("configMapKeyRef"):
                yield container, reference
        for source in container.raw.get("envFrom") or ():
            if reference := source.get("configMapRef"):
                yield container, reference
    volumes = dict(pod.config_map_volumes)
    for container in pod.containers if volumes and pod.gpu_containers else ():
        if container.grant or container.name.startswith(STEP_PREFIX):
            for mount in container.raw.get("volumeMounts") or ():
                yield from ((container, reference) for reference in volumes.pop(mount.get("name"), ()))


def needs(pod: Pod) -> list[Need]:
    names = dict.fromkeys(reference.get("name") for _, reference in _references(pod))
    return [need_of(pod, name) for name in names if name]


def has_known_count(container: Container) -> bool:
    """Otherwise no index is rewritten. That includes KAI's Pods, whose ConfigMaps are made only later."""
    return container.grant is not None and container.grant.count is not None


def required(pod: Pod) -> set[Need]:
    """Those that the Pod cannot start without, and that may need a patch."""
    return {
        need_of(pod, reference.get("name") or "")
        for container, reference in _references(pod)
        if has_known_count(container) and not reference.get("optional")
    }


def size_of(config_map: Mapping[str, Any]) -> int:
    """About the bytes that it takes in memory, where one wide character widens its whole text."""
    return sum(
        _KEY_BYTES + len(key) + (len(text) if text.isascii() else 4 * len(text))
        for part in ("data", "binaryData")
        for key, text in (config_map.get(part) or {}).items()
        if isinstance(key, str) and isinstance(text, str)
    )

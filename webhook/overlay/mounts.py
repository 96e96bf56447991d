"""A container's mounts as its author wrote them, and the ConfigMap keys that they show."""

import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webhook.overlay import names
from webhook.pod.file_paths import cleaned, is_under
from webhook.pod.model import Container, Json, Pod

_LINKED_KINDS = ("configMap", "secret", "projected", "downwardAPI")
_EXPIRING = ("serviceAccountToken", "podCertificate")


class Mount(NamedTuple):
    position: int
    path: str
    raw: Json  # before any patch of ours
    volume: Json
    is_redirected: bool  # an earlier pass has pointed it at our copy

    @property
    def holds_links(self) -> bool:
        """The kubelet keeps such a volume as symlinks and swaps them on every update."""
        return any(self.volume.get(kind) is not None for kind in _LINKED_KINDS)

    @property
    def expires(self) -> bool:
        """A copy would freeze a token that the kubelet renews. A subPath has frozen it already."""
        sources = (self.volume.get("projected") or {}).get("sources") or ()
        return not self.raw.get("subPath") and any(kind in each for each in sources for kind in _EXPIRING)


def step_of(pod: Pod, container: Container) -> Container | None:
    name = names.step_name(container.name)
    return next((each for each in pod.containers if each.name == name), None)


def mounts_of(pod: Pod, container: Container) -> list[Mount]:
    volumes = {volume.get("name"): volume for volume in pod.spec.get("volumes") or ()}
    ours = names.step_name(container.name)
    mounts = []
    for position, raw in enumerate(container.raw.get("volumeMounts") or ()):
        is_ours = raw.get("name") == ours
        original = _before_redirection(step_of(pod, container), raw) if is_ours else raw
        if original and raw.get("mountPath"):
            path = cleaned(raw["mountPath"])
            mounts.append(Mount(position, path, original, volumes.get(original.get("name")) or {}, is_ours))
    return mounts


def _before_redirection(step: Container | None, raw: Json) -> Json | None:
    """The init step still mounts the original. None for a single-file mount that we added."""
    source = f"{names.SOURCES}/{raw.get('subPath')}"
    mounts = (step.raw.get("volumeMounts") or ()) if step else ()
    return next((mount for mount in mounts if mount.get("mountPath") == source), None)


def owner(mounts: Iterable[Mount], path: str) -> Mount | None:
    """The mount that shows `path`; None if it is in the image."""
    return max((m for m in mounts if is_under(path, m.path)), key=lambda m: len(m.path), default=None)


def shown_keys(mount: Mount, source: Json, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each ConfigMap key that the mount shows, with its path in the container."""
    items = [(item.get("key"), item.get("path")) for item in source.get("items") or ()]
    part = posixpath.normpath("/" + (mount.raw.get("subPath") or ""))
    for key, relative in items or [(key, key) for key in keys]:
        inside = posixpath.normpath(f"/{relative}")
        if key and relative and is_under(inside, part):
            yield key, posixpath.normpath(f"{mount.path.rstrip('/')}/{inside[len(part) :].lstrip('/')}")

"""A container's mounts as its author wrote them, and the ConfigMap keys that they show."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webhook.admission.init_step import names
from webhook.model.pod.file_paths import cleaned, is_under
from webhook.model.pod.model import INIT, Container, Json, Pod

_LINKED_KINDS = ("configMap", "secret", "projected", "downwardAPI")
_EXPIRING = ("serviceAccountToken", "podCertificate")


class Mount(NamedTuple):
    position: int
    path: str
    raw: Json  # before any patch of ours
    volume: Json
    is_redirected: bool  # an earlier pass has pointed it at our copy
    expires: bool  # a copy would freeze a token that the kubelet renews, as a subPath has already

    @property
    def holds_links(self) -> bool:
        """The kubelet keeps such a volume as symlinks and swaps them on every update."""
        return any(self.volume.get(kind) is not None for kind in _LINKED_KINDS)


def _expires(raw: Json, volume: Json) -> bool:
    sources = (volume.get("projected") or {}).get("sources") or ()
    return not raw.get("subPath") and any(kind in each for each in sources for kind in _EXPIRING)


def is_ours(container: Container) -> bool:
    return container.kind == INIT and container.name.startswith((names.STEP_PREFIX, names.COPIER_PREFIX))


def gpu_apps(pod: Pod) -> list[Container]:
    """Without our own init containers, which a LimitRange may oblige to ask for a GPU."""
    return [each for each in pod.gpu_containers if not is_ours(each)]


def step_of(pod: Pod, container: Container) -> Container | None:
    name = names.step_name(container.name)
    return next((each for each in pod.containers if each.name == name), None)


class Mounts:
    """One container's, in their order."""

    def __init__(self, mounts: list[Mount]) -> None:
        self._mounts = mounts
        self.by_path = {mount.path: mount for mount in reversed(mounts)}

    def __iter__(self) -> Iterator[Mount]:
        return iter(self._mounts)


def mounts_of(pod: Pod, container: Container) -> Mounts:
    written = container.raw.get("volumeMounts")
    if not written:
        return Mounts([])
    volumes = {volume.get("name"): volume for volume in pod.spec.get("volumes") or ()}
    ours, step = names.step_name(container.name), step_of(pod, container)
    # The init step still mounts the original of each mount that we pointed at a copy.
    originals = {raw.get("mountPath"): raw for raw in (step and step.raw.get("volumeMounts")) or ()}
    mounts = []
    for position, raw in enumerate(written):
        is_redirected = raw.get("name") == ours
        original = originals.get(f"{names.SOURCES}/{raw.get('subPath')}") if is_redirected else raw
        if original and raw.get("mountPath"):
            path, volume = cleaned(raw["mountPath"]), volumes.get(original.get("name")) or {}
            mounts.append(Mount(position, path, original, volume, is_redirected, _expires(original, volume)))
    return Mounts(mounts)


def folders_above(path: str) -> Iterator[str]:
    """Of a cleaned path, the nearest first."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def owner(mounts: Mounts, path: str) -> Mount | None:
    """The mount that shows a cleaned path; None if it is in the image."""
    return mounts.by_path.get(path) or next(filter(None, map(mounts.by_path.get, folders_above(path))), None)


def shown_keys(mount: Mount, source: Json, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each ConfigMap key that the mount may show, with its path in the container.

    `keys` are those to give where it shows the whole ConfigMap.
    """
    part = cleaned(mount.raw.get("subPath") or "")
    items = [(item.get("key"), item.get("path")) for item in source.get("items") or ()]
    for key, relative in items or ((key, key) for key in (keys if part == "/" else [part[1:]])):
        inside = cleaned(relative or "")
        if key and relative and is_under(inside, part):
            yield key, cleaned(f"{mount.path}/{inside[len(part) :]}")

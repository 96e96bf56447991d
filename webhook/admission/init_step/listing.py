"""Which files and keys a Pod's annotations and the policy declare."""

import posixpath
import re
from typing import NamedTuple

from webhook.admission.init_step.containers import obstacle
from webhook.admission.init_step.mounts import Mounts, gpu_apps, mounts_of, owner
from webhook.admission.init_step.names import CONFIG_FILES
from webhook.model.pod.file_paths import cleaned
from webhook.model.pod.model import Container, Pod
from webhook.model.policy.patterns import image_matches
from webhook.model.policy.settings import Policy

MAX_FILES = 64


class Listing(NamedTuple):
    paths: dict[str, list[str]]  # by container name
    faults: list[tuple[str, str]]  # cause and fix
    idle: list[str]  # containers that are named and have no GPU


def listing(pod: Pod, policy: Policy) -> Listing:
    found = Listing({container.name: [] for container in gpu_apps(pod)}, [], [])
    if not (policy.config_files or CONFIG_FILES in pod.annotations) or obstacle(pod):
        return found
    written = pod.annotations.get(CONFIG_FILES) or ""
    entries = [entry.strip() for entry in re.split(r"[,\n]", written)]
    entries = list(dict.fromkeys(filter(None, entries)))
    if len(entries) > MAX_FILES:
        found.faults.append((f"{CONFIG_FILES} lists {len(entries)} files", f"list at most {MAX_FILES}"))
        return found
    mounts = {container.name: mounts_of(pod, container) for container in gpu_apps(pod) if entries}
    for entry in entries:
        _add_entry(pod, entry, mounts, found)
    for container in gpu_apps(pod):
        for files in policy.config_files:
            if image_matches(container.raw.get("image") or "", files.image):
                found.paths[container.name] += map(cleaned, files.paths)
        found.paths[container.name] = list(dict.fromkeys(found.paths[container.name]))
    return found


def _add_entry(pod: Pod, entry: str, mounts: dict[str, Mounts], found: Listing) -> None:
    named = re.fullmatch(r"([^/:]+):\s*(.*)", entry)
    name, path = named.groups() if named else ("", entry)
    shown = f'{CONFIG_FILES} lists "{entry[:200]}"'
    readers = [container for container in gpu_apps(pod) if name in ("", container.name)]
    if name and not readers:
        if any(container.name == name for container in pod.containers):
            found.idle.append(name)
        else:
            names = ", ".join(container.name for container in gpu_apps(pod))
            found.faults.append((f'{shown}, but no container is named "{name[:63]}"', f"use one of: {names}"))
    elif not path or path.endswith("/") or re.search(r"[*?\0]|\s/", path):
        found.faults.append((f"{shown}, which is not one file", "name each file, with commas between them"))
    elif not all(_absolute(container, path) for container in readers):
        found.faults.append((f"{shown}, a relative path", "write the whole path as the container sees it"))
    else:
        # A path on one container's volume is not meant for another, which would fail for want of it.
        mounting = [each for each in readers if owner(mounts[each.name], _absolute(each, path))]
        for container in mounting or readers:
            found.paths[container.name].append(_absolute(container, path))


def _absolute(container: Container, path: str) -> str:
    joined = posixpath.join(container.raw.get("workingDir") or "", path)
    return cleaned(joined) if joined.startswith("/") else ""

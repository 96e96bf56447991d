"""The edits that give a container its patched copies. Each is made only if the Pod still lacks it."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.admission.init_step import arguments, containers, names
from webhook.admission.init_step.arguments import Job, MountedAt
from webhook.admission.init_step.mounts import Mount, Mounts, folders_above, gpu_apps, owner, step_of
from webhook.analysis.fleet.limit_ranges import Floors
from webhook.analysis.indices.mapping import IndexMap
from webhook.model.pod.file_paths import cleaned
from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import CONTAINER, Container, Json, Pod, config_map_sources
from webhook.model.policy.settings import Policy

_SIZE_LIMIT = "64Mi"


class Wanted(NamedTuple):
    map: IndexMap
    listed: list[str]
    found: list[str]  # ConfigMap files that name an index
    changed: list[str]  # those of them that need a patch
    declared: tuple[str, ...]
    floors: Floors


def edits(
    pod: Pod, app: Container, mounts: Mounts, wanted: Wanted, policy: Policy, env: list[Json]
) -> list[Edit]:
    """`env` is what keeps a container away from GPUs."""
    owners = {path: owner(mounts, path) for path in (*wanted.listed, *wanted.changed)}
    copied_paths = {m.path for path, m in owners.items() if m and (m.holds_links or m.path == path)}
    copied = [mount for mount in mounts if mount.is_redirected or mount.path in copied_paths]
    copied_paths.update(mount.path for mount in copied)
    single = [path for path, mount in owners.items() if not mount or mount.path not in copied_paths]
    # Other ConfigMaps are mounted too, so that the step can follow a reference into them.
    needed = {mount.path for mount in owners.values() if mount} - copied_paths
    read = [m for m in mounts if m.path in needed or (m.path not in copied_paths and _is_config_map(m))]

    job = Job(
        wanted.map,
        names.OUT,
        copies=[_source(mount) for mount in copied],
        sources=[_source(mount) for mount in read],
        listed=wanted.listed,
        found=_found(pod, app, mounts, wanted, copied_paths),
        declared=wanted.declared,
        annotation=pod.annotations.get(names.CONFIG_FILES) or "",
        container=app.name if len(gpu_apps(pod)) > 1 else "",
    )
    batches = names.image_batches(path for path, mount in owners.items() if mount is None)
    steps = [containers.copier(pod, app, number, paths, env) for number, paths in enumerate(batches)]
    sources = [_as_source(mount) for mount in (*copied, *read)]
    steps.append(containers.step(pod, app, policy, arguments.spell(job), sources, env))
    sized = {"resources": containers.resources(app, wanted.floors)}
    return [
        *_volume(pod, app),
        *(edit for step in steps for edit in _init_container(pod, app, step | sized)),
        *_mounts(app, mounts, copied, single),
    ]


def pull_secrets(pod: Pod, policy: Policy) -> list[Edit]:
    present = {secret.get("name") for secret in pod.spec.get("imagePullSecrets") or ()}
    missing = [name for name in policy.init_pull_secrets if name not in present]
    return [Edit(Action.APPEND, ("spec", "imagePullSecrets"), {"name": name}) for name in missing]


def _is_config_map(mount: Mount) -> bool:
    return bool(config_map_sources(mount.volume)) and not mount.expires


def _found(pod: Pod, app: Container, mounts: Mounts, wanted: Wanted, copied: set[str]) -> list[str]:
    """Keeps what an earlier pass found: this one may have failed to read the ConfigMap."""
    step = step_of(pod, app)
    earlier = arguments.values_of(step.raw.get("args") or (), "found") if step else []
    paths = sorted({*map(cleaned, earlier), *wanted.found}.difference(wanted.listed))
    return [path for path in paths if (mount := owner(mounts, path)) and mount.path in copied]


def _source(mount: Mount) -> MountedAt:
    return MountedAt(f"{names.SOURCES}/{names.mount_id(mount.path)}", mount.path)


def _as_source(mount: Mount) -> Json:
    kept = {key: mount.raw[key] for key in ("name", "subPath", "subPathExpr") if mount.raw.get(key)}
    return kept | {"mountPath": _source(mount).folder, "readOnly": True}


def _volume(pod: Pod, app: Container) -> Iterator[Edit]:
    name = names.step_name(app.name)
    if all(volume.get("name") != name for volume in pod.spec.get("volumes") or ()):
        yield Edit(
            Action.APPEND,
            ("spec", "volumes"),
            {"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": _SIZE_LIMIT}},
        )


def _init_container(pod: Pod, app: Container, wanted: Json) -> Iterator[Edit]:
    present = next((each for each in pod.containers if each.name == wanted["name"]), None)
    if present is None:
        reader = step_of(pod, app) or app
        if reader.kind == CONTAINER:
            yield Edit(Action.APPEND, ("spec", "initContainers"), wanted)
        else:
            yield Edit(Action.INSERT, reader.path, wanted)
        return
    if present.raw.get("args") != wanted["args"]:
        yield Edit(Action.SET, (*present.path, "args"), wanted["args"])
    paths = {mount.get("mountPath") for mount in present.raw.get("volumeMounts") or ()}
    for mount in wanted["volumeMounts"]:
        if mount["mountPath"] not in paths:
            yield Edit(Action.APPEND, (*present.path, "volumeMounts"), mount)


def _mounts(app: Container, mounts: Mounts, copied: list[Mount], single: list[str]) -> Iterator[Edit]:
    volume = names.step_name(app.name)
    holding_others = {folder for mount in mounts for folder in folders_above(mount.path)}
    for mount in copied:
        if not mount.is_redirected:
            copy: Json = {
                "name": volume,
                "mountPath": mount.raw["mountPath"],
                "subPath": names.mount_id(mount.path),
            }
            # The runtime must be able to create the mount point of anything nested in the copy.
            if mount.path not in holding_others:
                copy["readOnly"] = True
            yield Edit(Action.SET, (*app.path, "volumeMounts", mount.position), copy)
    present = {raw.get("mountPath") for raw in app.raw.get("volumeMounts") or ()}
    for path in single:
        if path not in present:
            over = {"name": volume, "mountPath": path, "subPath": names.file_id(path), "readOnly": True}
            yield Edit(Action.APPEND, (*app.path, "volumeMounts"), over)

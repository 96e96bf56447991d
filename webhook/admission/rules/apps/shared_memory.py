"""A job on several GPUs has more than the default 64 MB of /dev/shm."""

import posixpath
from collections.abc import Iterator
from itertools import count

from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands import catalog
from webhook.analysis.commands.command_lines import startup_of
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.kinds import kind_of
from webhook.model.pod.model import Container, Pod

_SHM = "/dev/shm"


@rule("shared-memory", "A job on several GPUs has room in /dev/shm", gpu_only=True, advisory=True)
def shared_memory(pod: Pod, context: Context) -> Iterator[Finding]:
    if _has_room_otherwise(pod):
        return
    names = _free_names(pod)
    for container in pod.gpu_containers:
        if container.grant and (container.grant.count or 0) > 1 and (user := _user(container)):
            name = next(names)
            mounts = (*container.path, "volumeMounts")
            yield Finding(
                Severity.WARN,
                container,
                mounts,
                f"{user} on {container.grant.count} GPUs can run out of the default 64 MB of {_SHM}",
                _order(name),
                suggestion=[
                    Edit(
                        Action.APPEND, ("spec", "volumes"), {"name": name, "emptyDir": {"medium": "Memory"}}
                    ),
                    Edit(Action.APPEND, mounts, {"name": name, "mountPath": _SHM}),
                ],
            )


def advice_on_growing(pod: Pod, container: Container) -> str:
    """For a message after which the app would run on several GPUs, and this rule would speak up."""
    is_told = container.grant and (container.grant.count or 0) > 1 and _user(container)
    if is_told or _has_room_otherwise(pod) or not _user(container, at_any_size=True):
        return ""
    return f"To run on several GPUs, also {_order(next(_free_names(pod)))}."


def _has_room_otherwise(pod: Pod) -> bool:
    return bool(pod.spec.get("hostIPC")) or kind_of(pod.workload).may_add_shm


def _free_names(pod: Pod) -> Iterator[str]:
    taken = {volume.get("name") for volume in pod.spec.get("volumes") or ()}
    return (name for number in count(1) if (name := f"shm-{number}".removesuffix("-1")) not in taken)


def _order(volume: str) -> str:
    return f"add the volume {{name: {volume}, emptyDir: {{medium: Memory}}}} and mount it at {_SHM}"


def _user(container: Container, *, at_any_size: bool = False) -> str | None:
    """What would fill the default /dev/shm."""
    for mount in container.raw.get("volumeMounts") or ():
        if posixpath.normpath(mount.get("mountPath") or "") in (_SHM, "/dev"):
            return None
    startup = startup_of(container)
    if (
        _SHM in startup.text
        or "KUBERAY" in startup.text
        or any(call.app is catalog.RAY for call in startup.calls)
    ):
        return None
    image = catalog.base_name(container.raw.get("image") or "")
    tunes_nccl = any(name.startswith("NCCL_") for name in container.env_names)
    for call in startup.calls:
        if call.variables.get("NCCL_SHM_DISABLE", "0") != "0":
            continue
        if call.app and call.app.uses_nccl and (at_any_size or call.size is None or call.size.gpus > 1):
            return call.app.name
        if call.name.startswith("python") and image.startswith("pytorch"):
            return "PyTorch"
        if call.name.startswith("python") and tunes_nccl:
            return "NCCL"
    return None

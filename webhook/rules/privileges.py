"""privileged, and the capabilities that amount to it."""

from collections.abc import Iterator

from webhook.gpu.bypasses import CAPABILITIES
from webhook.gpu.names import NVIDIA
from webhook.overlay.listing import listing
from webhook.overlay.names import CONFIG_FILES
from webhook.pod.finding import Action, Edit, Finding, Severity
from webhook.pod.model import Container, Pod
from webhook.rules.rule import Context, rule

_CAUSE = "privileged shows it every GPU on its node"
_INSTEAD = "Root needs no privilege, a camera needs a device plugin, and RDMA needs the IPC_LOCK capability."
_LIST_FILES = f" If a config file names a GPU that is now gone, list it in the annotation {CONFIG_FILES}."
_HAMI_DENIES = "HAMi 2.10 denies a GPU Pod that has any privileged container."

# Pod Security's baseline, and IPC_LOCK for RDMA.
_ALLOWED_IN_STRICT = frozenset(
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE "  # noqa: SIM905
    "SETFCAP SETGID SETPCAP SETUID SYS_CHROOT IPC_LOCK".split()
)


def _bidirectional_mount(container: Container) -> str | None:
    mounts = container.raw.get("volumeMounts") or ()
    return next((m.get("mountPath") for m in mounts if m.get("mountPropagation") == "Bidirectional"), None)


@rule("privileged", "privileged is stripped from GPU containers; others draw a warning", guard=True)
def privileged(pod: Pod, context: Context) -> Iterator[Finding]:
    found = [container for container in pod.containers if container.privileged]
    listed = listing(pod, context.policy).paths if found else {}
    for container in found:
        path = (*container.path, "securityContext", "privileged")
        if container.grant is None:
            beside_nvidia = any(each.grant and each.grant.vendor == NVIDIA for each in pod.gpu_containers)
            yield Finding(
                Severity.DENY if context.strict else Severity.WARN,
                container,
                path,
                f"{_CAUSE}, though it asked for none",
                'remove "privileged: true" and add only the capabilities that it needs',
                advice=_HAMI_DENIES if beside_nvidia else "",
            )
        elif mount := _bidirectional_mount(container):
            yield Finding(
                Severity.DENY,
                container,
                path,
                f"{_CAUSE}, and its Bidirectional mount at {mount} is not valid without it",
                'remove "privileged: true" and write "mountPropagation: HostToContainer", '
                "or move that mount to a container without a GPU",
            )
        else:
            advice = _INSTEAD if listed.get(container.name) else _INSTEAD + _LIST_FILES
            fix = 'remove "privileged: true"'
            yield Finding(
                Severity.FIX, container, path, _CAUSE, fix, [Edit(Action.REMOVE, path)], advice=advice
            )


@rule(
    "capabilities", "SYS_ADMIN and ALL draw a warning; strict allows only baseline's and IPC_LOCK", guard=True
)
def capabilities(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        if not (listed := container.security.get("capabilities")):
            continue
        # Runtimes ignore case, and some accept the kernel's prefix.
        added = dict.fromkeys(name.upper().removeprefix("CAP_") for name in listed.get("add") or ())
        path = (*container.path, "securityContext", "capabilities", "add")
        if context.strict:
            if refused := [name for name in added if name not in _ALLOWED_IN_STRICT]:
                yield Finding(
                    Severity.DENY,
                    container,
                    path,
                    "this namespace allows only Pod Security's baseline capabilities and IPC_LOCK",
                    f"remove {', '.join(refused)} from capabilities.add",
                )
        elif risky := [name for name in added if name in CAPABILITIES]:
            yield Finding(
                Severity.WARN,
                container,
                path,
                f"with the capability {' and '.join(risky)} it can reach GPUs that it was not granted",
                "remove that from capabilities.add, unless a profiler needs it",
            )

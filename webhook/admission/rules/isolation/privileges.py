"""privileged, and the capabilities that amount to it."""

import re
from collections.abc import Iterator, Mapping

from webhook.admission.init_step.listing import listing
from webhook.admission.init_step.mounts import mounts_of, owner
from webhook.admission.init_step.names import CONFIG_FILES
from webhook.admission.rules.apps.gpu_wanted import how_to_exempt
from webhook.admission.rules.isolation.grants import unknown_gpu
from webhook.admission.rules.isolation.privilege_uses import Use, host_paths, other_uses
from webhook.admission.rules.resources.hami import is_limited_by_hami
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.fit.whole_node import holds_whole_node
from webhook.analysis.injection import uses_nvidia
from webhook.model.gpu.bypasses import CAPABILITIES
from webhook.model.gpu.grant import GrantSource
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Pod, config_map_sources

_CAUSE = "privileged shows it every GPU on its node"
_SHARED = f"{_CAUSE}, so two such Pods would share GPU 0"
_FIELD = ("securityContext", "privileged")
_REMOVE = 'remove "privileged: true"'
_HAMI_DENIES = "HAMi 2.10 denies a GPU Pod that has any privileged container."
_CONFIG_FILE = r"(?<![\w./:-])[\w./-]{1,200}\.(txt|ya?ml|ini|json|toml|pbtxt|cfg|conf)\b"

# Pod Security's baseline, and IPC_LOCK for RDMA.
_ALLOWED_IN_STRICT = frozenset(
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE "  # noqa: SIM905
    "SETFCAP SETGID SETPCAP SETUID SYS_CHROOT IPC_LOCK".split()
)


def _bidirectional_mount(container: Container) -> str | None:
    mounts = container.raw.get("volumeMounts") or ()
    return next((m.get("mountPath") for m in mounts if m.get("mountPropagation") == "Bidirectional"), None)


def _unlisted_file_advice(pod: Pod, container: Container, listed: Mapping[str, list[str]]) -> str:
    """A config may name a GPU that is now out of sight. One in a ConfigMap is read without being listed."""
    if listed.get(container.name):
        return ""
    files = (found[0] for found in re.finditer(_CONFIG_FILE, startup_of(container).text))
    file = next((each for each in files if "requirements" not in each), None)
    mount = owner(mounts_of(pod, container), file) if file else None
    if file is None or (mount and config_map_sources(mount.volume)):
        return ""
    return f"If {file} names a GPU, list it in the annotation {CONFIG_FILES}."


def _without_a_grant(pod: Pod, context: Context) -> Iterator[Finding]:
    fleet = context.facts.fleet
    under_hami = (fleet and fleet.has_hami and uses_nvidia(pod)) or any(
        is_limited_by_hami(pod, each) and each.grant and each.grant.source is GrantSource.RESOURCE
        for each in pod.gpu_containers
    )
    for container in pod.containers:
        if container.privileged and container.grant is None:
            yield Finding(
                Severity.DENY if context.strict else Severity.WARN,
                container,
                (*container.path, *_FIELD),
                _CAUSE if unknown_gpu(container, context) else f"{_CAUSE}, though it asked for none",
                f"{_REMOVE} and add only the capabilities that it needs",
                advice=_HAMI_DENIES if under_hami else "",
            )


def _uses(container: Container, volumes: Mapping[str, str], context: Context) -> list[Use]:
    """Worked out once for both rules."""
    if Use not in container.derived:
        fleet = context.facts.fleet
        container.derived[Use] = list(other_uses(container, volumes, fleet.offered if fleet else ()))
    uses: list[Use] = container.derived[Use]
    return uses


def _cannot_keep_it(pod: Pod, context: Context) -> Iterator[tuple[Container, list[Use]]]:
    """The privileged GPU containers, each with its other uses, but for those that hide nothing by it."""
    if not any(container.privileged for container in pod.gpu_containers):
        return
    volumes, fleet = host_paths(pod), context.facts.fleet
    for container in pod.gpu_containers:
        if container.privileged:
            uses = _uses(container, volumes, context)
            may_keep = not context.strict and (uses or _bidirectional_mount(container))
            if not (may_keep and holds_whole_node(pod, container, fleet)):
                yield container, uses


@rule("privileged", "privileged is stripped from GPU containers; others draw a warning", guard=True)
def privileged(pod: Pod, context: Context) -> Iterator[Finding]:
    if not any(container.privileged for container in pod.containers):
        return
    listed = listing(pod, context.policy).paths
    for container, uses in _cannot_keep_it(pod, context):
        path = (*container.path, *_FIELD)
        edits = [Edit(Action.REMOVE, path)]
        if any(use.needed for use in uses):
            continue
        if mount := _bidirectional_mount(container):
            yield Finding(
                Severity.DENY,
                container,
                path,
                f"{_CAUSE}, and its Bidirectional mount at {mount} is not valid without it",
                f'{_REMOVE} and write "mountPropagation: HostToContainer", '
                "or move that mount to a container without a GPU",
            )
        elif uses:
            # One use stands for each way out, so that sixteen disks make one sentence.
            distinct = {use.instead: use for use in reversed(uses)}
            advice = " ".join(f"It {use.what}, and {use.instead}." for use in reversed(distinct.values()))
            yield Finding(Severity.FIX, container, path, _SHARED, _REMOVE, edits, advice=advice)
        else:
            advice = _unlisted_file_advice(pod, container, listed)
            yield Finding(
                Severity.FIX, container, path, _SHARED, _REMOVE, edits, advice=advice, suggestion=edits
            )
    yield from _without_a_grant(pod, context)


@rule(
    "privileged-needed",
    "A GPU container that cannot work without privileged is denied",
    gpu_only=True,
    guard=True,
    part_of="privileged",
)
def privileged_needed(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, uses in _cannot_keep_it(pod, context):
        if use := next((each for each in uses if each.needed), None):
            yield Finding(
                Severity.DENY,
                container,
                (*container.path, *_FIELD),
                f"{_CAUSE}, yet it {use.what}, which fails without it",
                f"{_REMOVE} and {use.instead}",
                advice=f"Or {how_to_exempt(pod, container, 'privileged')}.",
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
                "remove that from capabilities.add, if it can work without",
            )

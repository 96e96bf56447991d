"""privileged, and the capabilities that amount to it."""

import re
from collections.abc import Iterator, Mapping

from webhook.admission.init_step.listing import listing
from webhook.admission.init_step.mounts import mounts_of, owner
from webhook.admission.init_step.names import CONFIG_FILES
from webhook.admission.rules.apps.gpu_wanted import (
    how_to_exempt,
    request_for,
    tends_its_node,
    works_on_the_node,
)
from webhook.admission.rules.isolation.audience import general_purpose
from webhook.admission.rules.isolation.grants import unknown_gpu
from webhook.admission.rules.isolation.privilege_uses import HINTS, Use, bidirectional_mount, other_uses
from webhook.admission.rules.resources.hami import is_limited_by_hami
from webhook.admission.rules.rule import Context, named_severity, rule
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.fit.advice import sentences
from webhook.analysis.fit.whole_node import has_counted_cards, holds_whole_node
from webhook.analysis.injection import uses_nvidia
from webhook.model.gpu.bypasses import CAPABILITIES, VISIBLE_DEVICES
from webhook.model.gpu.grant import GrantSource
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import INIT, Container, Pod, config_map_sources

_CAUSE = "privileged shows it every GPU on its node"
_SHARED = f"{_CAUSE}, so two such Pods would share GPU 0"
_FIELD = ("securityContext", "privileged")
_REMOVE = 'remove "privileged: true"'
_HAMI_DENIES = "HAMi 2.10 denies a GPU Pod that has any privileged container."
_KUBERAY_INIT = "wait-gcs-ready"
_CONFIG_FILE = r"(?<![\w./:-])[\w./-]{1,200}\.(txt|ya?ml|ini|json|toml|pbtxt|cfg|conf)\b"

# Pod Security's baseline, and IPC_LOCK for RDMA.
_ALLOWED_IN_STRICT = frozenset(
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE "  # noqa: SIM905
    "SETFCAP SETGID SETPCAP SETUID SYS_CHROOT IPC_LOCK".split()
)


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


def _is_kuberays_copy(pod: Pod, container: Container) -> bool:
    """KubeRay gives the init container that it adds the worker's securityContext, though it only waits."""
    is_added = container.kind == INIT and container.name == _KUBERAY_INIT
    return is_added and bool(pod.gpu_containers) and not bidirectional_mount(container)


def _working_on_the_node(pod: Pod, container: Container, context: Context) -> Finding:
    cause = f"{_CAUSE}, and it keeps their driver though it asked for none, so it may use other Pods' cards"
    fix, advice = how_to_exempt(pod, container), ""
    if not tends_its_node(pod, container):
        uses = other_uses(container, pod, context.facts.fleet)
        limit, growing = request_for(pod, container, context)
        advice = sentences(_sentences(uses, context), growing, f"Or {fix}.")
        variable = f" and {VISIBLE_DEVICES}" if container.positions(VISIBLE_DEVICES) else ""
        fix = f"{_REMOVE}{variable} if it can do without, and {limit}"
    return Finding(Severity.WARN, container, (*container.path, *_FIELD), cause, fix, advice=advice)


def _need_beyond_capabilities(pod: Pod, container: Container, context: Context) -> Use | None:
    uses = other_uses(container, pod, context.facts.fleet)
    return next((use for use in uses if use.needed and not use.capability), None)


def _without_a_grant(pod: Pod, context: Context) -> Iterator[Finding]:
    fleet = context.facts.fleet
    under_hami = (fleet and fleet.has_hami and uses_nvidia(pod)) or any(
        is_limited_by_hami(pod, each) and each.grant and each.grant.source is GrantSource.RESOURCE
        for each in pod.gpu_containers
    )
    for container in pod.containers:
        if not container.privileged or container.grant:
            continue
        path = (*container.path, *_FIELD)
        if _is_kuberays_copy(pod, container):
            cause, edits = f"{_CAUSE}, and KubeRay only copied it here", [Edit(Action.REMOVE, path)]
            yield Finding(Severity.FIX, container, path, cause, _REMOVE, edits, routine=True, raisable=False)
        elif works_on_the_node(pod, container, context) and not under_hami:
            yield _working_on_the_node(pod, container, context)
        else:
            cause = _CAUSE if unknown_gpu(container, context) else f"{_CAUSE}, though it asked for none"
            fix = f"{_REMOVE} and add only the capabilities that it needs"
            if not under_hami and (need := _need_beyond_capabilities(pod, container, context)):
                cause = f"{cause}, and it {need.what}, which fails without privileged"
                fix = f"{_REMOVE} if it can do without, or {how_to_exempt(pod, container, 'privileged')}"
            severity = Severity.DENY if context.strict else Severity.WARN
            yield Finding(severity, container, path, cause, fix, advice=_HAMI_DENIES if under_hami else "")


def _is_raised(pod: Pod, context: Context) -> bool:
    return named_severity(context.policy, pod.namespace, "privileged") == Severity.DENY


def _hides_nothing(pod: Pod, container: Container, uses: list[Use], context: Context) -> bool:
    fleet = context.facts.fleet
    if context.strict or not holds_whole_node(pod, container, fleet, context.policy):
        return False
    # A policy that denies privileged takes less on trust.
    has_reason = any(use.command is None and use not in HINTS for use in uses)
    return not _is_raised(pod, context) or (has_reason and has_counted_cards(pod, fleet))


def _exposing(pod: Pod, context: Context) -> Iterator[tuple[Container, list[Use]]]:
    """The privileged GPU containers that may see another Pod's GPU, each with its other uses."""
    for container in pod.gpu_containers:
        if container.privileged:
            uses = other_uses(container, pod, context.facts.fleet)
            if not _hides_nothing(pod, container, uses, context):
                yield container, uses


def _is_left_to_privileged_needed(pod: Pod, uses: list[Use], context: Context) -> bool:
    heeds_doubts = not (context.strict or _is_raised(pod, context))
    return any(use.needed or heeds_doubts for use in uses)


def _instead(use: Use, context: Context) -> str:
    """strict would refuse a command's capability in its turn."""
    is_refused = context.strict and use.needed and use.capability
    return "drop that command" if is_refused else use.instead


def _sentences(uses: list[Use], context: Context) -> str:
    """One use stands for each way out, so that sixteen disks make one sentence."""
    distinct: dict[str, Use] = {}
    for use in uses:
        distinct.setdefault(use.instead, use)
    return " ".join(
        f"It {use.what}, {'so' if use.needed else 'and'} {_instead(use, context)}."
        for use in distinct.values()
    )


@rule("privileged", "privileged is stripped from a GPU container that shows no need for it", guard=True)
@general_purpose
def privileged(pod: Pod, context: Context) -> Iterator[Finding]:
    if not any(container.privileged for container in pod.containers):
        return
    listed = listing(pod, context.policy).paths
    for container, uses in _exposing(pod, context):
        if not _is_left_to_privileged_needed(pod, uses, context):
            path = (*container.path, *_FIELD)
            edits = [Edit(Action.REMOVE, path)]
            advice = _sentences(uses, context) or _unlisted_file_advice(pod, container, listed)
            certain = () if uses else edits
            yield Finding(
                Severity.FIX, container, path, _SHARED, _REMOVE, edits, advice=advice, suggestion=certain
            )
    yield from _without_a_grant(pod, context)


@rule(
    "privileged-needed",
    "A GPU container that needs privileged keeps it, with a warning; strict denies it",
    gpu_only=True,
    guard=True,
    part_of="privileged",
)
def privileged_needed(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, uses in _exposing(pod, context):
        if not _is_left_to_privileged_needed(pod, uses, context):
            continue
        need = next((each for each in uses if each.needed), None)
        if need:
            cause = f"{_CAUSE}, yet it {need.what}, which fails without it"
            fix = f"{_REMOVE} and {_instead(need, context)}"
        else:
            cause, fix = f"{_CAUSE}, and stays because it may need it", f"{_REMOVE} if it can do without"
        others = _sentences([each for each in uses if not need or each.instead != need.instead], context)
        yield Finding(
            Severity.DENY if context.strict else Severity.WARN,
            container,
            (*container.path, *_FIELD),
            cause,
            fix,
            advice=f"{others} Or {how_to_exempt(pod, container, 'privileged')}.".lstrip(),
            raisable=need is not None,
        )


@rule(
    "capabilities", "SYS_ADMIN and ALL draw a warning; strict allows only baseline's and IPC_LOCK", guard=True
)
@general_purpose
def capabilities(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        if not (container.security.get("capabilities") and (added := container.capabilities("add"))):
            continue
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

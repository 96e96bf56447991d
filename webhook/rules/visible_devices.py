"""The variables by which the NVIDIA runtime chooses a container's devices.

The last source wins: the image, the device plugin, envFrom, then env. So a Pod's value replaces its
allocation, and where there is no allocation a CUDA image's own `all` stands.
"""

from collections.abc import Iterator

from webhook.gpu import bypasses
from webhook.gpu.bypasses import DEVICE_VARIABLES, RUNTIME_EFFECTS, SWARM_VARIABLE, VOID
from webhook.gpu.grant import GrantSource
from webhook.pod.finding import Action, Edit, Finding, Severity
from webhook.pod.model import Container, Json, Pod
from webhook.rules.env import assignment, literal, removals
from webhook.rules.rule import Context, rule

VISIBLE_DEVICES, RUNTIME_VARIABLES, SWARM_PREFIX = (
    bypasses.VISIBLE_DEVICES,
    RUNTIME_EFFECTS,
    "DOCKER_RESOURCE_",
)
_EXEMPT = "A tool that must see every GPU needs an exemption from your administrator."
HOW_TO_ASK = 'To use a GPU, add "nvidia.com/gpu: 1" under resources.limits.'


def no_gpu_env(strict: bool) -> list[Json]:
    """The env with which a container that has no GPU passes these rules."""
    overrides = [{"name": name, "value": ""} for name in RUNTIME_EFFECTS] if strict else []
    return [{"name": VISIBLE_DEVICES, "value": VOID}, *overrides]


def _is_kai_reference(container: Container, entry: Json) -> bool:
    by_annotation = container.grant is not None and container.grant.source is GrantSource.ANNOTATION
    return by_annotation and "configMapKeyRef" in (entry.get("valueFrom") or ())


def _over_a_grant(container: Container) -> Iterator[Finding]:
    edits: list[Edit] = [
        Edit(Action.REMOVE, (*container.path, "env", index))
        for index in container.positions(VISIBLE_DEVICES)
        if not _is_kai_reference(container, container.env[index])
    ]
    if edits:
        yield Finding(
            Severity.FIX,
            container,
            (*container.path, "env"),
            f"{VISIBLE_DEVICES} replaces the GPUs that Kubernetes chose for it",
            "remove it from env",
            edits,
            advice="The container sees its own GPUs, numbered from 0.",
        )


def _without_a_grant(container: Container) -> Iterator[Finding]:
    values = [literal(container.env[index]) for index in container.positions(VISIBLE_DEVICES)]
    if any(value not in DEVICE_VARIABLES[VISIBLE_DEVICES] for value in values):
        # HAMi appends `none`, which keeps the driver's libraries.
        value = "none" if values[-1] == "none" else VOID
        yield Finding(
            Severity.FIX,
            container,
            (*container.path, "env"),
            f"{VISIBLE_DEVICES} can show it GPUs that it was not granted",
            f'set it to "{value}"',
            assignment(container, VISIBLE_DEVICES, value),
            advice="" if container.grant else HOW_TO_ASK,
        )


@rule("visible-devices", "NVIDIA_VISIBLE_DEVICES in env is removed, or set to void", guard=True)
def visible_devices(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        if VISIBLE_DEVICES in container.env_names:
            by_env = container.grant is not None and container.grant.by_env
            yield from _over_a_grant(container) if by_env else _without_a_grant(container)


def _runs_on_every_node(pod: Pod) -> bool:
    owner = pod.workload or pod.controller
    return owner is not None and owner.get("kind") == "DaemonSet"


@rule("image-visible-devices", "A container without a GPU gets NVIDIA_VISIBLE_DEVICES=void", guard=True)
def image_visible_devices(pod: Pod, context: Context) -> Iterator[Finding]:
    # Outside strict such Pods are let through while the webhook is down, so a missing void is no fault.
    if context.final and not context.strict:
        return
    for container in pod.containers:
        if VISIBLE_DEVICES in container.env_names or (container.grant and container.grant.by_env):
            continue
        # These two are often GPU tooling, whose author should learn why it now sees no card.
        may_expect_gpus = container.privileged or _runs_on_every_node(pod)
        yield Finding(
            Severity.FIX,
            container,
            (*container.path, "env"),
            "a CUDA image would show it every NVIDIA GPU on its node",
            f'set {VISIBLE_DEVICES} to "{VOID}" in env',
            assignment(container, VISIBLE_DEVICES, VOID),
            advice=_EXEMPT if may_expect_gpus else "",
            silent=not may_expect_gpus,
        )


def _runtime_variable(container: Container, name: str, strict: bool) -> Iterator[Finding]:
    values = [literal(container.env[index]) for index in container.positions(name)]
    effect = RUNTIME_EFFECTS.get(name) or RUNTIME_EFFECTS[SWARM_VARIABLE]
    path = (*container.path, "env")
    if not strict:
        yield Finding(
            Severity.FIX, container, path, f"{name} {effect}", "remove it from env", removals(container, name)
        )
    elif not values or any(value != "" for value in values):
        # Removing it would leave the image's own value in force.
        cause = f"{name}, in env or in the image, {effect}"
        edits = assignment(container, name, "")
        yield Finding(Severity.FIX, container, path, cause, 'set it to "" in env', edits, silent=not values)


@rule("runtime-variables", "Swarm, MIG management and IMEX variables are removed", guard=True)
def runtime_variables(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        guarded = [*container.env_names, *RUNTIME_EFFECTS] if context.strict else container.env_names
        for name in bypasses.RUNTIME_VARIABLES.among(guarded):
            yield from _runtime_variable(container, name, context.strict)

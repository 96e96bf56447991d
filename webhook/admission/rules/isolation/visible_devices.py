"""The variables by which NVIDIA's and AMD's runtimes choose a container's devices.

The last source wins: the image, the device plugin, envFrom, then env. So a Pod's value replaces its
allocation, and where there is no allocation a CUDA image's own `all` stands.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from webhook.admission.rules import readers
from webhook.admission.rules.apps.gpu_wanted import works_on_the_node
from webhook.admission.rules.env import assignment, final_value, literal, removal
from webhook.admission.rules.isolation.grants import (
    is_kai_reference,
    offered_gpus,
    resource_to_ask_for,
    unknown_gpu,
)
from webhook.admission.rules.isolation.privileges import privileged
from webhook.admission.rules.rule import Context, rule
from webhook.analysis import injection
from webhook.model.gpu import names
from webhook.model.gpu.bypasses import (
    AMD_DEVICES,
    DEVICE_VARIABLES,
    RUNTIME_EFFECTS,
    RUNTIME_VARIABLES,
    SWARM_VARIABLE,
    VISIBLE_DEVICES,
    VOID,
)
from webhook.model.gpu.grant import GrantSource
from webhook.model.pod.annotations import CHANGES, recorded_rules
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Json, Pod, once
from webhook.model.pod.unvalidated import dig, objects

_MOST_CARDS = 16
_CARDS = r"[0-9,]{1,40}|(?:(?:GPU|MIG)-[0-9a-f-]{1,36},?){1,8}"


def no_gpu_env(strict: bool) -> list[Json]:
    """The env with which a container that has no GPU passes these rules."""
    values = {VISIBLE_DEVICES: VOID}
    if strict:
        values |= {AMD_DEVICES: VOID} | dict.fromkeys(RUNTIME_EFFECTS, "")
    return [{"name": name, "value": value} for name, value in values.items()]


def _may_carry_its_grant(container: Container, context: Context) -> bool:
    """Whether a device plugin may deliver this container's GPU in NVIDIA_VISIBLE_DEVICES."""
    if container.grant and container.grant.by_env:
        return True
    return not context.strict and unknown_gpu(container, context) is not None


@once
def _losing_privileged(pod: Pod, context: Context) -> set[Container | None]:
    return {each.container for each in privileged(pod, context) if each.severity == Severity.FIX}


def _stays_privileged(pod: Pod, container: Container, context: Context) -> bool:
    return container.privileged and container not in _losing_privileged(pod, context)


def _logical(container: Container, value: str) -> str:
    """What a reference to the variable meant, in the container's own numbering."""
    if value in ("all", VOID, "none"):
        return value
    grant = container.grant
    most = _MOST_CARDS if grant and grant.source is GrantSource.CLAIM else (grant and grant.count) or 1
    return ",".join(map(str, range(min(value.count(",") + 1, most, _MOST_CARDS))))


def _with_its_readers(pod: Pod, container: Container, name: str, plain: Finding, context: Context) -> Finding:
    """The repair, extended to all that reads the value which it takes away."""
    written = final_value(container, name) or ""
    is_physical = bool(re.fullmatch(_CARDS, written)) and _stays_privileged(pod, container, context)
    value = written if is_physical else _logical(container, written)
    edits, left = readers.inlining(container, name, value, is_physical=is_physical)
    finding = replace(plain, edits=[*plain.edits, *edits])
    finding.suggestion = finding.edits if plain.suggestion else ()
    if edits:
        finding.path, finding.uncovers = container.path, True
        finding.fix += ", along with each reference to it" if plain.edits[0].action is Action.REMOVE else ""
    if value not in ("all", VOID, "none"):
        if left := [*left, *readers.in_config_maps(pod, container, name, context)]:
            finding.suggestion = ()
            finding.advice = (
                f"In {left[0]} it is still read, and will be a UUID or void: write {value} there."
            )
        elif any(edit.action is Action.SET for edit in edits):
            finding.advice = f"What read it gets {value} instead."
    return finding


def _overriding(container: Container, name: str) -> list[int]:
    return [at for at in container.positions(name) if not is_kai_reference(container, container.env[at])]


def _over_a_grant(pod: Pod, container: Container, name: str, context: Context) -> Iterator[Finding]:
    if positions := _overriding(container, name):
        cause = f"{name} replaces the GPUs that Kubernetes chose for it"
        path = (*container.path, "env")
        edits = [Edit(Action.REMOVE, (*path, index)) for index in positions]
        finding = Finding(Severity.FIX, container, path, cause, "remove it from env", edits, suggestion=edits)
        is_gone = positions == container.positions(name)
        yield _with_its_readers(pod, container, name, finding, context) if is_gone else finding


def _without_a_grant(
    pod: Pod, container: Container, name: str, keep_none: bool, context: Context
) -> Iterator[Finding]:
    values = [literal(container.env[index]) for index in container.positions(name)]
    if all(value == VOID or (keep_none and value == "none") for value in values):
        return
    value = "none" if keep_none and values[-1] == "none" else VOID
    edits = assignment(container, name, value)
    cause, advice = f"{name} can show it GPUs that it was not granted", ""
    takes_gpus = any(each not in (*DEVICE_VARIABLES[name], "") for each in values)
    if "none" in values and not takes_gpus:
        cause = f"on some versions of NVIDIA's toolkit, {name}=none shows every GPU or stops the container"
    elif takes_gpus and name == AMD_DEVICES and not container.grant:  # gpu-wanted does this for NVIDIA's
        advice = f'To use a GPU, add "{resource_to_ask_for(context, names.AMD)}: 1" under resources.limits.'
    # `none` keeps the driver's libraries, so it is a loss unless it came after our void, as HAMi's does.
    routine = not takes_gpus and ("none" not in values or VOID in values)
    path, fix = (*container.path, "env"), f'set it to "{value}"'
    # In a Pod with no GPU at all, the author may rather want a limit than void.
    certain = edits if pod.gpu_containers or not takes_gpus else ()
    # HAMi may write `none` after our last turn.
    lapses = not context.strict and all(each in (VOID, "none") for each in values)
    finding = Finding(
        Severity.FIX,
        container,
        path,
        cause,
        fix,
        edits,
        advice=advice,
        routine=routine,
        suggestion=certain,
        lapses=lapses,
    )
    # A claim's GPU, or another vendor's, does not come by this variable.
    yield (
        _with_its_readers(pod, container, name, finding, context)
        if container.grant and takes_gpus
        else finding
    )


def _has_our_void(pod: Pod, container: Container) -> bool:
    """Whether an earlier pass wrote it, before another webhook gave this container a GPU.

    A silent repair leaves no record, but the API server lists the requester's fields before any webhook runs.
    """
    if [literal(container.env[index]) for index in _overriding(container, VISIBLE_DEVICES)] != [VOID]:
        return False
    if CHANGES in pod.annotations:
        return True
    managers = objects(pod.metadata.get("managedFields"))
    entry = (f"f:{container.path[1]}", _keyed(container.name), "f:env", _keyed(VISIBLE_DEVICES))
    return bool(managers) and all(dig(each, ("fieldsV1", "f:spec", *entry)) is None for each in managers)


def _keyed(name: str) -> str:
    return f'k:{{"name":"{name}"}}'


def _has_our_class(pod: Pod, context: Context) -> bool:
    facts = context.facts
    injected_earlier = "runtime-class" in recorded_rules(pod)
    return injected_earlier or bool(
        injection.runtime_class(pod, context.policy, facts.fleet, facts.has_cluster)
    )


@rule("visible-devices", "NVIDIA's and AMD's device variables in env are removed, or set to void", guard=True)
def visible_devices(pod: Pod, context: Context) -> Iterator[Finding]:
    setting = [container for container in pod.containers if container.positions(VISIBLE_DEVICES)]
    keep_none = not context.strict and (not setting or not _has_our_class(pod, context))
    for container in setting:
        if _may_carry_its_grant(container, context):
            if not _has_our_void(pod, container):
                yield from _over_a_grant(pod, container, VISIBLE_DEVICES, context)
        elif not works_on_the_node(pod, container, context):
            yield from _without_a_grant(pod, container, VISIBLE_DEVICES, keep_none, context)
    for container in pod.containers:
        if not container.positions(AMD_DEVICES):
            continue
        # AMD's device plugin passes device nodes and never this variable, so void takes no grant away.
        is_granted = container.grant is not None and container.grant.vendor == names.AMD
        if (
            is_granted
            and not context.strict
            and final_value(container, AMD_DEVICES) not in DEVICE_VARIABLES[AMD_DEVICES]
        ):
            yield from _over_a_grant(pod, container, AMD_DEVICES, context)
        else:
            yield from _without_a_grant(pod, container, AMD_DEVICES, True, context)


def _must_be_void(name: str, context: Context) -> bool:
    """Outside strict, a Pod with no GPU is let through while the webhook is down, and so without its void.

    During an upgrade an older replica may have served /mutate, so AMD's is insisted on only where it matters.
    """
    if not context.strict or name == VISIBLE_DEVICES:
        return context.strict
    return not context.facts.has_cluster or bool(offered_gpus(context, names.AMD))


@rule("image-visible-devices", "A container without a GPU gets NVIDIA_VISIBLE_DEVICES=void", guard=True)
def image_visible_devices(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        missing = {}
        if works_on_the_node(pod, container, context):
            continue
        if not _may_carry_its_grant(container, context):
            missing[VISIBLE_DEVICES] = "a CUDA image would show it every NVIDIA GPU on its node"
        elif container.env and _has_our_void(pod, container):
            for finding in _over_a_grant(pod, container, VISIBLE_DEVICES, context):
                yield replace(finding, silent=True, undoes=("visible-devices", "gpu-wanted"))
        if context.strict:
            missing[AMD_DEVICES] = "its image could show it every AMD GPU on its node"
        for name, cause in missing.items():
            if not container.positions(name):
                path, edits = (*container.path, "env"), assignment(container, name, VOID)
                fix, lapses = f'set {name} to "{VOID}" in env', not _must_be_void(name, context)
                # gpu-wanted speaks where this takes something from the container.
                yield Finding(Severity.FIX, container, path, cause, fix, edits, silent=True, lapses=lapses)


def _runtime_variable(container: Container, name: str, strict: bool) -> Iterator[Finding]:
    values = [literal(container.env[index]) for index in container.positions(name)]
    is_set = any(value != "" for value in values)
    effect = RUNTIME_EFFECTS.get(name) or RUNTIME_EFFECTS[SWARM_VARIABLE]
    if not strict:
        yield removal(container, name, f"{name} {effect}", container.positions(name))
    elif is_set or not values:
        # Removing it would leave the image's own value in force.
        cause = f"{name}, in env or in the image, {effect}"
        path, edits = (*container.path, "env"), assignment(container, name, "")
        yield Finding(Severity.FIX, container, path, cause, 'set it to "" in env', edits, silent=not values)


@rule("runtime-variables", "Swarm, MIG management and IMEX variables are removed", guard=True)
def runtime_variables(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        guarded = [*container.env_names, *RUNTIME_EFFECTS] if context.strict else container.env_names
        for name in RUNTIME_VARIABLES.among(guarded):
            if not works_on_the_node(pod, container, context):
                yield from _runtime_variable(container, name, context.strict)

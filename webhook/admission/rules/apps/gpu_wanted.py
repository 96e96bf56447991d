"""Tells a container that expects a GPU, and asks for none, that it will see none."""

import re
from collections.abc import Iterator

from webhook.admission.rules.apps import shared_memory
from webhook.admission.rules.apps.gpu_count import gpus_taken, to_take_fewer
from webhook.admission.rules.env import final_value, literal
from webhook.admission.rules.isolation.grants import kai_container, resource_to_ask_for, unknown_gpu
from webhook.admission.rules.isolation.privilege_uses import (
    MONITOR_IMAGE,
    has_gpu_image,
    host_paths,
    image_of,
    is_device_plugin,
    other_uses,
)
from webhook.admission.rules.rule import Context, named_severity, rule
from webhook.analysis.commands import jobs
from webhook.analysis.commands.gpu_use import gpu_sign, names_other_vendor
from webhook.analysis.fit.advice import sentences
from webhook.analysis.fit.largest_request import most_that_runs
from webhook.model.gpu import mig, names
from webhook.model.gpu.bypasses import CAPABILITIES, VISIBLE_DEVICES, VOID
from webhook.model.gpu.quantity import milli
from webhook.model.pod import templates
from webhook.model.pod.annotations import recorded_rules
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import PROJECTS, kind_of
from webhook.model.pod.model import CONTAINER, EPHEMERAL, INIT, Container, Pod, once
from webhook.model.policy.patterns import image_matches, repository_of
from webhook.model.policy.presets import GPU_TOOLING

# With one of these, or a misspelt GPU that gpu-name reports, a GPU app is not short of a request.
_ACCELERATOR = r"gpu|nvidia\.com/|mig|[tnxpd]pu|neuron|gaudi|ascend|mlu|dcu|gcu|spyre"
_SHARING = "To share another container's GPU, give both one DRA claim, or use time-slicing."
_TIME_SLICING = "If several Pods share one card this way, ask your administrator for time-slicing first."
_RULE = "gpu-wanted"
_VOIDING_RULES = (_RULE, "visible-devices", "image-visible-devices")
_MOST_IMAGES = 8


def _is_recorded(pod: Pod, container: Container, rule_id: str) -> bool:
    return container.name in recorded_rules(pod).get(rule_id, ())


def _is_tooling(pod: Pod, container: Container) -> bool:
    image = image_of(container)
    # The same images hold controllers and installers, which open no GPU or set void themselves.
    is_on_the_node = container.privileged or kind_of(pod.workload or pod.controller).per_node
    if not (
        re.search(MONITOR_IMAGE, image)
        or (is_on_the_node and any(image_matches(image, each) for each in GPU_TOOLING))
    ):
        return False
    is_ours = any(container.name in named for named in recorded_rules(pod).values())
    return final_value(container, VISIBLE_DEVICES) != VOID or is_ours


def tends_its_node(pod: Pod, container: Container) -> bool:
    """A privileged DaemonSet is there for all of a node's cards, so a limit of 1 is no answer for it."""
    return container.privileged and kind_of(pod.workload or pod.controller).per_node


@once
def _mounts_the_gpu_stack(pod: Pod) -> bool:
    return any("nvidia" in path for path in host_paths(pod).values())


def tends_its_gpus(pod: Pod, container: Container) -> bool:
    """The same, where its image or the Pod's host paths show that the cards are what it is there for."""
    return tends_its_node(pod, container) and (has_gpu_image(container) or _mounts_the_gpu_stack(pod))


@once
def _repositories(pod: Pod) -> list[str]:
    return list(dict.fromkeys(repository_of(image_of(each)) for each in pod.containers))


def how_to_exempt(pod: Pod, container: Container | None, rule_id: str = "") -> str:
    """What is set on the whole Pod, and so has no container, is exempt only if each of its images is."""
    repositories = [repository_of(image_of(container))] if container else _repositories(pod)
    images = f", images: [{', '.join(repositories)}]" if len(repositories) <= _MOST_IMAGES else ""
    rules = f", rules: [{rule_id}]" if rule_id else ""
    entry = f"{{namespaces: [{pod.namespace}]{images}{rules}}}"
    return f'ask your administrator to add "{entry}" to exemptions in the policy'


def _asked(container: Container) -> list[str]:
    amounts = {**container.requests, **container.limits}
    return [name for name, amount in amounts.items() if milli(amount)]


def _has_accelerator(container: Container) -> bool:
    return any(re.search(_ACCELERATOR, name, re.IGNORECASE) for name in _asked(container))


def _own_sign(pod: Pod, container: Container) -> str | None:
    if names_other_vendor(image_of(container)):
        return None
    if _is_tooling(pod, container):
        return "is GPU tooling"
    if idle := next((name for name in _asked(container) if names.lookup(name)), None):
        return f"names {idle}, which allocates nothing"
    if _has_accelerator(container):
        return None
    # Most containers have no sign, and are not parsed for one unless an operator adds to their command.
    sign = gpu_sign(
        container, jobs.calls_of(pod, container) if kind_of(pod.workload).group in PROJECTS else None
    )
    return None if sign and jobs.only_directs(pod, container) else sign


def _class_sign(pod: Pod, containers: list[Container]) -> str | None:
    runtime_class = pod.spec.get("runtimeClassName") or ""
    if "nvidia" not in runtime_class or len(containers) < len(pod.containers):
        return None
    # `none` asks the NVIDIA runtime for the driver's libraries alone.
    if any(final_value(each, VISIBLE_DEVICES) == "none" or _has_accelerator(each) for each in containers):
        return None
    if any(jobs.only_directs(pod, each) for each in containers):
        return None
    return f'runs under the RuntimeClass "{runtime_class}"'


def _names_devices(container: Container) -> bool:
    entries = (container.env[at] for at in container.positions(VISIBLE_DEVICES)[-1:])
    return any(literal(entry) not in ("", "none", VOID) for entry in entries)


def _signs(pod: Pod, containers: list[Container]) -> dict[Container, str]:
    class_sign = _class_sign(pod, containers)
    signs = {}
    for container in containers:
        if sign := _own_sign(pod, container):
            signs[container] = sign
        elif _names_devices(container):
            signs[container] = class_sign or f"sets {VISIBLE_DEVICES}"
    if class_sign and not signs:
        # The class is the whole Pod's. It speaks for the container that an earlier pass chose, or the first.
        apps = [each for each in containers if each.kind == CONTAINER]
        signs[next((each for each in apps if _is_recorded(pod, each, _RULE)), apps[0])] = class_sign
    return signs


def _has_misspelt_gpu(container: Container) -> bool:
    """gpu-name or mig-profile says what to write, and the count is the author's."""
    return any(mig.is_attempt(name) for name in _asked(container) if not names.lookup(name))


def _without_a_grant(pod: Pod) -> list[Container]:
    kai = kai_container(pod)  # annotation-grant speaks to that one
    return [
        each for each in pod.containers if not (each.grant or each is kai or each.resources.get("claims"))
    ]


@once
def expecting(pod: Pod, context: Context) -> dict[Container, str]:
    """The containers that show a use for a GPU and ask for none, each with its sign."""
    without = _without_a_grant(pod)
    return _signs(
        pod, [each for each in without if not (unknown_gpu(each, context) or _has_misspelt_gpu(each))]
    )


def _runs_nccl(pod: Pod, container: Container) -> bool:
    """Too weak a sign for a warning of its own, as the same launchers run on CPUs."""
    is_worker = has_gpu_image(container) and not jobs.only_directs(pod, container)
    return is_worker and any(call.app and call.app.uses_nccl for call in jobs.calls_of(pod, container))


@once
def _is_in_charge_of_its_node(pod: Pod) -> bool:
    """A DaemonSet that hands out the node's devices, or can open them all."""
    return kind_of(pod.workload or pod.controller).per_node and (
        is_device_plugin(pod)
        or any(each.privileged or set(CAPABILITIES) & {*each.capabilities("add")} for each in pod.containers)
    )


def works_on_the_node(pod: Pod, container: Container, context: Context) -> bool:
    """Whether it has no grant, uses the node's GPUs, and shows why it opens the node. enforce leaves it so.

    `void` would keep no card from it. It would only take away the driver's libraries, and so break it.
    """
    if container.grant or context.strict or not (container.privileged or _is_in_charge_of_its_node(pod)):
        return False
    is_insisted_on = named_severity(context.policy, pod.namespace, *_VOIDING_RULES) == Severity.DENY
    if is_insisted_on or final_value(container, VISIBLE_DEVICES) in (VOID, "none"):
        return False
    if not container.privileged:
        return _is_tooling(pod, container) or (is_device_plugin(pod) and has_gpu_image(container))
    if not (container in expecting(pod, context) or _runs_nccl(pod, container)):
        return tends_its_gpus(pod, container)
    return tends_its_node(pod, container) or bool(other_uses(container, pod, context.facts.fleet))


def _not_trusted(pod: Pod, container: Container, unknown: str) -> Finding:
    if unknown == container.lender:
        cause = f"strict hides every GPU from it, as it takes no GPU from {unknown} for a grant"
        fix = how_to_exempt(pod, container, "image-visible-devices")
    else:
        cause = f"strict hides every GPU from it, as it does not know {unknown} to be one"
        fix = f'ask your administrator to add "{{name: {unknown}}}" to resources in the policy'
    return Finding(Severity.WARN, container, (*container.path, "resources"), cause, fix, unchecked=True)


def _came_with_the_variable(pod: Pod, container: Container) -> bool:
    return _names_devices(container) or _is_recorded(pod, container, "visible-devices")


def _may_share_a_card(pod: Pod, container: Container) -> bool:
    """The variable lets any number of Pods onto one card, and a limit does not."""
    return container.kind != INIT and _came_with_the_variable(pod, container)


def request_for(pod: Pod, container: Container, context: Context) -> tuple[str, str]:
    """The fix and the advice. They leave nothing for gpu-count, gpu-fit or shared-memory to add."""
    resource, fleet = resource_to_ask_for(context), context.facts.fleet
    gpus = most_that_runs(pod, container, resource, gpus_taken(pod, container), fleet)
    fix = f'add "{resource}: {gpus}" under resources.limits'
    if fewer := to_take_fewer(pod, container, gpus):
        fix = f"{fix}, which is the most that a node can give it, and {fewer}"
    advice = ""
    if kind_of(pod.workload or pod.controller).per_node:
        advice = f"If it must see every GPU, {how_to_exempt(pod, container)}."
    elif pod.gpu_containers and container.kind != INIT:
        advice = _SHARING
    elif _may_share_a_card(pod, container) and not (
        fleet and (fleet.has_hami or fleet.may_be_time_sliced(resource))
    ):
        advice = _TIME_SLICING
    return fix, sentences(shared_memory.advice_on_growing(pod, container) if gpus > 1 else "", advice)


@rule(
    _RULE,
    "A container that expects a GPU, and asks for none, draws a warning",
    only_warns=True,
    part_of="image-visible-devices",
)
def gpu_wanted(pod: Pod, context: Context) -> Iterator[Finding]:
    if templates.is_partial(pod):
        return
    for container in _without_a_grant(pod) if context.strict else ():
        if unknown := unknown_gpu(container, context):
            yield _not_trusted(pod, container, unknown)
    hidden = f"{'strict' if context.strict else 'enforce'} hides every GPU with {VISIBLE_DEVICES}={VOID}"
    for container, sign in expecting(pod, context).items():
        if works_on_the_node(pod, container, context):  # it loses nothing
            continue
        if _is_tooling(pod, container) or tends_its_node(pod, container):
            fix, advice = how_to_exempt(pod, container), ""
        elif container.kind == EPHEMERAL:
            fix, advice = "run that command with kubectl exec in the container that holds the GPU", ""
        else:
            fix, advice = request_for(pod, container, context)
            if not (_own_sign(pod, container) or _came_with_the_variable(pod, container)):
                fix = f"{fix}, or remove runtimeClassName if it uses no GPU"
        cause = f"it {sign}, but asks for no GPU, so {hidden}"
        yield Finding(Severity.WARN, container, container.path, cause, fix, advice=advice, unchecked=True)

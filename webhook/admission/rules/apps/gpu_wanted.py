"""Tells a container that expects a GPU, and asks for none, that it will see none."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webhook.admission.rules.env import final_value, literal
from webhook.admission.rules.isolation.grants import kai_container, resource_to_ask_for, unknown_gpu
from webhook.admission.rules.isolation.privilege_uses import LONGEST_IMAGE
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands.gpu_use import gpu_sign, names_other_vendor
from webhook.model.gpu import names
from webhook.model.gpu.bypasses import VISIBLE_DEVICES, VOID
from webhook.model.gpu.quantity import milli
from webhook.model.pod.annotations import CHANGES, LONGEST_RECORD
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import kind_of
from webhook.model.pod.model import CONTAINER, EPHEMERAL, INIT, Container, Pod
from webhook.model.policy.patterns import image_matches
from webhook.model.policy.presets import GPU_TOOLING

_MONITOR = r"dcgm|(nvidia|gpu)[-_]?(smi[-_]|gpu[-_]|metrics[-_])?exporter|nvi?top|gpustat"
# With one of these, or a misspelt GPU that gpu-name reports, a GPU app is not short of a request.
_ACCELERATOR = r"gpu|nvidia\.com/|mig|[tnxpd]pu|neuron|gaudi|ascend|mlu|dcu|gcu|spyre"
_SHARING = "To share another container's GPU, give both one DRA claim, or use time-slicing."
_RULE = "gpu-wanted"
_RECORD = re.compile(r'^\[([\w-]+)\] [a-z ]+ "([^"]*)"', re.MULTILINE)


class _Record(NamedTuple):
    """What an earlier pass left in the Pod's annotation."""

    rule: str
    container: str


def _records(pod: Pod) -> set[_Record]:
    if _Record not in pod.derived:
        written = (pod.annotations.get(CHANGES) or "")[:LONGEST_RECORD]
        pod.derived[_Record] = {_Record(*line) for line in _RECORD.findall(written)}
    records: set[_Record] = pod.derived[_Record]
    return records


def _was_told(pod: Pod, container: Container) -> bool:
    return _Record(_RULE, container.name) in _records(pod)


def _image(container: Container) -> str:
    return (container.raw.get("image") or "")[:LONGEST_IMAGE]


def _is_tooling(pod: Pod, container: Container) -> bool:
    image = _image(container)
    # The same images hold controllers and installers, which open no GPU or set void themselves.
    is_on_the_node = container.privileged or kind_of(pod.workload or pod.controller).per_node
    if not (
        re.search(_MONITOR, image)
        or (is_on_the_node and any(image_matches(image, each) for each in GPU_TOOLING))
    ):
        return False
    is_ours = any(record.container == container.name for record in _records(pod))
    return final_value(container, VISIBLE_DEVICES) != VOID or is_ours


def how_to_exempt(pod: Pod, container: Container, rule_id: str = "") -> str:
    repository = re.sub(r"(:[^/@]*)?(@.*)?$", "", _image(container), count=1)
    rules = f", rules: [{rule_id}]" if rule_id else ""
    entry = f"{{namespaces: [{pod.namespace}], images: [{repository}]{rules}}}"
    return f'ask your administrator to add "{entry}" to exemptions in the policy'


def _asked(container: Container) -> list[str]:
    amounts = {**container.requests, **container.limits}
    return [name for name, amount in amounts.items() if milli(amount)]


def _has_accelerator(container: Container) -> bool:
    return any(re.search(_ACCELERATOR, name, re.IGNORECASE) for name in _asked(container))


def _own_sign(pod: Pod, container: Container) -> str | None:
    if names_other_vendor(_image(container)):
        return None
    if _is_tooling(pod, container):
        return "is GPU tooling"
    if idle := next((name for name in _asked(container) if names.lookup(name)), None):
        return f"names {idle}, which allocates nothing"
    return None if _has_accelerator(container) else gpu_sign(container)


def _class_sign(pod: Pod, containers: list[Container]) -> str | None:
    runtime_class = pod.spec.get("runtimeClassName") or ""
    if "nvidia" not in runtime_class or len(containers) < len(pod.containers):
        return None
    # `none` asks the NVIDIA runtime for the driver's libraries alone.
    if any(final_value(each, VISIBLE_DEVICES) == "none" or _has_accelerator(each) for each in containers):
        return None
    return f'runs under the RuntimeClass "{runtime_class}"'


def _signs(pod: Pod, containers: list[Container]) -> dict[Container, str]:
    class_sign = _class_sign(pod, containers)
    signs = {}
    for container in containers:
        entries = (container.env[at] for at in container.positions(VISIBLE_DEVICES)[-1:])
        if sign := _own_sign(pod, container):
            signs[container] = sign
        elif any(literal(entry) not in ("", "none", VOID) for entry in entries):
            signs[container] = class_sign or f"sets {VISIBLE_DEVICES}"
    if class_sign and not signs:
        # The class is the whole Pod's. It speaks for the container that an earlier pass chose, or the first.
        apps = [each for each in containers if each.kind == CONTAINER]
        signs[next((each for each in apps if _was_told(pod, each)), apps[0])] = class_sign
    return signs


@rule(
    _RULE,
    "A container that expects a GPU, and asks for none, draws a warning",
    only_warns=True,
    part_of="image-visible-devices",
)
def gpu_wanted(pod: Pod, context: Context) -> Iterator[Finding]:
    if kind_of(pod.workload).granted_later:
        return
    without = []
    kai = kai_container(pod)  # annotation-grant speaks to that one
    for container in pod.containers:
        if container.grant or container is kai or container.resources.get("claims"):
            continue
        if not (unknown := unknown_gpu(container, context)):
            without.append(container)
        elif context.strict:
            yield Finding(
                Severity.WARN,
                container,
                (*container.path, "resources"),
                f"strict hides every GPU from it, as it does not know {unknown} to be one",
                f'ask your administrator to add "{{name: {unknown}}}" to resources in the policy',
                unchecked=True,
            )
    hidden = f"{'strict' if context.strict else 'enforce'} hides every GPU with {VISIBLE_DEVICES}={VOID}"
    for container, sign in _signs(pod, without).items():
        fix, advice = f'add "{resource_to_ask_for(context)}: 1" under resources.limits', ""
        if _is_tooling(pod, container):
            fix = how_to_exempt(pod, container)
        elif kind_of(pod.workload or pod.controller).per_node:
            advice = f"If it must see every GPU, {how_to_exempt(pod, container)}."
        elif container.kind == EPHEMERAL:
            fix = "run that command with kubectl exec in the container that holds the GPU"
        elif pod.gpu_containers and container.kind != INIT:
            advice = _SHARING
        cause = f"it {sign}, but asks for no GPU, so {hidden}"
        yield Finding(Severity.WARN, container, container.path, cause, fix, advice=advice, unchecked=True)

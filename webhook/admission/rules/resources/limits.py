"""GPU resources that Kubernetes would reject in unhelpful words, or accept and never schedule."""

from collections.abc import Iterator

from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu import mig, names
from webhook.model.gpu.names import STANDARD
from webhook.model.gpu.quantity import milli, whole
from webhook.model.pod import templates
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Pod


def is_offered(name: str, context: Context) -> bool:
    fleet = context.facts.fleet
    return name in context.policy.resources or (fleet is not None and fleet.offers(name))


def _is_gpu(name: str, context: Context) -> bool:
    return context.policy.resource(name) is not None or mig.is_attempt(name)


def renamed(container: Container, name: str, meant: str) -> list[Edit]:
    """The edits that respell a resource; none if the container asks for both spellings."""
    if meant in container.limits or meant in container.requests:
        return []
    return [
        Edit(Action.RENAME, (*container.path, "resources", part, name), meant)
        for part, amounts in (("limits", container.limits), ("requests", container.requests))
        if name in amounts
    ]


def _may_mean_another_vendor(name: str, container: Container) -> bool:
    image = (container.raw.get("image") or "").lower()
    return name.lower() in ("gpu", "gpus") and any(word in image for word in ("rocm", "amdgpu", "intel"))


def _shown(amount: object) -> object:
    """The amount as its author would have typed it: the API server sends 3000 as 3k, and 0.5 as 500m."""
    thousandths = milli(amount)
    if thousandths is None:
        return f'"{amount!s:.40}"'
    return thousandths / 1000 if thousandths % 1000 else thousandths // 1000


@rule("gpu-name", "A misspelt GPU resource, such as nvidia.com/GPU, is denied")
def gpu_name(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, amount, path in pod.extended_resources:
        meant = names.near_miss(name)
        if meant and milli(amount) != 0 and not is_offered(name, context):
            yield Finding(
                Severity.DENY,
                container,
                path,
                f'no node offers a resource spelt "{name}", so the Pod would never start',
                f'write "{meant}"',
                suggestion=()
                if _may_mean_another_vendor(name, container)
                else renamed(container, name, meant),
            )


def _is_no_count(amount: object) -> bool:
    number = whole(amount)
    return number is None or number < 0


@rule("gpu-quantity", "A GPU amount must be a whole number, zero or more")
def gpu_quantity(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, amount, path in pod.extended_resources:
        if _is_no_count(amount) and _is_gpu(name, context):
            thousandths = milli(amount) or 0
            enough = max(1, -(-abs(thousandths) // 1000))
            wants_part = name == names.GPU and thousandths > 0
            yield Finding(
                Severity.DENY,
                container,
                path,
                f"{name} is {_shown(amount)}, but must be a whole number, zero or more",
                f'write "{name}: {enough}"',
                advice="To share one GPU, ask your administrator for time-slicing, MIG or HAMi."
                if wants_part
                else "",
            )


@rule("gpu-limit", "A GPU request needs a limit, and must equal it")
def gpu_limit(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        for name, amount in container.requests.items():
            limit = container.limits.get(name)
            if name in STANDARD or limit == amount or not _is_gpu(name, context):
                continue
            path = (*container.path, "resources", "requests", name)
            if limit is None and templates.is_partial(pod):
                continue  # the limit may be in its runtime
            if limit is None:
                added = Edit(Action.SET, (*container.path, "resources", "limits", name), amount)
                is_sound = not (_is_no_count(amount) or names.near_miss(name))
                yield Finding(
                    Severity.DENY,
                    container,
                    path,
                    f"{name} is under requests but not under limits, which is where GPUs are asked for",
                    f'add "{name}: {_shown(amount)}" under resources.limits',
                    suggestion=[added] if is_sound else (),
                )
            elif milli(limit) != milli(amount):
                yield Finding(
                    Severity.DENY,
                    container,
                    path,
                    f"{name} has requests {_shown(amount)} and limits {_shown(limit)}, which must be equal",
                    f'write "{name}: {_shown(limit)}" in both, or delete it from resources.requests',
                )


@rule("gpu-on-pod", "GPUs are asked for by a container, not in the Pod's own resources")
def gpu_on_pod(pod: Pod, context: Context) -> Iterator[Finding]:
    if not (resources := pod.spec.get("resources")):
        return
    for name, amount in {**(resources.get("requests") or {}), **(resources.get("limits") or {})}.items():
        if _is_gpu(name, context):
            yield Finding(
                Severity.DENY,
                None,
                ("spec", "resources"),
                f"spec.resources cannot hold {name}, since a GPU goes to one container",
                f'move "{name}: {_shown(amount)}" to resources.limits of the container that needs it',
            )

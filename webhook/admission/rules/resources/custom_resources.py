"""GPUs that a custom resource asks for outside any Pod spec, as Argo Workflows and Spark do."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.admission.rules.resources.limits import is_offered
from webhook.admission.rules.rule import Context, WholeObject, object_rule
from webhook.model.gpu import names
from webhook.model.pod import templates
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.unvalidated import dig, mapping

# These set bounds on GPUs, or match other objects' requests, and ask for none themselves.
ASK_FOR_NONE = ("Policy", "Quota", "Queue", "LimitRange", "NodePool", "Provisioner", "Definition")
_DEEPEST = 30


class Ask(NamedTuple):
    name: str
    path: FieldPath
    """Ends at the key that is the name, or else at the field that holds it."""


def _is_gpu(name: Any, amount: Any) -> bool:
    is_amount = type(amount) in (str, int, float) and amount not in (0, "0", "")
    return is_amount and isinstance(name, str) and bool(names.lookup(name) or names.near_miss(name))


def _asks(node: Any, at: FieldPath, pod_specs: set[FieldPath]) -> Iterator[Ask]:
    if at in pod_specs or len(at) > _DEEPEST:
        return
    if isinstance(node, dict) and _is_gpu(node.get("name"), node.get("quantity")):
        yield Ask(node["name"], (*at, "name"))
    holds_amounts = at[-1] in ("limits", "requests") or str(at[-1]).lower().endswith("resources")
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            # A limit stands for its request.
            if key == "requests" and isinstance(value, dict):
                value = {name: each for name, each in value.items() if name not in mapping(node, "limits")}  # noqa: PLW2901
            yield from _asks(value, (*at, key), pod_specs)
        elif holds_amounts and _is_gpu(key, value):
            yield Ask(str(key), (*at, key))


def asked_outside(raw: Json, group: str, kind: str) -> Iterator[Ask]:
    if (group, kind) not in templates.BUILT_IN and not kind.endswith(ASK_FOR_NONE):
        pod_specs = {template.at for template in templates.find(raw, group, kind)}
        for key in (key for key in raw if key not in ("metadata", "status")):
            found = _asks(mapping(raw, key), (key,), pod_specs)
            # Beside a Pod spec, a bare word describes that Pod's GPUs, as Ray's `GPU` does.
            yield from (ask for ask in found if "/" in ask.name or not pod_specs)


def _respelling(raw: Json, ask: Ask, meant: str) -> list[Edit]:
    if ask.path[-1] != ask.name:
        return [Edit(Action.SET, ask.path, meant)]
    parents = [ask.path[:-1], *([(*ask.path[:-2], "requests")] if ask.path[-2] == "limits" else [])]
    amounts = {parent: mapping(dig(raw, parent)) for parent in parents}
    if any(meant in each for each in amounts.values()):
        return []
    return [Edit(Action.RENAME, (*at, ask.name), meant) for at, each in amounts.items() if ask.name in each]


@object_rule("gpu-name", "A misspelt GPU resource, such as nvidia.com/GPU, is denied")
def gpu_name_outside_a_pod(whole: WholeObject, context: Context) -> Iterator[Finding]:
    for ask in asked_outside(whole.raw, whole.group, whole.kind):
        # A name with no domain, such as `gpu`, may be this kind's own word.
        meant = names.near_miss(ask.name) if "/" in ask.name else None
        if meant and not is_offered(ask.name, context):
            cause = f'no node offers a resource spelt "{ask.name}", so its Pods would never start'
            suggestion = _respelling(whole.raw, ask, meant)
            yield Finding(Severity.DENY, None, ask.path, cause, f'write "{meant}"', suggestion=suggestion)

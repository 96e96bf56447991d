"""Translates the `extendedResources` of NVIDIA's old Kubernetes fork into today's fields."""

import json

from webhook.analysis.fit.demand import with_limits
from webhook.analysis.fleet.hardware import MEMORY_LABEL, PRODUCT_LABEL
from webhook.analysis.fleet.selectors import TERMS, affinity_of
from webhook.model.gpu import names
from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import Container, Json, Pod
from webhook.model.pod.unvalidated import dig, integer, mapping, objects, sequence, text
from webhook.model.policy.settings import Policy

_LABELS = {
    "nvidia.com/gpu-memory": MEMORY_LABEL,  # MiB in both
    "nvidia.com/gpu-model": PRODUCT_LABEL,
    "nvidia.com/gpu-name": PRODUCT_LABEL,
}


def flow(value: object) -> str:
    """YAML on one line. Strings in lists are quoted, as label values must be."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return (
            "[" + ", ".join(json.dumps(item) if isinstance(item, str) else flow(item) for item in value) + "]"
        )
    return str(value)


def _definitions(pod: Pod) -> list[Json]:
    return objects(pod.spec.get("extendedResources"))


def _requests(container: Container) -> list[object]:
    requested = container.raw["extendedResourceRequests"]
    return sequence(requested) or [requested]


def _asked(definition: Json) -> dict[str, int]:
    asked = mapping(definition, "resources", "limits") or mapping(definition, "resources", "requests")
    return {key: number for key, count in asked.items() if (number := integer(count)) is not None}


def limits_of(container: Container, pod: Pod) -> dict[str, int]:
    """The limits that stand for a container's requests. One GPU where the definition says nothing."""
    defined = {text(each.get("name")): _asked(each) for each in _definitions(pod)}
    limits: dict[str, int] = {}
    for name in _requests(container):
        for resource, count in (defined.get(text(name)) or {names.GPU: 1}).items():
            limits[resource] = limits.get(resource, 0) + count
    return limits


def expressions_of(pod: Pod) -> tuple[list[Json], list[str]]:
    """Node affinity expressions for the fork's device affinity, and the attributes that have no label."""
    expressions, unknown = [], []
    for definition in _definitions(pod):
        # The fork's own examples put it in either place.
        affinity = mapping(definition, "affinity") or mapping(definition, "resources", "affinity")
        for required in objects(affinity.get("required")):
            key = text(required.get("key"))
            if key not in _LABELS:
                unknown.append(key)
                continue
            values = [text(value).replace(" ", "-") for value in sequence(required.get("values"))]
            expression = {"key": _LABELS[key], "operator": text(required.get("operator"))}
            expressions.append({**expression, "values": values} if values else expression)
    return expressions, unknown


def edits_for(pod: Pod) -> list[Edit]:
    """The edits to today's form; none if it would lose or contradict something that the author wrote."""
    expressions, unknown = expressions_of(pod)
    requesting = [container for container in pod.containers if "extendedResourceRequests" in container.raw]
    requested = {text(name) for container in requesting for name in _requests(container)}
    counts = {text(each.get("name")): _asked(each) for each in _definitions(pod)}
    if unknown or requested != set(counts) or not all(counts.values()):
        return []
    edits = [Edit(Action.REMOVE, ("spec", "extendedResources"))] if counts else []
    for container in requesting:
        edits.append(Edit(Action.REMOVE, (*container.path, "extendedResourceRequests")))
        for name, count in limits_of(container, pod).items():
            if {integer(each.get(name, count)) for each in (container.limits, container.requests)} != {count}:
                return []
            edits.append(Edit(Action.SET, (*container.path, "resources", "limits", name), count))
    at = ("spec", *TERMS)
    terms = objects(dig(pod.spec, TERMS))
    if expressions and not terms:
        edits.append(Edit(Action.SET, at, [{"matchExpressions": expressions}]))
    for index in range(len(terms)):
        edits += [Edit(Action.APPEND, (*at, index, "matchExpressions"), each) for each in expressions]
    return edits


def translated(pod: Pod, policy: Policy) -> Pod:
    """The Pod with today's fields added, to judge its fit."""
    limits = {each: limits_of(each, pod) for each in pod.containers if "extendedResourceRequests" in each.raw}
    if not (expressions := expressions_of(pod)[0]):
        return with_limits(pod, limits, policy)
    terms = objects(dig(pod.spec, TERMS)) or [{}]
    merged = [
        {**term, "matchExpressions": objects(term.get("matchExpressions")) + expressions} for term in terms
    ]
    return with_limits(pod, limits, policy, affinity=affinity_of(merged))

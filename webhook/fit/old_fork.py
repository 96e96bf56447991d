"""Translates the `extendedResources` of NVIDIA's old Kubernetes fork into today's fields."""

import json

from webhook.fleet.hardware import MEMORY_LABEL, PRODUCT_LABEL
from webhook.fleet.selectors import REQUIRED
from webhook.gpu import names
from webhook.gpu.grant import from_resources
from webhook.pod.model import CONTAINER_LISTS, Container, Json, Pod
from webhook.pod.unvalidated import integer, mapping, objects, sequence, text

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


def limits_of(container: Container, pod: Pod) -> dict[str, int]:
    """The limits that stand for a container's requests. One GPU where the definition says nothing."""
    requested = container.raw["extendedResourceRequests"]
    defined = {text(each.get("name")): mapping(each, "resources") for each in _definitions(pod)}
    limits: dict[str, int] = {}
    for name in sequence(requested) or [requested]:
        resources = defined.get(text(name), {})
        asked = mapping(resources, "limits") or mapping(resources, "requests")
        counts = {key: number for key, count in asked.items() if (number := integer(count)) is not None}
        for resource, count in (counts or {names.GPU: 1}).items():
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


def affinity_of(expressions: list[Json]) -> Json:
    return {REQUIRED[1]: {REQUIRED[2]: {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}}


def translated(pod: Pod) -> Pod:
    """The Pod with today's fields added, to judge its fit."""
    spec = {key: value for key, value in pod.spec.items() if key not in dict(CONTAINER_LISTS)}
    for container in pod.containers:
        raw = container.raw
        if "extendedResourceRequests" in raw:
            limits = {**container.limits, **limits_of(container, pod)}
            raw = {**raw, "resources": {**container.resources, "limits": limits}}
        spec.setdefault(str(container.path[1]), []).append(raw)
    if expressions := expressions_of(pod)[0]:
        terms = objects(mapping(spec, *REQUIRED).get("nodeSelectorTerms")) or [{}]
        merged = [
            {**term, "matchExpressions": objects(term.get("matchExpressions")) + expressions}
            for term in terms
        ]
        spec["affinity"] = {REQUIRED[1]: {REQUIRED[2]: {"nodeSelectorTerms": merged}}}
    today = Pod({"metadata": pod.metadata, "spec": spec}, pod.namespace)
    for container in today.containers:
        container.grant = from_resources(container.limits, {})
    today.gpu_containers = [container for container in today.containers if container.grant]
    return today

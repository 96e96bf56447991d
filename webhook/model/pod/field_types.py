"""The types of the fields that rules read. An API server never sends others; a file may hold anything."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import FieldPath, dotted

# A schema is a type, QUANTITY, [item], or {key: schema} in which "*" stands for every key.
QUANTITY = "quantity"
_NAMED = {"name": str}
_KEY = {"name": str, "key": str}
_ITEMS = [{"key": str, "path": str}]
_RESOURCES = {
    "limits": {"*": QUANTITY},
    "requests": {"*": QUANTITY},
    "claims": [{"name": str, "request": str}],
}
_CONTAINER = {
    "name": str,
    "image": str,
    "command": [str],
    "args": [str],
    "workingDir": str,
    "restartPolicy": str,
    "env": [{"name": str, "value": str, "valueFrom": {"configMapKeyRef": _KEY}}],
    "envFrom": [{"prefix": str, "configMapRef": _NAMED, "secretRef": _NAMED}],
    "resources": _RESOURCES,
    "securityContext": {
        "privileged": bool,
        "capabilities": {"add": [str]},
        "runAsUser": int,
        "runAsGroup": int,
    },
    "volumeMounts": [{"name": str, "mountPath": str, "subPath": str, "mountPropagation": str}],
}
_EXPRESSIONS = [{"key": str, "operator": str, "values": [str]}]
_TERMS = {"nodeSelectorTerms": [{"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}]}
_CONFIG_MAP = {"name": str, "items": _ITEMS}
_POD = {
    "metadata": {
        "name": str,
        "annotations": {"*": str},
        "labels": {"*": str},
        "ownerReferences": [{"kind": str}],
    },
    "spec": {
        "containers": [_CONTAINER],
        "initContainers": [_CONTAINER],
        "ephemeralContainers": [_CONTAINER],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": _TERMS}},
        "hostPID": bool,
        "imagePullSecrets": [_NAMED],
        "nodeName": str,
        "nodeSelector": {"*": str},
        "overhead": {"*": QUANTITY},
        "resourceClaims": [{"name": str, "resourceClaimName": str, "resourceClaimTemplateName": str}],
        "resources": _RESOURCES,
        "runtimeClassName": str,
        "schedulerName": str,
        "securityContext": {},
        "serviceAccountName": str,
        "tolerations": [{"key": str, "operator": str, "value": str, "effect": str}],
        "volumes": [
            {
                "name": str,
                "hostPath": {"path": str},
                "configMap": _CONFIG_MAP,
                "projected": {"sources": [{"configMap": _CONFIG_MAP}]},
            }
        ],
    },
}
_WORDS = {
    str: "text",
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
}
_FIXES = {
    str: "put it in straight quotes",
    bool: "write true or false, without quotes",
    int: "write a whole number, without quotes",
    list: 'start each item with "- ", and check the indentation',
    dict: 'write it as "key: value" lines, and check the indentation',
}

_MOST_FAULTS = 20

Fault = tuple[FieldPath, str, str]
"""Where, the cause, and the fix."""


def describe(value: Any) -> str:
    return "empty" if value is None else _WORDS[type(value)]


def _faults(value: Any, schema: Any, path: FieldPath) -> Iterator[Fault]:
    if schema is QUANTITY:
        if milli(value) is None:
            yield path, f"{dotted(path)} is not a quantity", "write a number, such as 1, 500m or 2Gi"
        return
    expected: Any = schema if isinstance(schema, type) else type(schema)
    if type(value) is not expected:
        cause = f"{dotted(path) or 'the Pod'} is {describe(value)}, but must be {_WORDS[expected]}"
        yield path, cause, _FIXES[expected]
    elif expected is list:
        for index, item in enumerate(value):
            yield from _faults(item, schema[0], (*path, index))
    elif expected is dict:
        for key, item in value.items():
            inner = schema.get(key, schema.get("*"))
            if inner is not None and (item is not None or inner is QUANTITY):
                yield from _faults(item, inner, (*path, key))


def faults(pod: Any) -> list[Fault]:
    """What keeps this from being read as a Pod."""
    found = list(islice(_faults(pod, _POD, ()), _MOST_FAULTS))
    if not found and not (pod.get("spec") or {}).get("containers"):
        fix = "list them under spec.containers, and check that the indentation was not lost"
        found.append((("spec",), "the Pod has no containers", fix))
    return found

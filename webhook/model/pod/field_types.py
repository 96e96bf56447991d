"""The types of the fields that rules read. The engine checks them once, and the rules trust them.

An API server types its own kinds, but a custom resource, a file or a hand-made request may hold anything.
Any field may be null, which means absent. An item of a list may not.
"""

from typing import Any, NamedTuple

from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import FieldPath, dotted


class Quantity:
    """Text or a number, such as 500m."""


# A schema is a type, [item], or {key: schema} in which "*" stands for every key.
_AMOUNTS = {"*": Quantity}
_NAMED = {"name": str}
_KEY = {"name": str, "key": str}
_ITEMS = [{"key": str, "path": str}]
_RESOURCES = {
    "limits": _AMOUNTS,
    "requests": _AMOUNTS,
    "claims": [{"name": str, "request": str}],
}
_HANDLER = {"exec": {"command": [str]}}
_CONTAINER = {
    "name": str,
    "image": str,
    "command": [str],
    "args": [str],
    "startupProbe": _HANDLER,
    "livenessProbe": _HANDLER,
    "readinessProbe": _HANDLER,
    "lifecycle": {"postStart": _HANDLER, "preStop": _HANDLER},
    "workingDir": str,
    "restartPolicy": str,
    "env": [{"name": str, "value": str, "valueFrom": {"configMapKeyRef": _KEY}}],
    "envFrom": [{"prefix": str, "configMapRef": _NAMED, "secretRef": _NAMED}],
    "resources": _RESOURCES,
    "securityContext": {
        "privileged": bool,
        "capabilities": {"add": [str], "drop": [str]},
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
        "overhead": _AMOUNTS,
        "priorityClassName": str,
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
_Trail = tuple["_Trail", str | int] | None
"""A parent's trail and a key. It is cheaper to extend than a path, which only a fault needs."""


class Fault(NamedTuple):
    path: FieldPath
    cause: str
    fix: str
    expected: type


def _describe(value: Any) -> str:
    return "empty" if value is None else _WORDS[type(value)]


def _fault(path: FieldPath, value: Any, expected: type) -> Fault:
    if expected is Quantity:
        return Fault(
            path, f"{dotted(path)} is not a quantity", "write a number, such as 1, 500m or 2Gi", expected
        )
    cause = f"{dotted(path) or 'the Pod'} is {_describe(value)}, but must be {_WORDS[expected]}"
    return Fault(path, cause, _FIXES[expected], expected)


def _path(trail: _Trail) -> FieldPath:
    return (*_path(trail[0]), trail[1]) if trail else ()


def _visit(value: Any, schema: Any, trail: _Trail, found: list[Fault], quantities: bool) -> None:
    shape = type(schema)
    if shape is dict and type(value) is dict:
        if not quantities and schema is _AMOUNTS:
            return
        other = schema.get("*")
        for key, item in value.items():
            inner = schema.get(key, other)
            if inner is not None and type(item) is not inner and (item is not None or inner is Quantity):
                _visit(item, inner, (trail, key), found, quantities)
    elif shape is list and type(value) is list:
        (inner,) = schema
        for index, item in enumerate(value):
            if type(item) is not inner:
                _visit(item, inner, (trail, index), found, quantities)
    elif len(found) < _MOST_FAULTS and (schema is not Quantity or milli(value) is None):
        found.append(_fault(_path(trail), value, schema if shape is type else shape))


def against(schema: Any, value: Any, name: str) -> list[Fault]:
    """The same check for something other than a Pod."""
    found: list[Fault] = []
    _visit(value, schema, (None, name), found, quantities=True)
    return found


def faults(pod: Any, *, quantities: bool = True) -> list[Fault]:
    """What keeps this from being read as a Pod.

    The engine leaves out `quantities`: an API server accepts 1e100, which the rules read as no amount.
    """
    found: list[Fault] = []
    _visit(pod, _POD, None, found, quantities)
    if not found and not (pod.get("spec") or {}).get("containers"):
        fix = "list them under spec.containers, and check that the indentation was not lost"
        found.append(Fault(("spec",), "the Pod has no containers", fix, list))
    return found

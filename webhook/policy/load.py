"""Reads a policy file. An unknown key or a bad value is an error, never a silent default."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from webhook.gpu import mig, names
from webhook.gpu.quantity import milli
from webhook.policy.fields import Field
from webhook.policy.presets import PRESETS
from webhook.policy.settings import ConfigFiles, Exemption, Policy, SeverityOverride
from webhook.reading.documents import parse
from webhook.reading.source import read

API_VERSION = "gpu-warden.io/v1"
_VENDORS = (names.NVIDIA, names.AMD, names.INTEL, "other")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# What we inject must be valid, or the API server would reject every GPU Pod.
_OBJECT_NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
_LABEL_VALUE = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"({_OBJECT_NAME}/)?{_LABEL_VALUE}"

Settings = Iterator[tuple[str, Any]]


def _spelt(field: Field, text: str, pattern: str, example: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise field.error(f'has "{text}", which is not valid here', f"write something like {example}")
    return text


def _labels(field: Field) -> dict[str, str]:
    for key, value in field.labels().items():
        _spelt(field[key], key, _LABEL_KEY, "example.com/gpu")
        _spelt(field[key], value, f"({_LABEL_VALUE})?", '"true"')
    return field.labels()


def _taint(field: Field) -> dict[str, Any]:
    field.having("key", "value", "effect")
    _spelt(field["key"], field["key"].text(), _LABEL_KEY, "sku")
    value = field["value"].text() if field["value"].value else ""
    return {"key": field["key"].value, "value": value, "effect": field["effect"].choice(_EFFECTS)}


def _toleration(field: Field) -> dict[str, Any]:
    field.having("key", "operator", "value", "effect", "tolerationSeconds")
    exists = field["operator"].given and field["operator"].choice(("Equal", "Exists")) == "Exists"
    if field["key"].given or not exists:
        _spelt(field["key"], field["key"].text(), _LABEL_KEY, "sku")
    if field["value"].value not in (None, ""):
        _spelt(field["value"], field["value"].text(), _LABEL_VALUE, "gpu")
        if exists:
            raise field["value"].error("cannot go with operator Exists", "delete one of the two")
    effect = field["effect"].given and field["effect"].choice(_EFFECTS)
    seconds = field["tolerationSeconds"]
    if seconds.given and (type(seconds.value) is not int or effect != "NoExecute"):
        raise seconds.error("must be a whole number, with effect NoExecute", "correct or delete it")
    return {key: each.value for key, each in field.entries() if each.value not in (None, "")}


def _inject(field: Field) -> Settings:
    field.having("runtimeClassName", "nodeSelector", "tolerations", "tolerateGpuTaint")
    runtime, selector = field["runtimeClassName"], field["nodeSelector"]
    if runtime.value in (False, "off", ""):
        yield "runtime_class", ""
    elif runtime.value not in (None, "auto"):
        yield "runtime_class", _spelt(runtime, runtime.text(), _OBJECT_NAME, "nvidia, auto or off")
    if selector.value not in (None, "auto"):
        yield "node_selector", {} if selector.value in (False, "off") else _labels(selector)
    yield "tolerations", tuple(map(_toleration, field["tolerations"].items()))
    if field["tolerateGpuTaint"].given:
        yield "tolerate_gpu_taint", field["tolerateGpuTaint"].flag()


def _mig_profile(field: Field) -> str:
    profile = mig.profile_of(field.text()).replace("+", ".")
    if not mig.is_well_formed(profile):
        raise field.error(f'has "{field.value}", which is no MIG profile', "write something like 1g.48gb")
    return profile


def _mig(field: Field) -> Settings:
    field.having("strategy", "profiles")
    if field["strategy"].given and field["strategy"].choice(("auto", "none", "single", "mixed")) != "auto":
        yield "mig_strategy", field["strategy"].value
    yield "mig_profiles", frozenset(map(_mig_profile, field["profiles"].items()))


def _resource(field: Field) -> tuple[str, names.Resource]:
    field.having("name", "vendor", "unit")
    name = _spelt(field["name"], field["name"].text(), f"{_OBJECT_NAME}/{_LABEL_VALUE}", "example.com/a100")
    vendor = field["vendor"].choice(_VENDORS) if field["vendor"].given else names.NVIDIA
    units = (names.DEVICES, names.REPLICAS, names.SHARE)
    unit = field["unit"].choice(units) if field["unit"].given else names.DEVICES
    return name, names.Resource(vendor, unit, by_env=vendor == names.NVIDIA)


def _device_class(field: Field) -> tuple[str, str]:
    field.having("name", "vendor")
    return field["name"].text(), field["vendor"].choice(_VENDORS) if field["vendor"].given else names.NVIDIA


def _paths(field: Field) -> tuple[str, ...]:
    paths = (_spelt(item, item.text(), r"/.*", "/etc/app/config.txt") for item in field.items())
    return tuple(path.rstrip("/") or "/" for path in paths)


def _isolation(field: Field) -> Settings:
    field.having("hostPaths", "trustKai")
    if field["hostPaths"].given:
        yield "host_paths", _paths(field["hostPaths"])
    yield "trust_kai", field["trustKai"].flag_or_auto()


def _indices(field: Field) -> Settings:
    field.having("keys", "configFiles")
    yield "index_keys", field["keys"].texts()
    entries = [entry.having("image", "paths") for entry in field["configFiles"].items()]
    yield "config_files", tuple(ConfigFiles(each["image"].text(), _paths(each["paths"])) for each in entries)


def _init_step(field: Field) -> Settings:
    field.having("image", "imagePullPolicy", "imagePullSecrets")
    if field["image"].given:
        yield "init_image", _spelt(field["image"], field["image"].text(), r"\S+", "example.com/gpu-warden:1")
    if field["imagePullPolicy"].given:
        yield "init_pull_policy", field["imagePullPolicy"].choice(("IfNotPresent", "Always", "Never"))
    # A Pod writes these as "- name: x", so that form is read too.
    secrets = [
        each.having("name")["name"] if isinstance(each.value, dict) else each
        for each in field["imagePullSecrets"].items()
    ]
    yield "init_pull_secrets", tuple(_spelt(each, each.text(), _OBJECT_NAME, "registry") for each in secrets)


def _pool(field: Field) -> dict[str, Any]:
    field.having("name", "labels", "taints", "allocatable")
    allocatable = dict(field["allocatable"].entries())
    if not allocatable:
        raise field["allocatable"].error("is missing", 'list what one node has, such as "nvidia.com/gpu: 8"')
    for amount in allocatable.values():
        if milli(amount.value) is None:
            raise amount.error("is not a quantity", "write a number, such as 8 or 64Gi")
    return {
        "metadata": {"name": field["name"].text(), "labels": _labels(field["labels"])},
        "spec": {"taints": [_taint(each) for each in field["taints"].items()]},
        "status": {"allocatable": {name: str(amount.value) for name, amount in allocatable.items()}},
    }


def _fit(field: Field) -> Settings:
    field.having("autoscaler", "pools", "schedulers")
    yield "autoscaler", field["autoscaler"].flag_or_auto()
    yield "pools", tuple(map(_pool, field["pools"].items()))
    yield "schedulers", field["schedulers"].texts()


def _selector(field: Field) -> tuple[str, ...]:
    """Leaving a selector out widens its entry, so one that was left empty by mistake must not."""
    if field.given and not field.items():
        raise field.error("is empty", "list at least one, or delete the key")
    return field.texts()


def _severity(field: Field, rule_ids: Sequence[str]) -> SeverityOverride:
    field.having("rule", "severity", "namespaces")
    severity = field["severity"].choice(("deny", "warn", "off"))
    return SeverityOverride(field["rule"].choice(rule_ids), severity, _selector(field["namespaces"]))


def _exemption(field: Field, rule_ids: Sequence[str], guard_ids: Sequence[str]) -> Exemption:
    selectors = ("namespaces", "users", "groups", "images", "runtimeClasses", "serviceAccounts")
    field.having("name", "preset", "rules", *selectors)
    for key, each in field.entries():
        if not each.given:
            raise each.error("is empty", f"fill it in, or delete {key}")
    name = field["name"].text() if field["name"].given else f"exemption-{field.keys[-1]}"
    namespaces, users, groups, images, classes, accounts = (_selector(field[key]) for key in selectors)
    rules = (
        tuple(each.choice(rule_ids) for each in field["rules"].items()) if _selector(field["rules"]) else ()
    )
    if field["preset"].given:
        images += PRESETS[field["preset"].choice(PRESETS)]
        rules = rules or tuple(guard_ids)
    if not namespaces and (images or classes or accounts):
        raise field.error("selects by something that any Pod's author can write", "add its namespaces")
    if not (namespaces or users or groups):
        raise field.error("would exempt every Pod", "add namespaces, users or groups")
    return Exemption(name, namespaces, users, groups, images, classes, accounts, rules)


def _root(path: str) -> Field:
    source = read(path)
    documents = parse(source)
    if len(documents) != 1:
        line = documents[1].line if documents else 1
        cause = f"a policy is one YAML document, and this has {len(documents)}"
        raise source.error(line, cause, f'begin it with "apiVersion: {API_VERSION}"')
    (document,) = documents
    for remark in document.remarks:
        raise source.error(remark.line, remark.cause, remark.fix)
    return Field(document, (), document.value)


def load(path: str, rule_ids: Sequence[str], guard_ids: Sequence[str]) -> Policy:
    sections = {
        "inject": _inject,
        "mig": _mig,
        "isolation": _isolation,
        "indices": _indices,
        "initStep": _init_step,
        "fit": _fit,
    }
    lists = ("resources", "deviceClasses", "severities", "exemptions")
    root = _root(path).having("apiVersion", "kind", *sections, *lists)
    if root["apiVersion"].value != API_VERSION:
        cause = "is not one that this release reads" if root["apiVersion"].given else "is missing"
        raise root["apiVersion"].error(cause, f'write "apiVersion: {API_VERSION}"')
    if root["kind"].given:
        root["kind"].choice(("Policy",))
    return Policy(
        **{name: value for key, section in sections.items() for name, value in section(root[key])},
        resources=dict(map(_resource, root["resources"].items())),
        device_classes=dict(map(_device_class, root["deviceClasses"].items())),
        severities=tuple(_severity(each, rule_ids) for each in root["severities"].items()),
        exemptions=tuple(_exemption(each, rule_ids, guard_ids) for each in root["exemptions"].items()),
    )

"""Every rule, in the order in which its findings are told."""

import pkgutil
from importlib import import_module
from typing import Any

from webhook.admission import rules
from webhook.admission.rules.rule import Rule, object_rule, rule
from webhook.model.policy.load import from_source
from webhook.model.policy.settings import Policy
from webhook.model.text.source import Source, read

# Faults in the request come first, then isolation, then placement. A file that is not listed comes last.
_ORDER = (
    *("fork_fields", "limits", "mig", "hami"),
    *("privileges", "visible_devices", "gpu_wanted", "env_from", "annotations", "host", "grants"),
    *("rules", "typography", "injection", "allowance", "fit", "quota", "rollout", "sharing", "cuda_driver"),
    *("custom_resources", "driver_libraries", "gpu_count", "shared_memory", "own_keys"),
)


def _position(rule: Rule[Any]) -> tuple[int, str]:
    file = rule.check.__module__.rpartition(".")[2]
    return _ORDER.index(file) if file in _ORDER else len(_ORDER), file


for _module in pkgutil.walk_packages(rules.__path__, f"{rules.__name__}."):
    import_module(_module.name)

POD_RULES = sorted(rule, key=_position)
OBJECT_RULES = sorted(object_rule, key=_position)
BY_ID: dict[str, Rule[Any]] = {each.id: each for listed in (POD_RULES, OBJECT_RULES) for each in listed}
RULES = tuple(BY_ID.values())
GUARDS = frozenset(each.id for each in RULES if each.guard)
FOR_POD_UPDATES = [each for each in POD_RULES if each.guard]


def policy_in(source: Source) -> Policy:
    return from_source(source, list(BY_ID), sorted(GUARDS))


def load_policy(path: str) -> Policy:
    return policy_in(read(path))

"""Every rule, in the order in which its findings are told."""

import pkgutil
from importlib import import_module

from webhook import rules
from webhook.policy.load import load
from webhook.policy.settings import Policy
from webhook.rules.rule import REGISTERED, Rule

# Faults in the request come first, then isolation, then placement. A file that is not listed comes last.
_ORDER = (
    *("fork_fields", "resources", "mig", "hami"),
    *("privileges", "visible_devices", "env_from", "annotations", "host", "grants"),
    *("indices", "typography", "placement", "fit"),
)


def _position(rule: Rule) -> tuple[int, str]:
    family = rule.check.__module__.split(".")[2]
    return _ORDER.index(family) if family in _ORDER else len(_ORDER), family


def _all_rules() -> tuple[Rule, ...]:
    for module in pkgutil.walk_packages(rules.__path__, f"{rules.__name__}."):
        import_module(module.name)
    return tuple(sorted(REGISTERED, key=_position))


RULES = _all_rules()
GUARDS = frozenset(rule.id for rule in RULES if rule.guard)
REPLICA_FIT = "replica-fit"

FOR_SCALING = tuple(rule for rule in RULES if rule.id == REPLICA_FIT)
FOR_POD_UPDATES = tuple(rule for rule in RULES if rule.guard)


def load_policy(path: str) -> Policy:
    return load(path, [rule.id for rule in RULES], sorted(GUARDS))

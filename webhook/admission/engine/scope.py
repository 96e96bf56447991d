"""Which requests the API server should send. The chart and the sandbox both register these."""

from collections import defaultdict
from collections.abc import Iterable

from webhook.admission.engine.request import CREATE, UPDATE
from webhook.model.pod.kinds import BUILT_IN_WORKLOADS, CUSTOM_WORKLOADS
from webhook.model.pod.model import Json
from webhook.model.policy.modes import LABEL_VALUES, MODE_LABEL, Mode


def by_group(resources: Iterable[tuple[str, str]]) -> list[Json]:
    """Pairs of API group and resource, in the form that admission rules and RBAC share."""
    groups = defaultdict(list)
    for group, resource in resources:
        groups[group].append(resource)
    return [{"apiGroups": [group], "resources": sorted(names)} for group, names in groups.items()]


def _rules(
    resources: Iterable[tuple[str, str]], *operations: str, version: str = "v1", scope: str = "Namespaced"
) -> list[Json]:
    # The scope is spelt out: the list of rules is atomic, so a default filled in later would read as drift.
    common = {"apiVersions": [version], "operations": list(operations), "scope": scope}
    return [rule | common for rule in by_group(resources)]


_BUILT_IN = [
    *((kind.group, kind.resource) for kind in BUILT_IN_WORKLOADS),
    *((kind.group, f"{kind.resource}/scale") for kind in BUILT_IN_WORKLOADS if kind.scalable),
]
_CUSTOM = [(kind.group, kind.resource) for kind in CUSTOM_WORKLOADS]

NEW_PODS = _rules([("", "pods")], CREATE)
POD_UPDATES = _rules([("", "pods"), ("", "pods/ephemeralcontainers")], UPDATE)
POD_STATUS = _rules([("", "pods/status")], UPDATE)
WORKLOAD_CHANGES = _rules(_BUILT_IN, CREATE, UPDATE) + _rules(_CUSTOM, CREATE, UPDATE, version="*")
NAMESPACE_CHANGES = _rules([("", "namespaces")], CREATE, UPDATE, scope="Cluster")


def _labelled_other_than(values: Iterable[str]) -> list[Json]:
    return [
        {"key": MODE_LABEL, "operator": "Exists"},
        {"key": MODE_LABEL, "operator": "NotIn", "values": list(values)},
    ]


UNKNOWN_MODE = _labelled_other_than(LABEL_VALUES)


def namespaces_in(mode: Mode) -> list[Json]:
    """A selector's matchExpressions. A label value that is not known means enforce."""
    if mode is Mode.ENFORCE:
        return _labelled_other_than(value for value, meant in LABEL_VALUES.items() if meant is not mode)
    spellings = [value for value, meant in LABEL_VALUES.items() if meant is mode]
    return [{"key": MODE_LABEL, "operator": "In", "values": spellings}]

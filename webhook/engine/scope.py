"""Which requests the API server should send. The chart and the sandbox both register these."""

from collections import defaultdict
from collections.abc import Iterable

from webhook.pod.kinds import WORKLOADS
from webhook.pod.model import Json
from webhook.policy.modes import MODE_LABEL, Mode


def by_group(resources: Iterable[tuple[str, str]]) -> list[Json]:
    """Pairs of API group and resource, in the form that admission rules and RBAC share."""
    groups = defaultdict(list)
    for group, resource in resources:
        groups[group].append(resource)
    return [{"apiGroups": [group], "resources": sorted(names)} for group, names in groups.items()]


def _rules(resources: Iterable[tuple[str, str]], *operations: str) -> list[Json]:
    # The scope is spelt out: the list of rules is atomic, so a default filled in later would read as drift.
    common = {"apiVersions": ["v1"], "operations": list(operations), "scope": "Namespaced"}
    return [rule | common for rule in by_group(resources)]


NEW_PODS = _rules([("", "pods")], "CREATE")
POD_UPDATES = _rules([("", "pods"), ("", "pods/ephemeralcontainers")], "UPDATE")
WORKLOAD_CHANGES = _rules(
    [(kind.group, kind.resource) for kind in WORKLOADS]
    + [(kind.group, f"{kind.resource}/scale") for kind in WORKLOADS if kind.scalable],
    "CREATE",
    "UPDATE",
)


def namespaces_in(mode: Mode) -> list[Json]:
    """A selector's matchExpressions. A label value that is no mode means enforce."""
    if mode is not Mode.ENFORCE:
        return [{"key": MODE_LABEL, "operator": "In", "values": [mode]}]
    others = [each for each in Mode if each is not mode]
    return [
        {"key": MODE_LABEL, "operator": "Exists"},
        {"key": MODE_LABEL, "operator": "NotIn", "values": others},
    ]

"""Which of its namespace's GPU quotas a Pod counts against."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.analysis.fit.demand import Amounts, requests_of
from webhook.analysis.fleet.quotas import Quota
from webhook.analysis.fleet.selectors import Requirement
from webhook.model.gpu import names
from webhook.model.pod.model import Pod
from webhook.model.policy.settings import Policy


class QuotaLimit(NamedTuple):
    """One quota's limit on one resource, in thousandths."""

    quota: str
    resource: str
    hard: int


def _surely_in_scope(pod: Pod, asked: Amounts, scope: Requirement) -> bool:
    """False where admission may yet decide it, by a default PriorityClass or a LimitRange."""
    if scope.key in ("Terminating", "NotTerminating"):
        return (pod.spec.get("activeDeadlineSeconds") is not None) == (scope.key == "Terminating")
    if scope.key == "NotBestEffort":
        return any(map(asked.get, ("cpu", "memory")))
    priority = pod.spec.get("priorityClassName")
    return scope.key == "PriorityClass" and bool(priority) and scope.accepts(priority)


def charges(pod: Pod, quotas: Sequence[Quota], policy: Policy) -> Iterator[tuple[QuotaLimit, int]]:
    """Each limit on a GPU resource that the Pod counts against, and with how much."""
    asked = requests_of(pod) if quotas else {}
    # A name that only a DeviceClass serves is known by the grant that it gave.
    granted = {name for each in pod.gpu_containers if each.grant for name in each.grant.resources}
    for quota in quotas:
        if all(_surely_in_scope(pod, asked, scope) for scope in quota.scopes):
            for name, hard in quota.hard.items():
                if name in asked and (name in granted or names.granting(name, policy.resources)):
                    yield QuotaLimit(quota.name, name, hard), asked[name]

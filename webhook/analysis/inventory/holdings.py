"""What each Pod holds or waits for, and the sums by workload and namespace."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from webhook.analysis.fit.demand import read_demand
from webhook.analysis.fleet.quotas import REQUESTS
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.agent_report import PodUse
from webhook.model.gpu import names
from webhook.model.gpu.bypasses import KAI_AMOUNTS
from webhook.model.gpu.quantity import milli
from webhook.model.gpu.vendors import Unit
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import mapping, objects, positive, text, texts

WAITING = "waiting"
_CLASS_QUOTA = ".deviceclass.resource.k8s.io/devices"

Claims = Mapping[str, Json]
"""ResourceClaims by "namespace/name"."""


class Grouping(StrEnum):
    POD = "pod"
    WORKLOAD = "workload"
    NAMESPACE = "namespace"


class Portion(NamedTuple):
    source: str
    """The uid of the Pod or claim that it belongs to, so that a shared claim counts once in a sum."""
    resource: str
    thousandths: int


@dataclass(slots=True)
class Holding:
    namespace: str
    name: str
    uid: str
    workload: str
    node: str
    """Empty while it waits."""
    since: str
    portions: list[Portion]
    use: PodUse | None = None

    @property
    def state(self) -> str | None:
        if not self.node:
            return WAITING
        return self.use.state.value if self.use else None


def _is_gpu_resource(name: str, fleet: Fleet) -> bool:
    kind = fleet.kind_of(name)
    return kind.unit != Unit.SETTING if kind else name in fleet.dra_vendors


def _is_gpu_class(name: str, fleet: Fleet) -> bool:
    return bool(fleet.device_classes.get(name) or names.DEVICE_CLASSES.get(name))


def _claim_portions(claim: Json, fleet: Fleet) -> Iterator[Portion]:
    results = objects(mapping(claim, "status", "allocation", "devices").get("results"))
    allocated = Counter(text(result.get("request")) for result in results)
    counts: Counter[str] = Counter()
    for request in objects(mapping(claim, "spec", "devices").get("requests")):
        options = {
            f"{request['name']}/{each['name']}": each for each in objects(request.get("firstAvailable"))
        }
        # v1beta1 names the class on the request itself.
        for name, option in (options or {request["name"]: request.get("exactly") or request}).items():
            counts[option["deviceClassName"]] += (
                allocated[name] if results else positive(option.get("count")) or 1
            )
            if not results:  # it waits for its first choice
                break
    for name, count in counts.items():
        if count and _is_gpu_class(name, fleet):
            yield Portion(claim["metadata"]["uid"], name, count * 1000)


def _portions(raw: Json, fleet: Fleet, claims: Claims) -> Iterator[Portion]:
    pod, uid = Pod(raw, raw["metadata"]["namespace"]), raw["metadata"]["uid"]
    for name, amount in read_demand(pod, fleet, admitted=True).totals().items():
        if _is_gpu_resource(name, fleet):
            yield Portion(uid, name, amount)
    for key in KAI_AMOUNTS if pod.spec.get("schedulerName") in fleet.policy.kai_schedulers else ():
        if (amount := milli(pod.annotations.get(key)) or 0) > 0:
            yield Portion(uid, key, amount)
    status = mapping(raw, "status")
    # The status names the claims that were made from a template, or for a resource that DRA serves.
    for reference in (
        *objects(pod.spec.get("resourceClaims")),
        *objects(status.get("resourceClaimStatuses")),
        mapping(status, "extendedResourceClaimStatus"),
    ):
        if claim := claims.get(f"{pod.namespace}/{reference.get('resourceClaimName', '')}"):
            yield from _claim_portions(claim, fleet)


def read_holding(raw: Json, owner: Json, fleet: Fleet, claims: Claims) -> Holding:
    metadata, node = raw["metadata"], text(raw["spec"].get("nodeName"))
    conditions = objects(mapping(raw, "status").get("conditions"))
    scheduled = (each.get("lastTransitionTime") for each in conditions if each["type"] == "PodScheduled")
    return Holding(
        metadata["namespace"],
        metadata["name"],
        metadata["uid"],
        f"{owner['kind'].lower()}/{owner['name']}",
        node,
        (node and next(scheduled, None)) or metadata["creationTimestamp"],
        list(_portions(raw, fleet, claims)),
    )


def _number(thousandths: int) -> int | float:
    return thousandths / 1000 if thousandths % 1000 else thousandths // 1000


def _sum(portions: Iterable[Portion]) -> dict[str, int | float]:
    totals: Counter[str] = Counter()
    for portion in set(portions):
        totals[portion.resource] += portion.thousandths
    return {name: _number(amount) for name, amount in sorted(totals.items())}


def _row(members: Sequence[Holding]) -> Json:
    placed = [each for each in members if each.node]
    return {
        "holds": _sum(portion for each in placed for portion in each.portions),
        "waitsFor": _sum(portion for each in members if not each.node for portion in each.portions),
        "since": min(each.since for each in placed or members),
    }


def _pod_row(holding: Holding) -> Json:
    use = holding.use
    return {
        "namespace": holding.namespace,
        "name": holding.name,
        "workload": holding.workload,
        "node": holding.node or None,
        **_row([holding]),
        "state": holding.state,
        "stateGpus": list(use.gpus) if use else [],
        "idleSince": (use and use.since) or None,
    }


def rows(holdings: Iterable[Holding], grouping: Grouping) -> list[Json]:
    """Within a namespace, Pods that wait come last."""
    if grouping is Grouping.POD:
        ordered = sorted(holdings, key=lambda each: (each.namespace, not each.node, each.name))
        return list(map(_pod_row, ordered))
    groups: dict[tuple[str, str], list[Holding]] = {}
    for holding in holdings:
        name = holding.workload if grouping is Grouping.WORKLOAD else holding.namespace
        groups.setdefault((holding.namespace, name), []).append(holding)
    return [
        {
            "namespace": namespace,
            "name": name,
            "pods": len(members),
            **_row(members),
            "states": dict(sorted(Counter(each.state for each in members if each.state).items())),
        }
        for (namespace, name), members in sorted(groups.items())
    ]


def quota_rows(quota: Json, fleet: Fleet) -> Iterator[Json]:
    used = texts(mapping(quota, "status").get("used"))
    for key, hard in sorted(texts(mapping(quota, "spec").get("hard")).items()):
        counts_resource = key.startswith(REQUESTS) and _is_gpu_resource(key.removeprefix(REQUESTS), fleet)
        if counts_resource or (
            key.endswith(_CLASS_QUOTA) and _is_gpu_class(key.removesuffix(_CLASS_QUOTA), fleet)
        ):
            yield {
                "namespace": quota["metadata"]["namespace"],
                "name": quota["metadata"]["name"],
                "resource": key,
                "used": _number(milli(used[key]) or 0) if key in used else None,
                "hard": _number(milli(hard) or 0),
            }

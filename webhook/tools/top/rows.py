"""The rows of `top`: each Pod, the sums by workload, namespace and model, and the quotas."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from webhook.analysis.fleet.hardware import models
from webhook.analysis.fleet.quotas import REQUESTS
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.agent_report import PodUse
from webhook.analysis.inventory.holdings import Holding, Portion
from webhook.model.gpu import names
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, texts

_CLASS_QUOTA = ".deviceclass.resource.k8s.io/devices"


class Grouping(StrEnum):
    POD = "pod"
    WORKLOAD = "workload"
    NAMESPACE = "namespace"
    MODEL = "model"


class Entry(NamedTuple):
    holding: Holding
    workload: str
    use: PodUse | None
    """None if its node has no agent."""

    @property
    def state(self) -> str | None:
        if not self.holding.node:
            return "waiting"
        return self.use.state.value if self.use else None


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


def _pod_row(entry: Entry) -> Json:
    holding, workload, use = entry
    return {
        "namespace": holding.namespace,
        "name": holding.name,
        "workload": workload,
        "node": holding.node or None,
        **_row([holding]),
        "state": entry.state,
        "stateGpus": list(use.gpus) if use else [],
        "idleSince": (use and use.since) or None,
    }


def rows(entries: Iterable[Entry], grouping: Grouping) -> list[Json]:
    """Within a namespace, Pods that wait come last."""
    if grouping is Grouping.POD:
        return sorted(
            map(_pod_row, entries), key=lambda row: (row["namespace"], not row["node"], row["name"])
        )
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        namespace = entry.holding.namespace
        name = entry.workload if grouping is Grouping.WORKLOAD else namespace
        groups.setdefault((namespace, name), []).append(entry)
    return [
        {
            "namespace": namespace,
            "name": name,
            "pods": len(members),
            **_row([each.holding for each in members]),
            "states": dict(sorted(Counter(each.state for each in members if each.state).items())),
        }
        for (namespace, name), members in sorted(groups.items())
    ]


def _split_by_model(entry: Entry, products: Mapping[str, str]) -> Iterator[tuple[str, Entry]]:
    """`products` are those of its node, by resource. KAI's fractions, and a trespasser, have no resource."""
    otherwise = products.get(names.GPU) or models(products.values())
    portions: dict[str, list[Portion]] = {}
    for portion in entry.holding.portions:
        portions.setdefault(products.get(portion.resource, otherwise), []).append(portion)
    for model, held in (portions or {otherwise: []}).items():
        yield model, entry._replace(holding=entry.holding._replace(portions=held))


def model_rows(entries: Iterable[Entry], capacity: Iterable[Json]) -> list[Json]:
    """One for each model and workload. Pods that wait have no model yet, and come last."""
    products: dict[str, dict[str, str]] = {}
    for row in capacity:
        products.setdefault(row["node"], {})[row["resource"]] = row["product"] or ""
    groups: dict[tuple[bool, bool, str], list[Entry]] = {}
    for entry in entries:
        node = entry.holding.node
        for model, part in _split_by_model(entry, products.get(node, {})):
            groups.setdefault((not node, not model, model), []).append(part)
    return [
        {"model": model or None, **row}
        for (*_, model), members in sorted(groups.items())
        for row in rows(members, Grouping.WORKLOAD)
    ]


def quota_rows(quota: Json, fleet: Fleet) -> Iterator[Json]:
    used = texts(mapping(quota, "status").get("used"))
    for key, hard in sorted(texts(mapping(quota, "spec").get("hard")).items()):
        counts_resource = key.startswith(REQUESTS) and fleet.gpu_vendor(key.removeprefix(REQUESTS))
        counts_class = key.endswith(_CLASS_QUOTA) and fleet.device_classes.get(key.removesuffix(_CLASS_QUOTA))
        if counts_resource or counts_class:
            yield {
                "namespace": quota["metadata"]["namespace"],
                "name": quota["metadata"]["name"],
                "resource": key,
                "used": _number(milli(used[key]) or 0) if key in used else None,
                "hard": _number(milli(hard) or 0),
            }

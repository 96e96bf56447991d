"""What a Pod needs of a node, counted as the scheduler counts it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from webhook.analysis import injection
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.classes import RuntimeClass, amounts
from webhook.analysis.fleet.node_index import NodeSet
from webhook.analysis.fleet.selectors import Requirement, required_terms
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.gpu.grant import from_resources
from webhook.model.pod.kinds import kind_of
from webhook.model.pod.model import EPHEMERAL, INIT, Container, Json, Pod
from webhook.model.pod.unvalidated import mapping
from webhook.model.policy.settings import Policy

Amounts = Mapping[str, int]
"""Thousandths by resource name."""

HAMI_SHARES = (names.HAMI_MEMORY, names.HAMI_MEMORY_PERCENTAGE, names.HAMI_CORES)
USE_TYPE = "nvidia.com/use-gputype"
AVOID_TYPE = "nvidia.com/nouse-gputype"


class Part(NamedTuple):
    """One container's requests."""

    label: str
    kind: str
    amounts: Amounts


@dataclass(frozen=True)
class Demand:
    parts: Sequence[Part]
    pod_level: Amounts
    overhead: Amounts
    selector: Mapping[str, str]
    imposed: Mapping[str, str]
    """Who added each key of the selector that is not the author's."""
    terms: Sequence[Sequence[Requirement]]
    tolerations: Sequence[Json]
    node_name: str
    card_types: Mapping[str, str]
    """HAMi's annotations that choose cards by product."""
    allowed: NodeSet | None = None
    """The nodes that its namespace may use, where an allowance says so."""

    def totals(self) -> dict[str, int]:
        return _totals(self.parts, self.pod_level, self.overhead)

    def size_alone(self) -> "Demand":
        """As if it could go to any node."""
        anywhere = [{"operator": "Exists"}]
        return replace(self, selector={}, imposed={}, terms=(), tolerations=anywhere, node_name="")

    def patient(self, fleet: Fleet) -> "Demand":
        """A node that is cordoned or unwell today may take the Pod tomorrow."""
        passing = [{"key": taint.key, "operator": "Exists"} for taint in fleet.taints if taint.passing]
        return replace(self, tolerations=[*self.tolerations, *passing])

    def usable(self, card: hami.Card) -> bool:
        def listed(annotation: str) -> bool:
            words = self.card_types.get(annotation, "").upper().split(",")
            return any(word.strip() in card.product.upper() for word in words if word.strip())

        return (USE_TYPE not in self.card_types or listed(USE_TYPE)) and not listed(AVOID_TYPE)


def resource_names(pod: Pod) -> list[str]:
    return [name for container in pod.containers for name in (*container.limits, *container.requests)]


def with_limits(
    pod: Pod, changes: Mapping[Container, Mapping[str, int]], policy: Policy, **fields: Json
) -> Pod:
    """A copy in which those containers ask for these amounts, and whose spec has those `fields`."""
    lists: dict[str, list[Json]] = {}
    for each in pod.containers:
        asked = changes.get(each, {})
        requests = {name: amount for name, amount in each.requests.items() if name not in asked}
        resources = {**each.resources, "limits": {**each.limits, **asked}, "requests": requests}
        lists.setdefault(str(each.path[1]), []).append({**each.raw, "resources": resources})
    changed = Pod({**pod.raw, "spec": {**pod.spec, **lists, **fields}}, pod.namespace, pod.workload, pod.at)
    for old, new in zip(pod.containers, changed.containers, strict=True):
        new.grant = from_resources(new.limits, policy.resources) if old in changes else old.grant
    changed.gpu_containers = [each for each in changed.containers if each.grant]
    return changed


def gpu_requests(demand: Demand, fleet: Fleet) -> dict[str, str]:
    """The vendor of each GPU resource that the Pod asks for."""
    return {name: vendor for name in demand.totals() if (vendor := fleet.gpu_vendor(name))}


def peak(parts: Sequence[Part]) -> dict[str, int]:
    """The most that runs at once: an init container with the sidecars before it, or everything else."""
    running: dict[str, int] = {}
    highest: dict[str, int] = {}
    for part in parts:
        for name, amount in part.amounts.items():
            together = running.get(name, 0) + amount
            highest[name] = max(highest.get(name, 0), together)
            if part.kind != INIT:
                running[name] = together
    return highest


def _totals(parts: Sequence[Part], pod_level: Amounts, overhead: Amounts) -> dict[str, int]:
    totals = {**peak(parts), **pod_level}
    for name, amount in overhead.items():
        totals[name] = totals.get(name, 0) + amount
    return {name: amount for name, amount in totals.items() if amount > 0}


def share_of(asked: Amounts) -> hami.Share:
    memory = asked.get(names.HAMI_MEMORY, 0) // 1000
    percentage = asked.get(names.HAMI_MEMORY_PERCENTAGE, 0) // 1000 or 100
    # HAMi gives a container that takes all of a card's memory all of its cores too.
    default_cores = 100_000 if not memory and percentage == 100 else 0
    cores = min(asked.get(names.HAMI_CORES, default_cores) // 1000, 100)
    return hami.Share(asked.get(names.GPU, 0) // 1000, memory, percentage, cores)


def share_phases(parts: Sequence[Part]) -> Iterator[list[hami.Share]]:
    """The shares that are held together: during each init container, and last while the Pod runs."""
    running: list[hami.Share] = []
    for part in parts:
        if names.GPU in part.amounts:
            if part.kind == INIT:
                yield [*running, share_of(part.amounts)]
            else:
                running.append(share_of(part.amounts))
    yield running


def fits_cards(parts: Sequence[Part], cards: Sequence[hami.Card], loads: Sequence[hami.Load] = ()) -> bool:
    return all(hami.place(cards, shares, loads) for shares in share_phases(parts) if shares)


def _parts(pod: Pod) -> list[Part]:
    counted = (each for each in pod.containers if each.kind != EPHEMERAL)
    return [Part(str(each), each.kind, amounts({**each.limits, **each.requests})) for each in counted]


def _has_renamed_count(asked: Amounts, fleet: Fleet) -> bool:
    """HAMi's count can be given any name. Its shares are then left to it, as the nodes may not show them."""
    if names.GPU in asked or not any(map(asked.get, HAMI_SHARES)):
        return False
    renamed = [name for name in (*fleet.unknown_gpu_resources, *fleet.policy.resources) if fleet.offers(name)]
    return any(name in asked for name in renamed) or (bool(renamed) and not fleet.offers(names.GPU))


def _as_placed(part: Part, fleet: Fleet) -> Part:
    asked = dict(part.amounts)
    if _has_renamed_count(asked, fleet):
        asked = {name: amount for name, amount in asked.items() if name not in hami.RESOURCES}
    if fleet.has_hami and names.GPU not in asked and any(map(asked.get, HAMI_SHARES)):
        asked[names.GPU] = 1000  # as HAMi's webhook will
    kept = {
        name: amount
        for name, amount in asked.items()
        if (amount > 0 or name == names.HAMI_CORES) and not fleet.served_by_dra(name)
    }
    return Part(part.label, part.kind, kept)


def _pod_level(spec: Json, parts: Sequence[Part]) -> dict[str, int]:
    """A Pod's own limit stands in for its request, unless its containers make one."""
    requested = {name for part in parts for name in part.amounts}
    limits = amounts(mapping(spec, "resources", "limits"))
    implied = {name: amount for name, amount in limits.items() if name not in requested}
    return implied | amounts(mapping(spec, "resources", "requests"))


def requests_of(pod: Pod) -> dict[str, int]:
    """What the scheduler and a quota count for the Pod as it stands, in thousandths."""
    parts = _parts(pod)
    return _totals(parts, _pod_level(pod.spec, parts), amounts(pod.spec.get("overhead")))


def read_demand(pod: Pod, fleet: Fleet, *, admitted: bool = False) -> Demand:
    """Unless the Pod is `admitted` already, allows for what admission is about to add to it."""
    spec, policy = pod.spec, fleet.policy
    class_name = spec.get("runtimeClassName") or ""
    selector, tolerations = pod.node_selector, list(spec.get("tolerations") or ())
    if not admitted:
        class_name = class_name or injection.runtime_class(pod, policy, fleet, True)
        selector.update(injection.node_selector(pod, policy, fleet, True))
        tolerations += injection.tolerations(pod, policy, fleet)
    imposed = {
        key: "the policy" for key, value in (policy.node_selector or {}).items() if selector.get(key) == value
    }
    runtime = fleet.runtime_classes.get(class_name) or RuntimeClass()
    imposed.update(dict.fromkeys(runtime.selector, f"RuntimeClass {class_name}"))
    parts = [_as_placed(part, fleet) for part in _parts(pod)]
    card_types = {key: (pod.annotations.get(key) or "").strip() for key in (USE_TYPE, AVOID_TYPE)}
    demand = Demand(
        parts,
        _pod_level(spec, parts),
        amounts(spec.get("overhead")) or runtime.overhead,
        {**selector, **runtime.selector},
        imposed,
        required_terms(spec),
        [*tolerations, *runtime.tolerations],
        spec.get("nodeName") or "",
        {key: value for key, value in card_types.items() if value},
    )
    # A DaemonSet's controller adds those tolerations.
    return demand.patient(fleet) if kind_of(pod.workload).per_node else demand

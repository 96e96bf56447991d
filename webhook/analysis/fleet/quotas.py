"""ResourceQuotas, reduced to their limits on extended resources."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.analysis.fleet.selectors import Requirement, read_requirement
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, sequence, text

REQUESTS = "requests."
"""The only form of key under which Kubernetes counts an extended resource."""


class Quota(NamedTuple):
    namespace: str
    name: str
    hard: Mapping[str, int]
    """Thousandths by resource name."""
    scopes: tuple[Requirement, ...]
    """It counts only the Pods that meet all of them."""


def read_quota(raw: Json) -> Quota | None:
    """None for one that limits no extended resource. Its use is left out, as that changes with every Pod."""
    metadata, spec = mapping(raw, "metadata"), mapping(raw, "spec")
    hard = {
        key.removeprefix(REQUESTS): amount
        for key, written in mapping(spec, "hard").items()
        if text(key).startswith(REQUESTS)
        and "/" in key
        and (amount := milli(written)) is not None
        and amount >= 0
    }
    scopes = [Requirement(text(name), "Exists", ()) for name in sequence(spec.get("scopes"))]
    selected = objects(mapping(spec, "scopeSelector").get("matchExpressions"))
    scopes += [read_requirement({**each, "key": each.get("scopeName")}) for each in selected]
    if not hard:
        return None
    return Quota(text(metadata.get("namespace")), text(metadata.get("name")), hard, tuple(scopes))


def by_namespace(quotas: Mapping[str, Quota]) -> Mapping[str, Sequence[Quota]]:
    grouped: dict[str, list[Quota]] = {}
    for quota in quotas.values():
        grouped.setdefault(quota.namespace, []).append(quota)
    return grouped

"""What a container was granted."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from webhook.model.gpu import names
from webhook.model.gpu.names import Resource
from webhook.model.gpu.quantity import milli
from webhook.model.gpu.vendors import Unit


class GrantSource(StrEnum):
    """How a container asked for its GPU."""

    RESOURCE = "resource"
    CLAIM = "claim"
    ANNOTATION = "annotation"


@dataclass(frozen=True, slots=True)
class Grant:
    vendor: str | None
    """None for a claim that could not be looked up."""
    source: GrantSource
    by_env: bool
    """Whether NVIDIA_VISIBLE_DEVICES may be how the devices reach the container."""
    count: int | None = None
    """Distinct devices, where the request shows it. Nodes may still time-slice a plain name."""
    resources: tuple[str, ...] = ()
    """The resource names that grant it."""
    by_claim: bool = False
    """Whether a DRA claim grants it, alone or beside those."""


def from_resources(amounts: Mapping[str, object], added: Mapping[str, Resource]) -> Grant | None:
    """The grant in a container's limits. `added` holds the names that the policy adds."""
    granting: dict[str, Resource] = {}
    devices = 0
    countable = True
    for name, amount in amounts.items():
        resource = names.granting(name, added)
        if resource is None:
            continue
        thousandths = milli(amount)
        if not thousandths or thousandths < 0:
            continue
        if resource.counted_by and milli(amounts.get(resource.counted_by)) == 0:
            continue
        granting[name] = resource
        if resource.unit != Unit.SHARE:
            devices += -(-thousandths // 1000)
            countable = countable and (resource.unit == Unit.DEVICES or thousandths == 1000)
    if not granting:
        return None
    # NVIDIA's variable must survive if any of the grants may travel in it.
    main = next((each for each in granting.values() if each.by_env), None) or next(iter(granting.values()))
    one_vendor = all(each.vendor == main.vendor for each in granting.values())
    count = (devices or 1) if countable and one_vendor else None
    return Grant(main.vendor, GrantSource.RESOURCE, main.by_env, count, tuple(granting))

"""Whether the cluster has the classes and the devices that a Pod asks of DRA."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from webhook.analysis.fit.nearest_node import Misfit
from webhook.analysis.fit.phrases import counted, listing
from webhook.analysis.fleet.collections import DEVICE_CLASSES, SLICES
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.gpu.quantity import whole
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import mapping, objects, positive, text

ObjectName = tuple[str, str, str]
"""Kind, namespace and name."""
# Further claims count as unknown. One review reads no more objects than this.
_MOST_CLAIMS = 32
_PATH = ("spec", "resourceClaims")


class Option(NamedTuple):
    """One way to meet a request."""

    device_class: str
    devices: int
    """Access for monitoring takes no device from anyone."""
    name: str = ""
    """As an allocation's results name it: `request`, or `request/subrequest`."""


def device_requests(claim: Json, kind: str = "ResourceClaim") -> Iterator[list[Option]]:
    """The options of each request of a ResourceClaim or a template, best first."""
    spec = mapping(claim, "spec") if kind == "ResourceClaim" else mapping(claim, "spec", "spec")
    for request in objects(mapping(spec, "devices").get("requests")):
        name = text(request.get("name"))
        choices = objects(request.get("firstAvailable"))
        options = [_option(each, f"{name}/{text(each.get('name'))}") for each in choices]
        # v1beta1 names the class on the request itself.
        yield options or [_option(mapping(request, "exactly") or request, name)]


def _option(raw: Json, name: str) -> Option:
    count = 0 if raw.get("adminAccess") else positive(raw.get("count")) or 1
    return Option(text(raw.get("deviceClassName")), count, name)


def claim_source(pod: Pod, name: str | None) -> ObjectName | None:
    """The kind, namespace and name of the object behind one of the Pod's `resourceClaims`."""
    for claim in (pod.spec.get("resourceClaims") or ())[:_MOST_CLAIMS]:
        if claim.get("name") == name:
            if template := claim.get("resourceClaimTemplateName"):
                return "ResourceClaimTemplate", pod.namespace, template
            return "ResourceClaim", pod.namespace, claim.get("resourceClaimName") or ""
    return None


def _requests(pod: Pod, known: Mapping[ObjectName, Json | None]) -> Iterator[list[Option]]:
    seen: set[ObjectName] = set()
    for claim in islice(pod.spec.get("resourceClaims") or (), _MOST_CLAIMS):
        source = claim_source(pod, claim.get("name"))
        if source is None or source in seen or not (found := known.get(source)):
            continue
        if source[0] == "ResourceClaim":  # named twice, it is still one claim
            seen.add(source)
        if not mapping(found, "status", "allocation"):
            yield from islice(device_requests(found, source[0]), _MOST_CLAIMS)
    for container, name, amount, _ in pod.extended_resources:
        # Containers that run in turn reuse their devices, so these are not added up.
        if name.startswith(names.DRA_PREFIX) and name in container.limits and whole(amount):
            yield [Option(name.removeprefix(names.DRA_PREFIX), whole(amount) or 0)] * 2


def _most_on_a_node(class_name: str, fleet: Fleet) -> int | None:
    """An upper bound, as selectors are not evaluated. None if there is none."""
    found, devices = fleet.dra_classes.get(class_name), fleet.dra_devices
    if not found or not found.driver or not fleet.device_classes.get(class_name) or fleet.autoscaler:
        return None
    if SLICES.kind in fleet.unreadable or found.driver in devices.uncountable:
        return None
    return devices.most_on_a_node.get((found.driver, found.device_type), 0)


def _missing_class(options: list[Option], fleet: Fleet) -> Misfit | None:
    """The scheduler gives up on a missing class, even where it is only one of several choices."""
    missing = [each.device_class for each in options if each.device_class not in ("", *fleet.dra_classes)]
    if not missing or DEVICE_CLASSES.kind in fleet.unreadable:
        return None
    cause = f"no node can run this Pod: it claims the DeviceClass {listing(missing)}, which does not exist"
    vendor = names.DEVICE_CLASSES.get(missing[0])
    plain = [name for name, maker in fleet.gpu_resources.items() if maker == vendor]
    fix = "install its DRA driver"
    if fleet.dra_classes:
        fix += f", or name one of {listing(sorted(fleet.dra_classes))}"
    elif plain:
        fix += f", or ask for {plain[0]} in place of the claim"
    return Misfit(cause, fix, path=_PATH)


def _too_many(option: Option, fleet: Fleet) -> Misfit | None:
    most = _most_on_a_node(option.device_class, fleet)
    if most is None or option.devices <= most:
        return None
    devices = counted(option.devices, "device")
    asked = f"no node can run this Pod: it claims {devices} of class {option.device_class}"
    if not most:
        return Misfit(
            f"{asked}, and no ResourceSlice holds one", "check that its DRA driver runs", path=_PATH
        )
    fix = f"claim {most} in all, or add a larger node"
    return Misfit(f"{asked}, and the most on any node is {most}", fix, path=_PATH)


def claim_misfit(pod: Pod, fleet: Fleet, known: Mapping[ObjectName, Json | None]) -> Misfit | None:
    """`known` holds the claims and templates that were read."""
    together: dict[str, int] = defaultdict(int)
    for options in _requests(pod, known):
        if missing := _missing_class(options, fleet):
            return missing
        if len(options) == 1:
            together[options[0].device_class] += options[0].devices
        elif all(misfits := [_too_many(each, fleet) for each in options]):
            return misfits[-1]
    return next(filter(None, (_too_many(Option(*each), fleet) for each in together.items())), None)

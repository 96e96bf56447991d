"""Works out which containers were granted a GPU, by resource, DRA claim or KAI's annotations."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.admission.rules.isolation.grants import (
    TENSOR_FUSION,
    kai_container,
    tensor_fusion_containers,
    trusts_kai,
)
from webhook.admission.rules.rule import Context, Facts, Need
from webhook.analysis.fit.claims import claim_source, device_requests
from webhook.model.gpu import names
from webhook.model.gpu.grant import Grant, GrantSource, from_resources
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import Container, Json, Pod
from webhook.model.policy.settings import Policy

_UNKNOWN = "unknown"


def needs(pod: Pod) -> Iterator[Need]:
    for container in pod.containers:
        for claim in container.resources.get("claims") or ():
            if source := claim_source(pod, claim.get("name")):
                yield source


def _class_vendor(name: str, context: Context) -> str | None:
    """A vendor, None for a class of other devices, or _UNKNOWN."""
    if vendor := context.policy.device_classes.get(name) or names.DEVICE_CLASSES.get(name):
        return vendor
    fleet = context.facts.fleet
    return _UNKNOWN if fleet is None else fleet.device_classes.get(name, _UNKNOWN)


def _claim_vendors(pod: Pod, use: Json, context: Context) -> Iterator[str | None]:
    source = claim_source(pod, use.get("name"))
    found = context.facts.objects.get(source) if source else None
    if source is None or found is None:  # an absent claim can still be created, with any class
        yield _UNKNOWN
        return
    used = (use.get("request") or "").partition("/")[0]
    for options in device_requests(found, source[0]):
        if used in ("", options[0].name.partition("/")[0]):
            yield from (_class_vendor(each.device_class, context) for each in options)


def _from_claims(pod: Pod, container: Container, context: Context) -> Grant | None:
    vendors = [
        vendor
        for use in container.resources["claims"] or ()
        for vendor in _claim_vendors(pod, use, context)
        if vendor
    ]
    container.has_unread_claim = _UNKNOWN in vendors
    if known := [vendor for vendor in vendors if vendor != _UNKNOWN]:
        return Grant(known[0], GrantSource.CLAIM, by_env=False, by_claim=True)
    # In strict, an unknown never opens a route: it is held to a GPU container's limits.
    return Grant(None, GrantSource.CLAIM, by_env=False) if vendors and context.strict else None


def _from_class_resources(container: Container, context: Context) -> Grant | None:
    """Resource names that a DeviceClass of this cluster serves."""
    fleet = context.facts.fleet
    for name, amount in container.limits.items():
        if "/" not in name or not milli(amount):
            continue
        if name.startswith(names.DRA_PREFIX):
            vendor = _class_vendor(name.removeprefix(names.DRA_PREFIX), context)
        else:
            vendor = fleet.dra_vendors.get(name) if fleet and fleet.has_dra_resources else None
        if vendor and (vendor != _UNKNOWN or context.strict):
            return Grant(None if vendor == _UNKNOWN else vendor, GrantSource.RESOURCE, False, None, (name,))
    return None


def _from_resources(container: Container, policy: Policy) -> Grant | None:
    """Asked before the review's reads and again after them, which change nothing here."""
    if container.derived.get(Policy) is not policy:
        limits, requests = container.limits, container.requests
        amounts = limits if limits == requests else {**requests, **limits}
        grant = from_resources(amounts, policy.resources)
        container.derived |= {Policy: policy, Grant: grant}
    return container.derived.get(Grant)


def _grant(pod: Pod, container: Container, context: Context) -> Grant | None:
    grant = _from_resources(container, context.policy) or _from_class_resources(container, context)
    if "claims" in container.resources and (claimed := _from_claims(pod, container, context)):
        return replace(grant, count=None, by_claim=claimed.by_claim) if grant else claimed
    return grant


def assign(pod: Pod, context: Context) -> None:
    kai = kai_container(pod) if pod.annotations and trusts_kai(pod, context) else None
    pod.gpu_containers = []
    for container in tensor_fusion_containers(pod):
        container.lender = TENSOR_FUSION
    for container in pod.containers:
        grant = _grant(pod, container, context) if container.resources else None
        if container is kai and not (grant and grant.by_env):
            grant = Grant(names.NVIDIA, GrantSource.ANNOTATION, by_env=True)
        container.grant = grant
        if grant:
            pod.gpu_containers.append(container)


def assign_unread(pod: Pod, policy: Policy) -> Pod:
    """As in strict, every claim counts as a GPU until it has been read."""
    assign(pod, Context(policy, Facts(), strict="resourceClaims" in pod.spec))
    return pod

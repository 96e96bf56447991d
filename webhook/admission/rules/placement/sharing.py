"""Requests for several replicas of a shared GPU."""

from collections.abc import Iterator, Sequence

from webhook.admission.rules.apps.gpu_count import to_take_fewer
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.fit import gates
from webhook.analysis.fit.sharing import possible_devices
from webhook.analysis.fleet.hardware import (
    GKE_MPS,
    GKE_SHARING,
    GKE_SHARING_LABEL,
    GKE_TIME_SHARING,
    MPS,
    TIME_SLICING,
    Devices,
)
from webhook.model.gpu import names
from webhook.model.gpu.quantity import whole
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Pod


def _fails(devices: Devices) -> bool:
    """NVIDIA's plugin does so by default under MPS. GKE's MPS allows it on a node with one card."""
    return devices.sharing in (MPS, GKE_TIME_SHARING) or (
        devices.sharing == GKE_MPS and (devices.physical or 0) > 1
    )


def _devices(pod: Pod, resource: str, context: Context) -> Sequence[Devices]:
    """Without a suitable node, the Pod itself may show how its GPUs are shared."""
    if found := possible_devices(pod, resource, context.facts.fleet):
        return found
    if selected := GKE_SHARING.get(pod.node_selector.get(GKE_SHARING_LABEL, "")):
        return [Devices(sharing=selected)]
    return (
        [Devices(sharing=TIME_SLICING)] if resource.endswith(names.SHARED) and not context.facts.fleet else []
    )


def _cause(asked: int, resource: str, devices: Sequence[Devices]) -> str:
    if not devices or not all(_fails(each) or each.sharing == TIME_SLICING for each in devices):
        return ""
    request = f"it asks for {resource}: {asked}"
    if all(map(_fails, devices)):
        how = "GKE's time-sharing" if devices[0].sharing == GKE_TIME_SHARING else "MPS"
        return f"the node will fail it after scheduling: {request}, and {how} allows only 1"
    if all((each.physical or asked) < asked and each.sharing == TIME_SLICING for each in devices):
        return ""  # gpu-fit says that there are fewer cards than that
    return f"it may get a single card: {request}, and under time-slicing those are turns, not cards"


@rule(
    "gpu-sharing",
    "Warns of a request for more than one replica of a shared GPU",
    gpu_only=True,
    advisory=True,
)
def gpu_sharing(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        for resource in container.grant.resources if container.grant else ():
            asked = whole(container.limits.get(resource)) or 0
            cause = _cause(asked, resource, _devices(pod, resource, context)) if asked > 1 else ""
            if cause and not gates.hides_fit(pod):
                path = (*container.path, "resources", "limits", resource)
                one = ", and ".join(filter(None, ("ask for 1", to_take_fewer(pod, container, 1))))
                fix = f"{one}, or use nodes whose GPUs are not shared"
                yield Finding(Severity.WARN, container, path, cause, fix)

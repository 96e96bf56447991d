"""What a namespace's allowance leaves of the nodes that a Pod fits."""

from dataclasses import replace

from webhook.analysis.fit import autoscaling, needs
from webhook.analysis.fit.demand import Demand
from webhook.analysis.fleet.allowed import Allowed, GpuSource, allowed_for
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.gpu.grant import GrantSource
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import Pod

_PLAIN_NAMES = {names.AMD: "amd.com/gpu", "intel": "gpu.intel.com/i915"}


def sources_of(pod: Pod, fleet: Fleet | None) -> list[GpuSource]:
    """A resource that only reads like a GPU's counts too, or renaming one would be a way round."""
    found = []
    for grant in filter(None, (container.grant for container in pod.gpu_containers)):
        by_dra = [
            name
            for name in grant.resources
            if fleet and fleet.served_by_dra(name) and not fleet.nodes.offering(name)
        ]
        if grant.vendor and (by_dra or grant.by_claim):
            found.append(GpuSource(_PLAIN_NAMES.get(grant.vendor, names.GPU), grant.vendor))
        plain = [names.GPU] if grant.source is GrantSource.ANNOTATION else grant.resources
        found += [GpuSource(name) for name in plain if name not in by_dra]
    unknown = fleet.unknown_gpu_resources if fleet else ()
    found += [
        GpuSource(name) for _, name, amount, _ in pod.extended_resources if name in unknown and milli(amount)
    ]
    return list(dict.fromkeys(found))


def fits_only_others(demand: Demand, allowed: Allowed, fleet: Fleet) -> bool:
    """A cordon or a sick card may pass, and an autoscaler may add a node, so none of those makes it true."""
    if autoscaling.may_grow(demand, fleet) or any(route.by_karpenter for route in allowed.routes):
        return False
    patient = replace(demand.patient(fleet), allowed=None)
    fitting = needs.fitting(patient, fleet.healed, as_scheduler=True)
    return bool(fitting) and not fitting & allowed.nodes


def within_allowance(demand: Demand, pod: Pod, fleet: Fleet) -> Demand:
    """Unchanged for a Pod that `gpu-allowance` denies, so that it is told once."""
    if (models := fleet.policy.models_for(pod.namespace)) is None:
        return demand
    nodes = fleet.nodes.everything
    for source in sources_of(pod, fleet):
        allowed = allowed_for(source, models, fleet)
        if not allowed.nodes or fits_only_others(demand, allowed, fleet):
            return demand
        nodes &= allowed.nodes
    return replace(demand, allowed=nodes)

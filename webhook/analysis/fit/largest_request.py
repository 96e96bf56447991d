"""How many GPUs a container could be told to ask for, so that the advice does not lead to a new warning."""

from webhook.analysis.fit import admission, autoscaling, needs
from webhook.analysis.fit.demand import with_limits
from webhook.analysis.fit.resize import largest_accepted
from webhook.analysis.fit.sharing import possible_devices
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.model import Container, Pod
from webhook.model.text import work

# Each try reads the whole Pod again, which bounds the work.
_MOST_CONTAINERS = 8
_STEPS_OF_A_TRY = 300


def _may_run(pod: Pod, fleet: Fleet) -> bool:
    demand = admission.demand_of(pod, fleet)
    return demand is None or bool(
        needs.fitting(demand, fleet.healed)
        or autoscaling.serving_pools(demand, fleet)
        or autoscaling.may_grow(demand, fleet)
    )


def most_that_runs(pod: Pod, container: Container, resource: str, wanted: int, fleet: Fleet | None) -> int:
    """The most, up to `wanted`, that a node gives as separate cards. `wanted` where that is not known."""
    if wanted == 1 or fleet is None or len(pod.containers) > _MOST_CONTAINERS:
        return wanted

    def runs(gpus: int) -> bool:
        work.count(_STEPS_OF_A_TRY)
        changed = with_limits(pod, {container: {resource: gpus}}, fleet.policy)
        devices = possible_devices(changed, resource, fleet) if gpus > 1 else []
        are_parts = bool(devices) and all(each.are_parts_of_cards(resource) for each in devices)
        return admission.remembered(_may_run, changed, fleet) and not are_parts

    # Where not even one runs, the count is not what is wrong.
    return wanted if runs(wanted) else largest_accepted(runs, wanted) or wanted

"""What stands behind a GPU resource on the nodes that suit a Pod."""

from webhook.analysis.fit.admission import suitable_nodes
from webhook.analysis.fleet.hardware import Devices
from webhook.analysis.fleet.node_index import DEVICES
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.pod.model import Pod


def possible_devices(pod: Pod, resource: str, fleet: Fleet | None) -> list[Devices]:
    """Each kind of NVIDIA hardware that the Pod may get for the resource. Empty if it fits no node."""
    return fleet.nodes.values(DEVICES, resource, suitable_nodes(pod, fleet)) if fleet else []


def means_mig_slices(pod: Pod, fleet: Fleet | None) -> bool:
    """Whether nvidia.com/gpu is a MIG slice on every node that suits the Pod."""
    devices = possible_devices(pod, names.GPU, fleet)
    return bool(devices) and all(each.slices for each in devices)

"""Turns the kubelet's device ids, DRA's device names and the sharing schedulers' marks into GPUs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from webhook.agent.node.activity import GpuDevice
from webhook.agent.node.pod_resources import Allocation, Allocations, ClaimedDevice
from webhook.agent.pods import LocalPod, is_nvidia_resource
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, text
from webhook.model.policy.settings import Policy

DRA_DRIVER = "gpu.nvidia.com"
# One turn on a shared device: NVIDIA's plugin appends ::2, and GKE's /vgpu2.
_REPLICA = re.compile(r"(::|/vgpu)\d+$")
_DEVICE_ID = re.compile(r"(GPU|MIG)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|nvidia\d+(/gi\d+)?")


@dataclass(slots=True)
class PodGrant:
    devices: set[GpuDevice] = field(default_factory=set)
    """A card here stands for its MIG devices too: HAMi and DRA can cut one after they have granted it."""
    exclusive: set[GpuDevice] = field(default_factory=set)
    """Those that no scheduler shares out."""
    has_lost_device: bool = False
    """It also holds a device that the driver does not show."""
    doubt: str = ""
    """Why it may hold more than is listed here. Such a Pod is never called a trespasser."""

    def covers(self, device: GpuDevice) -> bool:
        return any(held.uuid in (device.uuid, device.card) for held in self.devices)


def uuids_in_slice(raw: Json) -> dict[ClaimedDevice, str]:
    """The UUID behind each device of a ResourceSlice. A MIG device that is cut on demand has its card's."""
    spec = mapping(raw, "spec")
    uuids = {}
    for device in objects(spec.get("devices")):
        attributes = mapping(device, "attributes") or mapping(device, "basic", "attributes")  # v1beta1
        uuid = mapping(attributes, "uuid") or mapping(attributes, "parentUUID")
        key = ClaimedDevice(text(spec.get("driver")), text(mapping(spec, "pool").get("name")), device["name"])
        uuids[key] = text(uuid.get("string"))
    return uuids


class GrantReader:
    def __init__(
        self, devices: Sequence[GpuDevice], slices: Iterable[Mapping[ClaimedDevice, str]], policy: Policy
    ) -> None:
        self._by_id = {name: each for each in devices for name in (each.uuid, each.minor_name) if name}
        self._claimable = {device: uuid for each in slices for device, uuid in each.items()}
        self._policy = policy

    def read(self, pods: Sequence[LocalPod], allocations: Allocations) -> dict[str, PodGrant]:
        """By uid. A Pod that is ending, or that the kubelet has yet to list, has no entry."""
        listed = [pod for pod in pods if not pod.ending and (pod.namespace, pod.name) in allocations]
        grants = {pod.uid: self._grant(pod, allocations[pod.namespace, pod.name]) for pod in listed}
        # KAI parks a shared card's grant in a Pod that runs nothing. Its group's members are the holders.
        reservations = [pod for pod in listed if pod.is_kai_reservation and grants[pod.uid].devices]
        reserved = {group: grants[pod.uid].devices for pod in reservations for group in pod.kai_groups}
        for pod in reservations:
            grants[pod.uid] = PodGrant()
        if self._policy.trust_kai is not False:
            for pod in listed:
                for group in () if pod in reservations else pod.kai_groups:
                    grants[pod.uid].devices |= reserved.get(group, set())
        return grants

    def _grant(self, pod: LocalPod, allocation: Allocation) -> PodGrant:
        grant = PodGrant()
        unplaced = [
            device_id
            for resource, device_id in allocation.device_ids
            # An id that names one of the node's GPUs is a grant, whatever its resource is called.
            if not self._add_known(grant, device_id) and is_nvidia_resource(resource, self._policy)
        ]
        if unplaced and pod.hami_cards:
            unplaced = [card for card in pod.hami_cards if not self._add_known(grant, card, shared=True)]
        for claimed in allocation.claimed:
            uuid = self._claimable.get(claimed) or claimed.name
            # Kubelets before 1.31 name no driver.
            if claimed.driver in (DRA_DRIVER, "") and not self._add_known(grant, uuid, shared=True):
                unplaced.append(uuid)
        for device_id in unplaced:
            if _DEVICE_ID.fullmatch(_REPLICA.sub("", device_id)):
                grant.has_lost_device = True
            else:
                grant.doubt = f"nothing says which GPU its device {device_id!r} is"
        if pod.in_gpu_init_step:
            grant.doubt = "the kubelet lists no devices for an init container"
        elif pod.expects_devices - allocation.served:
            grant.doubt = "the kubelet does not list its devices; those of a claim need Kubernetes 1.34"
        return grant

    def _add_known(self, grant: PodGrant, device_id: str, *, shared: bool = False) -> bool:
        whole_id = _REPLICA.sub("", device_id)
        if device := self._by_id.get(whole_id):
            grant.devices.add(device)
            if not shared and whole_id == device_id:
                grant.exclusive.add(device)
        return device is not None

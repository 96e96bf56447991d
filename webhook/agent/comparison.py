"""Compares one reading of the grants with one of the processes."""

from collections.abc import Iterator, Mapping, Sequence

from webhook.agent.grants import PodGrant
from webhook.agent.node.activity import Activity, GpuDevice
from webhook.agent.node.processes import Origin, ProcessOwner
from webhook.agent.observations import Blindness, DataSource, GrantUse, Observation, Outsider, Trespass
from webhook.agent.pods import LocalPod
from webhook.agent.routes import is_exempt
from webhook.analysis.inventory.agent_report import UseState
from webhook.model.policy.settings import Policy


class Comparison:
    """Knows nothing of time: a grant without a process is NOT_YET_USED, which `History` refines."""

    def __init__(
        self,
        activity: Activity,
        owners: Mapping[int, ProcessOwner],
        pods: Sequence[LocalPod],
        grants: Mapping[str, PodGrant],
        policy: Policy,
    ) -> None:
        self._activity = activity
        self._owners = owners
        self._grants = grants
        self._policy = policy
        # Anyone can write the annotation that holds a static Pod's hash, so a real uid wins.
        self._pods = {pod.static_hash: pod for pod in pods if pod.static_hash} | {
            pod.uid: pod for pod in pods
        }

    def observations(self) -> Iterator[Observation]:
        unplaced = list(self._activity.unlisted)
        if strange := [pid for pid, owner in self._owners.items() if owner.origin is Origin.UNKNOWN_CGROUP]:
            unplaced.append(f"/proc/{min(strange)}/cgroup has an unknown form; please report it")
        if unplaced:
            yield Blindness(DataSource.PROCESSES, "; ".join(unplaced))
        for device, pids in self._activity.processes.items():
            yield from self._intruders(device, sorted(pids))
        for uid, grant in self._grants.items():
            if grant.doubt or grant.has_lost_device:
                doubt = grant.doubt or "the driver does not show one of its GPUs"
                yield GrantUse(uid, None, UseState.UNKNOWN, doubt=doubt)
            for device in grant.devices:
                yield GrantUse(uid, device, self._use(uid, device))

    def _intruders(self, device: GpuDevice, pids: Sequence[int]) -> Iterator[Trespass | Outsider]:
        holders = tuple(self._pods[uid] for uid, grant in self._grants.items() if device in grant.devices)
        # Any process can take the MPS server's name, but a card that one Pod holds alone has no such server.
        may_serve_mps = not any(device in self._grants[pod.uid].exclusive for pod in holders)
        for pid in pids:
            owner = self._owners[pid]
            if owner.is_mps_server and may_serve_mps:
                continue
            if owner.origin is Origin.HOST and any(each.covers(device) for each in self._grants.values()):
                yield Outsider(device, pid)
            pod = self._pods.get(owner.pod_uid)
            grant = self._grants.get(pod.uid) if pod else None
            if pod and grant and not grant.doubt and not grant.covers(device):
                container = pod.container_names.get(owner.container_id) if owner.container_id else None
                if not is_exempt(pod, container, self._policy):
                    yield Trespass(pod.uid, device, pod, container, holders)

    def _use(self, uid: str, held: GpuDevice) -> UseState:
        if held not in self._activity.processes:
            return UseState.UNKNOWN
        present = [
            self._owners[pid]
            for device, pids in self._activity.processes.items()
            if held.uuid in (device.uuid, device.card)
            for pid in pids
        ]
        pods = [self._pods.get(owner.pod_uid) for owner in present]
        if any(pod and pod.uid == uid for pod in pods):
            return UseState.IN_USE
        # One of these may be the Pod's after all, or work on its behalf.
        if any(each.is_mps_server or each.origin in (Origin.UNKNOWN_CGROUP, Origin.GONE) for each in present):
            return UseState.UNKNOWN
        return UseState.NOT_YET_USED

"""One reading of the driver, /proc and the kubelet. A source that fails becomes an observation."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from webhook.agent.comparison import Comparison
from webhook.agent.grants import GrantReader
from webhook.agent.node.activity import Activity, read_activity
from webhook.agent.node.nvml import NoDriverError
from webhook.agent.node.pod_resources import ClaimedDevice, KubeletError, list_allocations
from webhook.agent.node.processes import ProcessTable
from webhook.agent.observations import Blindness, DataSource, Observation
from webhook.agent.pods import LocalPod
from webhook.model.policy.settings import Policy

_NO_HOST_PID = "it runs in a PID namespace of its own, where every GPU looks idle; set hostPID: true"
_NO_GPU = "it shows no GPU; give the agent NVIDIA's runtime and NVIDIA_VISIBLE_DEVICES=all"


@dataclass(slots=True)
class Reading:
    observations: list[Observation] = field(default_factory=list)
    activity: Activity | None = None
    driver_failure: NoDriverError | None = None
    compared: bool = False
    """Whether grants and processes could be put side by side at all."""


class NodeReader:
    def __init__(
        self, kubelet_roots: Sequence[Path], proc: Path, policy: Policy, driver_timeout: float = 30
    ) -> None:
        self._kubelet_roots = kubelet_roots
        self._processes = ProcessTable(proc)
        self._policy = policy
        self._driver_timeout = driver_timeout
        self._driver_call: asyncio.Task[Activity] | None = None

    async def read(
        self, pods: Sequence[LocalPod] | None, slices: Iterable[Mapping[ClaimedDevice, str]]
    ) -> Reading:
        """`pods` is None while they are unknown. The caller says why."""
        reading = Reading()
        try:
            reading.activity = await self._read_driver()
        except NoDriverError as error:
            reading.driver_failure = error
            reading.observations.append(Blindness(DataSource.DRIVER, str(error)))
        activity = reading.activity
        if activity and (activity.detected.failures or not activity.devices):
            cause = "; ".join(activity.detected.failures) or _NO_GPU
            reading.observations.append(Blindness(DataSource.DRIVER, cause))
        listed = activity.processes.values() if activity else ()
        owners = self._processes.owners({pid for pids in listed for pid in pids})
        if not (sees_host := self._processes.sees_host()):
            reading.observations.append(Blindness(DataSource.PROCESSES, _NO_HOST_PID))
        # Grants are read last: a Pod is granted its GPU before its first process starts.
        try:
            allocations = await list_allocations(self._kubelet_roots)
        except KubeletError as error:
            reading.observations.append(Blindness(DataSource.KUBELET, str(error)))
            return reading
        if activity and sees_host and pods is not None:
            grants = GrantReader(activity.devices, slices, self._policy).read(pods, allocations)
            reading.observations += Comparison(activity, owners, pods, grants, self._policy).observations()
            reading.compared = True
        return reading

    async def _read_driver(self) -> Activity:
        # A failing GPU can block NVML for good. Such a call cannot be cancelled, so no second one is made.
        if self._driver_call is None or self._driver_call.done():
            self._driver_call = asyncio.create_task(asyncio.to_thread(read_activity))
        await asyncio.wait([self._driver_call], timeout=self._driver_timeout)
        if not self._driver_call.done():
            raise NoDriverError("a call to the NVIDIA driver hangs; look for Xid errors in `dmesg`")
        return self._driver_call.result()

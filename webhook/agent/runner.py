"""The agent's loop: read the node, and write to the API server what has changed."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from webhook.agent.events import Announcer
from webhook.agent.grants import DRA_DRIVER, uuids_in_slice
from webhook.agent.history import History, node_report
from webhook.agent.metrics import AgentMetrics
from webhook.agent.node.publish import annotate, annotation_of
from webhook.agent.node.restart import RestartNeededError, RestartRule
from webhook.agent.observations import Blindness, DataSource, GrantUse, Observation
from webhook.agent.pods import LocalPod, read_local_pod
from webhook.agent.reading import NodeReader, Reading
from webhook.analysis.fleet.collections import SLICES
from webhook.analysis.fleet.hardware import PROBE
from webhook.analysis.inventory.agent_report import USAGE
from webhook.kube.client import ApiError, Client
from webhook.kube.watch import Watch
from webhook.model.policy.settings import Policy

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class AgentSettings:
    node: str
    pod_uid: str
    interval: float
    idle_after: float
    policy: Policy
    republish_after: float = 60
    """A Node that registers again has no annotations, so unchanged ones are sent again this often."""


class Agent:
    def __init__(self, client: Client, reader: NodeReader, settings: AgentSettings) -> None:
        self.metrics = AgentMetrics(settings.node)
        self._client = client
        self._reader = reader
        self._settings = settings
        self._history = History(settings.idle_after)
        self._announcer = Announcer(client, settings.node, settings.policy)
        self._heard = asyncio.Event()
        self._published: dict[str, str | None] = {}
        self._republish_at = 0.0
        self._restart = RestartRule()
        self._logged: set[str] = set()
        self._readings = 0
        here = f"spec.nodeName={settings.node}"
        read_pod = partial(read_local_pod, policy=settings.policy)
        self._pods = Watch(client, ["/api/v1/pods"], read_pod, self._heard.set, {"fieldSelector": here})
        own_slices = {"fieldSelector": f"{here},spec.driver={DRA_DRIVER}"}
        self._slices = Watch(client, SLICES.paths(), uuids_in_slice, lambda: None, own_slices)

    async def run(self) -> None:
        """Until it is cancelled. It then withdraws its report, which would only grow stale.

        If it ends to be restarted, the report stays: it says that the agent is blind, which holds meanwhile.
        """
        restart: Exception | None = None
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pods.run())
                tasks.create_task(self._slices.run())
                await self._heard.wait()
                while True:
                    due = time.monotonic() + self._settings.interval
                    await self._step()
                    await asyncio.sleep(max(due - time.monotonic(), self._settings.interval / 2))
        except* RestartNeededError as raised:
            restart = raised.exceptions[0]
        finally:
            if not restart:
                with suppress(ApiError):
                    await self._annotate({USAGE: None})
        if restart:
            raise restart

    async def _step(self) -> None:
        pods = None if self._pods.error else list(self._pods.items.values())
        reading = await self._reader.read(pods, list(self._slices.items.values()))
        if pods is None:
            reading.observations.append(Blindness(DataSource.API_SERVER, str(self._pods.error)))
        now = time.time()
        observations = self._history.add(reading.observations, now)
        self._readings += 1
        self._restart.check(reading.driver_failure, time.monotonic())
        if self._readings == 1:  # nothing is confirmed yet, and an empty report would mean that all is well
            return
        self.metrics.update(observations, reading.activity if reading.compared else None, now)
        troubles = await self._announcer.announce(observations, now)
        detected = reading.activity.detected if reading.activity else None
        wanted = {
            PROBE: annotation_of(detected) if detected else None,
            USAGE: node_report(observations, self._settings.pod_uid).annotation(),
        }
        try:
            if wanted != self._published or time.monotonic() >= self._republish_at:
                self._published = {}  # a call that fails may still have been carried out
                await self._annotate(wanted)
                self._published = wanted
                self._republish_at = time.monotonic() + self._settings.republish_after
        except ApiError as error:
            troubles.append(f"cannot annotate the Node, and will try again: {error}")
        self._log_news([*troubles, *self._gaps(observations, reading, pods or ())])

    async def _annotate(self, annotations: dict[str, str | None]) -> None:
        await annotate(self._client, self._settings.node, annotations, timeout=10)

    def _gaps(self, observations: list[Observation], reading: Reading, pods: Sequence[LocalPod]) -> list[str]:
        names = {pod.uid: f"{pod.namespace}/{pod.name}" for pod in pods}
        gaps = list(reading.activity.detected.gaps) if reading.activity else []
        if self._slices.error:
            gaps.append(f"cannot read ResourceSlices: {self._slices.error}")
        for each in observations:
            if isinstance(each, Blindness):
                gaps.append(f"cannot read the {each.source}: {each.cause}")
            elif isinstance(each, GrantUse) and each.doubt and each.uid in names:
                gaps.append(f"the state of {names[each.uid]} is unknown: {each.doubt}")
        return gaps

    def _log_news(self, troubles: list[str]) -> None:
        for line in dict.fromkeys(troubles):
            if line not in self._logged:
                log.warning("%s", line)
        if not troubles and (self._logged or self._readings == 2):
            log.info("the driver, the processes and the grants can all be read")
        self._logged = set(troubles)

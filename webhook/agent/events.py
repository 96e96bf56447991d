"""The agent's Events. One on a Pod says nothing of any other Pod."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from webhook.agent.history import timestamp
from webhook.agent.observations import Blindness, Observation, Outsider, Trespass
from webhook.agent.pods import LocalPod
from webhook.agent.routes import likely_route
from webhook.kube.client import ApiError, Client
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy

log = logging.getLogger(__name__)

COMPONENT = "gpu-warden-agent"
# A state that comes and goes is told no more often than this.
_REPEAT_SECONDS = 600
_LONGEST_MESSAGE = 1024


@dataclass(frozen=True, slots=True)
class _Notice:
    pod: LocalPod | None
    """None for the Node."""
    reason: str
    topic: str
    message: Callable[[], str]
    """Called once, as it may run the rules."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.pod.uid if self.pod else "", self.reason, self.topic


class Announcer:
    def __init__(self, client: Client, node: str, policy: Policy) -> None:
        self._client = client
        self._node = node
        self._policy = policy
        self._told: dict[tuple[str, str, str], float] = {}

    async def announce(self, observations: Iterable[Observation], now: float) -> list[str]:
        """Writes the Events that are new. Returns the failures; the next call tries those again."""
        current = {notice.key: notice for each in observations for notice in self._notices(each)}
        self._told = {
            key: when for key, when in self._told.items() if key in current or now - when < _REPEAT_SECONDS
        }
        failures = []
        for notice in [each for key, each in current.items() if key not in self._told]:
            try:
                await self._write(notice, now)
            except ApiError as error:
                failures.append(f"cannot write an Event, and will try again: {error}")
                if not error.status:
                    break
            else:
                self._told[notice.key] = now
        return failures

    def _notices(self, observation: Observation) -> Iterator[_Notice]:
        match observation:
            case Trespass(device=device):
                yield _Notice(observation.pod, "GPUTrespass", device.uuid, partial(self._to_pod, observation))
                message = (
                    f"Another Pod has a process on this Pod's {device.name} ({device.uuid}) without a grant, "
                    "and can take its memory and time. An administrator can find it with `gpu-warden top -A`."
                )
                for holder in observation.holders:
                    yield _Notice(holder, "GPUTrespassedOn", device.uuid, partial(str, message))
            case Outsider(device=device, pid=pid):
                message = (
                    f"Process {pid} belongs to no Pod, but runs on {device.name} ({device.uuid}), "
                    "which a Pod was granted. End it, or keep that GPU out of the device plugin's list."
                )
                yield _Notice(None, "GPUUsedOutsidePods", device.uuid, partial(str, message))
            case Blindness(source=source, cause=cause):
                message = f"The agent cannot read the {source}, and may miss what runs on a GPU: {cause}"
                yield _Notice(None, "GPUAgentBlind", source, partial(str, message))

    def _to_pod(self, trespass: Trespass) -> str:
        subject = f'Container "{trespass.container}"' if trespass.container else "This Pod"
        owner = "was granted to another Pod" if trespass.holders else "this Pod was not granted"
        route = likely_route(trespass.pod, trespass.container, self._policy)
        device = trespass.device
        return f"{subject} has a process on {device.name} ({device.uuid}), which {owner}. {route}"

    async def _write(self, notice: _Notice, now: float) -> None:
        # Like the kubelet, give a Node's name as its uid: `kubectl describe node` looks for that.
        subject: Json = {"kind": "Node", "name": self._node, "uid": self._node}
        if pod := notice.pod:
            subject = {"kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        message = notice.message()[:_LONGEST_MESSAGE]
        event = {
            "metadata": {"generateName": f"{COMPONENT}-"},
            "involvedObject": {"apiVersion": "v1", **subject},
            "type": "Warning",
            "reason": notice.reason,
            "message": message,
            "source": {"component": COMPONENT, "host": self._node},
            "firstTimestamp": timestamp(now),
            "lastTimestamp": timestamp(now),
            "count": 1,
        }
        namespace = subject.get("namespace", "default")
        await self._client.request("POST", f"/api/v1/namespaces/{namespace}/events", event, timeout=10)
        log.warning("%s on %s: %s", notice.reason, f"{namespace}/{pod.name}" if pod else "the Node", message)

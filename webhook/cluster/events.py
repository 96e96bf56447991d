"""Findings as Events, since the Python client hides warnings and a controller's Pods have no reader."""

import asyncio
import logging
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from webhook.cluster.client import ApiError, Client
from webhook.engine.request import CREATE, Request
from webhook.engine.verdict import Verdict
from webhook.pod.annotations import CHANGES
from webhook.pod.finding import Severity
from webhook.pod.model import Json, controller_or_pod

log = logging.getLogger(__name__)

_TYPE_AND_REASON = {
    Severity.FIX: ("Normal", "GPUPodChanged"),
    Severity.WARN: ("Warning", "GPUWarning"),
    Severity.DENY: ("Warning", "GPUPodDenied"),
}
_PER_SECOND = 10
# Namespaces take turns, so that one tenant's burst neither delays nor drops another's Events.
_QUEUED_PER_NAMESPACE = 100
_MOST_NAMESPACES = 100
_MOST_PER_POD = 10
_REPEAT_SECONDS = 600
_MOST_REMEMBERED = 4096
_LONGEST_MESSAGE = 1024


def _subject(request: Request) -> Json | None:
    """The Pod's controller, so that a thousand replicas make one Event, or else the Pod."""
    metadata = request.object.get("metadata") or {}
    owner = controller_or_pod(metadata)
    subject = {key: owner.get(key) for key in ("apiVersion", "kind", "name", "uid")}
    return subject if all(isinstance(value, str) and value for value in subject.values()) else None


def _lines(request: Request, verdict: Verdict) -> Iterator[tuple[Severity, str]]:
    if verdict.allowed and request.operation == CREATE:
        changes = ((request.object.get("metadata") or {}).get("annotations") or {}).get(CHANGES) or ""
        yield from ((Severity.FIX, line) for line in changes.splitlines())
    for finding in verdict.findings:
        if not finding.silent and (verdict.allowed or finding.severity == Severity.DENY):
            yield finding.severity, finding.message


class Recorder:
    def __init__(self, client: Client, clock: Callable[[], float] = time.monotonic) -> None:
        self._client = client
        self._clock = clock
        self._queues: OrderedDict[str, deque[tuple[Json, Severity, str]]] = OrderedDict()
        self._told: OrderedDict[int, float] = OrderedDict()
        self._waiting = asyncio.Event()
        self.outcomes: Counter[str] = Counter()
        """Events by result: written, dropped or failed."""

    def record(self, request: Request, verdict: Verdict, validating: bool) -> None:
        # A new Pod has no uid, and perhaps no name, until /validate. `kubectl describe` looks for both.
        if (
            request.dry_run
            or not request.is_pod
            or (verdict.allowed and validating != (request.operation == CREATE))
        ):
            return
        try:
            lines = list(_lines(request, verdict))[:_MOST_PER_POD]
            subject = _subject(request) if lines else None
        except (AttributeError, TypeError):  # malformed metadata, which the verdict reports
            return
        if subject is not None:
            for severity, message in lines:
                self._enqueue(request.namespace, subject, severity, message[:_LONGEST_MESSAGE])

    def _enqueue(self, namespace: str, subject: Json, severity: Severity, message: str) -> None:
        key, now = hash((subject["uid"], message)), self._clock()
        if key in self._told and now - self._told[key] < _REPEAT_SECONDS:
            return
        queue = self._queues.get(namespace)
        if queue is None and len(self._queues) < _MOST_NAMESPACES:
            queue = self._queues[namespace] = deque()
        if queue is None or len(queue) >= _QUEUED_PER_NAMESPACE:
            self.outcomes["dropped"] += 1
            return
        queue.append((subject, severity, message))
        self._told[key] = now
        if len(self._told) > _MOST_REMEMBERED:
            self._told.popitem(last=False)
        self._waiting.set()

    async def run(self) -> None:
        while await self._waiting.wait():
            namespace, queue = self._queues.popitem(last=False)
            event = queue.popleft()
            if queue:
                self._queues[namespace] = queue
            elif not self._queues:
                self._waiting.clear()
            await self._write(namespace, *event)
            await asyncio.sleep(1 / _PER_SECOND)

    async def _write(self, namespace: str, subject: Json, severity: Severity, message: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        event_type, reason = _TYPE_AND_REASON[severity]
        event = {
            "metadata": {"generateName": "gpu-warden-"},
            "involvedObject": {**subject, "namespace": namespace},
            "type": event_type,
            "reason": reason,
            "message": message,
            "source": {"component": "gpu-warden"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._client.request("POST", f"/api/v1/namespaces/{namespace}/events", event, timeout=5)
        except ApiError as error:
            if not self.outcomes["failed"]:
                log.warning("cannot write Events: %s", error)
            self.outcomes["failed"] += 1
        else:
            self.outcomes["written"] += 1

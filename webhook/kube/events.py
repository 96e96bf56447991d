"""Findings as Events, since the Python client hides warnings and a controller's Pods have no reader."""

import asyncio
import logging
import socket
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from itertools import islice
from urllib.parse import quote

from webhook.admission.engine import records
from webhook.admission.engine.request import CREATE, Request
from webhook.admission.engine.verdict import Verdict
from webhook.kube.client import MERGE_PATCH, ApiError, Client
from webhook.model.pod.finding import Severity
from webhook.model.pod.model import Json, controller_or_pod

log = logging.getLogger(__name__)


class Urgency(IntEnum):
    """The first is written first and dropped last."""

    UNCHECKED = 0  # the Pod runs, and may be wrong
    WARNING = 1
    DENIAL = 2  # its client or controller has heard of it too
    REPAIR = 3
    REPEAT = 4  # only the count of an Event that is written


_TYPE_AND_REASON = {
    Urgency.UNCHECKED: ("Warning", "GPUWarning"),
    Urgency.WARNING: ("Warning", "GPUWarning"),
    Urgency.DENIAL: ("Warning", "GPUPodDenied"),
    Urgency.REPAIR: ("Normal", "GPUPodChanged"),
}
_PER_SECOND = 50
MOST_QUEUED = 4096
_MOST_REMEMBERED = 2048
_MOST_PER_POD = 10
_SERIES_GAP = timedelta(minutes=10)  # a repeat after so long starts a new Event
_RECOUNT_SECONDS = 5
_RETRY_SECONDS = 1
_MESSAGE_BYTES = 1024
_LONGEST_NAME = 253


@dataclass(slots=True)
class Series:
    """One Event and its repeats."""

    namespace: str
    subject: Json
    urgency: Urgency
    message: str
    first: datetime
    last: datetime
    count: int = 0
    name: str = ""
    """Empty until the Event is written."""
    is_due: bool = False
    """A write is on its way."""


class Backlog:
    """Namespaces take turns. When it is full, the one with the most loses its least urgent Event."""

    def __init__(self) -> None:
        self._queues: OrderedDict[str, list[deque[Series]]] = OrderedDict()
        self._lengths: Counter[str] = Counter()
        self.length = 0

    def add(self, series: Series) -> Series | None:
        """Returns what was dropped to make room."""
        namespace = series.namespace
        if namespace not in self._queues:
            self._queues[namespace] = [deque() for _ in Urgency]
        self._queues[namespace][Urgency.REPEAT if series.name else series.urgency].append(series)
        self._lengths[namespace] += 1
        self.length += 1
        if self.length <= MOST_QUEUED:
            return None
        ((longest, _),) = self._lengths.most_common(1)
        return self._taken(next(filter(None, reversed(self._queues[longest]))).pop())

    def take(self) -> Series:
        namespace = next(iter(self._queues))
        self._queues.move_to_end(namespace)
        return self._taken(next(filter(None, self._queues[namespace])).popleft())

    def _taken(self, series: Series) -> Series:
        self.length -= 1
        self._lengths[series.namespace] -= 1
        if not self._lengths[series.namespace]:
            del self._lengths[series.namespace], self._queues[series.namespace]
        return series


def _subject(request: Request) -> Json | None:
    """The Pod's controller, so that a thousand replicas make one Event, or else the Pod."""
    owner = controller_or_pod(request.object.get("metadata") or {})
    subject = {key: owner.get(key) for key in ("apiVersion", "kind", "name", "uid")}
    is_named = all(isinstance(value, str) and 0 < len(value) <= _LONGEST_NAME for value in subject.values())
    return subject if is_named else None


def _lines(request: Request, verdict: Verdict) -> Iterator[tuple[Urgency, str]]:
    if verdict.allowed and request.operation == CREATE:
        yield from ((Urgency.UNCHECKED, line) for line in records.unchecked_lines(request.object))
        yield from ((Urgency.REPAIR, line) for line in records.notable_changes(request.object))
    for finding in verdict.findings:
        if finding.severity == Severity.DENY:
            yield Urgency.DENIAL, finding.message
        elif verdict.allowed and not finding.routine:
            urgency = Urgency.REPAIR if finding.severity == Severity.FIX else Urgency.WARNING
            yield Urgency.UNCHECKED if finding.unchecked else urgency, finding.message


def _is_last_word(request: Request, verdict: Verdict, validating: bool) -> bool:
    """A new Pod has no uid, and perhaps no name, until /validate. `kubectl describe` looks for both."""
    only_validated = request.operation == CREATE or request.sub_resource == "status"
    return not verdict.allowed or validating == only_validated


def _stamp(moment: datetime, timespec: str = "microseconds") -> str:
    return moment.isoformat(timespec=timespec)


class Recorder:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._instance = socket.gethostname()
        self._backlog = Backlog()
        self._recent: OrderedDict[tuple[str, str, str], Series] = OrderedDict()
        self._waiting = asyncio.Event()
        self.outcomes: Counter[str] = Counter()
        """Writes by result: written, dropped or failed."""

    def record(self, request: Request, verdict: Verdict, validating: bool) -> None:
        if request.dry_run or not request.is_pod or not _is_last_word(request, verdict, validating):
            return
        try:
            lines = sorted(set(_lines(request, verdict)))
            subject = _subject(request) if lines else None
        except (AttributeError, TypeError):  # malformed metadata, which the verdict reports
            return
        if subject is not None:
            for urgency, message in islice(lines, _MOST_PER_POD):
                text = message.encode(errors="replace")[:_MESSAGE_BYTES].decode(errors="ignore")
                self._observe(request.namespace, subject, urgency, text)

    def _observe(self, namespace: str, subject: Json, urgency: Urgency, message: str) -> None:
        key, now = (namespace, subject["uid"], message), datetime.now(UTC)
        series = self._recent.pop(key, None)
        if series is None or now - series.last > _SERIES_GAP:
            series = Series(namespace, subject, urgency, message, now, now)
        self._recent[key] = series
        if len(self._recent) > _MOST_REMEMBERED:
            self._recent.popitem(last=False)
        series.count, series.last = series.count + 1, now
        if not series.is_due:
            self._schedule(series)

    def _schedule(self, series: Series) -> None:
        series.is_due = True
        if series.name:
            asyncio.get_running_loop().call_later(_RECOUNT_SECONDS, self._enqueue, series)
        else:
            self._enqueue(series)

    def _enqueue(self, series: Series) -> None:
        if dropped := self._backlog.add(series):
            dropped.is_due = False
            self.outcomes["dropped"] += 1
        self._waiting.set()

    async def run(self) -> None:
        while await self._waiting.wait():
            series = self._backlog.take()
            if not self._backlog.length:
                self._waiting.clear()
            await asyncio.gather(self._deliver(series), asyncio.sleep(1 / _PER_SECOND))

    async def _deliver(self, series: Series) -> None:
        count = series.count
        try:
            await self._write(series)
        except ApiError as error:
            if not self.outcomes["failed"]:
                log.warning("cannot write Events: %s", error)
            self.outcomes["failed"] += 1
            if series.name and error.status == 404:  # the Event has expired
                series.name = ""
                self._enqueue(series)
            elif error.status in (0, 429, 503):  # the API server is away or busy
                self._enqueue(series)
                await asyncio.sleep(error.retry_after or _RETRY_SECONDS)
            else:
                series.is_due = False
            return
        self.outcomes["written"] += 1
        series.is_due = False
        if series.count > count:
            self._schedule(series)

    async def _write(self, series: Series) -> None:
        path = f"/api/v1/namespaces/{quote(series.namespace, safe='')}/events"
        # Older tools read `count` and the two timestamps, and newer ones `series`.
        counts: Json = {"count": series.count, "lastTimestamp": _stamp(series.last, "seconds")}
        if series.count > 1:
            counts["series"] = {"count": series.count, "lastObservedTime": _stamp(series.last)}
        if series.name:
            await self._client.request(
                "PATCH", f"{path}/{series.name}", counts, content_type=MERGE_PATCH, timeout=5
            )
            return
        event_type, reason = _TYPE_AND_REASON[series.urgency]
        event = {
            "metadata": {"generateName": "gpu-warden-"},
            "involvedObject": {**series.subject, "namespace": series.namespace},
            "type": event_type,
            "reason": reason,
            "action": "Review",
            "message": series.message,
            "source": {"component": "gpu-warden"},
            "reportingComponent": "gpu-warden",
            "reportingInstance": self._instance,
            "eventTime": _stamp(series.first),
            "firstTimestamp": _stamp(series.first, "seconds"),
            **counts,
        }
        series.name = (await self._client.request("POST", path, event, timeout=5))["metadata"]["name"]

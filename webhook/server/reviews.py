"""Runs each review where it holds up no other, and records it. Knows nothing of HTTP."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import TypeVar

from webhook.admission.engine.request import MalformedReview, Request
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Facts
from webhook.kube.fair_queue import FairQueue
from webhook.kube.reads import Objects
from webhook.model.pod.finding import Severity
from webhook.model.pod.model import controller_of
from webhook.model.pod.unvalidated import mapping, objects, text
from webhook.model.text import work
from webhook.server import body as bodies
from webhook.server import limits
from webhook.server.call import Outcome, ReviewCall, Route
from webhook.server.cluster import ClusterAccess
from webhook.server.limits import Refusal
from webhook.server.logs import Log
from webhook.server.metrics import Metrics
from webhook.server.policy_file import PolicyFile

log = logging.getLogger(__name__)

_NO_CLUSTER = Facts()
_T = TypeVar("_T")


class _NoTurnError(Exception):
    """The caller would give up before this review's turn came."""


def _name_and_controller(request: Request) -> tuple[str, str]:
    """A controller's Pod has no name until /validate. The metadata may be malformed."""
    metadata = mapping(request.object.get("metadata"))
    name = request.name or text(metadata.get("name")) or text(metadata.get("generateName"))
    owner = controller_of({"ownerReferences": objects(metadata.get("ownerReferences"))})
    return name, f"{text(owner.get('kind'))}/{text(owner.get('name'))}" if owner else ""


class Reviewer:
    def __init__(
        self, policies: PolicyFile, cluster: ClusterAccess | None, metrics: Metrics, lines: Log
    ) -> None:
        self._policies = policies
        self._cluster = cluster
        self._metrics = metrics
        self._lines = lines
        self._worker = ThreadPoolExecutor(1, "long-review")
        self._queue = FairQueue(at_once=1)

    async def answer(self, body: bodies.Body, route: Route, started: float, until: float) -> bytes:
        """Raises Refusal if the body is no AdmissionReview. It waits for nothing past `until`."""
        call = ReviewCall(body, route, self._policies.policy)
        try:
            request, verdict, answer = await self._settle(call, until)
        except Refusal:
            raise
        except MalformedReview as error:
            raise Refusal(400, "malformed", f"malformed AdmissionReview: {error}") from None
        except _NoTurnError:
            return self._answer_busy(call)
        except Exception as error:
            return self._answer_crash(call, error)
        self._record(request, verdict, route, time.monotonic() - started)
        return answer

    async def _settle(self, call: ReviewCall, until: float) -> Outcome:
        if len(call.body) <= limits.LARGE_BODY_BYTES:
            call.open(can_read=self._cluster is not None)
        elif outcome := await self._in_turn(call, until, self._open_large, call, self._facts(call, {})):
            return outcome
        if not (self._cluster and call.needs):
            return await self._decide(call, until, {})
        async with self._cluster.reader.holding(call.needs, until, call.awaited) as objects:
            return await self._decide(call, until, objects)

    def _open_large(self, call: ReviewCall, facts: Facts) -> Outcome | None:
        """Decides at once, unless there is something to read first."""
        call.open(can_read=self._cluster is not None)
        if not call.needs:
            return call.decide(facts)
        call.request = None
        return None

    async def _decide(self, call: ReviewCall, until: float, objects: Objects) -> Outcome:
        facts = self._facts(call, objects)
        if call.request:
            # What a review costs shows only as it runs. Work is paid for in advance, so little is lost.
            try:
                with work.Slice(limits.WORK_ON_THE_LOOP):
                    return call.decide(facts)
            except work.Interrupted:
                call.request = None  # so that nothing half done is left of this try
        return await self._in_turn(call, until, call.decide, facts)

    async def _in_turn(
        self, call: ReviewCall, until: float, step: Callable[..., _T], *arguments: object
    ) -> _T:
        namespace = call.request.namespace if call.request else bodies.namespace_of(call.body)
        try:
            async with asyncio.timeout(until - time.monotonic()) as waiting, self._queue.take(namespace):
                waiting.reschedule(None)
                return await asyncio.get_running_loop().run_in_executor(self._worker, step, *arguments)
        except TimeoutError:
            raise _NoTurnError from None

    def _facts(self, call: ReviewCall, objects: Objects) -> Facts:
        if not self._cluster:
            return _NO_CLUSTER
        fleet = self._cluster.view.fleet
        return Facts(fleet and fleet.with_policy(call.policy), objects, is_live=True)

    def _record(self, request: Request, verdict: Verdict, route: Route, seconds: float) -> None:
        metrics = self._metrics
        name, mode, validating = route
        result = ("patched" if verdict.patch else "allowed") if verdict.allowed else "denied"
        metrics.reviews[name, mode, result] += 1
        metrics.durations[name].observe(seconds)
        rules, repairs = [], []
        for finding in verdict.findings:
            metrics.findings[finding.rule, finding.severity, mode] += 1
            if finding.rule not in rules:
                rules.append(finding.rule)
            if finding.severity is Severity.FIX and result == "patched" and finding.rule not in repairs:
                repairs.append(finding.rule)
        for exemption in verdict.exemptions:
            metrics.exemptions[exemption] += 1
        for override in verdict.overrides:
            metrics.overrides[override] += 1
        for rule, error in verdict.crashes:
            metrics.crashes[rule] += 1
            log.error("a rule crashed", exc_info=error, extra={"fields": {"uid": request.uid, "rule": rule}})
        if self._lines.shows_reviews:
            object_name, controller = _name_and_controller(request)
            self._lines.write(
                {
                    "time": datetime.now(UTC),
                    "level": "info",
                    "message": "review",
                    "uid": request.uid,
                    "route": name,
                    "mode": mode,
                    "operation": request.operation,
                    "kind": request.kind,
                    "namespace": request.namespace,
                    "name": object_name,
                    "controller": controller,
                    "user": request.user,
                    "dry_run": request.dry_run,
                    "result": result,
                    "rules": rules,
                    "repairs": repairs,
                    "exemptions": verdict.exemptions,
                    "microseconds": int(seconds * 1e6),
                }
            )
        if self._cluster and self._cluster.recorder:
            try:
                self._cluster.recorder.record(request, verdict, validating)
            except Exception:
                log.exception("cannot queue an Event", extra={"fields": {"uid": request.uid}})

    def _answer_busy(self, call: ReviewCall) -> bytes:
        message = "too many costly reviews are waiting their turn; try again"
        if not call.is_new_pod:  # whether it may wait for us is the failurePolicy's to say
            raise Refusal(503, "busy", message)
        self._metrics.refusals["busy"] += 1
        return call.give_up(429, f"[busy] {message}")

    def _answer_crash(self, call: ReviewCall, error: Exception) -> bytes:
        self._metrics.reviews[call.route.name, call.route.mode, "error"] += 1
        log.error("a review crashed", exc_info=error, extra={"fields": {"uid": call.uid}})
        return call.give_up(
            500,
            f"[internal-error] gpu-warden failed on this object ({type(error).__name__}); "
            f"ask your administrator to look up review {call.uid[:64]!r} in its log",
        )

"""From a review's body to the body of its answer. Knows nothing of HTTP."""

import asyncio
import logging
import time
from binascii import b2a_base64
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

import orjson

from webhook.engine.admission_review import AdmissionResponse
from webhook.engine.request import MalformedReview, Request
from webhook.engine.review import needs, review
from webhook.engine.verdict import Verdict
from webhook.policy.modes import Mode
from webhook.policy.settings import Policy
from webhook.rules.rule import Facts, Need
from webhook.server import body as bodies
from webhook.server import limits
from webhook.server.cluster import ClusterAccess
from webhook.server.limits import Refusal
from webhook.server.logs import Log
from webhook.server.metrics import Metrics
from webhook.server.policy_file import PolicyFile

log = logging.getLogger(__name__)

_NO_CLUSTER = Facts()
_T = TypeVar("_T")


class Route(NamedTuple):
    name: str
    mode: Mode
    validating: bool


class Reviewer:
    def __init__(
        self, policies: PolicyFile, cluster: ClusterAccess | None, metrics: Metrics, lines: Log
    ) -> None:
        self._policies = policies
        self._cluster = cluster
        self._metrics = metrics
        self._lines = lines
        self._worker = ThreadPoolExecutor(1, "large-review")
        self._turn = asyncio.Lock()

    async def answer(self, body: bodies.Body, route: Route, started: float) -> bytes:
        """Raises Refusal if the body is no AdmissionReview."""
        if len(body) <= limits.LARGE_BODY_BYTES:
            return await self._answer(bodies.parse(body), route, started, large=False)
        # One at a time, as a parsed body can be ten times its size.
        async with self._turn:
            return await self._answer(await self._aside(bodies.parse, body), route, started, large=True)

    def _facts(self, policy: Policy, objects: dict[Need, Any] | None) -> Facts:
        if not self._cluster:
            return _NO_CLUSTER
        fleet = self._cluster.view.fleet
        return Facts(fleet and fleet.with_policy(policy), objects or {}, has_cluster=True)

    def _aside(self, function: Callable[..., _T], *arguments: Any) -> asyncio.Future[_T]:
        return asyncio.get_running_loop().run_in_executor(self._worker, function, *arguments)

    async def _answer(self, raw: dict[str, Any], route: Route, started: float, large: bool) -> bytes:
        policy, cluster = self._policies.policy, self._cluster
        try:
            request, reads = await self._aside(self._open, raw, policy) if large else self._open(raw, policy)
            facts = self._facts(policy, await cluster.reader.fetch(reads) if cluster and reads else None)
            if large:
                verdict, answer = await self._aside(_decide, request, policy, facts, route)
            else:
                verdict, answer = _decide(request, policy, facts, route)
        except MalformedReview as error:
            raise Refusal(400, "malformed", f"malformed AdmissionReview: {error}") from None
        except Exception as error:
            return self._answer_crash(raw.get("uid"), route, error)
        self._record(request, verdict, route, time.monotonic() - started)
        return answer

    def _open(self, raw: dict[str, Any], policy: Policy) -> tuple[Request, Collection[Need]]:
        request = Request(raw)
        return request, needs(request, policy) if self._cluster else ()

    def _record(self, request: Request, verdict: Verdict, route: Route, seconds: float) -> None:
        metrics = self._metrics
        name, mode, validating = route
        result = ("patched" if verdict.patch else "allowed") if verdict.allowed else "denied"
        metrics.reviews[name, mode, result] += 1
        metrics.durations[name].observe(seconds)
        rules = []
        for finding in verdict.findings:
            metrics.findings[finding.rule, finding.severity, mode] += 1
            if finding.rule not in rules:
                rules.append(finding.rule)
        for exemption in verdict.exemptions:
            metrics.exemptions[exemption] += 1
        for override in verdict.overrides:
            metrics.overrides[override] += 1
        for rule, error in verdict.crashes:
            metrics.crashes[rule] += 1
            log.error("a rule crashed", exc_info=error, extra={"fields": {"uid": request.uid, "rule": rule}})
        if self._lines.shows_reviews:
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
                    "name": request.name,
                    "user": request.user,
                    "dry_run": request.dry_run,
                    "result": result,
                    "rules": rules,
                    "microseconds": int(seconds * 1e6),
                }
            )
        if self._cluster and self._cluster.recorder:
            try:
                self._cluster.recorder.record(request, verdict, validating)
            except Exception:
                log.exception("cannot queue an Event", extra={"fields": {"uid": request.uid}})

    def _answer_crash(self, uid: object, route: Route, error: Exception) -> bytes:
        uid = uid if isinstance(uid, str) else ""
        self._metrics.reviews[route.name, route.mode, "error"] += 1
        log.error("a review crashed", exc_info=error, extra={"fields": {"uid": uid}})
        message = (
            f"[internal-error] gpu-warden failed on this object ({type(error).__name__}); "
            f"ask your administrator to look up review {uid[:64]!r} in its log"
        )
        if route.mode == Mode.WARN:
            return _envelope({"uid": uid, "allowed": True, "warnings": [message]})
        return _envelope({"uid": uid, "allowed": False, "status": {"code": 500, "message": message}})


def _decide(request: Request, policy: Policy, facts: Facts, route: Route) -> tuple[Verdict, bytes]:
    verdict = review(request, policy, facts, route.mode, route.validating)
    response: AdmissionResponse = {"uid": request.uid, "allowed": verdict.allowed}
    if not verdict.allowed:
        response["status"] = {"code": 403, "reason": "Forbidden", "message": verdict.denial}
    elif verdict.patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = b2a_base64(orjson.dumps(verdict.patch), newline=False).decode()
    if warnings := verdict.warnings:
        response["warnings"] = warnings
    if audit := verdict.audit:
        response["auditAnnotations"] = audit
    return verdict, _envelope(response)


def _envelope(response: AdmissionResponse) -> bytes:
    return orjson.dumps({"apiVersion": bodies.API_VERSION, "kind": "AdmissionReview", "response": response})

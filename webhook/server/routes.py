"""The HTTP routes of the two ports."""

import asyncio
import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Collection

from aiohttp import web

from webhook.model.policy.modes import Mode
from webhook.server import body as bodies
from webhook.server import limits
from webhook.server.call import Route
from webhook.server.limits import Refusal
from webhook.server.metrics import ROUTES, Metrics
from webhook.server.reviews import Reviewer

log = logging.getLogger(__name__)

_JSON = {"Content-Type": "application/json"}
_PROMETHEUS = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
_REVIEW_ROUTES = {
    f"/{name}/{mode}": Route(name, mode, name == "validate") for name in ROUTES for mode in Mode
}
_REVIEW_ROUTES |= {f"/{name}": _REVIEW_ROUTES[f"/{name}/{Mode.ENFORCE}"] for name in ROUTES}
_TIMEOUT = re.compile(r"\btimeout=([1-9][0-9]?)s\b")
_REFUSAL_LOG_SECONDS = 1


class Routes:
    def __init__(
        self,
        reviewer: Reviewer,
        metrics: Metrics,
        unready: Callable[[], str | None],
        client_names: Collection[str] | None = None,
    ) -> None:
        """Unless `client_names` is None, reviews need a client certificate. If empty, any name will do."""
        self._reviewer = reviewer
        self._metrics = metrics
        self._large_bodies: Counter[str] = Counter()
        self._unready = unready
        self._client_names = client_names
        self._refusal_logged: dict[str, float] = {}

    async def webhook_port(self, request: web.BaseRequest, arrived: float) -> web.Response:
        started = time.monotonic()
        route = _REVIEW_ROUTES.get(request.path) or _route_with_unknown_mode(request.path)
        if route is None:
            return self._health(request, "POST /mutate/MODE or /validate/MODE")
        if request.method != "POST":
            return _plain(405, "send an AdmissionReview by POST", allow="POST")
        try:
            if self._client_names is not None:
                _check_client(request, self._client_names)
            if request.content_type != "application/json":
                raise Refusal(415, "content_type", "the Content-Type must be application/json")
            with bodies.Upload(request, self._large_bodies) as upload:
                answer = await self._reviewer.answer(
                    await upload.read(), route, started, arrived + _patience(request)
                )
            return web.Response(body=answer, headers=_JSON)
        except Refusal as refusal:
            self._count(refusal, request, started)
            return _plain(refusal.status, str(refusal))
        except asyncio.CancelledError:
            # aiohttp cancels the handler when the client leaves.
            if not request.content.is_eof():
                self._count(bodies.truncated(), request, started)
            raise

    async def metrics_port(self, request: web.BaseRequest, _arrived: float) -> web.Response:
        if request.path == "/metrics":
            return web.Response(body=self._metrics.render(), headers=_PROMETHEUS)
        return self._health(request, "GET /metrics")

    def _health(self, request: web.BaseRequest, others: str) -> web.Response:
        if request.path not in ("/healthz", "/readyz"):
            return _plain(404, f"no such route; this port serves {others}, /healthz and /readyz")
        if request.method not in ("GET", "HEAD"):
            return _plain(405, "use GET", allow="GET, HEAD")
        if request.path == "/readyz" and (reason := self._unready()):
            return _plain(503, reason)
        return _plain(200, "ok")

    def _count(self, refusal: Refusal, request: web.BaseRequest, now: float) -> None:
        self._metrics.refusals[refusal.reason] += 1
        if now >= self._refusal_logged.get(refusal.reason, 0) + _REFUSAL_LOG_SECONDS:
            self._refusal_logged[refusal.reason] = now
            # The message may quote the body, so only the caller gets it.
            fields = {"reason": refusal.reason, "status": refusal.status, "peer": request.remote}
            log.warning("refused a request", extra={"fields": fields})


def _route_with_unknown_mode(path: str) -> Route | None:
    """A mode that we do not know means enforce, as it does in a namespace's label."""
    path = path.removesuffix("/")
    return _REVIEW_ROUTES.get(path) or (
        _REVIEW_ROUTES.get(path.rpartition("/")[0]) if path.count("/") == 2 else None
    )


def _patience(request: web.BaseRequest) -> float:
    """How long a review may wait for anything. The API server sends its own timeout, in whole seconds."""
    found = _TIMEOUT.search(request.query_string)
    timeout = int(found[1]) if found else limits.CALL_SECONDS
    return max(timeout - limits.ANSWER_SECONDS, timeout / 2)


def _plain(status: int, text: str, allow: str = "") -> web.Response:
    return web.Response(status=status, text=f"{text}\n", headers={"Allow": allow} if allow else None)


def _check_client(request: web.BaseRequest, names: Collection[str]) -> None:
    """TLS has verified any certificate that was shown. What is left is to insist on one."""
    certificate = request.get_extra_info("peercert")
    if not certificate:
        raise Refusal(
            403,
            "client_certificate",
            "reviews need a client certificate; give the API server one in its admission configuration",
        )
    shown = [value for part in certificate["subject"] for key, value in part if key == "commonName"]
    if names and not any(name in names for name in shown):
        raise Refusal(
            403, "client_certificate", f"the client's name {shown} is not among the --client-name values"
        )

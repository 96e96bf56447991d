"""The HTTP routes of the two ports."""

import logging
import time
from collections.abc import Callable, Collection
from functools import partial

from aiohttp import hdrs, web
from multidict import CIMultiDict

from webhook.policy.modes import Mode
from webhook.server.body import read_slowly
from webhook.server.connection import Connection
from webhook.server.limits import Refusal
from webhook.server.metrics import ROUTES, Metrics
from webhook.server.reviews import Reviewer, Route

log = logging.getLogger(__name__)

_JSON = CIMultiDict({hdrs.CONTENT_TYPE: "application/json"})
_PROMETHEUS = {hdrs.CONTENT_TYPE: "text/plain; version=0.0.4; charset=utf-8"}
_REVIEW_ROUTES = {
    f"/{name}/{mode}": Route(name, mode, name == "validate") for name in ROUTES for mode in Mode
}
_REVIEW_ROUTES |= {f"/{name}": _REVIEW_ROUTES[f"/{name}/{Mode.ENFORCE}"] for name in ROUTES}
_REFUSAL_LOG_SECONDS = 1


class Routes:
    def __init__(
        self,
        reviewer: Reviewer,
        metrics: Metrics,
        unready: Callable[[], str | None],
        client_names: Collection[str] | None = None,
    ) -> None:
        """`client_names`: None admits every caller, and none admits every verified certificate."""
        self._reviewer = reviewer
        self._metrics = metrics
        self._unready = unready
        self._client_names = client_names
        self._refusal_logged: dict[str, float] = {}

    async def webhook_port(self, request: web.BaseRequest) -> web.Response:
        started = time.monotonic()
        connection: Connection = request.protocol  # type: ignore[assignment]
        connection.begin(started)
        route = _REVIEW_ROUTES.get(request.path) or _odd_route(request.path)
        if route is None:
            return connection.finish(request, self._health(request, "POST /mutate/MODE or /validate/MODE"))
        if request.method != "POST":
            return connection.finish(request, _plain(405, "send an AdmissionReview by POST", allow="POST"))
        try:
            if self._client_names is not None and not connection.vouched:
                _check_client(connection, self._client_names)
            if request.headers.get(hdrs.CONTENT_TYPE) != "application/json":
                _check_content_type(request)
            content = request.content
            body = (
                content.read_nowait() if content.is_eof() else await read_slowly(request, connection.listener)
            )
            answer = await self._reviewer.answer(body, route, started, connection.is_open)
        except Refusal as refusal:
            self._count(refusal, request, started)
            return connection.finish(request, _plain(refusal.status, str(refusal)))
        again = partial(self._reviewer.answer_at_once, route)
        return connection.finish(request, web.Response(body=answer, headers=_JSON), again)

    async def metrics_port(self, request: web.BaseRequest) -> web.Response:
        connection: Connection = request.protocol  # type: ignore[assignment]
        connection.begin(time.monotonic())
        if request.path == "/metrics":
            return connection.finish(request, web.Response(body=self._metrics.render(), headers=_PROMETHEUS))
        return connection.finish(request, self._health(request, "GET /metrics"))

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


def _odd_route(path: str) -> Route | None:
    """A mode that we do not know means enforce, as it does in a namespace's label."""
    path = path.removesuffix("/")
    return _REVIEW_ROUTES.get(path) or (
        _REVIEW_ROUTES.get(path.rpartition("/")[0]) if path.count("/") == 2 else None
    )


def _plain(status: int, text: str, allow: str = "") -> web.Response:
    return web.Response(status=status, text=f"{text}\n", headers={hdrs.ALLOW: allow} if allow else None)


def _check_content_type(request: web.BaseRequest) -> None:
    if request.content_type != "application/json":
        raise Refusal(415, "content_type", "the Content-Type must be application/json")


def _check_client(connection: Connection, names: Collection[str]) -> None:
    """TLS has verified any certificate that was shown. What is left is to insist on one."""
    certificate = connection.transport and connection.transport.get_extra_info("peercert")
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
    connection.vouched = True

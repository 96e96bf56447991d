"""One review, from its body to the body of its answer. Each step may run on the loop or in a thread."""

from binascii import b2a_base64
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, NotRequired, TypedDict

import orjson

from webhook.admission.engine.limits import LARGEST_SIZE, size_of
from webhook.admission.engine.request import CREATE, Request
from webhook.admission.engine.review import needs, review
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules import config_maps
from webhook.admission.rules.rule import Facts, Need
from webhook.model.policy.modes import Mode
from webhook.model.policy.settings import Policy
from webhook.server import body as bodies
from webhook.server.limits import LARGE_BODY_BYTES

_RETRY_SECONDS = 1


class RefusalStatus(TypedDict):
    code: int
    message: str
    reason: NotRequired[str]
    details: NotRequired[dict[str, int]]


class AdmissionResponse(TypedDict):
    uid: str
    allowed: bool
    status: NotRequired[RefusalStatus]
    patchType: NotRequired[str]
    patch: NotRequired[str]
    warnings: NotRequired[list[str]]
    auditAnnotations: NotRequired[dict[str, str]]


class Route(NamedTuple):
    name: str
    mode: Mode
    validating: bool


class Outcome(NamedTuple):
    request: Request
    verdict: Verdict
    answer: bytes


@dataclass(slots=True)
class ReviewCall:
    body: bodies.Body
    route: Route
    policy: Policy
    uid: str = ""
    is_new_pod: bool = False
    needs: Collection[Need] = ()
    awaited: Collection[Need] = ()
    """The needs that are worth a short wait if they do not exist yet."""
    request: Request | None = field(default=None, repr=False)
    """A parsed body can be ten times its size, so a large one is parsed again rather than kept waiting."""

    def open(self, *, can_read: bool) -> None:
        raw = bodies.parse(self.body)
        self.uid = uid if isinstance(uid := raw.get("uid"), str) else ""
        request = self.request = Request(raw)
        self.is_new_pod = request.is_pod and request.operation == CREATE
        # No rule would look at what it reads, and finding that out is work too.
        is_too_large = (
            len(self.body) > LARGE_BODY_BYTES and size_of(request.object.get("spec")) > LARGEST_SIZE
        )
        self.needs = needs(request, self.policy) if can_read and not is_too_large else ()
        if self.needs and self.is_new_pod and not self.route.validating:
            self.awaited = {need for pod in request.pods.values() for need in config_maps.required(pod)}

    def decide(self, facts: Facts) -> Outcome:
        request = self.request or Request(bodies.load(self.body))
        verdict = review(request, self.policy, facts, self.route.mode, self.route.validating)
        response: AdmissionResponse = {"uid": request.uid, "allowed": verdict.allowed}
        if not verdict.allowed:
            response["status"] = _status(verdict.code, verdict.denial)
        elif patch := verdict.sent_patch:
            response["patchType"] = "JSONPatch"
            response["patch"] = b2a_base64(orjson.dumps(patch), newline=False).decode()
        if warnings := verdict.warnings:
            response["warnings"] = warnings
        if audit := verdict.audit:
            response["auditAnnotations"] = audit
        return Outcome(request, verdict, _envelope(response))

    def give_up(self, code: int, message: str) -> bytes:
        """The answer when there is no verdict. `warn` mode never denies."""
        if self.route.mode == Mode.WARN:
            return _envelope({"uid": self.uid, "allowed": True, "warnings": [message]})
        return _envelope({"uid": self.uid, "allowed": False, "status": _status(code, message)})


def _status(code: int, message: str) -> RefusalStatus:
    status: RefusalStatus = {"code": code, "message": message}
    if code == 403:
        status["reason"] = "Forbidden"
    elif code == 429:
        # The API server makes a Retry-After header of this, without which kubectl does not try again.
        status |= {"reason": "TooManyRequests", "details": {"retryAfterSeconds": _RETRY_SECONDS}}
    return status


def _envelope(response: AdmissionResponse) -> bytes:
    return orjson.dumps({"apiVersion": bodies.API_VERSION, "kind": "AdmissionReview", "response": response})

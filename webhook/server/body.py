"""Reads a request's body and parses its AdmissionReview, within the limits."""

import asyncio
import re
from collections import Counter
from typing import Any, Self

import orjson
from aiohttp import web

from webhook.server import limits
from webhook.server.limits import Refusal

API_VERSION = "admission.k8s.io/v1"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"{[,:'))
_SLICE = 64 * limits.KIB
_NAMESPACE = re.compile(rb'"namespace": ?"([a-z0-9-]{1,63})"')

Body = bytes | bytearray


def namespace_of(body: Body) -> str:
    """Only for sharing turns and memory before a body is parsed. The API server writes it near the start."""
    found = _NAMESPACE.search(body, 0, 4 * limits.KIB)
    return found[1].decode() if found else ""


class Upload:
    """One request's body. A large one counts in `held`, by namespace, until the block ends."""

    def __init__(self, request: web.BaseRequest, held: Counter[str]) -> None:
        self._request = request
        self._held = held
        self._namespace = ""
        self._counted = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._counted:
            self._held -= Counter({self._namespace: self._counted})

    async def read(self) -> Body:
        request, body = self._request, bytearray()
        _check_size(request.content_length or 0)
        try:
            if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            # Most bodies arrive with their headers, and need no timer.
            async with asyncio.timeout(None if request.content.is_eof() else limits.BODY_SECONDS):
                while piece := await request.content.readany():
                    body += piece
                    if len(body) > limits.LARGE_BODY_BYTES:
                        self._count(body)
        except TimeoutError:
            raise Refusal(
                408, "too_slow", f"the body did not arrive within {limits.BODY_SECONDS} s"
            ) from None
        except (OSError, web.RequestPayloadError):
            raise truncated() from None
        return body

    def _count(self, body: Body) -> None:
        _check_size(len(body))
        if not self._counted:
            self._namespace = namespace_of(body)
        self._held[self._namespace] += len(body) - self._counted
        self._counted = len(body)
        if (
            self._held[self._namespace] > limits.NAMESPACE_BUSY_BYTES
            or self._held.total() > limits.BUSY_BYTES
        ):
            raise Refusal(503, "busy", "too many large reviews are in progress; try again")


def truncated() -> Refusal:
    return Refusal(400, "truncated", "the body was cut short or badly framed")


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        limit = limits.BODY_BYTES // limits.MIB
        raise Refusal(413, "too_large", f"the body is larger than {limit} MiB; make the object smaller")


def parse(body: Body) -> Any:
    """The AdmissionReview's `request`."""
    if len(body) > limits.BODY_TOKENS and count_tokens(body) > limits.BODY_TOKENS:
        raise Refusal(
            413,
            "too_complex",
            f"the body has more than {limits.BODY_TOKENS:,} keys and values; make the object smaller",
        )
    return load(body)


def load(body: Body) -> Any:
    """For a body whose tokens have been counted."""
    try:
        review = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise Refusal(
                400, "too_complex", f"the body nests deeper than {limits.NESTING:,} levels"
            ) from None
        cause = f"not JSON ({error.msg} at character {error.pos})" if body else "empty"
        raise Refusal(400, "malformed", f"the body is {cause}; send an AdmissionReview") from None
    if type(review) is not dict or review.get("kind") != "AdmissionReview":
        raise Refusal(400, "malformed", 'the body must be an object with "kind": "AdmissionReview"')
    if review.get("apiVersion") != API_VERSION:
        raise Refusal(
            400, "malformed", f'apiVersion must be {API_VERSION}; set admissionReviewVersions: ["v1"]'
        )
    if type(review.get("request")) is not dict:
        raise Refusal(400, "malformed", 'the AdmissionReview needs a "request" object')
    return review["request"]


def count_tokens(body: Body) -> int:
    """About the number of keys and values: opening brackets, commas and colons outside strings."""
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    count = in_string = 0
    for start in range(0, len(marks), _SLICE):
        pieces = bytes(marks[start : start + _SLICE]).split(b'"')
        count += sum(map(len, pieces[in_string::2]))
        in_string ^= (len(pieces) - 1) % 2
    return count

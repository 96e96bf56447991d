"""Logs and Events, read within bounds. A read that is refused costs only its detail."""

import asyncio
import time
from contextlib import suppress

from webhook.kube.client import ApiError, Client, Query
from webhook.model.pod.model import Json
from webhook.model.pod.status import uid_of
from webhook.model.pod.unvalidated import text

_LOG_TAIL = {"tailLines": 300, "limitBytes": 2**20}
_SECONDS_FOR_LOGS = 120
_CHURN = 3


class Evidence:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._warnings: dict[str, dict[str, list[Json]]] = {}
        self._listing = asyncio.Lock()
        self._seconds_left: float = _SECONDS_FOR_LOGS
        self.gaps: dict[str, str] = {}
        """By the resource that could not be read, what the user should know of that."""

    async def warnings(self, raw: Json) -> list[Json]:
        """The warning Events of an object."""
        namespace = raw["metadata"]["namespace"]
        async with self._listing:
            if namespace not in self._warnings:
                by_uid = self._warnings[namespace] = {}
                path = f"/api/v1/namespaces/{namespace}/events"
                try:
                    async for each in self._client.items(path, {"fieldSelector": "type=Warning"}):
                        by_uid.setdefault(each["involvedObject"].get("uid"), []).append(each)
                except ApiError as error:
                    self.gaps["events"] = f"Events were not read, as {error}"
        return self._warnings[namespace].get(uid_of(raw), [])

    async def sandbox_churn(self, pod: Json) -> str:
        """The kubelet's words if it has replaced the Pod's sandbox again and again. A reboot does it once."""
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/events"
        query = {"fieldSelector": f"involvedObject.uid={uid_of(pod)},reason=SandboxChanged"}
        with suppress(ApiError):
            async for each in self._client.items(path, query):
                if each.get("count", 1) >= _CHURN:
                    return text(each.get("message"))
        return ""

    async def log(self, pod: Json, container: str, *, previous: bool = False) -> str | None:
        """Its last lines, or None if they could not be read."""
        if self._seconds_left <= 0:
            self.gaps["time"] = "some logs were not read, as the others took too long; name one node or Pod"
            return None
        query: Query = {"container": container, "previous": str(previous).lower(), **_LOG_TAIL}
        started = time.monotonic()
        try:
            return await self._client.text(f"{pod_path(pod)}/log", query)
        except ApiError as error:
            self.gaps.setdefault("pods/log", f"a log was not read, as {error}")
            return None
        finally:
            self._seconds_left -= time.monotonic() - started


def pod_path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"

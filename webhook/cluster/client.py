"""Raw JSON calls to the API server. The `kubernetes` package finds credentials and keeps them fresh."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self

import aiohttp
import orjson
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from webhook import __version__
from webhook.errors import UserError
from webhook.pod.model import Json

MERGE_PATCH = "application/merge-patch+json"
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")

Query = Mapping[str, str | int]


class ApiError(UserError):
    """A call failed. `status` is the HTTP status, or 0 if no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and _OWN_NAMESPACE.exists()


class Client:
    def __init__(self, configuration: Any, namespace: str) -> None:
        self.host: str = configuration.host
        self.namespace = namespace
        """The context's namespace, or in a Pod its own."""
        self._api = ApiClient(configuration)
        self._api.user_agent = f"gpu-warden/{__version__}"

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Finds credentials as kubectl does: the argument, KUBECONFIG, ~/.kube/config, then the Pod's."""
        configuration = Configuration()
        named = kubeconfig or os.environ.get("KUBECONFIG")
        files = named or str(Path.home() / ".kube" / "config")
        if not _any_exists(files):
            if named or not in_cluster():
                raise UserError(f"no kubeconfig at {files}; set KUBECONFIG or pass --kubeconfig FILE")
            return await cls.in_pod()
        try:
            # With no persister, a refreshed token is never written back to the user's file.
            loader = KubeConfigLoader(KubeConfigMerger(files).config, active_context=context)
            await loader.load_and_set(configuration)
            return cls(configuration, loader.current_context["context"].get("namespace") or "default")
        except Exception as error:  # the loader raises whatever a malformed file happens to cause
            cause = " ".join(str(error).split())
            raise UserError(
                f"cannot use the kubeconfig {files}: {cause}; try `kubectl config get-contexts`"
            ) from error

    @classmethod
    async def in_pod(cls) -> Self:
        """Uses the ServiceAccount of the Pod that this runs in."""
        configuration = Configuration()
        try:
            config.load_incluster_config(configuration)
            return cls(configuration, _OWN_NAMESPACE.read_text().strip())
        except (config.ConfigException, OSError) as error:
            raise UserError(
                f"cannot use this Pod's credentials: {error}; set automountServiceAccountToken: true"
            ) from error

    async def close(self) -> None:
        await self._api.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
        accept: str = "application/json",
        timeout: float = 30,
    ) -> Json:
        """One call. Any failure is an ApiError."""
        headers = {"Content-Type": content_type, "Accept": accept}
        async with self._open(method, path, body, query, headers, timeout) as response:
            answer: Json = orjson.loads(await response.read())
            return answer

    async def get(self, path: str, *, timeout: float = 30) -> Json | None:
        """The object, or None if it does not exist."""
        try:
            return await self.request("GET", path, timeout=timeout)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def is_ready(self, *, timeout: float) -> bool:
        """Whether the API server has finished starting. Until then it refuses what RBAC would allow."""
        try:
            async with self._open("GET", "/readyz", None, None, {}, timeout):
                return True
        except ApiError:
            return False

    async def pages(
        self, path: str, query: Query | None = None, *, size: int = 250, accept: str = "application/json"
    ) -> AsyncIterator[Json]:
        """Each page of a list, with its `items` and `metadata`."""
        position = ""
        while True:
            page = await self.request(
                "GET", path, query={**(query or {}), "limit": size, "continue": position}, accept=accept
            )
            page["items"] = page.get("items") or []
            yield page
            position = page["metadata"].get("continue")
            if not position:
                return

    async def watch(self, path: str, query: Query, *, timeout: float) -> AsyncIterator[Json]:
        """Each event of one watch call, until the server ends it. Close it with `contextlib.aclosing`."""
        async with self._open("GET", path, None, {**query, "watch": "true"}, {}, timeout) as response:
            async for line in response.content:
                yield orjson.loads(line)

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, body: Any, query: Query | None, headers: dict[str, str], timeout: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        with self._transport_errors():
            call = await self._api.param_serialize(
                method,
                path,
                query_params=list((query or {}).items()),
                header_params=headers,
                body=body,
                auth_settings=["BearerToken"],
            )
            limit = aiohttp.ClientTimeout(total=timeout, sock_connect=min(timeout, 5))
            answer = await self._api.call_api(*call, _request_timeout=limit)
            async with answer.response as response:
                if response.status >= 300:
                    raise ApiError(response.status, _refusal(response.status, await response.read()))
                yield response

    @contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, orjson.JSONDecodeError) as error:
            cause = str(error) or "it timed out"
            raise ApiError(
                0, f"no answer from the API server at {self.host}: {cause}; try `kubectl cluster-info`"
            ) from error


def _any_exists(files: str) -> bool:
    return any(Path(file).expanduser().exists() for file in files.split(os.pathsep) if file)


def _refusal(status: int, body: bytes) -> str:
    try:
        reason = orjson.loads(body)["message"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        reason = body[:200].decode(errors="replace").strip()
    hint = {401: "; renew your credentials", 403: "; ask your administrator for that permission"}
    return f"the API server answered {status}: {reason}{hint.get(status, '')}"

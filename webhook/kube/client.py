"""Raw JSON calls to the API server, through the `kubernetes` package."""

import asyncio
import os
import re
import time
import zlib
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import orjson
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from webhook import __version__
from webhook.kube.kubeconfig import chosen_context, proxy_for
from webhook.kube.tokens import RenewedToken, SignInError
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import dig, text

MERGE_PATCH = "application/merge-patch+json"
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_HINTS = {401: "; renew your credentials", 403: "; ask your administrator for that permission"}
_MOST_RETRIES = 10  # as in client-go
# After a 410 client-go asks for all of a list at once, which could exhaust a replica's memory.
# Larger pages also make the list end sooner, before its position expires again.
_PAGE_GROWTH = (1, 4, 16)
_STATUS_CHANNEL = b"\x03"
_MOST_OUTPUT = 2**20

Query = Mapping[str, str | int]


class ApiError(UserError):
    """A call failed. `status` is the HTTP status, or 0 if no answer came."""

    def __init__(self, status: int, message: str, name: str = "", retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.name = name
        """The object that the answer is about. A 404 for an API that is not served names none."""
        self.retry_after = retry_after
        """The seconds that the server asked us to wait. Whoever calls again waits that long first."""

    @property
    def may_pass(self) -> bool:
        """An API server that is busy or restarting. It knows no token until its caches are filled."""
        return self.status in (0, 401, 410, 429) or self.status >= 500


@contextmanager
def ignoring(status: int) -> Iterator[None]:
    """Ends the block quietly if a call in it is answered with this status."""
    try:
        yield
    except ApiError as error:
        if error.status != status:
            raise


def in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and _OWN_NAMESPACE.exists()


class Client:
    def __init__(
        self,
        configuration: Any,
        namespace: str,
        token: RenewedToken | None = None,
        headers: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.host: str = configuration.host
        self.namespace = namespace
        """The context's namespace, or in a Pod its own."""
        self._token = token
        # Python 3.13 would refuse a CA that has no keyUsage, as MicroK8s made them. The chain and the
        # host name are still verified.
        configuration.disable_strict_ssl_verification = True
        configuration.proxy = configuration.proxy or proxy_for(self.host)
        if not (configuration.proxy or "http").startswith("http"):
            raise UserError(
                "only an http or https proxy can be used; reach the cluster through `kubectl proxy`"
            )
        # aiohttp reads the proxy variables otherwise than kubectl does, and would also use ~/.netrc.
        configuration.client_session_kwargs = {"trust_env": False, "headers": list(headers)}
        self._api = ApiClient(configuration)
        self._api.user_agent = f"gpu-warden/{__version__}"

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Finds credentials as kubectl does: the argument, KUBECONFIG, ~/.kube/config, then the Pod's."""
        named = kubeconfig or os.environ.get("KUBECONFIG")
        listed = named or str(Path.home() / ".kube" / "config")
        files = [
            path for each in listed.split(os.pathsep) if each and (path := Path(each).expanduser()).exists()
        ]
        if not files:
            if named or not in_cluster():
                raise UserError(f"no kubeconfig at {listed}; set KUBECONFIG or pass --kubeconfig FILE")
            return await cls.in_pod()
        configuration = Configuration()
        try:
            chosen = chosen_context(files, context)
            headers = chosen.impersonation()
            return cls(configuration, chosen.namespace, await chosen.load_into(configuration), headers)
        except SignInError:
            raise
        except Exception as error:  # a malformed file may cause anything, here or in the loader
            cause = (
                f"it lacks the key {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
            )
            raise UserError(
                f"cannot use the kubeconfig {listed}: {cause}; try `kubectl config get-contexts`"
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
        """One call, sent again if the answer has a Retry-After. Any failure is an ApiError.

        `timeout` bounds each try, and no try starts later than that.
        """
        headers = {"Content-Type": content_type, "Accept": accept}
        async with self._open(method, path, body, query, headers, timeout) as response:
            answer: Json = orjson.loads(await response.read())
            return answer

    async def get(self, *paths: str, timeout: float = 30) -> Json | None:
        """The object, or None if it does not exist. Of several paths to it, the first that is served."""
        for path in paths:
            try:
                return await self.request("GET", path, timeout=timeout)
            except ApiError as error:
                if error.status != 404:
                    raise
                if error.name:
                    break
        return None

    async def text(self, path: str, query: Query) -> str:
        """What is not JSON, such as a container's log."""
        async with self._open("GET", path, None, query, {}, 10) as response:
            return (await response.read()).decode(errors="replace")

    async def execute(
        self, pod_path: str, container: str, command: Sequence[str], timeout: float = 60
    ) -> str:
        """What a command prints in a container, as with `kubectl exec`, and then why it failed, if it did.

        It needs the session that any earlier call has opened.
        """
        query = [("container", container), ("stdout", "true"), ("stderr", "true")]
        query += [("command", word) for word in command]
        _, url, headers, *_ = await self._serialized("GET", f"{pod_path}/exec", None, query, {})
        configuration, output = self._api.configuration, bytearray()
        with self._transport_errors():
            try:
                async with (
                    asyncio.timeout(timeout),
                    self._api.rest_client.pool_manager.ws_connect(
                        url,
                        headers=headers,
                        protocols=["v4.channel.k8s.io"],
                        proxy=configuration.proxy,
                        server_hostname=configuration.tls_server_name,
                    ) as socket,
                ):
                    async for message in socket:
                        if message.type != aiohttp.WSMsgType.BINARY or len(output) > _MOST_OUTPUT:
                            break
                        channel, data = message.data[:1], message.data[1:]
                        if channel != _STATUS_CHANNEL:
                            output += data
                        elif data:
                            output += text(dig(orjson.loads(data), ("message",))).encode()
                            break
            except aiohttp.WSServerHandshakeError as error:
                raise _refusal(error.status, b"it does not allow pods/exec there", None) from error
        return output.decode(errors="replace")

    async def items(
        self, path: str, query: Query | None = None, *, accept: str = "application/json"
    ) -> AsyncIterator[Json]:
        async for page in self.pages(path, query, accept=accept):
            for item in page["items"]:
                yield item

    async def require_namespace(self, name: str) -> Json | None:
        """The Namespace, or None if the user may not read it. Raises if there is none."""
        with ignoring(403):
            if found := await self.get(f"/api/v1/namespaces/{quote(name, safe='')}"):
                return found
            raise UserError(f'there is no namespace "{name}"; `kubectl get namespaces` lists them')
        return None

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
        """Each page of a list, with its `items` and `metadata`, all from one moment of the cluster.

        The whole list is fetched first, so that a caller never has to take back what a 410 made stale.
        """
        for growth in _PAGE_GROWTH:
            try:
                packed, last = await self._fetch_pages(
                    path, {**(query or {}), "limit": size * growth}, accept
                )
                break
            except ApiError as error:
                if error.status != 410 or growth == _PAGE_GROWTH[-1]:
                    raise
        for page in packed:
            yield orjson.loads(zlib.decompress(page))
        yield last

    async def _fetch_pages(self, path: str, query: Query, accept: str) -> tuple[list[bytes], Json]:
        """All pages but the last are compressed, as a large cluster's Pods would take gigabytes."""
        packed: list[bytes] = []
        position = ""
        while True:
            page = await self.request("GET", path, query={**query, "continue": position}, accept=accept)
            # The items of a built-in list carry no kind.
            typed = {"apiVersion": page.get("apiVersion"), "kind": page.get("kind", "").removesuffix("List")}
            page["items"] = [typed | item for item in page.get("items") or ()]
            position = page["metadata"].get("continue")
            if not position:
                return packed, page
            packed.append(zlib.compress(orjson.dumps(page), level=1))

    async def watch(self, path: str, query: Query, *, timeout: float) -> AsyncIterator[Json]:
        """Each event of one watch call, until the server ends it. Close it with `contextlib.aclosing`."""
        async with self._open("GET", path, None, {**query, "watch": "true"}, {}, timeout) as response:
            async for line in response.content:
                yield orjson.loads(line)

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, body: Any, query: Query | None, headers: dict[str, str], timeout: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        latest, retries = time.monotonic() + timeout, 0
        with self._transport_errors():
            while True:
                async with await self._send(method, path, body, query, headers, timeout) as response:
                    if response.status < 300:
                        yield response
                        return
                    refusal = _refusal(response.status, await response.read(), _retry_after(response))
                wait = refusal.retry_after
                if wait is None or retries == _MOST_RETRIES or time.monotonic() + wait > latest:
                    raise refusal
                retries += 1
                await asyncio.sleep(wait)

    async def _serialized(
        self, method: str, path: str, body: Any, query: Sequence[tuple[str, object]], headers: dict[str, str]
    ) -> Any:
        """The method, URL, headers and body of a call, with the credentials."""
        if token := await self._token.current() if self._token else "":
            headers = headers | {"Authorization": f"Bearer {token}"}
        return await self._api.param_serialize(
            method,
            path,
            query_params=query,
            header_params=headers,
            body=body,
            auth_settings=[] if token else ["BearerToken"],
        )

    async def _send(
        self, method: str, path: str, body: Any, query: Query | None, headers: dict[str, str], timeout: float
    ) -> aiohttp.ClientResponse:
        call = await self._serialized(method, path, body, list((query or {}).items()), headers)
        limit = aiohttp.ClientTimeout(total=timeout, sock_connect=min(timeout, 5))
        response: aiohttp.ClientResponse = (await self._api.call_api(*call, _request_timeout=limit)).response
        if response.status == 401 and self._token:
            self._token.refused(call[2].get("Authorization", "").removeprefix("Bearer "))
        return response

    @contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except SignInError as error:
            raise ApiError(0, str(error)) from error
        except (aiohttp.ClientError, OSError, orjson.JSONDecodeError) as error:
            cause = str(error) or "it timed out"
            raise ApiError(
                0, f"no answer from the API server at {self.host}: {cause}; try `kubectl cluster-info`"
            ) from error


def _retry_after(response: aiohttp.ClientResponse) -> int | None:
    """As client-go reads it: whole seconds, on a 429 or a 5xx, whatever the method."""
    seconds = response.headers.get("Retry-After", "")
    is_busy = response.status == 429 or response.status >= 500
    return int(seconds) if is_busy and re.fullmatch(r"[0-9]{1,9}", seconds) else None


def _refusal(status: int, body: bytes, retry_after: int | None) -> ApiError:
    try:
        answer = orjson.loads(body)
        reason, name = answer["message"], text(dig(answer, ("details", "name")))
    except (orjson.JSONDecodeError, KeyError, TypeError):
        reason, name = body[:200].decode(errors="replace").strip(), ""
    hint = _HINTS.get(status, "") if retry_after is None else f"; it is busy, so try again in {retry_after} s"
    return ApiError(status, f"the API server answered {status}: {reason}{hint}", name, retry_after)

"""Reads kubeconfigs as kubectl does, and hands the client library one context with resolved paths."""

import base64
import ipaddress
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from kubernetes.aio.config.kube_config import KubeConfigLoader

from webhook.kube.tokens import ExecPlugin, RenewedToken, TokenFile
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.text.documents import parse
from webhook.model.text.source import read

_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_STATIC_CREDENTIALS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


@dataclass(frozen=True)
class KubeContext:
    cluster: Json
    user: Json
    namespace: str

    def impersonation(self) -> list[tuple[str, str]]:
        """The headers for `as` and the keys that go with it."""
        user = self.user
        headers = [
            *(
                (f"Impersonate-{name}", user[key])
                for name, key in (("User", "as"), ("Uid", "as-uid"))
                if key in user
            ),
            *(("Impersonate-Group", group) for group in user.get("as-groups", ())),
            *(
                (f"Impersonate-Extra-{quote(key, safe='')}", value)
                for key, values in user.get("as-user-extra", {}).items()
                for value in values
            ),
        ]
        if headers and "as" not in user:
            raise ValueError('"as-groups", "as-uid" and "as-user-extra" need "as"')
        return [(name, str(value)) for name, value in headers]

    async def load_into(self, configuration: Any) -> RenewedToken | None:
        """Sets the address and the fixed credentials. Returns the token, if it is one that changes."""
        user = {key: value for key, value in self.user.items() if key not in ("exec", "tokenFile")}
        token: RenewedToken | None = None
        if "tokenFile" in self.user and ("token" not in user or Path(self.user["tokenFile"]).exists()):
            token = TokenFile(Path(self.user["tokenFile"]))
            await token.current()
        elif "exec" in self.user and not any(key in user for key in _STATIC_CREDENTIALS):
            token = plugin = ExecPlugin(self.user["exec"], self.cluster)
            await plugin.current()
            for key, pem in zip(("client-certificate-data", "client-key-data"), plugin.pair, strict=False):
                user[key] = base64.b64encode(pem.encode()).decode()
        alone = {
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
            "clusters": [{"name": "chosen", "cluster": self.cluster}],
            "users": [{"name": "chosen", "user": user}],
        }
        # With no persister, a refreshed token is never written back to the user's file.
        await KubeConfigLoader(alone, active_context="chosen").load_and_set(configuration)
        return token


def _resolved(entry: Json | None, folder: Path) -> Json:
    """Without its blank keys, which kubectl takes as absent, and with absolute paths."""
    given = {key: value for key, value in (entry or {}).items() if value}
    given |= {key: str(folder / given[key]) for key in _PATH_KEYS if key in given}
    # A bare command is looked up on PATH.
    if "exec" in given and os.sep in given["exec"]["command"]:
        given["exec"] = given["exec"] | {"command": str(folder / given["exec"]["command"])}
    return given


def chosen_context(files: Sequence[Path], name: str | None) -> KubeContext:
    """The first file that sets a name or the current context wins."""
    named: dict[str, dict[str, Json]] = {"context": {}, "cluster": {}, "user": {}}
    for file in files:
        for document in parse(read(str(file)))[:1]:
            name = name or document.value.get("current-context")
            for kind, entries in named.items():
                for entry in document.value.get(f"{kind}s") or ():
                    entries.setdefault(str(entry["name"]), _resolved(entry.get(kind), file.absolute().parent))
    if not name:
        raise UserError("no current-context is set")
    context = named["context"].get(str(name))
    if context is None:
        raise UserError(f'there is no context "{name}"')
    cluster = named["cluster"].get(str(context.get("cluster")), {})
    if "server" not in cluster:
        raise UserError(f'the context "{name}" names no cluster that has a server')
    if "://" not in cluster["server"]:
        cluster["server"] = f"https://{cluster['server']}"
    user = named["user"].get(str(context.get("user")), {})
    return KubeContext(cluster, user, str(context.get("namespace", "default")))


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def proxy_for(server: str) -> str | None:
    """The proxy that the environment names. As in Go, loopback has none and NO_PROXY may hold ranges."""
    url = urlsplit(server)
    proxy, host = _variable(f"{url.scheme}_proxy"), url.hostname or ""
    entries = [entry.strip().replace("*.", ".") for entry in _variable("no_proxy").split(",")]
    if not proxy or "*" in entries:
        return None
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        for entry in (*entries, "127.0.0.0/8", "::1"):
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return None
    with_port = url.netloc if url.port else f"{url.netloc}:{443 if url.scheme == 'https' else 80}"
    if host == "localhost" or proxy_bypass_environment(with_port, {"no": ",".join(entries)}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"

"""Tokens that change while we run: from a file, or from a kubeconfig's exec plugin.

The client library runs plugins too, but it hides their prompts and carries on when one fails.
"""

import asyncio
import base64
import json
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from pathlib import Path

from webhook.model.errors import UserError
from webhook.model.pod.model import Json

_NEVER = datetime.max.replace(tzinfo=UTC)
_REREAD_AFTER = timedelta(minutes=1)
_CLUSTER_INFO = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)


class SignInError(UserError):
    """No token could be had."""


class RenewedToken(ABC):
    def __init__(self) -> None:
        self._token = ""
        self._expires: datetime | None = None
        self._renewing = asyncio.Lock()

    async def current(self) -> str:
        async with self._renewing:
            if self._expires is None or self._expires <= datetime.now(UTC):
                self._token, self._expires = await asyncio.to_thread(self._renew)
            return self._token

    def refused(self, token: str) -> None:
        """The API server no longer accepts this token, so the next call gets a new one."""
        if token == self._token:
            self._expires = None

    @abstractmethod
    def _renew(self) -> tuple[str, datetime]: ...


class TokenFile(RenewedToken):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def _renew(self) -> tuple[str, datetime]:
        try:
            words = self._path.read_text(errors="replace").split()
        except OSError as error:
            raise SignInError(f"cannot read the tokenFile {self._path}: {error.strerror}") from None
        if len(words) != 1:
            raise SignInError(f"the tokenFile {self._path} must hold one token, and nothing else")
        return words[0], datetime.now(UTC) + _REREAD_AFTER


class ExecPlugin(RenewedToken):
    def __init__(self, settings: Json, cluster: Json) -> None:
        super().__init__()
        self._settings = settings
        self._cluster = cluster
        self._name = f"the credential plugin {settings['command']}"
        self.pair: tuple[str, ...] = ()
        """The client certificate and key that it gave, if any."""

    def _renew(self) -> tuple[str, datetime]:
        output, version = self._run(), self._settings["apiVersion"]
        try:
            credential = json.loads(output)
            if credential["apiVersion"] != version:
                raise SignInError(
                    f"{self._name} speaks {credential['apiVersion']}; write that as its apiVersion"
                )
            status = credential["status"]
            if status.get("clientCertificateData") or not status["token"]:
                self.pair = status["clientCertificateData"], status["clientKeyData"]
            expiry = status.get("expirationTimestamp")
            return status.get("token") or "", datetime.fromisoformat(expiry).astimezone(
                UTC
            ) if expiry else _NEVER
        except (ValueError, LookupError, TypeError, AttributeError):
            # Its output may hold a secret, so it is not quoted.
            raise SignInError(f"{self._name} gave no token or certificate; run it to see why") from None

    def _run(self) -> bytes:
        """Its stderr is ours, so the user sees its prompts and its errors."""
        settings = self._settings
        mode = settings.get("interactiveMode")
        interactive = mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
        if mode == "Always" and not interactive:
            raise SignInError(f"{self._name} needs a terminal to sign in; run this in one")
        spec: Json = {"interactive": interactive}
        if settings.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        request = {"kind": "ExecCredential", "apiVersion": settings["apiVersion"], "spec": spec}
        variables = {each["name"]: str(each["value"]) for each in settings.get("env") or ()}
        try:
            return subprocess.check_output(
                [settings["command"], *map(str, settings.get("args") or ())],
                env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=None if interactive else subprocess.DEVNULL,
            )
        except OSError as error:
            failure = SignInError(
                f"cannot run {self._name}: {error.strerror}; install it, or correct its path"
            )
            raise failure.with_details(settings.get("installHint") or "") from None
        except subprocess.CalledProcessError as error:
            raise SignInError(
                f"{self._name} failed with status {error.returncode}; its message is above"
            ) from None

    def _cluster_info(self) -> Json:
        info = {key: self._cluster[key] for key in _CLUSTER_INFO if key in self._cluster}
        if authority := self._cluster.get("certificate-authority"):
            info["certificate-authority-data"] = base64.b64encode(Path(authority).read_bytes()).decode()
        for each in self._cluster.get("extensions", ()):
            if each["name"] == "client.authentication.k8s.io/exec":
                info["config"] = each["extension"]
        return info

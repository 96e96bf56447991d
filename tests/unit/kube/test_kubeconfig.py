"""Kubeconfigs against a TLS server on loopback. What kubectl sends there is what we must send."""

import asyncio
import json
import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from webhook.cli.main import main
from webhook.kube.client import Client
from webhook.kube.kubeconfig import proxy_for
from webhook.model.errors import UserError
from webhook.tools.demo.credentials import Credentials
from webhook.tools.demo.tools import tool

VERSION = "client.authentication.k8s.io/v1"


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        identity = sorted(
            (name.lower(), value)
            for name, value in self.headers.items()
            if name.lower().startswith(("authorization", "impersonate"))
        )
        self.server.seen.append(identity)
        self.send_response(401 if ("authorization", "Bearer revoked") in identity else 200)
        self.end_headers()
        self.wfile.write(b"{}")

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.send_error(502)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start(context=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Recorder)
        server.seen = []
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def api(serve, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*Credentials(tmp_path).serving_pair("api"))
    return serve(context)


@pytest.fixture
def kubeconfig(api, tmp_path):
    """Writes one whose paths are relative to its folder, which is not the working directory."""

    def write(user, name="config", **cluster):
        address = {"server": f"https://127.0.0.1:{api.server_port}", "certificate-authority": "ca.crt"}
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": address | cluster}],
            "users": [{"name": name, "user": user}],
        }
        (tmp_path / name).write_text(json.dumps(config))
        return str(tmp_path / name)

    return write


def plugin(folder, script, **settings):
    (folder / "plugin").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "plugin").chmod(0o755)
    return {
        "exec": {"apiVersion": VERSION, "command": "./plugin", "interactiveMode": "IfAvailable", **settings}
    }


def printing(version=VERSION, **status):
    return (
        f"cat <<END\n{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}\nEND"
    )


def call(files, times=1):
    async def calls():
        async with await Client.connect(files) as client:
            return [await client.is_ready(timeout=60) for _ in range(times)]

    return asyncio.run(calls())


def call_with_kubectl(files):
    command = [tool("kubectl"), "get", "--raw", "/readyz"]
    subprocess.run(command, env=os.environ | {"KUBECONFIG": files}, stdin=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize(
    "user",
    [
        {"tokenFile": "token"},
        {"token": "inline", "tokenFile": "token"},
        {"token": "inline", "tokenFile": "absent", "client-certificate": ""},
        {"username": "a", "password": "b"},
        {"token": "t", "as": "ci"},
        {
            "token": "t",
            "as": "ci",
            "as-uid": "7",
            "as-groups": ["a", "b"],
            "as-user-extra": {"a.io/b": ["c", "d"]},
        },
        {"exec": {"args": ["first"], "env": [{"name": "WORD", "value": "second"}]}},
        {"token": "inline", "exec": {}},
    ],
)
def test_we_present_the_identity_that_kubectl_does(api, kubeconfig, tmp_path, user):
    (tmp_path / "token").write_text("from-file\r\n")
    if "exec" in user:
        user = user | plugin(tmp_path, printing(token="$1-$WORD"), **user["exec"])
    files = os.pathsep.join((kubeconfig(user), "absent", kubeconfig({"token": "wrong"}, "later")))

    call_with_kubectl(files)
    call(files)

    assert api.seen[-1] == api.seen[0] != []


def test_a_plugin_is_told_what_kubectl_tells_it(kubeconfig, tmp_path):
    script = f'echo "$KUBERNETES_EXEC_INFO" >> {tmp_path}/told\n{printing(token="t")}'
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    file = kubeconfig(plugin(tmp_path, script, provideClusterInfo=True), extensions=extensions)

    call_with_kubectl(file)
    call(file)

    theirs, ours = map(json.loads, filter(None, (tmp_path / "told").read_text().splitlines()))
    assert ours == theirs


def test_a_plugin_may_give_a_client_certificate(api, kubeconfig, tmp_path):
    certificate, key = tmp_path / "user.crt", tmp_path / "user.key"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=user"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True)
    api.socket.context.load_verify_locations(certificate)
    api.socket.context.verify_mode = ssl.CERT_REQUIRED
    status = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}

    assert call(kubeconfig({})) == [False]
    assert call(kubeconfig(plugin(tmp_path, printing(**status)))) == [True]


async def _version(file):
    async with await Client.connect(file) as client:
        return await client.get("/version")


def test_a_prompt_is_shown_while_the_plugin_waits(kubeconfig, tmp_path, capfd):
    script = f"echo open the sign-in page >&2; until [ -e {tmp_path}/done ]; do sleep 0.01; done"
    file = kubeconfig(plugin(tmp_path, f"{script}\n{printing(token='t')}"))

    async def sign_in():
        version = asyncio.create_task(_version(file))
        while not version.done() and "sign-in page" not in capfd.readouterr().err:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        (tmp_path / "done").touch()
        return await version

    assert asyncio.run(sign_in()) == {}


@pytest.mark.parametrize(
    ("script", "settings", "words"),
    [
        ("echo your session has expired >&2; exit 3", {}, "your session has expired\ngpu-warden: the cred"),
        ("echo secret", {}, "gave no token or certificate"),
        (printing(token=""), {}, "gave no token or certificate"),
        (printing("other/v2", token="secret"), {}, "speaks other/v2"),
        ("", {"command": "./absent", "installHint": "brew install it"}, "its path\n  brew install it"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_failed_plugin_is_an_error_and_nothing_is_sent(
    api, kubeconfig, tmp_path, capfd, script, settings, words
):
    status = main(["audit", "--kubeconfig", kubeconfig(plugin(tmp_path, script, **settings))])

    error = capfd.readouterr().err
    assert (status, api.seen) == (2, [])
    assert words in error
    assert "secret" not in error


@pytest.mark.parametrize(
    ("status", "runs"),
    [
        ({"token": "t"}, 1),
        ({"token": "t", "expirationTimestamp": "2999-01-01T00:00:00Z"}, 1),
        ({"token": "t", "expirationTimestamp": "2001-01-01T00:00:00Z"}, 4),
        ({"token": "revoked"}, 3),
    ],
)
def test_a_plugin_runs_again_when_its_token_has_expired_or_is_refused(kubeconfig, tmp_path, status, runs):
    call(kubeconfig(plugin(tmp_path, f"echo >> {tmp_path}/runs\n{printing(**status)}")), times=3)

    assert (tmp_path / "runs").read_text() == "\n" * runs


@pytest.mark.parametrize(
    ("user", "words"),
    [({"tokenFile": "absent"}, "cannot read the tokenFile"), ({"as-groups": ["a"]}, 'need "as"')],
)
def test_an_identity_that_cannot_be_had_is_an_error(kubeconfig, user, words):
    with pytest.raises(UserError, match=words):
        call(kubeconfig(user))


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("https://10.96.0.1:443", "example.com, 10.96.0.0/12", True),
        ("https://10.112.0.1", "10.96.0.0/12,not/a/range", False),
        ("https://[fd00::1]:6443", "10.0.0.0/8,fd00::/8", True),
        ("https://10.0.0.1", "10.0.0.1:443", True),
        ("https://10.0.0.1:6443", "10.0.0.1:443", False),
        ("https://api.example.com", "*.example.com", True),
        ("https://api.example.com", "ample.com,10.0.0.0/8", False),
        ("https://api.example.com", "other,*", True),
        ("https://localhost:6443", "", True),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, server, no_proxy, direct):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.delenv("no_proxy", raising=False)

    assert proxy_for(server) == (None if direct else "http://proxy.example:3128")


def test_the_chosen_proxy_is_the_one_that_is_used(api, serve, kubeconfig, monkeypatch):
    proxy = serve()
    url = f"http://127.0.0.1:{proxy.server_port}"
    monkeypatch.setenv("HTTPS_PROXY", url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")

    assert (call(kubeconfig({})), proxy.seen) == ([True], [])
    assert call(kubeconfig({}, **{"proxy-url": url})) == [False]
    assert proxy.seen == [f"127.0.0.1:{api.server_port}"]

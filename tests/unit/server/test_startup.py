"""A server that cannot work says why at once."""

import socket
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives import serialization

from certs.issue import issue_ca, issue_serving
from tests.support.serving import Server
from webhook.cli.main import main

FILES = "--tls-cert=tls.crt --tls-key=tls.key"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "pass --tls-cert FILE --tls-key FILE"),
        ("--tls-cert=a", "go together"),
        (f"{FILES} --tls-secret=s", "not both"),
        ("--tls-secret=s", "add --service"),
        ("--tls-secret=s --service=s", "add --mutating-config"),
        (f"{FILES} --client-name=api", "needs --client-ca"),
        (f"{FILES} --port=9000 --metrics-port=9000", "give each its own"),
    ],
)
def test_flags_that_do_not_go_together(flags, cause, capsys):
    assert main(["serve", "--host=127.0.0.1", *flags.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "flag", ["--port=70000", "--drain-seconds=nan", "--service=../x", "--config-maps=a,,b"]
)
def test_a_bad_value(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["serve", flag])

    assert " is no " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert=absent --tls-key=tls.key", "cannot read absent: No such file"),
        ("--tls-cert=tls.key --tls-key=tls.crt", "the certificate is not in PEM form"),
        ("--tls-cert=tls.crt --tls-key=locked.key", "the key is encrypted"),
        (f"{FILES} --client-ca=tls.key", "tls.key holds no certificate"),
        (f"{FILES} --policy=absent.yaml", "absent.yaml"),
        (f"{FILES} --port=TAKEN", "the port is in use; choose another with --port"),
        ("--tls-secret=s --service=s --mutating-config=m", "need a cluster"),
    ],
)
def test_what_stops_the_start(flags, cause, tmp_path, monkeypatch):
    pair = issue_serving(issue_ca(), ["127.0.0.1"])
    locked = pair.key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"x"),
    )
    for name, content in {
        "tls.crt": pair.certificate_pem,
        "tls.key": pair.key_pem,
        "locked.key": locked,
    }.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        given = flags.replace("TAKEN", str(taken.getsockname()[1])).split()
        command = [sys.executable, "-m", "webhook", "serve", "--host=127.0.0.1", "--port=0", *given]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False
        )

    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_the_users_kubeconfig_is_never_picked_up(tmp_path, monkeypatch):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text("reading this would stop the start: [")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / ".kube/config"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)

    with Server(tmp_path) as server:
        assert server.logged("listening")["cluster"] is None

"""New files load without a restart, and bad ones leave the last good ones in force."""

import base64
from datetime import UTC, datetime, timedelta

import pytest

from certs.issue import issue_serving
from tests.support.serving import POLICY, Server
from webhook.tools.demo.processes import wait_until


def policy(runtime_class):
    return f"{POLICY}inject:\n  runtimeClassName: {runtime_class}\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("reload"), policy=policy("first")) as running:
        yield running


def injects(server, runtime_class):
    return f'"{runtime_class}"'.encode() in base64.b64decode(server.review()["patch"])


def load(server, runtime_class):
    server.policy_file.write_text(policy(runtime_class))
    wait_until(lambda: injects(server, runtime_class), "the new policy")


@pytest.mark.parametrize(
    "damage",
    [lambda file: file.write_text(f"{POLICY}injcet: {{}}\n"), lambda file: file.unlink()],
    ids=["unknown key", "deleted"],
)
def test_a_bad_policy_leaves_the_last_good_one(server, damage):
    load(server, "good")

    damage(server.policy_file)
    wait_until(lambda: server.metric("policy_load_ok") == 0, "the failed load")

    assert injects(server, "good")
    assert server.plain("/readyz").status == 200
    assert "policy.yaml" in server.logged("last good one stays in force")["message"]
    load(server, "mended")
    assert server.metric("policy_load_ok") == 1


def renew(server):
    pair = server.write_pair()
    wait_until(lambda: server.served_certificate() == pair.certificate_pem, "the new certificate")
    return pair


def test_an_open_connection_outlives_a_renewal(server):
    with server.socket() as connection:
        renew(server)
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")

        assert connection.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda s: s.key_file.write_bytes(issue_serving(s.ca, ["x"]).key_pem),
            "belongs to another certificate",
        ),
        (lambda s: s.certificate_file.write_bytes(s.pair.certificate_pem[:200]), "not in PEM form"),
        (lambda s: s.write_pair(now=datetime.now(UTC) - timedelta(days=400)), "it has expired"),
    ],
    ids=["wrong key", "cut short", "expired"],
)
def test_a_bad_pair_leaves_the_last_good_one(server, damage, cause):
    good = renew(server)

    damage(server)
    server.logged(cause)

    assert server.served_certificate() == good.certificate_pem
    assert server.metric("certificate_sync_ok") == 0
    assert server.plain("/readyz").status == 200

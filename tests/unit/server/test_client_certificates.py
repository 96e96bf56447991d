"""With --client-ca, reviews are only for the API server, and probes for anyone."""

import json
import ssl

import pytest

from certs.issue import issue_ca
from tests.support.serving import Server, admission_review, client_pem
from webhook.tools.demo.processes import wait_until

CLIENT_CA = issue_ca()
BODY = json.dumps(admission_review())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clients")
    (directory / "clients.crt").write_bytes(CLIENT_CA.certificate_pem)
    with Server(directory, f"--client-ca={directory}/clients.crt", "--client-name=kube-apiserver") as running:
        yield running


def status_for(server, ca, name):
    """None if TLS itself refuses."""
    file = server.log_file.with_name("client.pem")
    file.write_bytes(client_pem(ca, name))
    tls = ssl.create_default_context(cadata=server.ca.certificate_pem.decode())
    tls.load_cert_chain(file)
    try:
        return server.request("POST", "/mutate", BODY, tls=tls).status
    except (ssl.SSLError, ConnectionError):
        return None


@pytest.mark.parametrize("path", ["/mutate", "/validate/strict", "/mutate/other"])
def test_a_review_needs_a_certificate(server, path):
    answer = server.request("POST", path, BODY)

    assert answer.status == 403
    assert "need a client certificate" in answer.text


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_a_probe_needs_none(server, path):
    assert server.request("GET", path).status == 200


def test_both_the_ca_and_the_name_must_be_right(server):
    assert status_for(server, CLIENT_CA, "kube-apiserver") == 200
    assert status_for(server, CLIENT_CA, "tenant") == 403
    assert status_for(server, issue_ca(), "kube-apiserver") is None


def test_the_client_ca_reloads_and_a_bad_one_opens_nothing(server):
    file, added = server.log_file.with_name("clients.crt"), issue_ca()

    file.write_bytes(CLIENT_CA.certificate_pem + added.certificate_pem)
    wait_until(lambda: status_for(server, added, "kube-apiserver") == 200, "the new client CA")
    file.write_bytes(b"")
    server.logged("holds no certificate")

    assert status_for(server, added, "kube-apiserver") == 200
    assert server.request("POST", "/mutate", BODY).status == 403

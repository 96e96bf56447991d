"""MicroK8s made CAs without keyUsage, which Python 3.13 refuses by default."""

import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from certs.issue import Issued, issue_serving
from tests.support.fleets import gpu_node
from tests.support.warden import Warden
from webhook.cli.main import main


def ca_without_key_usage():
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=old"),
        datetime.now(UTC),
    )
    builder = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    return Issued(builder.sign(key, hashes.SHA256()), key)


@pytest.fixture
def strict_by_default(monkeypatch):
    """What Python 3.13 does, on any version."""
    create = ssl.create_default_context

    def create_strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)


@pytest.mark.usefixtures("strict_by_default")
def test_every_command_reaches_such_a_cluster_and_still_verifies_it(private_plane, tmp_path, capsys):
    authority = ca_without_key_usage()
    pair = issue_serving(authority, ["microk8s"])
    (tmp_path / "pair").write_bytes(pair.certificate_pem + pair.key_pem)
    plane = private_plane(
        api_server_flags=[f"--tls-sni-cert-key={tmp_path}/pair,{tmp_path}/pair:microk8s,alias"]
    )
    plane.add_node(gpu_node())

    def kubeconfig(trusted, name):
        (tmp_path / "ca").write_bytes(trusted.certificate_pem)
        config = json.loads(plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {
            "server": plane.url,
            "certificate-authority": "ca",
            "tls-server-name": name,
        }
        (tmp_path / "config").write_text(json.dumps(config))
        return tmp_path / "config"

    for wrong in ((ca_without_key_usage(), "microk8s"), (authority, "alias")):
        assert main(["audit", f"--kubeconfig={kubeconfig(*wrong)}"]) == 2
        assert "certificate verify failed" in capsys.readouterr().err
    right = kubeconfig(authority, "microk8s")
    for command in ("audit", "capacity", "explain"):
        assert main([command, f"--kubeconfig={right}"]) == 0
    assert "Tesla-T4" in capsys.readouterr().out
    with Warden(plane, kubeconfig=right) as warden:
        warden.wait_for_nodes()

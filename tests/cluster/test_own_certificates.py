"""A certificate that someone else manages is served, checked against the caBundle, and never written."""

import base64

import pytest

from certs.issue import issue_ca, issue_serving
from tests.support.chart import Release
from tests.support.serving import sample
from tests.support.traffic import HOST, SECRET, installed
from webhook.tools.demo.processes import wait_until

OWN = "/api/v1/namespaces/gpu-warden/secrets/own"


@pytest.fixture
def own_secret(plane):
    plane.create_namespace("gpu-warden")

    def write(ca):
        pair = issue_serving(ca, [HOST])
        files = {"tls.crt": pair.certificate_pem, "tls.key": pair.key_pem}
        data = {name: base64.b64encode(content).decode() for name, content in files.items()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "data": data}
        plane.api.apply(secret | {"type": "kubernetes.io/tls"}, "gpu-warden")
        return pair

    yield write
    plane.api.delete(OWN)


def values(*cas):
    bundle = b"".join(ca.certificate_pem for ca in cas).decode()
    return {"tls": {"source": "secret", "secretName": "own", "caBundle": bundle}}


def wait_for_log(replica, text):
    wait_until(lambda: text in replica.process.log(), f"{text} in the log")


def test_only_a_trusted_certificate_is_ready_or_replaces_one(plane, own_secret):
    first, second = issue_ca(), issue_ca()
    served = own_secret(first)
    with installed(plane, values(second)) as warden:
        (replica,) = warden.start(1, wait=False)
        wait_for_log(replica, "would not trust the certificate")
        assert not replica.is_ready()

        warden.release.upgrade(values(first))
        warden.join(replica)
        warden.release.wait_until_serving()

        with warden.traffic():
            renewed = own_secret(second)
            warden.release.sync_volumes()
            wait_for_log(replica, "the last good one stays")
            assert warden.served() == {served.certificate_pem}
            warden.release.upgrade(values(first, second))
            wait_until(lambda: warden.served() == {renewed.certificate_pem}, "the renewed certificate")


def test_a_foreign_secret_is_not_overwritten(plane):
    with Release(plane) as release:
        before = plane.api.patch(SECRET, {"data": {"password": "aHVudGVyMg=="}})

        replica = release.start_replica(wait=False)
        wait_for_log(replica, "belongs to someone else")

        assert not replica.is_ready()
        assert sample(replica.metrics(), "certificate_sync_ok") == 0
        assert plane.api.get(SECRET) == before


def test_an_upgrade_to_an_own_secret_is_not_fought_by_the_old_replicas(plane, own_secret):
    ca = issue_ca()
    own_secret(ca)
    with installed(plane) as warden:
        warden.start(1)

        warden.release.upgrade(values(ca), flags=["--force-conflicts"])
        warden.balancer.endpoints.clear()
        warden.start(1)

        assert warden.bundles() == {ca.certificate_pem}
        warden.release.wait_until_serving()

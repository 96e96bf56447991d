"""After each kind of damage, replicas come back to one trusted certificate with no help."""

from datetime import UTC, datetime, timedelta

import pytest

from certs.issue import issue_ca
from certs.rotation import advance
from certs.tls import read_certificates
from tests.support.serving import sample
from tests.support.traffic import HOST, installed
from webhook.tools.demo.processes import wait_until

QUICK = "--rotation-pause=1"


@pytest.fixture(scope="module")
def installation(plane):
    with installed(plane) as found:
        yield found


@pytest.fixture
def warden(installation):
    yield installation
    installation.kill_all()


def assert_works(warden):
    warden.balancer.hang_up()
    warden.release.wait_until_serving()
    wait_until(lambda: all(replica.is_ready() for replica in warden.release.replicas), "readiness")


def test_a_wiped_or_overwritten_ca_bundle(warden):
    # The next poll is 30 s away, so it is the watch that notices.
    warden.start(1)
    before = warden.wait_until_at_rest()

    for bundle in (b"", issue_ca().certificate_pem):
        warden.write_bundles(bundle)

        assert warden.wait_until_at_rest() == before
        assert_works(warden)


@pytest.mark.parametrize("days", [400, 4000], ids=["certificate", "ca"])
def test_expiry_while_no_replica_ran(warden, days):
    stale = advance({}, [HOST], datetime.now(UTC) - timedelta(days=days), settled=False).state.data()
    warden.write_secret(stale)
    warden.write_bundles(stale["ca.crt"])

    warden.start(1, QUICK)

    assert_works(warden)
    assert (warden.wait_until_at_rest(tls=stale)["ca.crt"] == stale["ca.crt"]) == (days == 400)


def test_kill_9_at_each_step_of_a_rotation(warden):
    warden.start(1)
    before = warden.wait_until_at_rest()
    warden.renew("ca")
    wait_until(lambda: len(read_certificates(warden.secret()["ca.crt"])) == 2, "the next CA")
    warden.kill_all()
    next_key = warden.secret()["ca.key"]
    # As if it had died between writing the Secret and publishing.
    warden.write_bundles(before["ca.crt"])

    warden.start(1, "--rotation-pause=3", wait=False)
    wait_until(lambda: warden.secret()["tls.crt"] != before["tls.crt"], "the switch")
    warden.kill_all()
    warden.start(1, QUICK)

    assert_works(warden)
    assert warden.wait_until_at_rest(ca=before, tls=before)["ca.key"] == next_key


def test_an_api_server_restart(private_plane, monkeypatch):
    plane = private_plane()
    with installed(plane) as warden:
        (survivor,) = warden.start(1, "--rotation-pause=10")
        before = warden.wait_until_at_rest()
        arguments = warden.release.arguments()
        monkeypatch.setattr(warden.release, "arguments", lambda: arguments)

        plane.stop_api_server()
        (newcomer,) = warden.start(1, wait=False)
        for replica in (survivor, newcomer):
            wait_until(
                lambda one=replica: sample(one.metrics(), "certificate_errors_total"), "a failed check"
            )
        assert (survivor.is_ready(), newcomer.is_ready()) == (True, False)
        plane.start_api_server()
        warden.join(newcomer)
        warden.write_bundles(b"")

        assert warden.wait_until_at_rest() == before
        assert_works(warden)

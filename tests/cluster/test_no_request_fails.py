"""Under steady Pod creation, routine changes and lost state fail not one request."""

import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from certs.issue import issue_serving
from certs.rotation import advance
from tests.support.serving import allow_many_files, head, peak_mib, sample, with_extra
from tests.support.traffic import HOST, SECRET, installed
from webhook.server import limits
from webhook.tools.demo.processes import wait_until

PAUSE = "--rotation-pause=4"


@pytest.fixture(scope="module")
def warden(plane):
    with installed(plane) as installation:
        installation.start(2, PAUSE)
        installation.release.wait_until_serving()
        yield installation


def test_replicas_that_start_together_share_one_ca(warden):
    warden.wait_until_at_rest()

    logs = "".join(replica.process.log() for replica in warden.release.replicas)

    assert logs.count("issued a CA") == 1
    assert '"level":"error"' not in logs


def test_an_ageing_certificate_is_renewed(warden):
    before = warden.wait_until_at_rest()
    ca = advance(before, [HOST], datetime.now(UTC), settled=False).state.ca
    # Issuing backdates by an hour, so this one has under a third of its life left.
    ageing = issue_serving(ca, [HOST], lifetime=timedelta(minutes=20))
    planted = {"tls.crt": ageing.certificate_pem, "tls.key": ageing.key_pem}

    with warden.traffic():
        warden.write_secret(planted)
        after = warden.wait_until_at_rest(tls=planted)

    assert after["ca.crt"] == before["ca.crt"]
    assert after["tls.crt"] != before["tls.crt"]
    for replica in warden.release.replicas:
        end = sample(replica.metrics(), "certificate_expiry_timestamp_seconds", certificate="serving")
        assert datetime.fromtimestamp(end, UTC) - datetime.now(UTC) > timedelta(days=364)


def test_the_ca_is_renewed(warden):
    before = warden.wait_until_at_rest()

    with warden.traffic():
        warden.renew("ca")
        warden.wait_until_at_rest(ca=before, tls=before)


def test_the_secret_is_deleted(warden):
    before = warden.wait_until_at_rest()

    with warden.traffic():
        warden.plane.api.delete(SECRET)
        warden.wait_until_at_rest(ca=before, tls=before)


def test_the_secret_is_corrupted(warden):
    before = warden.wait_until_at_rest()

    with warden.traffic():
        warden.write_secret({key: value[:100] for key, value in before.items()})
        warden.wait_until_at_rest(ca=before, tls=before)


def test_helm_upgrade_keeps_the_certificates_and_loads_the_policy(warden):
    before = warden.wait_until_at_rest()

    with warden.traffic() as traffic:
        policy = {"inject": {"nodeSelector": {"pool": "gpu"}}}
        warden.release.upgrade({"policy": policy, "webhooks": {"failClosedTimeoutSeconds": 20}})
        wait_until(lambda: traffic.latest_spec.get("nodeSelector") == {"pool": "gpu"}, "the new policy")

    assert warden.wait_until_at_rest() == before


def test_the_policy_is_broken(warden):
    def loads_ok():
        return {sample(replica.metrics(), "policy_load_ok") for replica in warden.release.replicas}

    with warden.traffic() as traffic:
        warden.release.policy_file.write_text("inject: [")
        wait_until(lambda: loads_ok() == {0}, "both replicas to refuse the policy")
        traffic.wait_for(20)
        assert all(replica.is_ready() for replica in warden.release.replicas)
        warden.release.sync_volumes()
        wait_until(lambda: loads_ok() == {1}, "both replicas to load the mended policy")


def test_a_thousand_idle_connections_and_bodies_at_and_past_each_limit(warden):
    replica = warden.release.replicas[0]
    tls = ssl.create_default_context(cadata=warden.wait_until_at_rest()["ca.crt"].decode())
    nested = '{"a":' * 100 + "0" + "}" * 100
    costliest = with_extra("[" + f"{nested}," * (limits.BODY_TOKENS // 202) + f'"{"x" * 6 * limits.MIB}"]')
    past_limits = [b" " * (limits.BODY_BYTES + 1), with_extra("[" + "[]," * 10**6 + "0]"), b"[" * 2000]

    def connect():
        plain = socket.create_connection(("127.0.0.1", replica.port), timeout=60)
        return tls.wrap_socket(plain, server_hostname=HOST)

    def status(body):
        with connect() as connection:
            connection.sendall(head(len(body)) + body)
            return int(connection.recv(12)[9:])

    allow_many_files()
    with ExitStack() as stack, ThreadPoolExecutor(8) as senders:
        for _ in range(1000):
            stack.enter_context(connect())
        with warden.traffic():
            assert [status(body) for body in (costliest, *past_limits)] == [200, 413, 413, 400]
            with connect() as truncated:
                truncated.sendall(head(len(costliest)) + costliest[:-1])
            assert set(senders.map(status, [costliest] * 8)) <= {200, 503}
        assert sample(replica.metrics(), "connections") >= 1000

    print(f"{peak_mib(replica.process.popen.pid):.0f} MiB at the peak")
    assert peak_mib(replica.process.popen.pid) < 256


def test_a_rolling_restart(warden):
    before = warden.wait_until_at_rest()
    warden.balancer.hang_up()

    with warden.traffic(new_connections=False) as traffic:
        for old in list(warden.release.replicas):
            warden.start(1, PAUSE)
            old.process.popen.send_signal(signal.SIGTERM)
            # As in a cluster, calls still arrive after the signal.
            traffic.wait_for(4)
            warden.balancer.endpoints.remove(old.port)
            assert old.process.popen.wait(60) == 0
            warden.release.replicas.remove(old)

    assert warden.wait_until_at_rest() == before

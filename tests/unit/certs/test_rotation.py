"""The steps of a renewal, with the clock as an argument."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from certs.issue import issue_ca, issue_serving
from certs.rotation import advance
from certs.tls import Pair, distrust, read_certificates

HOST = "gpu-warden.gpu-warden.svc"
NOW = datetime.now(UTC)


def step(data, now=NOW, settled=True, host=HOST, **options):
    state, action = advance(data, [host], now, settled=settled, **options)
    return state.data(), action


def verify(certificate, bundle, now):
    verifier = PolicyBuilder().store(Store(read_certificates(bundle))).time(now)
    verifier.build_server_verifier(x509.DNSName(HOST)).verify(read_certificates(certificate)[0], [])


def flaw(data, bundle=None, host=HOST):
    return distrust(
        Pair(data["tls.crt"], data["tls.key"]), data["ca.crt"] if bundle is None else bundle, host
    )


@pytest.fixture
def fresh():
    return step({})[0]


def test_a_sound_secret_is_left_as_it_is(fresh):
    assert flaw(fresh) is None
    assert step(fresh) == (fresh, "")


def test_a_ca_changes_in_three_steps_and_each_waits_for_the_pause(fresh):
    both, first = step(fresh, renew="ca")
    switched, second = step(both)
    done, third = step(switched)

    assert [first, second, third] == ["issued the next CA", "switched to the new CA", "dropped the old CA"]
    assert both["tls.crt"] == fresh["tls.crt"]
    assert [len(read_certificates(data["ca.crt"])) for data in (both, switched, done)] == [2, 2, 1]
    assert [step(data, settled=False) for data in (both, switched)] == [(both, ""), (switched, "")]
    assert flaw(done) is None
    assert flaw(fresh, done["ca.crt"])


def test_for_25_years_a_replica_or_an_api_server_one_step_behind_still_works(fresh):
    data, actions = fresh, []
    for day in range(0, 25 * 365, 10):
        now = NOW + timedelta(days=day)
        following, action = step(data, now)
        verify(data["tls.crt"], following["ca.crt"], now + timedelta(days=60))
        verify(following["tls.crt"], data["ca.crt"], now + timedelta(days=60))
        data = following
        actions.append(action)

    assert actions.count("dropped the old CA") == 3
    assert 30 < actions.count("renewed the certificate") < 40


@pytest.mark.parametrize("days", [400, 4000, -2])
def test_what_is_not_valid_now_is_replaced_without_a_pause(days):
    stale, _ = step({}, NOW - timedelta(days=days))

    assert flaw(stale)
    assert flaw(step(stale, settled=False)[0]) is None


def test_a_lost_secret_keeps_trusting_what_replicas_still_serve(fresh):
    again, _ = step({}, published=fresh["ca.crt"] * 2)

    assert flaw(fresh, again["ca.crt"]) is None
    assert len(read_certificates(again["ca.crt"])) == 2


def test_a_renamed_service_gets_a_certificate_from_the_same_ca(fresh):
    renamed, _ = step(fresh, host="other.svc")

    assert flaw(renamed, fresh["ca.crt"], "other.svc") is None


def test_any_damage_is_repaired_in_one_step_and_then_comes_to_rest(fresh):
    chance, other = random.Random(1), step({})[0]
    for _ in range(300):
        data = dict(fresh)
        for key in chance.sample(sorted(data), chance.randint(1, 4)):
            value, at = data[key], chance.randrange(len(data[key]))
            flipped = value[:at] + bytes([chance.choice(b"ABCabc012")]) + value[at + 1 :]
            data[key] = chance.choice([b"", b"\xff", value[:at], flipped, other[key], *fresh.values()])

        data, _ = step(data, settled=False)
        assert flaw(data) is None
        rested = step(step(data)[0])[0]
        assert step(rested) == (rested, "")
        assert flaw(rested) is None


def test_distrust_names_the_cause(fresh):
    assert "Hostname mismatch" in flaw(fresh, host="other.svc")
    assert "issuer" in flaw(fresh, issue_ca().certificate_pem)
    assert flaw(fresh, b"") == "the caBundle holds no certificate"


def test_a_bundle_may_hold_junk_or_the_certificate_itself():
    pair = issue_serving(issue_ca(), [HOST])
    junk = b"\xff-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"

    assert distrust(Pair(pair.certificate_pem, pair.key_pem), junk + pair.certificate_pem, HOST) is None

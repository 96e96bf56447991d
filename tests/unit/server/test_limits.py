"""Past each limit comes a clear refusal, and the server goes on answering in under 256 MiB."""

import json
import random
import socket
import sys
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from tests.support.serving import (
    JSON,
    Server,
    admission_review,
    allow_many_files,
    gpu_pod,
    head,
    peak_mib,
    with_extra,
)
from webhook.server import limits
from webhook.server.body import count_tokens
from webhook.server.limits import MIB
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    allow_many_files()
    with Server(tmp_path_factory.mktemp("limits")) as server:
        yield server


@pytest.fixture
def server(running):
    yield running
    assert running.review()["allowed"]
    assert peak_mib(running.process.pid) < 256
    wait_until(lambda: running.metric("connections") == 0, "the connections to be forgotten")


def answer_on(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read().decode()


def test_an_update_of_the_largest_object_is_reviewed(server):
    pod = gpu_pod(args=["1," * (3 * MIB // 2)])

    assert server.review(pod, operation="UPDATE", oldObject=pod)["allowed"]


def test_the_size_limit_is_exact(server):
    body = json.dumps(admission_review()).ljust(limits.BODY_BYTES)

    assert server.request("POST", "/mutate", body).status == 200
    assert server.request("POST", "/mutate", body + " ").status == 413


def test_a_body_declared_too_large_is_refused_before_it_is_sent(server):
    with server.socket() as connection:
        connection.sendall(head(10**12))

        assert answer_on(connection) == (413, "the body is larger than 8 MiB; make the object smaller\n")


def test_a_chunked_body_is_held_to_the_same_limit(server):
    assert server.request("POST", "/mutate", (b" " * MIB for _ in range(9))).status == 413
    assert server.request("POST", "/mutate", iter([b" ", with_extra("1")])).status == 200


def test_a_client_that_asks_before_sending_is_told_to_go_on(server):
    body = with_extra("1")
    with server.socket() as connection:
        connection.sendall(head(len(body))[:-2] + b"Expect: 100-continue\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)

        assert answer_on(connection)[0] == 200


def test_deep_nesting_is_refused(server):
    deepest, too_deep = (with_extra("[" * n + "]" * n) for n in (limits.NESTING - 3, limits.NESTING))

    assert server.request("POST", "/mutate", deepest).status == 200
    assert server.request("POST", "/mutate", too_deep)[:2] == (
        400,
        "the body nests deeper than 1,024 levels\n",
    )


def test_millions_of_small_values_are_refused_unparsed(server):
    answer = server.request("POST", "/mutate", with_extra("[" + "[]," * 2_500_000 + "0]"))

    assert answer.status == 413
    assert "500,000 keys and values" in answer.text


def test_tokens_are_counted_outside_strings_only():
    chance = random.Random(1)
    strings = ["".join(chance.choices('"\\,:[{a', k=chance.randrange(30))) for _ in range(20_000)]

    assert count_tokens(json.dumps(strings).encode()) == len(strings)


def test_truncated_bodies_are_counted_and_forgotten(server):
    body = json.dumps(admission_review()).encode()
    before = server.metric("refused_requests_total", reason="truncated")

    for cut in (0, 1, len(body) // 2, len(body) - 1):
        with server.socket() as connection:
            connection.sendall(head(len(body)) + body[:cut])
            server.review()

    wait_until(lambda: server.metric("refused_requests_total", reason="truncated") == before + 4, "the count")


def test_a_stalled_body_and_a_stalled_handshake_time_out(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as mute, server.socket() as slow:
        slow.sendall(head(100) + b"{")

        assert answer_on(slow) == (408, "the body did not arrive within 10 s\n")
        with suppress(ConnectionResetError):
            assert mute.recv(1) == b""


def test_plain_http_on_the_tls_port_does_no_harm(server):
    before = server.metric("connections_dropped_total", reason="handshake")

    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        wait_until(
            lambda: server.metric("connections_dropped_total", reason="handshake") > before, "the count"
        )


@pytest.mark.parametrize(
    "pod",
    [
        gpu_pod() | {"spec": {"containers": [{}] * 240_000}},
        gpu_pod(env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}] * 90_000),
        gpu_pod(args=["cuda:1"] * 330_000),
    ],
    ids=["containers", "env", "args"],
)
def test_a_pod_with_countless_faults_is_answered(server, pod):
    assert server.review(pod, "/mutate/strict")["uid"] == "uid-1"


def test_past_the_connection_limit_the_longest_unused_make_room(server):
    busy = server.connection()
    with ExitStack() as stack:
        stack.callback(busy.close)
        idle = []
        for number in range(limits.CONNECTIONS + 100):
            if number % 100 == 0:
                busy.request("POST", "/mutate", json.dumps(admission_review()), JSON)
                assert json.load(busy.getresponse())["response"]["allowed"]
            idle.append(stack.enter_context(server.socket()))

        assert server.review()["allowed"]
        assert server.metric("connections") <= limits.CONNECTIONS
        with suppress(ConnectionResetError):
            assert idle[0].recv(1) == b""


@pytest.mark.parametrize(
    "start",
    [
        head(8 * MIB) + b" " * 400_000,
        b"POST /mutate HTTP/1.1\r\n" + b"X: %s\r\n" % (b"x" * 8000) * 50,
        head(400_000) + with_extra("1").ljust(400_000),
    ],
    ids=["unfinished bodies", "unfinished headers", "answered"],
)
def test_large_requests_on_many_connections_cannot_fill_the_memory(server, start):
    with ExitStack() as stack:
        for _ in range(600):
            with suppress(OSError):
                stack.enter_context(server.socket()).sendall(start)

        assert server.review()["allowed"]

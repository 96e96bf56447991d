"""A request whose head was seen before skips aiohttp. Nothing but the speed may differ."""

import json
import random
from http.client import parse_headers

import pytest

from tests.support.serving import Server, admission_review, gpu_pod, head

PRIVILEGED = gpu_pod(securityContext={"privileged": True})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shortcut")) as running:
        yield running


def request(uid, path=b"/mutate?x=%25d"):
    body = json.dumps(admission_review(PRIVILEGED, uid=uid)).encode()
    return head(len(body)).replace(b"/mutate", path) + body


def read(stream):
    """The status, the body, and whether it was aiohttp that answered."""
    status, headers = int(stream.readline().split()[1]), parse_headers(stream)
    return status, stream.read(int(headers["Content-Length"])), "Server" in headers


def exchange(server, *requests):
    with server.socket() as connection, connection.makefile("rb") as stream:
        return [connection.sendall(each) or read(stream) for each in requests]


def test_later_requests_take_it_and_get_the_same_answer(server):
    before = server.metric("reviews_total")

    first, other, again = exchange(server, request("a"), request("longer"), request("a"))

    assert [first[2], other[2], again[2]] == [True, False, False]
    assert again[:2] == first[:2]
    assert json.loads(other[1])["response"]["uid"] == "longer"
    assert server.metric("reviews_total") == before + 3


@pytest.mark.parametrize(
    "odd",
    [request("b", b"/validate"), head(3) + b"{{{", head(0), request("b").replace(b"/json", b"/yaml")],
    ids=["route", "malformed", "empty", "content type"],
)
def test_anything_else_is_answered_as_on_a_new_connection(server, odd):
    before = server.metric("refused_requests_total") + server.metric("reviews_total")

    _, _, answer, after = exchange(server, request("a"), request("a"), odd, request("a"))

    assert server.metric("refused_requests_total") + server.metric("reviews_total") == before + 4
    assert [answer] == exchange(server, odd)
    assert after[0] == 200


def test_answers_keep_their_order_however_requests_are_cut_and_pipelined(server):
    chance = random.Random(1)
    for _ in range(40):
        uids = [str(number) * chance.randint(1, 3) for number in range(8)]
        waiting, answered = 0, []
        with server.socket() as connection, connection.makefile("rb") as stream:
            rest = b""
            for uid in uids:
                data = request(uid)
                cut = chance.choice([len(data)] * 3 + [chance.randrange(1, len(data))])
                connection.sendall(rest + data[:cut])
                rest, waiting = data[cut:], waiting + 1
                while waiting > bool(rest) and chance.random() < 0.8:
                    answered.append(read(stream))
                    waiting -= 1
            connection.sendall(rest)
            answered += [read(stream) for _ in range(waiting)]

        assert [json.loads(body)["response"]["uid"] for _, body, _ in answered] == uids


def test_a_request_inside_a_body_is_not_answered(server):
    inner = request("inner")
    with server.socket() as connection, connection.makefile("rb") as stream:
        connection.sendall(request("a") + head(len(inner)))
        read(stream)
        connection.sendall(inner)

        assert read(stream)[0] == 400

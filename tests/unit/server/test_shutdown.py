"""SIGTERM drains, and nothing about the log can hold the server up."""

import json
import os
import signal
from http.client import HTTPResponse

import pytest

from tests.support.serving import JSON, Server, admission_review, head
from webhook.tools.demo.processes import wait_until

BODY = json.dumps(admission_review()).encode()


def test_a_draining_server_is_unready_but_answers_and_sends_clients_away(tmp_path):
    with Server(tmp_path, "--drain-seconds=600") as server, server.socket() as kept:
        kept.sendall(head(len(BODY)) + BODY)
        assert b"Connection: close" not in kept.recv(9999)
        server.terminate()
        wait_until(lambda: server.plain("/readyz")[:2] == (503, "shutting down\n"), "the drain")

        answer = server.request("POST", "/mutate", BODY)
        kept.sendall(head(len(BODY)) + BODY)

        assert b"Connection: close" in kept.recv(9999)
        assert (answer.status, answer.headers["Connection"]) == (200, "close")
        assert server.plain("/healthz").status == 200
        server.terminate()
        assert server.process.wait(60) == 0


def test_a_review_in_flight_is_finished(tmp_path):
    with Server(tmp_path, "--drain-seconds=0") as server, server.socket() as idle, server.socket() as busy:
        headers = b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
        busy.sendall(headers + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(BODY))
        busy.recv(100)

        server.terminate()
        server.logged("draining")
        with pytest.raises(ConnectionRefusedError):
            server.socket()
        busy.sendall(BODY)

        with HTTPResponse(busy) as response:
            response.begin()
            assert json.load(response)["response"]["allowed"]
        assert idle.recv(1) == b""
        assert server.process.wait(60) == 0
        assert [line["message"] for line in server.log()] == ["listening", "draining", "review", "stopped"]


def test_ctrl_c_does_not_wait_for_the_drain(tmp_path):
    with Server(tmp_path, "--drain-seconds=600") as server:
        server.process.send_signal(signal.SIGINT)

        assert server.process.wait(60) == 0


def test_a_log_that_nobody_reads_stalls_neither_reviews_nor_the_exit(tmp_path):
    unread, stdout = os.pipe()
    with Server(tmp_path, "--drain-seconds=0", stdout=stdout) as server:
        connection = server.connection()

        def drops_lines():
            for _ in range(2000):
                connection.request("POST", "/validate", BODY, JSON)
                assert json.load(connection.getresponse())["response"]["uid"] == "uid-1"
            return server.metric("log_lines_dropped_total")

        wait_until(drops_lines, "the log's queue to fill", timeout=200)
        connection.close()
        server.terminate()

        assert server.process.wait(60) == 0
    os.close(unread)
    os.close(stdout)

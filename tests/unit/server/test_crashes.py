"""A fault of our own becomes an answer, and its message, which may quote a Pod, stays out of the log."""

import asyncio
import json
import logging

import pytest

from tests.support.serving import admission_review, sample
from webhook.admission.engine.verdict import Verdict
from webhook.server import call, reviews
from webhook.server.logs import Log
from webhook.server.metrics import Metrics
from webhook.server.policy_file import PolicyFile


@pytest.fixture
def answer_with(monkeypatch, tmp_path):
    """Reviews a Pod with a stand-in for the engine. Gives the response, the metrics and the log."""

    def answer(engine, mode):
        monkeypatch.setattr(call, "review", engine)
        metrics, body = Metrics(), json.dumps(admission_review()).encode()
        with (tmp_path / "log").open("wb") as file:
            lines = Log("error", file.fileno())
            monkeypatch.setattr(logging.getLogger("webhook.server"), "handlers", [lines])
            reviewer = reviews.Reviewer(PolicyFile(None), None, metrics, lines)
            reply = asyncio.run(reviewer.answer(body, call.Route("mutate", mode, False), 0, 10))
            lines.write_out()
        log = (tmp_path / "log").read_text()
        assert b"hunter2" not in reply + log.encode()
        return json.loads(reply)["response"], metrics.render().decode(), json.loads(log)

    return answer


def crash(*_):
    raise ValueError("hunter2")


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_a_crash_denies_but_in_warn_mode(answer_with, mode):
    response, metrics, line = answer_with(crash, mode)

    told = response["warnings"][0] if mode == "warn" else response["status"]["message"]
    assert (response["uid"], response["allowed"]) == ("uid-1", mode == "warn")
    assert told.startswith("[internal-error]")
    assert sample(metrics, "reviews_total", result="error", mode=mode) == 1
    assert (line["uid"], line["error"]) == ("uid-1", "ValueError")
    assert line["stack"].endswith(" crash")


def test_a_rules_crash_and_an_exemption_are_counted(answer_with):
    verdict = Verdict()
    verdict.crashes.append(("some-rule", KeyError("hunter2")))
    verdict.exemptions.append("tooling")

    response, metrics, line = answer_with(lambda *_: verdict, "enforce")

    assert response["auditAnnotations"] == {"exemptions": "tooling"}
    assert sample(metrics, "rule_crashes_total", rule="some-rule") == 1
    assert sample(metrics, "exemptions_total", exemption="tooling") == 1
    assert (line["rule"], line["error"]) == ("some-rule", "KeyError")

"""The watch's answers to what a real API server does only rarely."""

import asyncio

import pytest

from webhook.kube import watch as watch_module
from webhook.kube.client import ApiError
from webhook.kube.watch import Watch, pause_after


def item(name, version, colour="red"):
    return {"metadata": {"name": name, "resourceVersion": version}, "colour": colour}


def page(version, *items):
    return {"metadata": {"resourceVersion": version}, "items": list(items)}


def event(kind, raw):
    return {"type": kind, "object": raw}


class Script:
    """Stands in for the client. Each call gets the next list of answers; an exception is raised."""

    def __init__(self, *calls, ready):
        self.ready = ready
        self.calls, self.asked, self.done = list(calls), [], asyncio.Event()

    async def _answer(self, asked):
        self.asked.append(asked)
        if not self.calls:
            self.done.set()
            await asyncio.Future()
        for answer in self.calls.pop(0):
            if isinstance(answer, Exception):
                raise answer
            yield answer

    async def is_ready(self, timeout):
        return self.ready

    def pages(self, path, query, size):
        return self._answer(f"list {path}")

    def watch(self, path, query, timeout):
        return self._answer(f"watch {query['resourceVersion']}")


@pytest.fixture
def played(monkeypatch):
    for name in ("_SHORTEST_PAUSE", "_LONGEST_PAUSE"):
        monkeypatch.setattr(watch_module, name, 0)

    async def play(calls, paths, ready):
        script = Script(*calls, ready=ready)
        watch = Watch(script, paths, lambda raw: raw["colour"], lambda: None)
        task = asyncio.create_task(watch.run())
        await asyncio.wait_for(script.done.wait(), 60)
        task.cancel()
        return watch, script.asked

    return lambda *calls, paths=("v1",), ready=True: asyncio.run(play(calls, paths, ready))


def test_it_follows_events_and_resumes_from_a_bookmark(played):
    watch, asked = played(
        [page("1", item("a", "1")), page("1", item("b", "1"))],
        [
            event("MODIFIED", item("a", "2", "blue")),
            event("DELETED", item("b", "3")),
            event("BOOKMARK", {"metadata": {"resourceVersion": "9"}}),
        ],
    )

    assert watch.items == {"a": "blue"}
    assert asked == ["list v1", "watch 1", "watch 9"]


@pytest.mark.parametrize("gone", [event("ERROR", {"code": 410}), ApiError(410, "gone")])
def test_it_lists_again_on_410_and_drops_what_went_meanwhile(played, gone):
    watch, asked = played([page("1", item("a", "1"))], [gone], [page("7", item("b", "7"))])

    assert (watch.items, watch.error) == ({"b": "red"}, None)
    assert asked == ["list v1", "watch 1", "list v1", "watch 7"]


def test_a_broken_connection_keeps_the_items_and_resumes(played):
    watch, asked = played([page("1", item("a", "1"))], [ApiError(0, "refused")])

    assert (watch.items, watch.error.status) == ({"a": "red"}, 0)
    assert asked == ["list v1", "watch 1", "watch 1"]


def test_a_list_that_breaks_off_changes_nothing(played):
    watch, _ = played([page("1", item("a", "1"))], [ApiError(410, "")], [page("5"), ApiError(500, "")])

    assert watch.items == {"a": "red"}


def test_it_outlives_an_answer_that_is_not_kubernetes(played):
    watch, _ = played([{"hello": "proxy"}], [page("1")], [["junk"]], [page("2", item("a", "2"))])

    assert (watch.items, watch.error) == ({"a": "red"}, None)


def test_it_takes_the_first_version_that_is_served_and_none_means_empty(played):
    absent = [ApiError(404, "not found")]

    assert played(absent, [page("1", item("a", "1"))], paths=("v1", "beta"))[0].items == {"a": "red"}
    watch, _ = played(absent, absent, paths=("v1", "beta"))
    assert (watch.items, watch.tried, watch.error) == ({}, True, None)


@pytest.mark.parametrize(
    ("statuses", "ready", "awaited"),
    [
        *(([status] * 3, True, True) for status in (0, 401, 410, 429, 500, 503)),
        ([403], True, True),
        ([403, 0, 403], True, True),
        ([403] * 3, False, True),
        ([403, 403], True, False),
        ([404, 404], True, False),
    ],
)
def test_the_first_list_is_awaited_until_a_ready_server_refuses_it(played, statuses, ready, awaited):
    watch, _ = played(*([ApiError(status, "no")] for status in statuses), ready=ready)

    assert (watch.awaits_first_list, watch.error.status) == (awaited, statuses[-1])


def test_a_lasting_refusal_counts_though_the_server_is_never_ready(played, monkeypatch):
    monkeypatch.setattr(watch_module, "_STARTUP_SECONDS", 0)

    watch, _ = played([ApiError(403, "no")], [ApiError(403, "no")], ready=False)

    assert not watch.awaits_first_list


def test_it_waits_as_long_as_it_was_asked_up_to_a_minute(played, monkeypatch):
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)

    played(*([ApiError(429, "busy", retry_after=seconds)] for seconds in (32, 86400)))

    assert pauses == [32, 60]


def test_it_backs_off_from_a_refusal_but_keeps_knocking_at_a_server_that_is_away():
    assert pause_after(403, 0) < 0.3 < 4 < pause_after(403, 60) < 20 < pause_after(403, 9999) <= 30
    assert pause_after(0, 9999) <= 1

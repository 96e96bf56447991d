"""Which Events are kept when there are too many."""

from datetime import UTC, datetime

from webhook.kube.events import MOST_QUEUED, Backlog, Series, Urgency

NOW = datetime.now(UTC)


def event(namespace, urgency, name=""):
    return Series(namespace, {}, urgency, "text", NOW, NOW, name=name)


def test_a_full_backlog_drops_the_least_urgent_of_the_busiest_namespace():
    backlog = Backlog()
    backlog.add(event("quiet", Urgency.REPAIR))
    recount = event("busy", Urgency.UNCHECKED, name="written")
    backlog.add(recount)
    assert not any(backlog.add(event("busy", Urgency.REPAIR)) for _ in range(MOST_QUEUED - 2))

    assert backlog.add(event("busy", Urgency.WARNING)) is recount
    dropped = backlog.add(event("busy", Urgency.UNCHECKED))

    assert (dropped.namespace, dropped.urgency) == ("busy", Urgency.REPAIR)
    assert [(each.namespace, each.urgency) for each in (backlog.take() for _ in range(4))] == [
        ("quiet", Urgency.REPAIR),
        ("busy", Urgency.UNCHECKED),
        ("busy", Urgency.WARNING),
        ("busy", Urgency.REPAIR),
    ]

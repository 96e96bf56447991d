"""Reads the parts of a status and of Events that every explanation needs."""

from collections.abc import Iterable

from webhook.pod.model import Json
from webhook.pod.unvalidated import mapping, objects, text


def condition(raw: Json, kind: str, status: str = "True") -> Json | None:
    conditions = objects(mapping(raw, "status").get("conditions"))
    return next(
        (each for each in conditions if (each.get("type"), each.get("status")) == (kind, status)), None
    )


def phase(pod: Json) -> str:
    return text(mapping(pod, "status").get("phase")) or "Pending"


def is_active(pod: Json) -> bool:
    return phase(pod) not in ("Succeeded", "Failed") and "deletionTimestamp" not in pod["metadata"]


def afresh(raw: Json) -> Json:
    """A stored object as it would be sent again. A Pod's nodeName is taken to be the scheduler's."""
    if raw["kind"] != "Pod" or "spec" not in raw:
        return raw
    spec = {key: value for key, value in raw["spec"].items() if key != "nodeName"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": raw["metadata"], "spec": spec}


def scheduler_message(pod: Json) -> str:
    return text((condition(pod, "PodScheduled", "False") or {}).get("message"))


def newest_first(raws: Iterable[Json]) -> list[Json]:
    return sorted(raws, key=lambda each: each["metadata"]["creationTimestamp"], reverse=True)


def latest_message(events: Iterable[Json], *reasons: str) -> str:
    """Of the Events with one of these reasons, or with any if none is given."""

    def seen_at(event: Json) -> str:
        times = mapping(event, "series").get("lastObservedTime"), event.get("lastTimestamp")
        return max(map(text, (*times, event["metadata"].get("creationTimestamp"))))

    chosen = (each for each in events if not reasons or each.get("reason") in reasons)
    return text(max(chosen, key=seen_at, default={}).get("message"))

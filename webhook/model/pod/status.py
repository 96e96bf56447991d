"""Reads what a stored object's status and Events say of it."""

from collections.abc import Iterable

from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, text


def uid_of(raw: Json) -> str:
    return str(raw["metadata"]["uid"])


def is_a(raw: Json, group: str, kind: str) -> bool:
    return (group_of(raw), raw["kind"]) == (group, kind)


def is_pod(raw: Json) -> bool:
    """An owner that could not be read has no spec."""
    return is_a(raw, "", "Pod") and "spec" in raw


def condition(raw: Json, kind: str, status: str = "True") -> Json | None:
    conditions = objects(mapping(raw, "status").get("conditions"))
    return next(
        (each for each in conditions if (each.get("type"), each.get("status")) == (kind, status)), None
    )


def container_statuses(pod: Json) -> list[Json]:
    status = mapping(pod, "status")
    return objects(status.get("initContainerStatuses")) + objects(status.get("containerStatuses"))


def _ended_as(workload: Json, *words: str) -> bool:
    """Most kinds end with a condition. Ray's, Volcano's and Argo's jobs have a field instead."""
    status = mapping(workload, "status")
    fields = status.get("jobDeploymentStatus"), mapping(status, "state").get("phase"), status.get("phase")
    return any(word in fields or condition(workload, word) for word in words)


def has_succeeded(workload: Json) -> bool:
    return _ended_as(workload, "Complete", "Completed", "Succeeded")


def has_failed(workload: Json) -> bool:
    return not is_pod(workload) and _ended_as(workload, "Failed")


def phase(pod: Json) -> str:
    return text(mapping(pod, "status").get("phase")) or "Pending"


def has_ended(pod: Json) -> bool:
    return phase(pod) in ("Succeeded", "Failed")


def is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def is_active(pod: Json) -> bool:
    return not has_ended(pod) and not is_terminating(pod)


def afresh(raw: Json) -> Json:
    """A stored object as it would be sent again. A Pod's nodeName is taken to be the scheduler's."""
    if raw["kind"] != "Pod" or "spec" not in raw:
        return raw
    spec = {key: value for key, value in raw["spec"].items() if key != "nodeName"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": raw["metadata"], "spec": spec}


def scheduler_message(pod: Json) -> str:
    return text((condition(pod, "PodScheduled", "False") or {}).get("message"))


def created_at(raw: Json) -> str:
    return text(raw["metadata"].get("creationTimestamp"))


def seen_at(event: Json) -> str:
    """To the second, in a form that compares with `created_at`."""
    times = mapping(event, "series").get("lastObservedTime"), event.get("lastTimestamp"), created_at(event)
    return max(text(each)[:19] for each in times) + "Z"


def latest_message(events: Iterable[Json], *reasons: str) -> str:
    chosen = (each for each in events if each.get("reason") in reasons)
    return text(max(chosen, key=seen_at, default={}).get("message"))

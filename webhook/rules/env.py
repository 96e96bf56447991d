"""Edits to a container's env, where a name may repeat and the last entry wins."""

from webhook.pod.finding import Action, Edit
from webhook.pod.model import Container, Json


def literal(entry: Json) -> str | None:
    """The entry's own value; None where it comes from elsewhere."""
    return None if entry.get("valueFrom") else entry.get("value") or ""


def removals(container: Container, name: str) -> list[Edit]:
    return [Edit(Action.REMOVE, (*container.path, "env", index)) for index in container.positions(name)]


def assignment(container: Container, name: str, value: str) -> list[Edit]:
    """Leaves one entry of that name, in the place of the first."""
    entry = {"name": name, "value": value}
    if name not in container.env_names:
        return [Edit(Action.APPEND, (*container.path, "env"), entry)]
    (_, first, _), *others = removals(container, name)
    return [Edit(Action.SET, first, entry), *others]

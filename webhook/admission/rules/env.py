"""Edits to a container's env, where a name may repeat and the last entry wins."""

from webhook.admission.rules import readers
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Json


def literal(entry: Json) -> str | None:
    """The entry's own value; None where it comes from elsewhere."""
    return None if entry.get("valueFrom") else entry.get("value") or ""


def final_value(container: Container, name: str) -> str | None:
    """The literal value that wins; None if env has no such name."""
    positions = container.positions(name)
    return literal(container.env[positions[-1]]) or "" if positions else None


def removal(container: Container, name: str, cause: str, positions: list[int]) -> Finding:
    """The repair that removes those entries, where no other value can stand in for theirs."""
    path = (*container.path, "env")
    edits = [Edit(Action.REMOVE, (*path, index)) for index in positions]
    if positions == container.positions(name) and (places := readers.in_spec(container, name)):
        cause += f", yet {places[0]} reads it and will not find this value"
    return Finding(Severity.FIX, container, path, cause, "remove it from env", edits)


def assignment(container: Container, name: str, value: str) -> list[Edit]:
    """Leaves one entry of that name, in the place of the first."""
    entry = {"name": name, "value": value}
    if name not in container.env_names:
        return [Edit(Action.APPEND, (*container.path, "env"), entry)]
    (_, first, _), *others = (
        Edit(Action.REMOVE, (*container.path, "env", at)) for at in container.positions(name)
    )
    return [Edit(Action.SET, first, entry), *others]

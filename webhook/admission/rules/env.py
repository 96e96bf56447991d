"""Edits to a container's env, where a name may repeat and the last entry wins."""

from collections.abc import Iterator

from webhook.analysis.commands.command_lines import startup_of
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Json

_INNER_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def literal(entry: Json) -> str | None:
    """The entry's own value; None where it comes from elsewhere."""
    return None if entry.get("valueFrom") else entry.get("value") or ""


def final_value(container: Container, name: str) -> str | None:
    """The literal value that wins; None if env has no such name."""
    positions = container.positions(name)
    return literal(container.env[positions[-1]]) or "" if positions else None


def _inlinings(container: Container, name: str, value: str) -> Iterator[Edit]:
    """Puts the value in place of each $(NAME), which the kubelet would leave as it is once NAME is gone."""
    reference = f"$({name})"

    def inlined(text: str) -> str:
        return "$$".join(part.replace(reference, value) for part in text.split("$$"))  # $$ is an escape

    # A list that only repeats the device variable goes too. The app then sees all that it was granted.
    first = container.positions(name)[0]
    repeating = [
        each
        for each in _INNER_LISTS
        if final_value(container, each) == reference and container.positions(each)[-1] > first
    ]
    for index, entry in enumerate(container.env):
        text, path = literal(entry) or "", (*container.path, "env", index)
        if entry.get("name") in repeating:
            yield Edit(Action.REMOVE, path)
        elif index > first and entry.get("name") != name and inlined(text) != text:
            yield Edit(Action.SET, (*path, "value"), inlined(text))
    for at, word in startup_of(container).words():
        if inlined(word) != word:
            yield Edit(Action.SET, container.path + at, inlined(word))


def removal(
    container: Container, name: str, cause: str, positions: list[int], value: str | None = None
) -> Finding:
    """The repair that removes those entries. If none is left, `value` takes the place of each $(NAME)."""
    path = (*container.path, "env")
    edits = [Edit(Action.REMOVE, (*path, index)) for index in positions]
    is_gone = positions == container.positions(name)
    if is_gone and value is not None and (references := list(_inlinings(container, name, value))):
        fix = f"remove it from env, along with each $({name})"
        return Finding(Severity.FIX, container, container.path, cause, fix, edits + references, uncovers=True)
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

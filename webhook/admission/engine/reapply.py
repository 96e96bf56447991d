"""Lets `kubectl apply` send the same Pod file twice.

The second apply sends the author's values again, and a Pod's spec cannot change. So CREATE leaves a
fingerprint of each value that it replaced, and UPDATE puts the stored value back wherever exactly that
value returns. This needs neither the policy nor the ConfigMaps of that day, and it hides no real edit.
"""

import json
from binascii import crc32
from collections.abc import Iterable, Iterator
from typing import Any

from webhook.admission.rules.isolation.visible_devices import no_gpu_env
from webhook.analysis.commands.command_lines import handlers_of
from webhook.analysis.fleet.selectors import TERMS
from webhook.model.pod.annotations import REPLACED, WRITTEN
from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import CONTAINER, Container, FieldPath, Json, dotted
from webhook.model.pod.unvalidated import dig

_CONTAINER_LISTS = ("containers", "initContainers")
_KEYED_BY = {"env": "name", "volumeMounts": "mountPath"}


def _mark(*parts: Any) -> str:
    return f"{crc32(ascii(parts).encode()):08x}"


def _entry_mark(container: Json, field: str, entry: Json) -> str:
    # kubectl merges an entry into the stored one, so only the part that we replace identifies it.
    replaced = entry.get("valueFrom") or entry.get("value") or "" if field == "env" else entry.get("name")
    return _mark(container.get("name"), field, entry.get(_KEYED_BY[field]), replaced)


def _words_mark(container: Json, field: FieldPath) -> str:
    return _mark(container.get("name"), dotted(field), dig(container, field))


def _words_field(path: FieldPath) -> FieldPath:
    """The command, args, probe or hook that the path leads to or into. Else empty."""
    field = path[:-1] if isinstance(path[-1], int) else path
    return field if field[-1:] in (("command",), ("args",)) else ()


def _container_marks(container: Json, action: Action, path: FieldPath) -> Iterator[str]:
    field = str(path[0])
    original = container.get(field)
    if not original or (field in _KEYED_BY and action in (Action.APPEND, Action.INSERT)):
        return
    if field in _KEYED_BY:
        for entry in [original[path[1]]] if len(path) > 1 else original:
            yield _entry_mark(container, field, entry)
    elif words := _words_field(path):
        yield _words_mark(container, words)
    elif path == ("securityContext", "privileged"):
        yield _mark(container.get("name"), "privileged")


def marks(pod: Json, edits: Iterable[Edit]) -> Iterator[str]:
    """Fingerprints of what these edits replace, and of what they add to fields that apply replaces whole."""
    spec = pod["spec"]
    rewritten: set[FieldPath] = set()
    for action, path, value in edits:
        field = path[1]
        if field in _CONTAINER_LISTS:
            # A command line has one mark, however many of its words change.
            if len(path) > 3 and _words_field(path) not in rewritten:
                if words := _words_field(path):
                    rewritten.add(words)
                yield from _container_marks(spec[field][path[2]], action, path[3:])
        elif field == "nodeSelector" and field in spec:
            for key in path[2:] or value:
                yield _mark(field, key)
        elif field == "affinity":
            yield _terms_mark(spec)
        elif field == "tolerations":
            for toleration in value if isinstance(value, list) else [value]:
                yield _toleration_mark(toleration)


def _terms_mark(spec: Json) -> str:
    return _mark("affinity", list(map(_canonical, dig(spec, TERMS) or ())))


def _toleration_mark(toleration: Json) -> str:
    return _mark("tolerations", *(toleration.get(key) or "" for key in ("key", "value", "effect")))


def _canonical(entry: Json) -> str:
    return json.dumps(entry, sort_keys=True)


def _only_undoes_ours(container: Json, field: str, stored: list[Json], known: set[str]) -> bool:
    key = _KEYED_BY[field]
    sent, kept = (
        {_canonical(entry): entry for entry in each} for each in (container.get(field) or [], stored)
    )
    returned = [sent[text] for text in sent.keys() - kept]
    ours = {entry.get(key) for entry in (*returned, *no_gpu_env(strict=True))}
    return all(_entry_mark(container, field, entry) in known for entry in returned) and all(
        kept[text].get(key) in ours for text in kept.keys() - sent
    )


def _container_edits(container: Json, stored: Json, at: FieldPath, known: set[str]) -> Iterator[Edit]:
    name = container.get("name")
    privileged = ("securityContext", "privileged")
    if dig(container, privileged) and dig(stored, privileged) is None and _mark(name, "privileged") in known:
        yield Edit(Action.REMOVE, at + privileged)
    handlers = handlers_of(Container(stored, CONTAINER, at))
    for field in (("command",), ("args",), *handlers, *((key,) for key in _KEYED_BY)):
        if (dig(container, field) or []) == (before := dig(stored, field) or []):
            continue
        if field[0] in _KEYED_BY:
            ours = _only_undoes_ours(container, str(field[0]), before, known)
        else:
            ours = _words_mark(container, field) in known
        if ours:
            yield Edit(Action.SET, at + field, before) if before else Edit(Action.REMOVE, at + field)


def _spec_edits(spec: Json, stored: Json, known: set[str]) -> Iterator[Edit]:
    for field in _CONTAINER_LISTS:
        before = {container.get("name"): container for container in stored.get(field) or ()}
        for index, container in enumerate(spec.get(field) or ()):
            if container.get("name") in before:
                yield from _container_edits(
                    container, before[container.get("name")], ("spec", field, index), known
                )
    for key, value in (stored.get("nodeSelector") or {}).items():
        if key not in (spec.get("nodeSelector") or ()) and _mark("nodeSelector", key) in known:
            yield Edit(Action.SET, ("spec", "nodeSelector", key), value)
    if dig(spec, TERMS) != dig(stored, TERMS) and _terms_mark(spec) in known:
        yield Edit(Action.SET, ("spec", *TERMS), dig(stored, TERMS))
    lost = known - {_toleration_mark(toleration) for toleration in spec.get("tolerations") or ()}
    for toleration in stored.get("tolerations") or ():
        if _toleration_mark(toleration) in lost:
            yield Edit(Action.APPEND, ("spec", "tolerations"), toleration)


def restoring_edits(pod: Json, stored: Json) -> list[Edit]:
    record = dig(stored, ("metadata", "annotations", REPLACED))
    if not record or pod["spec"] == stored["spec"]:
        return []
    edits = list(_spec_edits(pod["spec"], stored["spec"], set(record.split())))
    if edits:
        for key in WRITTEN:
            path = ("metadata", "annotations", key)
            if dig(pod, path) is None and dig(stored, path) is not None:
                edits.append(Edit(Action.SET, path, dig(stored, path)))
    return edits

"""Makes a finding's edits in the text of one document."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from webhook.model.errors import UserError
from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import FieldPath
from webhook.model.pod.patch import applied, assemble
from webhook.model.pod.unvalidated import dig
from webhook.model.text.changes import NotEditableError, Splice, spliced
from webhook.model.text.documents import parse, plain_value
from webhook.model.text.source import Source
from webhook.model.text.writing import as_yaml
from webhook.tools.check.fixing.scalars import rewritten
from webhook.tools.check.fixing.spans import Span, SpanEntry, spans_of

_COMMENT = re.compile("\n *#.*|#.*")
_Additions = dict[int, list[Any]]
"""New items, or mappings of one new key, by the position of the entry that they go before."""


def _smallest(path: FieldPath, old: Any, new: Any) -> Iterator[Edit]:
    """Rules set whole lists and entries, of which most must stay as it was typed."""
    if old and isinstance(old, dict) and isinstance(new, dict):
        yield from (Edit(Action.REMOVE, (*path, key)) for key in old if key not in new)
        for key in new:
            yield from _smallest((*path, key), old.get(key), new[key])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _smallest((*path, index), *pair)
    elif old != new:
        yield Edit(Action.SET, path, new)


def _without_empty_parents(value: Any, edits: list[Edit]) -> list[Edit]:
    """`securityContext:` goes with its last field."""
    removed: dict[FieldPath, set[str | int]] = defaultdict(set)
    needed: set[FieldPath] = set()
    for action, path, _ in edits:
        if action == Action.REMOVE:
            removed[path[:-1]].add(path[-1])
        else:
            needed.update(path[:length] for length in range(len(path) + 1))
    emptied = {
        parent
        for parent, keys in removed.items()
        if parent not in needed and isinstance(parent[-1], str) and len(keys) == len(dig(value, parent) or ())
    }
    kept = [edit for edit in edits if edit.path[:-1] not in emptied]
    return kept + [Edit(Action.REMOVE, parent) for parent in emptied]


def _result(value: Any, edits: Iterable[Edit]) -> Any:
    plain = []
    for edit in edits:
        if edit.action == Action.RENAME:
            plain.append(Edit(Action.SET, (*edit.path[:-1], edit.value), dig(value, edit.path)))
        plain.append(Edit(Action.REMOVE, edit.path) if edit.action == Action.RENAME else edit)
    return applied(value, assemble(value, plain))


class Editor:
    def __init__(self, text: str, value: Any) -> None:
        self.text = text
        self.value = value
        self.root = spans_of(text)
        self.is_json = self.root.is_flow
        self.indents_lists = bool(re.search(r"^( *)\w+:\n\1 +- ", text, re.MULTILINE))

    def splices(self, edits: Iterable[Edit]) -> list[Splice]:
        """Raises unless the edited text reads as exactly the edited value."""
        steps = _without_empty_parents(self.value, [step for edit in edits for step in self._steps(edit)])
        splices = list(self._edit(self.root, steps))
        try:
            documents = parse(Source("", spliced(self.text, splices)))
        except UserError:
            raise NotEditableError from None
        if [document.value for document in documents] != [_result(self.value, steps)]:
            raise NotEditableError
        return splices

    def _steps(self, edit: Edit) -> Iterator[Edit]:
        action, path, new = edit
        old = dig(self.value, path)
        if action != Action.SET:
            yield edit
        elif path[-2:-1] in (("limits",), ("requests",)) and old is not None:
            # A quantity means the same with quotes and without, so it keeps what it had.
            yield Edit(action, path, str(new) if self._span_at(path).style else plain_value(str(new)))
        else:
            yield from _smallest(path, old, new)

    def _span_at(self, path: FieldPath) -> Span:
        span = self.root
        for key in path:
            if span.is_shared or (position := span.position(key)) is None:
                raise NotEditableError
            span = span.entries[position].value
        return span

    def _edit(self, span: Span, edits: list[Edit]) -> Iterator[Splice]:
        """The paths of these edits lead from this mapping or list."""
        if span.is_shared:
            raise NotEditableError
        end = len(span.entries)
        removed: set[int] = set()
        added: _Additions = defaultdict(list)
        by_key: dict[str | int, list[Edit]] = defaultdict(list)
        for edit in edits:
            if not edit.path:
                added[end].append([edit.value])
            elif edit.action == Action.INSERT and len(edit.path) == 1:
                added[int(edit.path[0])].append([edit.value])
            else:
                by_key[edit.path[0]].append(edit)
        for key, its_edits in by_key.items():
            if (position := span.position(key)) is None:
                added[end].append(_result({}, its_edits))
                continue
            entry = span.entries[position]
            inner = [edit._replace(path=edit.path[1:]) for edit in its_edits]
            own = {edit.action: edit.value for edit in inner if not edit.path}
            if Action.REMOVE in own:
                removed.add(position)
            elif Action.RENAME in own and entry.key:
                yield from self._scalar(entry.key, own[Action.RENAME])
            elif Action.SET not in own and (entry.value.entries or entry.value.is_shared):
                yield from self._edit(entry.value, inner)
            elif isinstance(own.get(Action.SET), str | int) and entry.value.value is not None:
                yield from self._scalar(entry.value, own[Action.SET])
            else:
                new = _result({}, (edit._replace(path=("", *edit.path)) for edit in inner))[""]
                removed.add(position)
                added[position + 1].insert(0, {key: new} if entry.key else [new])
        if removed or added:
            yield from (self._in_flow if span.is_flow else self._in_block)(span, removed, added)

    def _scalar(self, span: Span, new: str | int) -> Iterator[Splice]:
        if span.is_shared:
            raise NotEditableError
        if isinstance(new, str) and span.value and (span.style or plain_value(new) == new):
            yield from rewritten(self.text, span, new)
        else:
            written = f"'{new}'" if span.style == "'" else json.dumps(new)
            yield Splice(span.start, span.end, written if span.start < span.end else f" {written}")

    def _comments(self, start: int, end: int, entries: list[SpanEntry]) -> list[str]:
        """Those between start and end, a stretch that holds these entries and no others."""
        edges = [edge for entry in entries for leaf in entry.leaves() for edge in (leaf.start, leaf.end)]
        gaps = zip([start, *edges[1::2]], [*edges[::2], end], strict=True)
        return [comment for first, last in gaps for comment in _COMMENT.findall(self.text, first, last)]

    def _cut(self, start: int, end: int, entries: list[SpanEntry]) -> Splice:
        if self._comments(start, end, entries):
            raise NotEditableError
        return Splice(start, end, "")

    def _line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        found = self.text.find("\n", position)
        return len(self.text) if found < 0 else found

    def _in_block(self, span: Span, removed: set[int], added: _Additions) -> Iterator[Splice]:
        entries = span.entries
        margin = self.text[self._line_start(entries[0].start) : entries[0].start]
        indent = " " * len(margin)
        if 0 in removed and margin != indent:
            # The first key shares its line with a list's dash, so the next key moves up.
            first_kept = min(set(range(len(entries))) - removed, default=0)
            start, end = entries[0].start, entries[first_kept].start
            comments = self._comments(start, end, entries[:first_kept])
            yield Splice(start, end, "".join(f"{comment.lstrip()}\n{indent}" for comment in comments))
            removed = {position for position in removed if position > first_kept}
        for entry in (entries[position] for position in removed):
            start, end = self._line_start(entry.start) - 1, self._line_end(entry.value.end)
            comments = self._comments(start, end, [entry])
            # One that stood after a value gets a line of its own.
            kept = (each if each.startswith("\n") else f"\n{indent}{each}" for each in comments)
            yield Splice(start, end, "".join(kept))
        for position, additions in added.items():
            if position:
                at = self._line_end(entries[position - 1].value.end)
            else:
                at = self._line_start(entries[0].start) - 1
            lines = "".join(as_yaml(each, indent_lists=self.indents_lists) for each in additions)
            yield Splice(at, at, "\n" + textwrap.indent(lines, indent).rstrip("\n"))

    def _in_flow(self, span: Span, removed: set[int], added: _Additions) -> Iterator[Splice]:
        entries = span.entries
        margin = self.text[self._line_start(entries[-1].start) : entries[-1].start]
        separator = f",\n{margin}" if margin.isspace() else ", "
        last_kept = max(set(range(len(entries))) - removed, default=-1)
        for position in removed:
            if position < last_kept:
                yield self._cut(entries[position].start, entries[position + 1].start, [entries[position]])
        end = entries[-1].value.end
        if trailing := entries[last_kept + 1 :]:
            start = entries[last_kept].value.end if last_kept >= 0 else entries[0].start
            yield self._cut(start, end, trailing)
        last: list[str] = []
        for position, additions in sorted(added.items()):
            written = [
                (json.dumps(each) if self.is_json else as_yaml(each, flow=True)).strip()[1:-1]
                for each in additions
            ]
            if position <= last_kept:
                yield Splice(entries[position].start, entries[position].start, separator.join([*written, ""]))
            else:
                last += written
        if last:
            yield Splice(end, end, separator.join(["", *last] if last_kept >= 0 else last))

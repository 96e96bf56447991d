"""Decides what to write. One fix may uncover the next, so it checks and edits until nothing is left."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from webhook.model.text.changes import NotEditableError, Splice
from webhook.model.text.documents import PASTED, Document
from webhook.model.text.source import Source
from webhook.tools.check.checking import Result
from webhook.tools.check.fixing import pasted
from webhook.tools.check.fixing.editing import Editor
from webhook.tools.check.fixing.proposals import Proposal, proposals
from webhook.tools.check.fixing.saving import Rewrite, as_saved
from webhook.tools.check.loading import ManifestFile, load

# The longest chain is shorter: a name, its limit, its unit, then the container's repairs.
_MOST_PASSES = 8


@dataclass
class Fixes:
    files: list[ManifestFile]
    """All of them, as they are afterwards."""
    rewrites: list[Rewrite]
    counts: Counter[str]
    """By rule."""


def _edited(file: ManifestFile, splices: list[Splice]) -> ManifestFile:
    saved = file.source.saved
    assert saved is not None
    changed = saved._replace(text=as_saved(saved.text, splices))
    return load(Source.of(file.source.name, changed), file.origin, file.role, file.folder)


def _unpasted(file: ManifestFile) -> ManifestFile:
    """Left as it is unless the result can be read."""
    remarks = (remark.rule for each in file.manifests if not each.part for remark in each.remarks)
    if file.source.text.isascii() or not (file.errors or any(rule in PASTED for rule in remarks)):
        return file
    splices = list(pasted.mended(file.source.text))
    mended = _edited(file, splices) if splices else file
    return file if mended.errors or mended.passed_over else mended


def _splices(document: Document, wanted: list[Proposal]) -> tuple[list[Splice], list[Proposal]]:
    """For one document: the splices of the proposals that can be written, and those that cannot."""
    splices: list[Splice] = []
    refused: list[Proposal] = []
    try:
        editor = Editor(document.source.text[document.start : document.end], document.value)
    except NotEditableError:
        return [], wanted
    taken: list[Proposal] = []
    batches = [wanted]
    while batches:
        batch = batches.pop()
        try:
            splices = editor.splices(edit for each in taken + batch for edit in each.edits[document])
            taken += batch
        except NotEditableError:
            half = len(batch) // 2
            batches += [batch[half:], batch[:half]] if half else []
            refused += [] if half else batch
    offset = document.start
    return [Splice(start + offset, end + offset, text) for start, end, text in splices], refused


def _writable(proposed: Iterable[Proposal]) -> tuple[dict[str, list[Splice]], list[Proposal]]:
    """The splices by file, and their proposals. One that spans documents is written in all or in none."""
    kept = list(proposed)
    while True:
        by_document: dict[Document, list[Proposal]] = defaultdict(list)
        for proposal in kept:
            for document in proposal.edits:
                by_document[document].append(proposal)
        by_file: dict[str, list[Splice]] = defaultdict(list)
        refused: set[Proposal] = set()
        for document, wanted in by_document.items():
            splices, impossible = _splices(document, wanted)
            by_file[document.source.name] += splices
            refused.update(impossible)
        kept = [proposal for proposal in kept if proposal not in refused]
        if all(len(proposal.edits) == 1 for proposal in refused):
            return by_file, kept


def _rewrites(before: list[ManifestFile], after: list[ManifestFile]) -> Iterator[Rewrite]:
    for old, new in zip(before, after, strict=True):
        if old.source.saved and new.source.saved and old.source.saved != new.source.saved:
            yield Rewrite(old.source.name, old.source.saved, new.source.saved.text)


def fixes(
    files: list[ManifestFile],
    check: Callable[[list[ManifestFile]], list[Result]],
    may_edit: Callable[[str], bool],
) -> Fixes:
    editable = {file.source.name for file in files if file.source.saved and may_edit(file.source.name)}
    current = [_unpasted(file) if file.source.name in editable else file for file in files]
    counts = Counter("pasted text" for old, new in zip(files, current, strict=True) if old is not new)
    for _ in range(_MOST_PASSES):
        by_file, written = _writable(
            proposal
            for proposal in proposals(check(current))
            if all(document.is_editable and document.source.name in editable for document in proposal.edits)
        )
        if not written:
            break
        counts.update(rule for proposal in written for rule in proposal.rules)
        current = [
            _edited(file, splices) if (splices := by_file.get(file.source.name)) else file for file in current
        ]
    return Fixes(current, list(_rewrites(files, current)), counts)

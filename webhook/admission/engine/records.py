"""The annotations in which a Pod carries what happened to it at admission."""

from binascii import crc32

from webhook.admission.engine import messages, reapply
from webhook.model.pod.annotations import CHANGES, LONGEST_RECORD, NOTABLE, REPLACED
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping

_UNCHECKED = "?"


def _annotation(pod: Json, key: str) -> str:
    return mapping(pod, "metadata", "annotations").get(key) or ""


def _fingerprint(line: str) -> str:
    return f"{crc32(ascii(line).encode()):08x}"


def _joined(entries: list[str], separator: str) -> str:
    """Keeps the last entries that fit, each of them whole."""
    text = separator.join(dict.fromkeys(filter(None, entries)))
    if len(text) < LONGEST_RECORD:
        return text
    return text[-LONGEST_RECORD:].partition(separator)[2] or text.rpartition(separator)[2][:LONGEST_RECORD]


def _is_among(finding: Finding, lines: list[str]) -> bool:
    return any(line.startswith(messages.subject(finding.rule, finding.container)) for line in lines)


def record(pod: Json, findings: list[Finding], edits: list[Edit]) -> dict[str, str]:
    """The annotations that say what was changed and what went unchecked. An earlier pass's lines stay."""
    # The wording of what went unchecked may change with the repairs, so the first pass's stands.
    said = unchecked_lines(pod) if any(each.unchecked for each in findings) else []
    told = [
        each
        for each in findings
        if (each.severity == Severity.FIX and not each.silent)
        or (each.unchecked and not _is_among(each, said))
    ]
    undone = tuple(messages.subject(rule, each.container) for each in findings for rule in each.undoes)
    if not (told or undone):
        return {}
    annotations = mapping(pod, "metadata", "annotations")
    earlier = {key: annotations.get(key) or "" for key in (CHANGES, REPLACED, NOTABLE)}
    lines = [line for line in earlier[CHANGES].split("\n") if not line.startswith(undone)]
    notable = [
        (_UNCHECKED if each.unchecked else "") + _fingerprint(each.message)
        for each in told
        if not each.routine
    ]
    notable += [each.memo for each in told]
    texts = {
        CHANGES: _joined(lines + [each.message for each in told], "\n"),
        REPLACED: _joined([*earlier[REPLACED].split(), *reapply.marks(pod, edits)], " "),
        NOTABLE: _joined(earlier[NOTABLE].split() + notable, " "),
    }
    return {key: text for key, text in texts.items() if text != earlier[key]}


def setting(annotations: dict[str, str]) -> list[Edit]:
    return [Edit(Action.SET, ("metadata", "annotations", key), text) for key, text in annotations.items()]


def _notable(pod: Json, prefix: str) -> list[str]:
    notable = set(_annotation(pod, NOTABLE).split())
    return [line for line in _annotation(pod, CHANGES).splitlines() if prefix + _fingerprint(line) in notable]


def notable_changes(pod: Json) -> list[str]:
    """The recorded repairs that are not routine."""
    return _notable(pod, "")


def unchecked_lines(pod: Json) -> list[str]:
    """What an admitted Pod was not checked for."""
    return _notable(pod, _UNCHECKED)

"""The annotations in which a Pod carries what happened to it at admission."""

from binascii import crc32
from itertools import accumulate

from webhook.admission.engine import reapply
from webhook.model.pod.annotations import CHANGES, LONGEST_RECORD, NOTABLE, REPLACED
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import dig

_UNCHECKED = "?"


def _annotation(pod: Json, key: str) -> str:
    return dig(pod, ("metadata", "annotations", key)) or ""


def _fingerprint(line: str) -> str:
    return f"{crc32(ascii(line).encode()):08x}"


def _adding(pod: Json, key: str, separator: str, new: list[str]) -> Edit:
    """Keeps the last entries that fit, each of them whole."""
    if earlier := _annotation(pod, key):
        new = list(dict.fromkeys(earlier.split(separator) + new))
    lengths = accumulate(len(entry) + len(separator) for entry in reversed(new))
    fitting = sum(length <= LONGEST_RECORD for length in lengths)
    text = separator.join(new[-max(fitting, 1) :])[:LONGEST_RECORD]
    return Edit(Action.SET, ("metadata", "annotations", key), text)


def record(pod: Json, findings: list[Finding], edits: list[Edit]) -> list[Edit]:
    """Says what was changed and what went unchecked. An earlier pass's lines stay."""
    told = [
        each for each in findings if each.unchecked or (each.severity == Severity.FIX and not each.silent)
    ]
    if not told:
        return []
    entries = (
        (CHANGES, "\n", [each.message for each in told]),
        (REPLACED, " ", list(reapply.marks(pod, edits))),
        (
            NOTABLE,
            " ",
            [
                (_UNCHECKED if each.unchecked else "") + _fingerprint(each.message)
                for each in told
                if not each.routine
            ],
        ),
    )
    changed = (_adding(pod, *entry) for entry in entries if entry[2])
    return [edit for edit in changed if edit.value != dig(pod, edit.path)]


def has_notable_changes(pod: Json) -> bool:
    return bool(_annotation(pod, NOTABLE))


def _notable(pod: Json, prefix: str) -> list[str]:
    notable = set(_annotation(pod, NOTABLE).split())
    return [line for line in _annotation(pod, CHANGES).splitlines() if prefix + _fingerprint(line) in notable]


def notable_changes(pod: Json) -> list[str]:
    """The recorded repairs that are not routine."""
    return _notable(pod, "")


def unchecked_lines(pod: Json) -> list[str]:
    """What an admitted Pod was not checked for."""
    return _notable(pod, _UNCHECKED)

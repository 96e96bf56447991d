"""Puts a finding into one line."""

from enum import Enum, auto

from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Container


class Tense(Enum):
    """When a repair is made."""

    DONE = auto()
    LATER = auto()  # the object is a template, or is denied for something else
    WOULD = auto()  # warn mode


def _past(verb: str) -> str:
    if verb == "set":
        return verb
    if verb in ("map", "drop", "strip"):
        return f"{verb}{verb[-1]}ed"
    if verb == "copy":
        return "copied"
    return verb + ("d" if verb.endswith("e") else "ed")


def subject(rule: str, container: Container | None, lead: str = "") -> str:
    """How each line of that rule about that container begins."""
    return f"[{rule}] {lead}{container}: " if container else f"[{rule}] {lead}"


def message(finding: Finding, tense: Tense | None = None, lead: str = "") -> str:
    fix = finding.fix
    if tense is Tense.DONE:
        verb, _, rest = fix.partition(" ")
        fix = f"gpu-warden {_past(verb)} {rest}"
    elif tense is Tense.LATER:
        fix = f"when a Pod is created, gpu-warden will {fix}"
    elif tense is Tense.WOULD:
        fix = f"enforce would {fix}"
    text = f"{subject(finding.rule, finding.container, lead)}{finding.cause}; {fix}"
    if finding.advice:
        text = f"{text}. {finding.advice}"
    # The API server drops a warning that holds a control character, and names come from the author.
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)

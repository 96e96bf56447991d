"""Fills in variables as the kubelet and a shell do, where the Pod shows their values."""

import re
from collections.abc import Callable, Iterable, Mapping

from webhook.model.pod.model import Json
from webhook.model.text import work

Variables = Mapping[str, str]

UNKNOWN = "$?"
"""Stands for a value that the Pod does not show."""

_LONGEST_VALUE = 256
_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
_ONE_WORD = re.compile(r"[\w./:,=@+-]+")
_SPECIAL = re.compile(r"""['"\\$]""")
_PIECE = re.compile(r"""'([^']*+)'|\\(.)|\$(\w++)|\$\{(\w++)\}|["]""", re.DOTALL)


def of_env(entries: Iterable[Json]) -> Variables:
    variables: dict[str, str] = {}
    for entry in entries:
        name, written = entry.get("name") or "", entry.get("value") or ""
        variables[name] = UNKNOWN if entry.get("valueFrom") else by_kubelet(written, variables)
    return variables


def by_kubelet(text: str, variables: Variables) -> str:
    """With each $(NAME) filled in."""
    if "$(" not in text:
        return text
    return _filled(text, _REFERENCE, lambda found: _value(found, variables) if found[1] else "$")


def changes_syntax(script: str, variables: Variables) -> bool:
    """Whether a shell would find other words in it once the kubelet has filled it in."""
    return "$$" in script or any(
        not _ONE_WORD.fullmatch(variables[name], 0, _LONGEST_VALUE)
        for name in set(_REFERENCE.findall(script))
        if variables.get(name, UNKNOWN) != UNKNOWN
    )


def by_shell(word: str, variables: Variables) -> str:
    """Without its quotes, and with each $NAME filled in that leaves it one word."""
    if not _SPECIAL.search(word):
        return word

    def piece(found: re.Match[str]) -> str:
        if not (found[3] or found[4]):
            return found[1] or found[2] or ""
        value = _value(found, variables)
        return found[0] if " " in value else value

    return _filled(word, _PIECE, piece)


def _value(reference: re.Match[str], variables: Variables) -> str:
    value = variables.get(reference[reference.lastindex or 0], UNKNOWN)
    return reference[0] if value == UNKNOWN or len(value) > _LONGEST_VALUE else value


def _filled(text: str, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> str:
    work.spend(1 + 2 * len(_SPECIAL.findall(text)))
    return pattern.sub(replacement, text)

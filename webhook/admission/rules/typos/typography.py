"""Dashes and quotes that a web page or word processor put in a container's fields."""

import re
from collections.abc import Iterator

from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands.command_lines import startup_of
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, FieldPath, Pod, dotted

_DASHED_FLAG = re.compile(r"(?<!\S)(-?[\u2010-\u2015\u2212]{1,2}-?)([A-Za-z][\w-]{0,40})")
_HYPHENS = "\u2010\u2011\u2212"
_OPENING, _CLOSING = tuple("\u201c\u201d\u201e\u2018"), tuple("\u201c\u201d\u2033\u2019")


def _words(container: Container) -> list[tuple[FieldPath, str]]:
    startup = startup_of(container)
    return [] if startup.text.isascii() else [each for each in startup.words() if not each[1].isascii()]


def _retyped(flag: re.Match[str]) -> str:
    return f"-{flag[2]}" if len(flag[1]) == len(flag[2]) == 1 else f"--{flag[2]}"


def _is_certain(flag: re.Match[str]) -> bool:
    """One en-dash stands for one hyphen as well as for two: `-rf`, but `--port`."""
    dashes, name = flag.groups()
    is_word = "gpu" in name or (len(name) > 3 and re.search("[aeiou]", name) is not None)
    return len(dashes) > 1 or len(name) == 1 or (is_word and dashes not in _HYPHENS)


@rule(
    "typographic-dash",
    "An en-dash or em-dash before a flag in command or args draws a warning",
    advisory=True,
)
def typographic_dash(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        for at, word in _words(container):
            if first := _DASHED_FLAG.search(word):
                path = container.path + at
                retyped = Edit(Action.SET, path, _DASHED_FLAG.sub(_retyped, word))
                yield Finding(
                    Severity.WARN,
                    container,
                    path,
                    f'{dotted(at)} has an en-dash or its like before "{first[2]}", so that is not a flag',
                    f'type "{_retyped(first)}" with plain hyphens',
                    suggestion=[retyped] if all(map(_is_certain, _DASHED_FLAG.finditer(word))) else (),
                )


def _in_curly_quotes(container: Container) -> Iterator[FieldPath]:
    for at, word in _words(container):
        if word.startswith(_OPENING) and word.endswith(_CLOSING):
            yield at
    for index, entry in enumerate(container.env):
        value = entry.get("value") or ""
        # A sentence may be a quotation.
        if value.startswith(_OPENING) and value.endswith(_CLOSING) and " " not in value:
            yield "env", index, "value"


@rule("curly-quotes", "An argument or variable in typographic quotes draws a warning", advisory=True)
def curly_quotes(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        if found := list(_in_curly_quotes(container)):
            more = f" and {len(found) - 1} more" if len(found) > 1 else ""
            yield Finding(
                Severity.WARN,
                container,
                container.path + found[0],
                f"typographic (curly) quotes become part of the value in {dotted(found[0])}{more}",
                'type straight quotes (")',
            )

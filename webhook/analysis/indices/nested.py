"""Commands and configs inside a value: `sh -c` strings, pipelines, JSON in a variable, here-documents."""

import re
from collections.abc import Iterator

from webhook.analysis.commands import programs
from webhook.analysis.commands.shell import TooDeepError
from webhook.analysis.indices import formats, keys
from webhook.analysis.indices.formats import command, shell
from webhook.analysis.indices.sites import ConfigError, Field, Span
from webhook.analysis.indices.values import unquoted

# A text, its fields (None if it has no format that we parse) and where it starts.
Inner = tuple[str, list[Field] | None, int]

_SUBSTITUTION = re.compile(r"[$<>]\(([^()]*+)\)|`([^`]*+)`")


def parse(text: str, field: Field) -> Iterator[Inner]:
    key = field.path[-1]
    if field.is_list and keys.holds_command(key) and any(_is_flag(text, span) for span in field.items):
        yield _arguments(text, list(field.items))
    elif field.style == "document":
        start, end = field.items[0]
        yield text[start:end], _document(key, text[start:end]), start
    elif keys.kind_of(keys.name_of(key)) != keys.KeyKind.DESCRIPTIVE:
        for span in field.items:
            yield _string(text, span, field)


def _arguments(text: str, words: list[Span]) -> Inner:
    values = [text[slice(*unquoted(text, word))] for word in words]
    try:
        return text, command.fields(text, programs.in_words(text, words, values)), 0
    except TooDeepError:
        return text[words[0][0] : words[-1][1]], None, words[0][0]


def _is_flag(text: str, span: Span) -> bool:
    return text.startswith("-", unquoted(text, span)[0])


def _string(text: str, span: Span, field: Field) -> Inner:
    start, end = unquoted(text, span)
    if field.app and text[start : start + 1] + text[end - 1 : end] == "()":  # a Bash array
        start, end = start + 1, end - 1
        field = field._replace(style="folded")
    inner = text[start:end]
    # Each replacement keeps the length, so that a span in `inner` is still a span in `text`.
    if field.style in ("plain", "folded"):
        inner = inner.replace("\n", " ")
    is_escaped = start > span[0] and text[start - 1] == '"'
    if is_escaped:
        inner = inner.replace("\\n", " \n")
    first = inner.lstrip()[:1]
    if field.style == "code":
        return inner, None, start
    if field.app and (substitution := _SUBSTITUTION.fullmatch(inner)):
        at, end = substitution.span(substitution.lastindex or 0)
        return inner[at:end], shell.fields(inner[at:end]), start + at
    if first == "{" or (first == "[" and "{" in inner):
        inner = inner.replace('\\"', ' "') if is_escaped else inner
        if (fields := _document("value.json", inner)) is not None:
            return inner, fields, start
    if field.script and field.script.programs is not None and field.script.text == inner:
        return inner, shell.fields_of(inner, field.script.programs), start
    if first == "-" or " ! " in inner or keys.holds_command(field.path[-1]) or formats.is_command(inner):
        return inner, shell.fields(inner), start
    return inner, _document("", inner) if "\n" in inner.strip() else None, start


def _document(name: str, text: str) -> list[Field] | None:
    try:
        return formats.parse(name, text)
    except ConfigError:
        return None

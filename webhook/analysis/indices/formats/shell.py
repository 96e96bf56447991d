"""A shell script: the fields of each command, and the visible-devices list that each one inherits."""

from collections.abc import Sequence

from webhook.analysis.commands import programs
from webhook.analysis.commands.catalog import Kind
from webhook.analysis.commands.programs import Program
from webhook.analysis.commands.shell import TooDeepError
from webhook.analysis.indices import keys
from webhook.analysis.indices.formats import command
from webhook.analysis.indices.sites import Field


def fields(text: str) -> list[Field]:
    try:
        return fields_of(text, programs.in_script(text))
    except TooDeepError:
        return [command.code((0, len(text)))]


def fields_of(text: str, script: Sequence[Program]) -> list[Field]:
    found: list[Field] = []
    exported: Field | None = None
    for program in script:
        words, arguments = program.command.words, program.arguments
        if program.name == "for" and len(arguments) > 2 and arguments[1] == "in":
            found.append(command.code((words[3][0], words[-1][1]), f"for {arguments[0]} in"))
        elif program.name == "unset" and any(word.lower() in keys.VISIBLE_LISTS for word in arguments):
            exported = None
        elif program.kind is Kind.ASSIGNS:
            own = command.fields(text, program, exported)
            exported = next((field for field in reversed(own) if command.sets_visible(field)), exported)
            found += own if program.name else map(_unexported, own)
        else:
            found += command.fields(text, program, exported)
        if program.command.documents and program.kind is not Kind.ELSEWHERE:
            found += _documents(text, program, exported)
    return found


def _unexported(field: Field) -> Field:
    return field if command.sets_visible(field) else field._replace(style="assignment")


def _documents(text: str, program: Program, within: Field | None) -> list[Field]:
    """The name of the file that a here-document goes to tells its format."""
    name = "input.py" if program.name.startswith("python") else ""
    if targets := program.command.targets:
        name = text[slice(*targets[0])].strip("\"'")
    return [
        Field((name,), (body,), {}, style="document", within=within) for body in program.command.documents
    ]

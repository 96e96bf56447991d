"""A shell script: the fields of each command, and the visible-devices list that each one inherits."""

import re

from webhook.analysis.commands import shell
from webhook.analysis.indices import keys
from webhook.analysis.indices.formats import command
from webhook.analysis.indices.sites import Field


def fields(text: str) -> list[Field]:
    commands = shell.commands(text)
    if commands is None:
        return [Field(("",), ((0, len(text)),), {}, app="shell", style="code")]
    found: list[Field] = []
    exported: Field | None = None
    for each in commands:
        spelled = [text[start:end] for start, end in each.words]
        if spelled[0] == "for" and spelled[2:3] == ["in"] and len(spelled) > 3:
            span = (each.words[3][0], each.words[-1][1])
            found.append(Field((f"for {spelled[1]} in",), (span,), {}, app="shell", style="code"))
        elif spelled[0] == "unset" and any(word.lower() in keys.VISIBLE_LISTS for word in spelled):
            exported = None
        else:
            own = command.fields(text, each.words, exported, writes=bool(each.targets))
            only_assigns = all(re.match(r"\w+=", word) for word in spelled)
            if only_assigns:
                own = [
                    field if command.sets_visible(field) else field._replace(style="assignment")
                    for field in own
                ]
            found += own
            if spelled[0] in shell.DECLARATIONS or only_assigns:
                exported = next((field for field in reversed(own) if command.sets_visible(field)), exported)
        # The name of the file that a here-document goes to tells its format.
        name = "input.py" if spelled[0].startswith("python") else ""
        name = text[slice(*each.targets[0])].strip("\"'") if each.targets else name
        found += [Field((name,), (body,), {}, style="document", within=exported) for body in each.documents]
    return found

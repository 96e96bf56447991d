"""What reads a variable that a repair takes away, and the edits that give it a value instead."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webhook.admission.init_step.mounts import mounts_of
from webhook.admission.rules.config_maps import need_of
from webhook.admission.rules.rule import Context
from webhook.analysis.commands.catalog import Kind
from webhook.analysis.commands.command_lines import CommandLine, handlers_of, split, startup_of
from webhook.analysis.commands.programs import Program, Script
from webhook.analysis.indices.searches import as_text
from webhook.model.gpu.bypasses import VOID
from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.model import Container, FieldPath, Pod, config_map_sources, dotted, once
from webhook.model.text.changes import Splice, spliced

_INNER_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
# What stands before a name where a shell, or code such as os.environ["NAME"], reads it.
_LEADS = ("$", "${", '["', "['", '("', "('")
_READ = re.compile(f"(?:{'|'.join(map(re.escape, (*_LEADS, '$(')))})([A-Z]\\w*+)")
_PIPE = re.compile(r"\s*+\|(?!\|)")

Planned = dict[tuple[FieldPath, ...] | int | None, set[Splice]]
"""By a command line's fields, or a position in env."""


class Inlining(NamedTuple):
    edits: list[Edit]
    left: list[str]
    """The places that still read the variable."""


class _Expansion(NamedTuple):
    splice: Splice
    only_logs: bool
    is_stopgap: bool
    """It holds a privileged container to its own card, for which it needs the device plugin's value."""


@once
def planned(_container: Container) -> Planned:
    """What `inlining` has written into its texts in this review."""
    return {}


def _lines(container: Container) -> dict[str, CommandLine]:
    handlers = {dotted(path[:-2]): line for path, line in handlers_of(container).items()}
    return {"the command line": startup_of(container), **handlers}


@once
def _names_read(container: Container) -> dict[str, set[str]]:
    texts = {"env": " ".join(entry.get("value") or "" for entry in container.env)}
    texts |= {place: line.text for place, line in _lines(container).items()}
    return {place: set(_READ.findall(text)) for place, text in texts.items()}


def in_spec(container: Container, name: str) -> list[str]:
    """The places in the container that read it."""
    return [place for place, names in _names_read(container).items() if name in names]


def in_config_maps(pod: Pod, container: Container, name: str, context: Context) -> Iterator[str]:
    """The mounted ConfigMaps that read it."""
    sources = (each for mount in mounts_of(pod, container) for each in config_map_sources(mount.volume))
    for config_map in dict.fromkeys(source["name"] for source in sources):
        key = (_READ, config_map, name)
        if key not in pod.derived:
            data = (context.facts.objects.get(need_of(pod, config_map)) or {}).get("data") or {}
            texts = [text for text in map(as_text, data.values()) if name in text]
            pod.derived[key] = any(lead + name in text for text in texts for lead in _LEADS)
        if pod.derived[key]:
            yield f'ConfigMap "{config_map}"'


def inlining(container: Container, name: str, value: str, *, is_physical: bool) -> Inlining:
    """Puts the value in place of each $(NAME), and of each $NAME that a shell would fill in.

    `is_physical`: the value picks among all of the node's cards, which the container goes on seeing.
    """
    edits, left = list(_in_env(container, name, value, () if is_physical else _INNER_LISTS)), []
    for place, line in _lines(container).items():
        if name not in line.text:
            continue
        is_hook = line.fields[0][0] == "lifecycle"  # which the kubelet runs as it is written
        splices = [] if is_hook else _by_kubelet(line.source, name, value)
        if value not in (VOID, "none"):  # no script depends on these for a device
            found = list(_by_shell(line, name, value))
            splices += [each.splice for each in found if not (each.only_logs or each.is_stopgap)]
            harmless = [
                each.splice for each in found if (container.privileged if each.is_stopgap else each.only_logs)
            ]
            if name in _READ.findall(spliced(line.source, splices + harmless)):
                left.append(place)
        if splices:
            words = split(_planning(container, line.fields, line.source, splices))
            by_field = dict(zip(line.fields, words, strict=True))
            changed = ((at, word, by_field[at[:-1]][int(at[-1])]) for at, word in line.words())
            edits += [Edit(Action.SET, container.path + at, new) for at, old, new in changed if new != old]
    return Inlining(edits, left)


def _planning(container: Container, key: tuple[FieldPath, ...] | int, text: str, new: list[Splice]) -> str:
    splices = planned(container).setdefault(key, set())
    splices.update(new)
    return spliced(text, splices)


def _by_kubelet(text: str, name: str, value: str) -> list[Splice]:
    found = re.finditer(rf"\$\$|\$\({name}\)", text)
    return [Splice(*each.span(), value) for each in found if each[0] != "$$"]  # which is an escape


def _in_env(container: Container, name: str, value: str, lists: tuple[str, ...]) -> Iterator[Edit]:
    first = container.positions(name)[0]
    # A list that only repeats the device variable goes too. The app then sees all that it was granted.
    last = [at for each in lists for at in container.positions(each)[-1:] if at > first]
    repeating = [container.env_names[at] for at in last if container.env[at].get("value") == f"$({name})"]
    for index, entry in enumerate(container.env):
        text, path = entry.get("value") or "", (*container.path, "env", index)
        if entry.get("name") in repeating:
            yield Edit(Action.REMOVE, path)
        elif index > first and entry.get("name") != name and (splices := _by_kubelet(text, name, value)):
            yield Edit(Action.SET, (*path, "value"), _planning(container, index, text, splices))


def _by_shell(line: CommandLine, name: str, value: str) -> Iterator[_Expansion]:
    """Each plain $NAME in its scripts, but for those meant for another machine."""
    for script in line.parsed.program.scripts.values() if line.parsed else ():
        if script.start is not None and not _sets(script, name):
            for program in script.programs or ():
                if program.kind is not Kind.ELSEWHERE:
                    yield from _in_program(script, program, name, value)


def _in_program(script: Script, program: Program, name: str, value: str) -> Iterator[_Expansion]:
    only_logs = _only_logs(script, program)
    for start, end in program.command.words:
        word, at = script.text[start:end], (script.start or 0) + start
        is_stopgap = re.sub(r'["{}]', "", word) == f"CUDA_VISIBLE_DEVICES=${name}"
        for found in _expansions(word, name) if name in word else ():
            # To a shell, the 0 in `0>log` would be a file descriptor.
            gap = " " if found[0] == word and script.text.startswith(("<", ">"), end) else ""
            yield _Expansion(Splice(at + found.start(), at + found.end(), value + gap), only_logs, is_stopgap)


def _sets(script: Script, name: str) -> bool:
    """Whether the script may give the variable a value of its own."""
    return any(
        script.text.startswith(f"{name}=", start) or script.text[start:end] == name
        for program in script.programs or ()
        if program.kind not in (Kind.PRINTS, Kind.ELSEWHERE)
        for start, end in program.command.words
    )


def _only_logs(script: Script, program: Program) -> bool:
    is_kept = program.command.targets or _PIPE.match(script.text, program.command.words[-1][1])
    return program.kind is Kind.PRINTS and not is_kept


def _expansions(word: str, name: str) -> Iterator[re.Match[str]]:
    """Not in apostrophes, nor where digits would join the name before them, as in $A$NAME."""
    reference = rf"(?<![\w$])\$(?:{name}\b|\{{{name}(?::?-[\w,]*+)?\}})"
    is_quoted = in_apostrophes = False
    for found in re.finditer(rf"""\\[^']|["']|{reference}""", word):
        if found[0] == "'":
            in_apostrophes = not (in_apostrophes or is_quoted)
        elif found[0] == '"':
            is_quoted = not (is_quoted or in_apostrophes)
        elif found[0][0] == "$" and not in_apostrophes:
            yield found

"""The programs that a list of words or a shell script runs, with the place of each word in the text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from webhook.analysis.commands import catalog, shell
from webhook.analysis.commands.catalog import App, Kind, Tool
from webhook.analysis.commands.shell import Span, TooDeepError
from webhook.analysis.commands.sizes import Size, size_of
from webhook.analysis.commands.variables import UNKNOWN, Variables, by_kubelet, by_shell, changes_syntax
from webhook.model.text import work

_MOST_SHELLS = 8
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=(.*)", re.DOTALL)
_INLINE_FLAG = re.compile(r"-(?=[a-z]*c)[a-z]{1,5}|--command|eval")
_SEVERAL_WORDS = re.compile(r"[\s=]")
_DATA = re.compile(r"[\w.-]+=|[{\[]")
_LOOPBACK = re.compile(r"(?:--url=)?(?:\w+://)?(?:localhost|127\.[0-9.]+|0\.0\.0\.0|\[::1\])(?:[:/]|$)")
# A pattern that begins with its letters, and only then looks behind them, is searched far faster.
_SET_BY_KEYWORD = re.compile(
    r"(?:for(?<![\w-]for)\s++|read(?<![\w-]read)\s++(?:-r\s++)?|unset(?<![\w-]unset)\s++)(\w++)"
)
_BRANCH = re.compile(r"then(?<!\wthen)\b|do(?<!\wdo)\b|esac(?<!\wesac)\b|\|\||\(\)")


class Script(NamedTuple):
    """A word that is a program in itself, such as the one after `sh -c`."""

    text: str
    """The spans of its programs count in this."""
    start: int | None
    """Where that stands in the text around it. None if quotes or variables make it differ from that."""
    programs: "Sequence[Program] | None"
    """None for another language than a shell's."""


@dataclass
class Program:
    """One command, seen through the wrappers before it. Reviews share it, so only the parser writes to it."""

    name: str
    """Its base name, or a Python module. Empty for an entrypoint that is out of sight."""
    kind: Kind = Kind.WORKS
    app: App | None = None
    arguments: Sequence[str] = ()
    """Without quotes, and with the variables that are known filled in."""
    variables: Variables = field(default_factory=dict)
    command: shell.Command = field(default_factory=shell.Command)
    """Where its words stand, those of its assignments and wrappers included."""
    name_at: int = 0
    """How many of those words come before its name."""
    scripts: dict[Span, Script] = field(default_factory=dict)
    """By the word that holds each."""
    body: Sequence["Program"] = ()
    """For a shell: what it is started to run."""

    @cached_property
    def size(self) -> Size | None:
        """The GPUs that it takes, where that is known."""
        return size_of(self.app, self.arguments, self.variables) if self.app and self.app.factors else None


def in_script(text: str) -> list[Program]:
    """For a text that belongs to no container. This and the next raise TooDeepError."""
    return _Parser(env=None).script(text, {}, {}, depth=0)


def in_words(text: str, words: list[Span], values: list[str]) -> Program:
    return _Parser(env=None).program(text, shell.Command(words), values, {}, depth=0)


def in_container(
    text: str, words: list[Span], variables: Variables, env: Variables, image: str | None
) -> Program:
    """The kubelet fills in `env`. Given an `image`, the words may be only the arguments of its entrypoint."""
    values = [by_kubelet(text[start:end], env) for start, end in words]
    if values and _is_surely_a_program(values[0]):
        image = None
    return _Parser(env).program(text, shell.Command(words), values, variables, depth=0, image=image)


def started_by(program: Program) -> Iterator[Program]:
    """Itself, and all that it runs as a shell."""
    yield program
    for inner in program.body:
        yield from started_by(inner)


class _Parser:
    def __init__(self, env: Variables | None) -> None:
        self.env = env
        """None where there is no container. No variable is followed then."""

    def script(self, text: str, variables: Variables, references: Variables, depth: int) -> list[Program]:
        """`references` are for the $(NAME) that the text still holds."""
        if depth > _MOST_SHELLS:
            raise TooDeepError
        commands = shell.commands(text)
        # An assignment may stand in a branch or a loop, so only a straight script's values are trusted.
        is_straight = _BRANCH.search(text) is None
        variables = self._changed(variables, dict.fromkeys(_SET_BY_KEYWORD.findall(text), UNKNOWN))
        programs = []
        for command in commands:
            words = (text[start:end] for start, end in command.words)
            if references:
                words = (by_kubelet(word, references) for word in words)
            values = [by_shell(word, variables) for word in words]
            if values[0] in ("source", "."):
                variables = self._changed(variables, dict.fromkeys(variables, UNKNOWN))
            program = self.program(text, command, values, variables, depth)
            if program.kind is Kind.ASSIGNS:
                assignments = filter(None, map(_ASSIGNMENT.fullmatch, values))
                changes = {each[1]: each[2] if is_straight else UNKNOWN for each in assignments}
                variables = self._changed(variables, changes)
            programs.append(program)
        return programs

    def program(
        self,
        text: str,
        command: shell.Command,
        values: list[str],
        variables: Variables,
        depth: int,
        image: str | None = None,
    ) -> Program:
        work.spend(8 + 2 * len(values) + sum(map(len, values)) // 16)
        if image is not None:
            program = Program("", Kind.WORKS, catalog.of_image(image), values, variables, command)
        else:
            at, variables = self._unwrapped(values, variables)
            program = Program(*_identified(values, at), variables, command, at)
        if program.kind not in (Kind.WORKS, Kind.SHELL) or not values:
            return program
        scripts = list(_script_positions(values, is_top=depth == 0))
        for at, is_shell in scripts:
            word = command.words[at]
            program.scripts[word] = self._inner(text, word, values[at], variables, depth, is_shell=is_shell)
        if program.kind is Kind.SHELL:
            if scripts and _is_own_script(program, values, scripts[0][0]):
                program.body = next(iter(program.scripts.values())).programs or ()
            else:
                program.kind = Kind.WORKS  # such as `bash train.sh`
        return program

    def _unwrapped(self, values: list[str], variables: Variables) -> tuple[int, Variables]:
        """Where the program's name stands, and the variables that reach it."""
        own: dict[str, str] = {}
        at = 0
        while at < len(values):
            if assignment := _ASSIGNMENT.fullmatch(values[at]):
                own[assignment[1]] = assignment[2]
                at += 1
                continue
            tool, length = catalog.look_up(catalog.TOOLS, values, at)
            if tool is None or tool.kind not in (Kind.WRAPS, Kind.SHELL):
                break
            end = _past_options(tool, values, at + length, tool.operands)
            if any(flag in tool.resets for flag in values[at + 1 : end]):
                own, variables = {}, {}
            if tool.kind is Kind.SHELL:
                break
            at = end
        return at, self._changed(variables, own)

    def _inner(
        self, text: str, word: Span, value: str, variables: Variables, depth: int, *, is_shell: bool
    ) -> Script:
        references: Variables = {}
        written = text[slice(*word)]
        if self.env and depth == 0 and written != value and not changes_syntax(written, self.env):
            value, references = written, self.env  # filled in word by word, which keeps each in its place
        value = value.strip()
        start = word[0] + written.index(value) if value in written else None
        inner = self.script(value, variables, references, depth + 1) if is_shell else None
        return Script(value, start, inner)

    def _changed(self, variables: Variables, changes: Variables) -> Variables:
        """A copy, as the programs that came earlier keep their values."""
        if not changes or self.env is None:
            return variables
        work.spend((len(variables) + len(changes)) // 16)
        return {**variables, **changes}


def _is_surely_a_program(word: str) -> bool:
    """Many entrypoints only run their arguments. But `test` or `wait` may as well be a subcommand."""
    name = catalog.base_name(word)
    tool = catalog.TOOLS.get(name)
    if tool:
        return tool.kind not in (Kind.CHORE, Kind.COMPARES, Kind.ASSIGNS) and name != "--"
    return name.startswith("python") or name in catalog.FIRST_WORDS


def _identified(values: list[str], at: int) -> tuple[str, Kind, App | None, list[str]]:
    """The name, kind, app and arguments of the program that stands there."""
    if at >= len(values):
        return "", Kind.ASSIGNS if all(map(_ASSIGNMENT.fullmatch, values)) else Kind.CHORE, None, []
    if catalog.base_name(values[at]).startswith("python") and "-m" in values[at + 1 : -1][:3]:
        at = values.index("-m", at) + 1
    name = catalog.base_name(values[at])
    app, length = catalog.look_up(catalog.BY_PROGRAM, values, at)
    arguments = values[at + length :]
    kind = catalog.TOOLS[name].kind if name in catalog.TOOLS else Kind.WORKS
    if kind is Kind.REQUESTS:
        kind = Kind.CHORE if any(map(_LOOPBACK.match, arguments)) else Kind.ELSEWHERE
    return name, kind, app, arguments


def _past_options(tool: Tool, values: list[str], at: int, operands: int) -> int:
    """The first word from `at` on that is no flag, no flag's value and none of so many operands."""
    while at < len(values):
        word = values[at]
        if word.startswith("-"):
            at += bool(tool.valued and re.fullmatch(tool.valued, word))
        elif operands:
            operands -= 1
        else:
            break
        at += 1
    return min(at, len(values))


def _script_positions(values: list[str], *, is_top: bool) -> Iterator[tuple[int, bool]]:
    """Each word that is a script, and whether a shell's. Any program may start one: `mpirun sh -c ...`."""
    if is_top and " " in values[0].strip() and not _DATA.match(values[0]):
        yield 0, True
    if not any(map(_INLINE_FLAG.fullmatch, values)):
        return
    runner = "" if values[0].startswith("-") else None  # the image's entrypoint may be a shell
    at = 0
    while at < len(values):
        word, name = values[at], catalog.base_name(values[at])
        at += 1
        if name in catalog.SHELLS or name.startswith("python"):
            runner = name
        if runner is not None and _INLINE_FLAG.fullmatch(word):
            is_sure = runner in catalog.SHELLS and runner != "eval"  # which may as well be a subcommand
            if is_sure:
                at = _past_options(catalog.TOOLS[runner], values, at, operands=0)
            if at < len(values) and (is_sure or _SEVERAL_WORDS.search(values[at])):
                yield at, not runner.startswith("python")
            runner = None


def _is_own_script(program: Program, values: list[str], at: int) -> bool:
    """In `bash run.sh -c "a b"` it is the file's. `eval a b` joins its words, which no span can hold."""
    tool = catalog.TOOLS[program.name]
    is_whole = program.name != "eval" or at == len(values) - 1
    return is_whole and at <= _past_options(tool, values, program.name_at + 1, tool.operands)

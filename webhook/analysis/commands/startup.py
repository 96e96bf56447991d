"""What a container runs, as far as its command, args, env and image show it."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.analysis.commands import catalog, shell
from webhook.analysis.commands.catalog import App
from webhook.model.pod.model import Container
from webhook.model.text import work

MAX_CHARACTERS = 16 * 1024
MAX_CALLS = 128
UNKNOWN = "$?"
"""Stands for a value that the Pod does not show."""

_MAX_DEPTH = 3
_LONGEST_VALUE = 256
_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
_PIECE = re.compile(r"""'([^']*+)'|\\(.)|\$(\w++)|\$\{(\w++)\}|["]""", re.DOTALL)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=(.*)", re.DOTALL)
_INLINE_FLAG = re.compile(r"-[a-z]*c[a-z]*")
# A pattern that begins with its letters, and only then looks behind them, is searched far faster.
_SET_BY_KEYWORD = re.compile(
    r"(?:for(?<![\w-]for)\s++|read(?<![\w-]read)\s++(?:-r\s++)?|unset(?<![\w-]unset)\s++)(\w++)"
)
_BRANCH = re.compile(r"then(?<!\wthen)\b|do(?<!\wdo)\b|esac(?<!\wesac)\b|\|\||\(\)")
_WRAPPERS = frozenset({"exec", "env", "nohup", "setsid", "tini", "dumb-init", "nvidia_entrypoint.sh", "--"})
# Programs that prepare, fetch or wait, and never use a GPU.
_CHORES = frozenset(
    {
        ":", "[", "[[", "true", "test", "fi", "done", "esac", "}", "set", "trap", "wait", "exit", "sleep",
        "tail", "pause", "cd", "ulimit", "umask", "echo", "printf", "cat", "tee", "date", "ls", "pwd",
        "mkdir", "cp", "mv", "rm", "ln", "chmod", "chown", "touch", "tar", "unzip", "grep", "sed", "awk",
        "ldconfig", "pip", "pip3", "apt", "apt-get", "git", "curl", "wget", "hf", "huggingface-cli", "aws",
        "gsutil", "gcloud", "rclone", "kubectl", "helm", "service", "sshd",
    }
)  # fmt: skip


class Call(NamedTuple):
    """One program that is run."""

    program: str
    """Its base name, or a Python module. Empty for an entrypoint that is out of sight."""
    app: App | None
    arguments: Sequence[str]
    """Without quotes, and with the variables that are known filled in."""
    variables: Mapping[str, str]


class Startup(NamedTuple):
    text: str
    """The command and args."""
    variables: Mapping[str, str]
    calls: Sequence[Call]
    """All but the chores. Empty if the container only prepares, fetches or waits."""


def command_line(container: Container) -> list[str]:
    return [word or "" for key in ("command", "args") for word in container.raw.get(key) or ()]


def startup_of(container: Container) -> Startup:
    """Parsed once for all rules."""
    if Startup not in container.derived:
        try:
            container.derived[Startup] = _startup(container)
        except work.LimitError:
            container.derived[Startup] = Startup("", {}, [Call(UNKNOWN, None, [], {})])
    startup: Startup = container.derived[Startup]
    return startup


def _startup(container: Container) -> Startup:
    variables: dict[str, str] = {}
    for name, entry in zip(container.env_names, container.env, strict=True):
        variables[name] = (
            UNKNOWN if entry.get("valueFrom") else _expanded(entry.get("value") or "", variables)
        )
    words = command_line(container)
    text = " ".join(words)
    calls = _outer_calls(container, words, variables) if len(text) <= MAX_CHARACTERS else None
    if calls is None or len(calls) > MAX_CALLS:
        return Startup("", variables, [Call(UNKNOWN, None, [], {})])
    # The rules look at the whole container again for each call.
    work.spend(len(calls) * (len(text) // 16 + len(variables) + len(container.limits)))
    return Startup(text, variables, calls)


def _outer_calls(container: Container, written: list[str], variables: Mapping[str, str]) -> list[Call]:
    words = [_expanded(word, variables) for word in written]
    work.spend(3 * len(words) + sum(map(len, words)) // 8)
    if container.raw.get("command") or (words and _is_known_program(words[0])):
        return list(_calls(words, variables, 0))
    return [Call("", catalog.of_image(container.raw.get("image") or ""), words, variables)]


def _is_known_program(word: str) -> bool:
    """Many entrypoints only run their arguments."""
    name = word.rpartition("/")[2]
    return (
        name.startswith("python") or name in catalog.PROGRAM_NAMES or name in (*shell.SHELLS, "sleep", "tail")
    )


def _value(name: str | None, variables: Mapping[str, str], otherwise: str) -> str:
    value = variables.get(name or "", UNKNOWN)
    return otherwise if value == UNKNOWN or len(value) > _LONGEST_VALUE else value


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    """As the kubelet fills in $(NAME). A text that would grow too long stays as it is."""
    if "$(" not in text or (references := text.count("$(")) > 64:
        return text
    work.spend(2 * references + text.count("$$"))
    return _REFERENCE.sub(lambda match: _value(match[1], variables, match[0] if match[1] else "$"), text)


def _calls(words: Sequence[str], inherited: Mapping[str, str], depth: int) -> Iterator[Call]:
    work.spend(10 + len(words))
    own, at = {}, 0
    while at < len(words):
        if assignment := _ASSIGNMENT.fullmatch(words[at]):
            own[assignment[1]] = assignment[2]
        elif words[at].rpartition("/")[2] not in _WRAPPERS:
            break
        at += 1
    if at == len(words):
        return
    variables = ChainMap(own, inherited) if own else inherited  # type: ignore[arg-type]
    program, arguments = words[at].rpartition("/")[2], words[at + 1 :]
    if program in shell.SHELLS and depth < _MAX_DEPTH and (script := _script(arguments)) is not None:
        yield from _script_calls(script, variables, depth + 1)
        return
    if program.startswith("python") and "-m" in arguments[:3] and arguments[-1] != "-m":
        at = arguments.index("-m") + 1
        program, arguments = arguments[at], arguments[at + 1 :]
    if app := catalog.BY_PROGRAM.get(" ".join([program, *arguments[:1]])):
        yield Call(program, app, arguments[1:], variables)
    elif program not in _CHORES:
        yield Call(program, catalog.BY_PROGRAM.get(program), arguments, variables)


def _script(arguments: Sequence[str]) -> str | None:
    """The text after a shell's -c."""
    is_inline = False
    for word in arguments:
        if not word.startswith("-") and word != "pipefail":
            return word if is_inline else None
        is_inline = is_inline or _INLINE_FLAG.fullmatch(word[:16]) is not None
    return None


def _script_calls(script: str, inherited: Mapping[str, str], depth: int) -> Iterator[Call]:
    commands = shell.commands(script) if len(script) <= MAX_CHARACTERS else None
    if commands is None:
        yield Call(UNKNOWN, None, [], inherited)
        return
    # An assignment may stand in a branch or a loop, so only the one value of a straight script is trusted.
    assigned = _SET_BY_KEYWORD.findall(script)
    variables = ChainMap(dict.fromkeys(assigned, UNKNOWN), inherited)  # type: ignore[arg-type]
    is_straight = _BRANCH.search(script) is None
    for command in commands:
        if script[slice(*command.words[0])] in _CHORES:
            continue
        words = [_plain(script[start:end], variables) for start, end in command.words]
        work.spend(5 + 4 * len(words) + sum(map(len, words)) // 8)
        if words[0] in ("source", "."):
            variables = ChainMap(dict.fromkeys(variables, UNKNOWN))
            work.spend(len(variables))
        if words[0] in shell.DECLARATIONS or all(map(_ASSIGNMENT.fullmatch, words)):
            assignments = filter(None, map(_ASSIGNMENT.fullmatch, words))
            # Calls that came earlier keep their values. Past a few changes, no value is known.
            changed = {each[1]: each[2] if is_straight else UNKNOWN for each in assignments}
            variables = variables.new_child(changed) if len(variables.maps) < 32 else ChainMap({})
        else:
            yield from _calls(words, variables, depth)


def _plain(word: str, variables: Mapping[str, str]) -> str:
    def piece(match: re.Match[str]) -> str:
        work.spend(1)
        if name := match[3] or match[4]:
            work.spend(10)
            value = _value(name, variables, match[0])
            return match[0] if " " in value else value
        return match[1] or match[2] or ""

    return _PIECE.sub(piece, word)

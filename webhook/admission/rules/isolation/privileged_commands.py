"""The commands that fail in a container that is not privileged."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webhook.analysis.commands.command_lines import CommandLine
from webhook.analysis.commands.programs import Program


class PrivilegedCommand(NamedTuple):
    pattern: str
    """For a program's name and the arguments that make it need privilege."""
    instead: str
    capability: str = ""
    """With this it runs unprivileged."""
    needed: bool = True
    """False where that depends on the node."""


_END = r"(?![^\s;&|)])"
_SOME_WORDS = r"(?: ++[^\s;&|]++){0,8}? ++"
_ON_THE_NODE = "make that setting on the node, or from a DaemonSet"
_SETTINGS = (
    r"-(?:pl|pm|mig|r?ac|[lr][gm]c|[lr]mcd|am|gtt|[cer])|--(?:power-limit|persistence-mode|multi-instance-gpu"
    r"|(?:compute|accounting)-mode|(?:reset-)?applications-clocks|ecc-config|gpu-reset|gpu-target-temp"
    r"|(?:lock|reset)-(?:gpu|memory)-clocks(?:-deferred)?)"
)
_COMMANDS = (
    PrivilegedCommand(
        r"u?mount(?:\.\w++)? ++(?![;&|>]|-[lhV]\b|--help|--version|-t \S++$)",  # those only print
        "declare that file system under volumes",
    ),
    PrivilegedCommand(
        rf"sysctl{_SOME_WORDS}(?:-[a-z]?[wp]\b|--(?:write|load|system)|[\w./-]++=)",
        f"use the Pod's securityContext.sysctls, or {_ON_THE_NODE}",
    ),
    PrivilegedCommand(r"(?:modprobe|insmod|rmmod) ", "manage that module on the node"),
    PrivilegedCommand(
        # After a subcommand such as dmon, the same letters mean other things.
        rf"nvidia-smi(?= ++-){_SOME_WORDS}(?:{_SETTINGS})(?![\w-])|nvidia-smi ++mig{_SOME_WORDS}"
        r"(?:-[cd][gc]i\b|--(?:create|destroy)-)",
        _ON_THE_NODE,
    ),
    PrivilegedCommand(
        rf"(?:ncu|nv-nsight-cu-cli){_END}(?! ++(?:-[hiv]|--help|--import|--version){_END})"
        rf"|nsys{_SOME_WORDS}--gpu-metrics-device",
        "add the capability SYS_ADMIN, or have the node's driver let every user profile",
        "SYS_ADMIN",
    ),
    PrivilegedCommand(
        rf"(?:ip6?tables|nft|wg-quick) |(?:ip|tc){_SOME_WORDS}(?:add|del|set|replace){_END}",
        "add the capability NET_ADMIN",
        "NET_ADMIN",
    ),
    PrivilegedCommand(r"(?:nsenter|losetup|swapoff|swapon) ", "move that command to a DaemonSet"),
    PrivilegedCommand(
        r"ulimit ++-[HS]?l ++[^\s;&|]",
        "raising that limit needs SYS_RESOURCE; with the capability IPC_LOCK, that command can go",
        "SYS_RESOURCE",
        needed=False,
    ),
)
_KERNEL_FILE = PrivilegedCommand(
    r"""(?:>|\btee (?:-a )?) ?["']?(/(?:proc/)?sys/[\w/.-]{1,60})""", _ON_THE_NODE
)
_ANYWHERE = {each: re.compile(rf"(?<![\w.-])(?:{each.pattern})") for each in _COMMANDS}
# These run a command that stands somewhere among their arguments.
_RUNNERS = ("sudo", "chroot", "busybox", "xargs", "numactl", "mpirun", "mpiexec", "srun")
_LONGEST_QUOTE = 60
# A warning is copied to Events, which more people may read than the Pod.
_UNQUOTED = re.compile(r"[;&|\n]|\S*?(?:pass|secret|token|key)", re.IGNORECASE)


def _programs(program: Program) -> Iterator[Program]:
    """Itself, and those in any script that it is given."""
    yield program
    for script in program.scripts.values():
        for inner in script.programs or ():
            yield from _programs(inner)


def _texts(line: CommandLine) -> Iterator[tuple[str, bool]]:
    """Each command, and whether a program's name may stand anywhere in it."""
    if line.parsed is None:  # what a guard decides must not depend on a parser's limit
        yield line.text, True
        return
    for program in _programs(line.parsed.program):
        yield " ".join([program.name, *program.arguments]).strip(), program.name in _RUNNERS


def _quoted(found: re.Match[str]) -> str:
    text = found.string[found.start() : found.start() + _LONGEST_QUOTE + 1]
    shown = _UNQUOTED.split(text, maxsplit=1)[0].strip()
    return f"{shown[:_LONGEST_QUOTE]}..." if len(shown) > _LONGEST_QUOTE else shown


def privileged_commands(line: CommandLine) -> Iterator[tuple[PrivilegedCommand, str]]:
    """The first of each kind, with a phrase such as `runs "modprobe nvidia-peermem"`."""
    texts = list(_texts(line))
    for command, pattern in _ANYWHERE.items():
        matches = (pattern.search(text) if anywhere else pattern.match(text) for text, anywhere in texts)
        if found := next(filter(None, matches), None):
            yield command, f'runs "{_quoted(found)}"'
    if written := re.search(_KERNEL_FILE.pattern, line.text):
        yield _KERNEL_FILE, f"writes {written[1]}"

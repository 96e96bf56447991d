"""Picks the command and loads only that one, so that each imports only its own libraries.

A command's module has `configure(parser)` and `run(args) -> int`.
"""

import argparse
import errno
import io
import os
import sys
from importlib import import_module
from typing import NoReturn, TextIO

from webhook import __version__
from webhook.model.errors import UserError
from webhook.model.text.terminal import printable

_CANNOT_WRITE = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)
COMMANDS = {
    "demo": "try it on a throwaway control plane with simulated GPU nodes",
    "check": "check manifests without a cluster",
    "audit": "show what would change for the Pods that already run",
    "explain": "say why a GPU workload does not run, and what to do",
    "doctor": "check the GPU nodes and the installed webhook; --test tries isolation on your GPUs",
    "capacity": "list each node's GPUs: total, used and free",
    "top": "show who holds which GPUs, and who waits",
    "remap": "rewrite the GPU indices in app configs",
    "rules": "list the rules",
    "probe": "show the GPUs that this machine or container sees",
    "serve": "run the webhook",
    "agent": "report what really runs on this node's GPUs (the chart's DaemonSet runs this)",
    "overlay": "make a Pod's patched config copies (the injected init step runs this)",
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote a file's name that a shell pattern supplied


def _overview() -> argparse.ArgumentParser:
    parser = _ArgumentParser(prog="gpu-warden", description="Give each Pod exactly the GPU it asked for.")
    parser.add_argument("--version", action="version", version=f"gpu-warden {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, dest="command")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _run(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        _overview().parse_args(arguments or ["--help"])
        return 2
    name = arguments[0]
    command = import_module(f"webhook.cli.{name}")
    parser = _ArgumentParser(f"gpu-warden {name}", description=COMMANDS[name])
    command.configure(parser)
    status: int = command.run(parser.parse_intermixed_args(arguments[1:]))
    return status


def _fail(message: object, *details: str) -> int:
    lines = [f"gpu-warden: {message}", *(f"  {line}" for text in details for line in text.splitlines())]
    try:
        print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)
    return 2


def _discard(stream: TextIO) -> None:
    """Python would otherwise fail again, when it flushes the stream at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(argv: list[str] | None = None) -> int:
    if sys.stdout is None:
        return _fail("cannot write the output: stdout is closed; redirect it to /dev/null instead")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except UserError as error:
        return _fail(error, *getattr(error, "__notes__", ()))
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        _discard(sys.stdout)
        return _fail(f"cannot write {error.filename or 'the output'}: {error.strerror}")

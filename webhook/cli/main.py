"""Picks the command and loads only that one, so that each imports only its own libraries.

A command's module has `configure(parser)` and `run(args) -> int`.
"""

import argparse
import os
import sys
from importlib import import_module

from webhook import __version__
from webhook.errors import UserError

COMMANDS = {
    "demo": "try it on a throwaway control plane with simulated GPU nodes",
    "check": "check manifests without a cluster",
    "audit": "show what would change for the Pods that already run",
    "explain": "say why a GPU Pod is Pending",
    "capacity": "list each node's GPUs: total, used and free",
    "remap": "rewrite the GPU indices in app configs",
    "rules": "list the rules",
    "probe": "show the GPUs that this machine or container sees",
    "serve": "run the webhook",
    "overlay": "make a Pod's patched config copies (the injected init step runs this)",
}


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpu-warden", description="Give each Pod exactly the GPU it asked for."
    )
    parser.add_argument("--version", action="version", version=f"gpu-warden {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, dest="command")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _run(name: str, arguments: list[str]) -> int:
    command = import_module(f"webhook.cli.{name}")
    parser = argparse.ArgumentParser(f"gpu-warden {name}", description=COMMANDS[name])
    command.configure(parser)
    status: int = command.run(parser.parse_intermixed_args(arguments))
    sys.stdout.flush()
    return status


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    if not arguments or arguments[0] not in COMMANDS:
        _overview().parse_args(arguments or ["--help"])
        return 2
    try:
        return _run(arguments[0], arguments[1:])
    except UserError as error:
        print(f"gpu-warden: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `| head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141

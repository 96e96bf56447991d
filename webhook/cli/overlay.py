"""`gpu-warden overlay`: the injected init step. Admission writes its arguments."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from webhook.admission.init_step import step
from webhook.admission.init_step.arguments import SCRIPTS, Job, MountedAt, index_map
from webhook.model.errors import UserError

_TERMINATION_LOG = "/dev/termination-log"


def configure(parser: argparse.ArgumentParser) -> None:
    def repeated(name: str, metavar: str, text: str) -> None:
        parser.add_argument(name, action="append", default=[], metavar=metavar, help=text)

    add = parser.add_argument
    add("--gpus", type=int, required=True, metavar="N", help="how many GPUs the app has")
    add("--map", default="", metavar="OLD=NEW,...", help="the map that admission made")
    add("--visible", type=int, metavar="N", help="the length of CUDA_VISIBLE_DEVICES, where it is set")
    add("--visible-map", default="", metavar="OLD=NEW,...", help="the map within that list")
    add("--visible-set-by", choices=[SCRIPTS], help="only scripts among the files set that list")
    add("--out", required=True, metavar="DIR", help="the emptyDir to write to")
    repeated("--copy", "DIR=PATH", "a mount to copy whole: where it is here, and where the app sees it")
    repeated("--source", "DIR=PATH", "a mount that is only read")
    repeated("--file", "PATH", "a listed file, as the app sees it")
    repeated("--found", "PATH", "a ConfigMap file in which admission saw indices")
    repeated("--index-key", "KEY", "a key that holds GPU indices")
    add("--annotation", default="", help="the Pod's list of files, for the message that extends it")
    add("--container", default="", metavar="NAME", help="the app's container, for the same message")
    add("--termination-log", default=_TERMINATION_LOG, metavar="FILE", help="gets the cause of a failure")


def run(args: argparse.Namespace) -> int:
    os.umask(0o022)  # the app may run as another user, who must be able to enter our folders
    try:
        log = step.run(_job(args))
    except UserError as error:
        # The kubelet provides this file. Elsewhere there is none, and none is made.
        with suppress(OSError), Path(args.termination_log).open("r+b") as file:
            file.write("\n".join([str(error), *getattr(error, "__notes__", ())]).encode("utf-8", "replace"))
            file.truncate()
        raise
    sys.stdout.buffer.write("".join(f"{line}\n" for line in log).encode("utf-8", "replace"))
    return 0


def _job(args: argparse.Namespace) -> Job:
    try:
        stored = index_map(args.gpus, args.map, args.visible, args.visible_map, args.visible_set_by)
        copies, sources = ([_source(each) for each in given] for given in (args.copy, args.source))
    except ValueError as error:
        raise UserError(
            f"these arguments are not as admission writes them ({error}); recreate the Pod"
        ) from None
    return Job(
        stored,
        args.out,
        copies,
        sources,
        args.file,
        args.found,
        args.index_key,
        args.annotation,
        args.container,
    )


def _source(text: str) -> MountedAt:
    folder, _, path = text.partition("=")
    if not path.startswith("/"):
        raise ValueError(f"{text} is not DIR=PATH")
    return MountedAt(folder, path)

"""`gpu-warden remap`: what admission and the init step do to a config, by hand."""

import argparse
import os
import sys

from webhook.analysis.indices import files, messages
from webhook.analysis.indices.files import ConfigFile
from webhook.analysis.indices.formats import LANGUAGES
from webhook.analysis.indices.mapping import Decision, decide
from webhook.analysis.indices.sites import MAX_BYTES
from webhook.model.errors import UserError
from webhook.model.text.atomic import write_atomically
from webhook.model.text.changes import diff
from webhook.model.text.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="config files, all under one map; - is standard input")
    add("--gpus", type=_count, required=True, metavar="N", help="how many GPUs the app will have")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--out", metavar="DIR", help="write the files here, in the same layout")
    output.add_argument("--diff", action="store_true", help="print what would change")
    add("--force", action="store_true", help="replace files in DIR that differ (never an input)")
    add("--index-key", action="append", default=[], metavar="KEY", help="a key that holds GPU indices")
    add("--format", choices=LANGUAGES, help="the format, where name and content do not show it")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < len(text) < 5 and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of GPUs; write a count such as 1 or 2")
    return int(text)


def run(args: argparse.Namespace) -> int:
    paths = list({os.path.abspath(path): path for path in args.files}.values())
    if len(paths) > 1 and not (args.out or args.diff):
        raise UserError("several files cannot share standard output; add --out DIR or --diff")
    if args.out and "-" in paths:
        raise UserError("standard input has no name to write under --out; name a file")
    declared = tuple(args.index_key)
    configs = [files.load(path, _read(path), declared, args.format) for path in paths]
    decision = decide([config.document for config in configs], args.gpus)
    results = [config.patched(changes) for config, changes in zip(configs, decision.changes, strict=True)]
    if args.out:
        _write(args.out, paths, results, force=args.force)
    elif args.diff:
        for config, result in zip(configs, results, strict=True):
            _print_diff(config, result)
    else:
        sys.stdout.buffer.write(results[0])
    for warning in _warnings(configs, decision, declared):
        print(printable(f"warning: {warning}"), file=sys.stderr)
    return 0


def _read(path: str) -> bytes:
    try:
        if path == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1)
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except IsADirectoryError:
        raise UserError(f"{path} is a folder; name the files in it, as in {path.rstrip('/')}/*") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _write(folder: str, paths: list[str], results: list[bytes], *, force: bool) -> None:
    sources = [os.path.abspath(path) for path in paths]
    root = os.path.commonpath([os.path.dirname(source) for source in sources])
    targets = [os.path.join(folder, os.path.relpath(source, root)) for source in sources]
    inputs = set(map(os.path.realpath, sources))
    for target, result in zip(targets, results, strict=True):
        if os.path.realpath(target) in inputs:
            raise UserError(f"{target} is one of the inputs, which are never written; pick another --out")
        if not force and os.path.exists(target) and _read(target) != result:
            raise UserError(f"{target} exists and differs; pick another --out, or add --force")
    for source, target, result in zip(sources, targets, results, strict=True):
        try:
            write_atomically(target, result, os.stat(source))
        except OSError as error:
            raise UserError(f"cannot write {target}: {error.strerror}") from None


def _print_diff(config: ConfigFile, result: bytes) -> None:
    if config.decoded and result != config.data:
        text, encoding = config.decoded.text, config.decoded.encoding
        after = result.decode(encoding).removeprefix(config.decoded.mark)
        for line in diff(printable(config.path), text, after):
            if sys.stdout.isatty():
                print(printable(line.rstrip("\r").expandtabs()))
            else:  # in a pipe the content is data, and stays exact
                data = f"{line}\n".encode("utf-8" if "utf" in encoding else encoding, "backslashreplace")
                sys.stdout.buffer.write(data)


def _warnings(configs: list[ConfigFile], decision: Decision, declared: tuple[str, ...]) -> list[str]:
    warnings = [f"{config.path} is binary and was left as it is" for config in configs if not config.decoded]
    for number, config in enumerate(configs):
        warnings += config.doubts(decision, number, "add --index-key {}")
    if decision.shared:
        warnings.append("; ".join(messages.sharing_and_fix(decision)))
    given = {os.path.realpath(config.path) for config in configs}
    for config in configs:
        for path, _ in files.references(os.path.realpath(config.path), config.sites):
            if os.path.realpath(path) not in given and _needs_patching(path, decision, declared):
                warnings.append(f"{config.path} refers to {path}, whose indices must change too; add it")
    return list(dict.fromkeys(warnings))


def _needs_patching(path: str, decision: Decision, declared: tuple[str, ...]) -> bool:
    try:
        sites = files.load(path, _read(path), declared).sites if os.path.isfile(path) else []
    except UserError:
        return False
    return decision.map.moves_any(sites)

"""`gpu-warden check`: the webhook's verdict on files, with no cluster."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from webhook.analysis.fit.phrases import counted
from webhook.cli.options import add_policy_option, chosen_policy
from webhook.model.errors import UserError
from webhook.model.policy.modes import Mode
from webhook.model.text.source import STDIN, SourceError
from webhook.model.text.terminal import printable, wrapped
from webhook.tools.check import ci_reports, reports, settings_file
from webhook.tools.check.building import Builder, chart_among
from webhook.tools.check.checking import Checker, by_file, read_cluster
from webhook.tools.check.coverage import Coverage
from webhook.tools.check.finding_files import Exclusions, absolute
from webhook.tools.check.fixing.fix_loop import Fixes, fixes
from webhook.tools.check.fixing.saving import is_read_only, save
from webhook.tools.check.inputs import Inputs, gather
from webhook.tools.check.reports import Report
from webhook.tools.check.settings_file import CheckSettings, Release

_FORMATS = {
    "text": reports.as_text,
    "json": reports.as_json,
    "yaml": reports.as_yaml,
    "sarif": ci_reports.as_sarif,
    "junit": ci_reports.as_junit,
    "github": ci_reports.as_github,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 admitted, 1 denied (or --diff has changes), 2 unreadable."
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    add(
        "--mode", choices=list(map(str, Mode)), help="default: a Namespace's label in the input, else enforce"
    )
    add_policy_option(parser)
    add("--nodes", metavar="FILE", help="`kubectl get nodes -o yaml`, and any other objects of the cluster")
    add("-n", "--namespace", help="for objects that name none; default: default")
    add("-o", "--output", choices=_FORMATS, default="text")
    add("-v", "--verbose", action="store_true", help="also show routine repairs, and every object")
    add("--fix", action="store_true", help="write each fix that has one right answer into its file")
    add("--diff", action="store_true", help="show what --fix would write, and write nothing")
    add("--render", action="store_true", help="build charts and kustomizations with your helm and kubectl")
    add("--values", metavar="FILE", action="append", default=[], help="render the chart with these values")
    add("--exclude", metavar="GLOB", action="append", default=[], help="files to leave out, as in .gitignore")
    add("--fail-on", choices=settings_file.FAIL_ON, help="warn also exits 1 for warnings and repairs")
    add("--as-folder", action="store_true", help="pass over even a lone file if it is no manifest")
    add("--config", metavar="FILE", help=f"settings; default: the nearest {settings_file.NAME}")


def _apply_settings(args: argparse.Namespace, settings: CheckSettings) -> list[Exclusions]:
    """A flag outranks the settings file, and the exclusions of both count."""
    for key, value in ({"namespace": "default"} | settings.values).items():
        option = "fail_on" if key == "failOn" else key
        setattr(args, option, getattr(args, option) or value)
    folders = [Path(path) for path in (".", *args.paths) if os.path.isdir(path)]
    return [Exclusions(args.exclude, folders), Exclusions(settings.exclude, [settings.folder])]


def _note(text: object) -> None:
    print(wrapped(text, rest="    "), file=sys.stderr)


def _summary(verb: str, found: Fixes) -> str:
    rules = ", ".join(f"{count} {rule}" for rule, count in found.counts.items())
    findings, files = counted(found.counts.total(), "finding"), counted(len(found.rewrites), "file")
    return f"{verb} {findings} in {files}: {rules}"


def _print_diff(found: Fixes) -> None:
    for line in (line for rewrite in found.rewrites for line in rewrite.diff()):
        # A patch must keep its tabs and line ends, so in a pipe only a line that could do harm is escaped.
        plain = " ".join(line.replace("\ufeff", "").replace("\u200b", "").split())
        is_harmless = printable(plain) == plain and "\r" not in line[:-1] and "\n" not in line
        print(line if is_harmless and not sys.stdout.isatty() else printable(line.removesuffix("\r")))
    _note(_summary("--fix would mend", found) if found.rewrites else "--fix would change nothing")


def _write_fixes(inputs: Inputs, checker: Checker) -> tuple[Fixes, list[SourceError]]:
    found = fixes(inputs.files, checker.check, os.path.isfile)
    if locked := {each.file for each in found.rewrites if is_read_only(each.file)}:
        found = fixes(inputs.files, checker.check, lambda name: os.path.isfile(name) and name not in locked)
    save(found.rewrites)
    cause = "it is read-only, so it was not fixed"
    return found, [SourceError(name, None, cause, "make it writable") for name in sorted(locked)]


def _render(inputs: Inputs, args: argparse.Namespace, settings: CheckSettings) -> None:
    builder = Builder(inputs, args.namespace)
    if args.values:
        builder.add_charts([Release(chart_among(inputs), tuple(map(absolute, args.values)))])
    else:
        builder.add_charts(settings.charts)
    if args.render:
        builder.add_kustomizations()
    builder.finish()


def _report(inputs: Inputs, checker: Checker, args: argparse.Namespace) -> Report:
    results = checker.check(inputs.files)
    has_filter = args.as_folder or args.exclude or any(map(os.path.isdir, args.paths))
    if not (
        results
        or inputs.errors
        or inputs.passed_over
        or has_filter
        or any(file.has_objects for file in inputs.files)
    ):
        # A failed `helm template | gpu-warden check -` must not look like a pass.
        raise UserError(f"no Kubernetes object in {', '.join(args.paths)}; check that the input is not empty")
    told = [
        each for result in results if result.manifest.templates or result.problems for each in by_file(result)
    ]
    coverage = Coverage(results, inputs.rendered_from)
    return Report(
        told,
        inputs.errors,
        inputs.passed_over,
        coverage,
        inputs.not_rendered,
        args.fail_on == "warn",
        args.verbose,
    )


def run(args: argparse.Namespace) -> int:
    if args.fix and not args.diff and STDIN in args.paths:
        raise UserError("--fix cannot write to stdin; name the files, or use --diff")
    settings = settings_file.read_settings(args.config or settings_file.find(args.paths[0]))
    exclusions = _apply_settings(args, settings)
    mode = Mode(args.mode) if args.mode else None
    checker = Checker(
        chosen_policy(args), read_cluster(args.nodes) if args.nodes else [], args.namespace, mode
    )
    # warn mode has no repairs to write, only news of those that enforce would make.
    enforcing = replace(checker, may_only_warn=False)
    inputs = gather(args.paths, exclusions, as_folder=args.as_folder, render=args.render or bool(args.values))
    if args.diff:
        found = fixes(inputs.files, enforcing.check, lambda _: True)
        inputs.files = found.files
        for error in inputs.errors:
            print(printable(error), file=sys.stderr)
        _print_diff(found)
        return 2 if inputs.errors else int(bool(found.rewrites))
    if args.fix:
        found, refusals = _write_fixes(inputs, enforcing)
        inputs.files = found.files
        inputs.failures += refusals
        if found.rewrites:
            _note(_summary("fixed", found))
    if args.render or args.values:
        _render(inputs, args, settings)
    report = _report(inputs, checker, args)
    for error in report.errors:
        print(printable(error), file=sys.stderr)
    print(_FORMATS[args.output](report))
    if args.output != "text" and report.passed_over:
        _note(report.passed_over_line)
    return 2 if report.errors else int(any(map(report.fails, report.results)))

"""`gpu-warden audit`: what would change if I labelled this namespace?"""

import argparse
import asyncio
import sys

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from webhook.cli import kubectl_style
from webhook.cli.options import add_cluster_options, add_policy_option
from webhook.model.policy.modes import Mode
from webhook.model.text.terminal import warn
from webhook.tools.audit import notices, policy_reports, reports
from webhook.tools.audit.scan import Scan


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It only reads. Exit status: 0 nothing would be denied, 1 something would, 2 it failed."
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("-n", "--namespace", help="audit this namespace alone")
    scope.add_argument(
        "-A", "--all-namespaces", action="store_true", help="all that the webhook can see (default)"
    )
    parser.add_argument(
        "--mode",
        choices=list(map(str, Mode)),
        help="the mode to preview; default: each namespace's label, or enforce",
    )
    add_policy_option(parser)
    add_cluster_options(parser)
    parser.add_argument(
        "-o", "--output", type=str.lower, choices=("table", "json", "policyreport"), default="table"
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="also show routine changes and sound workloads"
    )


async def _scan(args: argparse.Namespace) -> Scan:
    columns = ("Reading Pods", BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    async with kubectl_style.connect(args) as (client, installed):
        scan = Scan(client, installed, args.mode and Mode(args.mode), args.namespace)
        with bar:
            task = bar.add_task("pods", total=None)
            await scan.run(lambda seen, total: bar.update(task, completed=seen, total=total))
    return scan


def run(args: argparse.Namespace) -> int:
    scan = asyncio.run(_scan(args))
    for gap in scan.gaps:
        warn(gap)
    if args.output == "table":
        reports.print_text(scan, verbose=args.verbose)
    elif args.output == "json":
        reports.print_json(scan)
    else:
        policy_reports.print_all(scan)
        for line in notices.lines(scan):
            warn(line)
    return int(not all(workload.allowed for workload in scan.audited.values()))

"""`gpu-warden top`: who holds which GPUs, and who waits."""

import argparse
import asyncio
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from webhook.cli import kubectl_style
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.text.terminal import print_table, warn
from webhook.tools.top import text
from webhook.tools.top.overview import read_overview
from webhook.tools.top.rows import Grouping


def configure(parser: argparse.ArgumentParser) -> None:
    kubectl_style.add_options(parser, "default: the context's")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="wins over -n, as in kubectl")
    parser.add_argument("--by", choices=list(map(str, Grouping)), default="pod", help="default: %(default)s")


async def _read(args: argparse.Namespace) -> Json:
    async with kubectl_style.connect(args) as (client, installed):
        namespace = None if args.all_namespaces else args.namespace or client.namespace
        if namespace and not re.fullmatch(r"[a-z0-9-]{1,63}", namespace):
            raise UserError(f"{namespace!r} is not a namespace's name; `kubectl get namespaces` lists them")
        return await read_overview(client, installed.policy, namespace or "", Grouping(args.by))


def _tables(found: Json) -> Iterator[text.Table]:
    everywhere = found["namespace"] is None
    if found.get("models"):
        yield text.capacity_table(found["models"])
    if found["items"]:
        yield text.holders_table(found["items"], Grouping(found["by"]), everywhere, datetime.now(UTC))
    if found["quotas"]:
        yield text.quota_table(found["quotas"], everywhere)
    if sys.stdout.isatty() and (known := [row for row in found["nodes"] if row["used"] is not None]):
        yield text.bars_table(known, can_draw_blocks=sys.stdout.encoding.lower().startswith("utf"))


def run(args: argparse.Namespace) -> int:
    found = asyncio.run(_read(args))
    if args.output != "text":
        kubectl_style.print_data(found, args.output)
        return 0
    if not found["items"]:
        where = f" in namespace {found['namespace']}; -A shows every namespace" if found["namespace"] else ""
        print(f"No Pod holds or waits for a GPU{where}.", file=sys.stderr)
    for position, table in enumerate(_tables(found)):
        if position:
            print()
        print_table(table, text.OPTIONAL_COLUMNS)
    for warning in found["warnings"]:
        warn(warning)
    return 0

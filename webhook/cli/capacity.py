"""`gpu-warden capacity`: each node's GPUs by kind: total, used and free."""

import argparse
import asyncio
import sys

from webhook.analysis.fleet.collections import CLAIMS, NODES, SLICES
from webhook.analysis.inventory import capacity
from webhook.cli import kubectl_style
from webhook.kube.listing import list_all, read_inventory
from webhook.model.pod.model import Json
from webhook.model.text.terminal import print_table, warn
from webhook.tools.top import text


def configure(parser: argparse.ArgumentParser) -> None:
    kubectl_style.add_options(parser, "also show how much this namespace uses")
    parser.add_argument("--by", choices=("node", "model"), default="node", help="default: %(default)s")


async def _rows(args: argparse.Namespace) -> list[Json]:
    async with kubectl_style.connect(args) as (client, installed):
        inventory = await read_inventory(client, installed.policy, await list_all(client, NODES))
    fleet, failures = inventory.fleet, inventory.failures
    if not inventory.has_every_pod:
        warn("use is unknown, as you may not list Pods in all namespaces")
    if inventory.claims is None and fleet.dra_devices.slices and CLAIMS.resource not in failures:
        warn("use is unknown, as you may not list ResourceClaims in all namespaces")
    if fleet.dra_classes and SLICES.kind in fleet.unreadable and SLICES.resource not in failures:
        warn("DRA devices are left out, as you may not list ResourceSlices")
    for failure in failures.values():
        warn(failure)
    return capacity.rows(inventory, args.namespace)


def run(args: argparse.Namespace) -> int:
    rows = asyncio.run(_rows(args))
    totals = capacity.totals(rows)
    items = capacity.by_model(rows) if args.by == "model" else rows
    if args.output != "text":
        kubectl_style.print_data({"items": items, "totals": totals}, args.output)
    elif not rows:
        print("No node offers a GPU. Is a device plugin running?", file=sys.stderr)
    else:
        if args.by == "node" and len({row["node"] for row in rows}) > 1:
            items = rows + [{"node": "(all)", **total} for total in totals]
        print_table(text.capacity_table(items), text.OPTIONAL_COLUMNS)
    return 0

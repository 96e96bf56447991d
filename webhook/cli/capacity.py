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

_COUNTS = ("total", "used", "free", "usedInNamespace")
_COLUMNS = {
    "node": "NODE",
    "resource": "RESOURCE",
    "total": "TOTAL",
    "used": "USED",
    "free": "FREE",
    "usedInNamespace": "IN-NAMESPACE",
    "physical": "PHYSICAL",
    "sharing": "SHARING",
    "memoryMiB": "MEMORY(MiB)",
    "product": "PRODUCT",
    "notes": "NOTES",
}


def configure(parser: argparse.ArgumentParser) -> None:
    kubectl_style.add_options(parser, "also show how much this namespace uses")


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


def _totals(rows: list[Json]) -> list[Json]:
    totals: dict[str, Json] = {}
    for row in rows:
        total = totals.setdefault(row["resource"], {"resource": row["resource"]})
        for key in _COUNTS:
            if key in row:
                total[key] = None if None in (row[key], total.get(key, 0)) else total.get(key, 0) + row[key]
    return list(totals.values())


def run(args: argparse.Namespace) -> int:
    rows = asyncio.run(_rows(args))
    if args.output != "text":
        kubectl_style.print_data({"items": rows, "totals": _totals(rows)}, args.output)
    elif not rows:
        print("No node offers a GPU. Is a device plugin running?", file=sys.stderr)
    else:
        shown = [{**row, "notes": ",".join(row["notes"])} for row in rows]
        if len({row["node"] for row in rows}) > 1:
            shown += [{"node": "(all)", **total} for total in _totals(rows)]
        table = [{heading: row.get(key) for key, heading in _COLUMNS.items()} for row in shown]
        print_table(table, optional=set(_COLUMNS.values()) - {"USED", "FREE"})
    return 0

"""`gpu-warden capacity`: each node's GPUs by kind: total, used and free."""

import argparse
import asyncio
import sys

from webhook.analysis.fleet.collections import SLICES
from webhook.analysis.inventory import dra_usage, usage
from webhook.cli import kubectl_style
from webhook.cli.options import chosen_policy
from webhook.kube.client import Client
from webhook.kube.listing import read_claims, read_cluster
from webhook.model.pod.model import Json
from webhook.model.text.terminal import print_table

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
    policy = chosen_policy(args)
    async with await Client.connect(args.kubeconfig, args.context) as client:
        cluster = await read_cluster(client, policy)
        claims = await read_claims(client) if cluster.fleet.dra_devices.slices else []
    for what, unknown in (("Pods", cluster.holders is None), ("ResourceClaims", claims is None)):
        if unknown:
            print(
                f"gpu-warden: use is unknown, as you may not list {what} in all namespaces", file=sys.stderr
            )
    if cluster.fleet.dra_classes and SLICES.kind in cluster.fleet.unreadable:
        print("gpu-warden: DRA devices are left out, as you may not list ResourceSlices", file=sys.stderr)
    claimed = None if claims is None else dra_usage.claimed_devices(claims)
    rows = usage.capacity(cluster.fleet, cluster.holders, args.namespace)
    rows += dra_usage.capacity(cluster.fleet, claimed, args.namespace)
    return sorted(rows, key=lambda row: row["node"])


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
        keys = [
            key
            for key in _COLUMNS
            if key in _COUNTS[:3] or any(row.get(key) not in (None, "") for row in shown)
        ]
        print_table([_COLUMNS[key] for key in keys], [list(map(row.get, keys)) for row in shown])
    return 0

"""`gpu-warden capacity`: each node's GPUs by kind: total, used and free."""

import argparse
import asyncio
import sys

from webhook.cli import kubectl_style
from webhook.cli.options import chosen_policy
from webhook.cluster.client import Client
from webhook.cluster.survey import read_cluster
from webhook.explain import usage
from webhook.pod.model import Json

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
    if cluster.holders is None:
        print("gpu-warden: use is unknown, as you may not list Pods in all namespaces", file=sys.stderr)
    return usage.capacity(cluster.fleet, cluster.holders, args.namespace)


def _totals(rows: list[Json]) -> list[Json]:
    totals: dict[str, Json] = {}
    for row in rows:
        total = totals.setdefault(row["resource"], {"resource": row["resource"]})
        for key in _COUNTS:
            if key in row:
                total[key] = None if row[key] is None else total.get(key, 0) + row[key]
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
        kubectl_style.print_table(
            [_COLUMNS[key] for key in keys], [list(map(row.get, keys)) for row in shown]
        )
    return 0

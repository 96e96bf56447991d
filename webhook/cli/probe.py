"""`gpu-warden probe`: the GPUs that this machine or container sees."""

import argparse
import asyncio
import json
import sys
from functools import partial

from webhook.agent.node.nvml import Gpu, driver, read_inventory
from webhook.agent.node.publish import publish_forever
from webhook.analysis.fleet.hardware import PROBE
from webhook.cli.daemon import check_node_name, run_until_terminated, seconds
from webhook.cli.options import add_cluster_options
from webhook.kube.client import MERGE_PATCH, Client
from webhook.model.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    parser.add_argument(
        "--publish", action="store_true", help=f"keep running, and keep the Node's {PROBE} up to date"
    )
    parser.add_argument("--node", metavar="NAME", help="the Node that this machine is; needed by --publish")
    parser.add_argument(
        "--interval",
        type=seconds,
        default=60,
        metavar="SECONDS",
        help="between readings; default: %(default)s",
    )
    add_cluster_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.publish:
        check_node_name(args.node, "--publish")
        asyncio.run(_publish(args))
        return 0
    if args.node:
        raise UserError("the probe reads only the machine that it runs on; drop --node, or add --publish")

    with driver():
        inventory = read_inventory()
    if args.output == "json":
        print(json.dumps(inventory.document(), indent=2))
    elif inventory.gpus:
        print(_table(inventory.gpus))
    elif not inventory.failures:
        print("The NVIDIA driver is loaded, but shows no GPU. A Pod must ask for one in its limits.")
    for line in (*inventory.failures, *inventory.gaps):
        print(line, file=sys.stderr)
    return 1 if inventory.failures else 0


async def _publish(args: argparse.Namespace) -> None:
    async with await Client.connect(args.kubeconfig, args.context) as client:
        patch_node = partial(client.request, "PATCH", f"/api/v1/nodes/{args.node}", content_type=MERGE_PATCH)
        await run_until_terminated(publish_forever(patch_node, args.interval))


def _table(gpus: list[Gpu]) -> str:
    rows = [("INDEX", "PRODUCT", "MEMORY", "MIG", "UUID")]
    for gpu in gpus:
        mig = "on" if gpu["migEnabled"] else "off"
        rows.append((str(gpu["index"]), gpu["product"] or "?", _memory(gpu["memoryMiB"]), mig, gpu["uuid"]))
        rows += [
            ("", f"  {instance['profile'] or '?'}", _memory(instance["memoryMiB"]), "", instance["uuid"])
            for instance in gpu["migInstances"]
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _memory(mebibytes: int | None) -> str:
    return "?" if mebibytes is None else f"{mebibytes} MiB"

"""`gpu-warden probe`: the GPUs that this machine or container sees."""

import argparse
import asyncio
import json
import sys
from collections.abc import Iterator

from webhook.agent.node.nvml import Gpu, detect_gpus, driver
from webhook.agent.node.publish import publish_forever
from webhook.analysis.fleet.hardware import PROBE
from webhook.cli.daemon import check_node_name, run_until_terminated, seconds
from webhook.cli.options import add_cluster_options
from webhook.kube.client import Client
from webhook.model.errors import UserError
from webhook.model.text.terminal import print_table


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
        detected = detect_gpus()
    if args.output == "json":
        print(json.dumps(detected.document(), indent=2))
    elif detected.gpus:
        print_table([row for gpu in detected.gpus for row in _rows(gpu)])
    elif not detected.failures:
        print("The NVIDIA driver is loaded, but shows no GPU. A Pod must ask for one in its limits.")
    for line in (*detected.failures, *detected.gaps):
        print(line, file=sys.stderr)
    return 1 if detected.failures else 0


async def _publish(args: argparse.Namespace) -> None:
    async with await Client.connect(args.kubeconfig, args.context) as client:
        await run_until_terminated(publish_forever(client, args.node, args.interval))


def _rows(gpu: Gpu) -> Iterator[dict[str, object]]:
    yield {
        "INDEX": gpu["index"],
        "PRODUCT": gpu["product"] or "?",
        "MEMORY": _memory(gpu["memoryMiB"]),
        "MIG": "on" if gpu["migEnabled"] else "off",
        "UUID": gpu["uuid"],
    }
    for instance in gpu["migInstances"]:
        profile = instance["profile"] or "?"
        yield {"PRODUCT": f"  {profile}", "MEMORY": _memory(instance["memoryMiB"]), "UUID": instance["uuid"]}


def _memory(mebibytes: int | None) -> str:
    return "?" if mebibytes is None else f"{mebibytes} MiB"

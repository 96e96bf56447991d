"""`gpu-warden agent`: reports what really runs on this node's GPUs."""

import argparse
import asyncio
import logging
from pathlib import Path

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

from webhook.agent.node.pod_resources import KUBELET_ROOTS
from webhook.agent.reading import NodeReader
from webhook.agent.runner import Agent, AgentSettings
from webhook.cli.daemon import check_node_name, run_until_terminated, seconds
from webhook.cli.options import add_cluster_options, add_policy_option, chosen_policy
from webhook.kube.client import Client
from webhook.model.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--node", metavar="NAME", help="the Node that this machine is; required")
    option("--pod-uid", default="", metavar="UID", help="the agent's own, by which `top` tells that it runs")
    option("--interval", type=seconds, default=10, metavar="SECONDS", help="between readings; default: 10")
    option(
        "--idle-after",
        type=seconds,
        default=1800,
        metavar="SECONDS",
        help="without a process, until a grant is idle; default: 1800",
    )
    option(
        "--kubelet-root",
        action="append",
        metavar="DIR",
        help=f"the kubelet's --root-dir; repeatable; default: {', '.join(KUBELET_ROOTS)}",
    )
    option(
        "--host-root", type=Path, default=Path("/"), metavar="DIR", help="what those lie under; default: /"
    )
    option("--proc", type=Path, default=Path("/proc"), metavar="DIR", help="the host's /proc; default: /proc")
    option("--metrics-address", default="0.0.0.0", metavar="ADDRESS", help="default: %(default)s")
    option("--metrics-port", type=int, default=8080, metavar="PORT", help="default: %(default)s")
    add_cluster_options(parser)
    add_policy_option(parser)


def run(args: argparse.Namespace) -> int:
    check_node_name(args.node, "the agent")
    settings = AgentSettings(args.node, args.pod_uid, args.interval, args.idle_after, chosen_policy(args))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("webhook").setLevel(logging.INFO)
    asyncio.run(_run(args, settings))
    return 0


async def _run(args: argparse.Namespace, settings: AgentSettings) -> None:
    roots = [args.host_root / root.lstrip("/") for root in args.kubelet_root or KUBELET_ROOTS]
    async with await Client.connect(args.kubeconfig, args.context) as client:
        agent = Agent(client, NodeReader(roots, args.proc, settings.policy), settings)
        registry = CollectorRegistry()
        registry.register(agent.metrics)
        ProcessCollector(registry=registry)
        try:
            start_http_server(args.metrics_port, args.metrics_address, registry)
        except (OSError, OverflowError) as error:
            raise UserError(
                f"cannot serve metrics on {args.metrics_address}:{args.metrics_port}: {error}; "
                "choose another --metrics-address or --metrics-port"
            ) from None
        await run_until_terminated(agent.run())

"""`gpu-warden doctor`: what is wrong with the GPU nodes and the installed webhook, and what to do."""

import argparse
import asyncio
import signal

from webhook.analysis.fit.phrases import counted, listing
from webhook.analysis.fleet.collections import NODES
from webhook.cli import kubectl_style
from webhook.cli.answers import print_field, print_fields
from webhook.cli.options import add_cluster_options, add_policy_option
from webhook.kube.client import Client
from webhook.kube.listing import list_all
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy
from webhook.model.text.atomic import on_termination
from webhook.model.text.terminal import BOLD, GREEN, RED, YELLOW, styled, warn
from webhook.tools.diagnosis.evidence import Evidence
from webhook.tools.diagnosis.gpu_nodes import GpuCluster, GpuNode, read_gpu_cluster
from webhook.tools.doctor.checks import FAILED, NOT_SHOWN, PASSED, Check
from webhook.tools.doctor.isolation import PLAIN_IMAGE, IsolationTest, choose_place
from webhook.tools.doctor.nodes import verdicts
from webhook.tools.doctor.release import check_release, read_release

_MARKS = {PASSED: ("ok", GREEN), FAILED: ("FAULT", RED), NOT_SHOWN: ("not shown", YELLOW)}
_NOT_JUDGED = {
    "unsure": "no sign of a GPU but a plugin that runs everywhere; `gpu-warden doctor NODE` examines one",
    "set-aside": "the GPU Operator's labels keep containers from the GPUs",
}
_NO_NODE = "No node shows a sign of a GPU. Is the GPU Operator or a device plugin installed?"


def _seconds(typed: str) -> int:
    if not (typed.isascii() and typed.isdigit() and 0 < int(typed) <= 86400):
        raise argparse.ArgumentTypeError("write whole seconds, from 1 to 86400")
    return int(typed)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("node", nargs="?", metavar="NODE", help="default: every GPU node, and the webhook")
    parser.add_argument("-o", "--output", choices=("text", "json", "yaml"), default="text")
    parser.add_argument(
        "--test", action="store_true", help="run three Pods in a new namespace, to see that isolation holds"
    )
    parser.add_argument("--image", help="for --test, any image with sh; default: the installed webhook's")
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=600,
        metavar="SECONDS",
        help="how long --test waits for its Pods to start; default: %(default)s",
    )
    add_cluster_options(parser)
    add_policy_option(parser)


def _chosen(cluster: GpuCluster, name: str | None) -> list[GpuNode]:
    if name is None:
        return list(cluster.nodes.values())
    if name not in cluster.inventory.raw_nodes:
        raise UserError(f'there is no node "{name}"; `kubectl get nodes` lists them')
    return [cluster.nodes[name]] if name in cluster.nodes else []


async def _test(
    client: Client, args: argparse.Namespace, policy: Policy, cluster: GpuCluster, report: Json, image: str
) -> list[Check]:
    sound = [cluster.nodes[each["node"]] for each in report["nodes"] if each["state"] == "sound"]
    if not (place := choose_place(cluster, sound)):
        detail = "no sound node has a free NVIDIA card that is whole and not shared, so nothing was run"
        return [
            Check("start", FAILED, detail, "free a card or two; `gpu-warden top -A` shows who holds them")
        ]
    fault = next((Check(**each) for each in report["webhook"] if each["result"] == FAILED), None)
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    # So that the test removes what it made when it is terminated, or its terminal closes.
    with on_termination(lambda _: task and loop.call_soon_threadsafe(task.cancel)):
        return await IsolationTest(client, policy, args.timeout, warn).run(place, image, fault)


async def _examine(args: argparse.Namespace) -> Json:
    async with kubectl_style.connect(args) as (client, installed):
        cluster = await read_gpu_cluster(client, installed.policy, await list_all(client, NODES))
        evidence = Evidence(client)
        nodes = await verdicts(cluster, _chosen(cluster, args.node), evidence, named=bool(args.node))
        gaps = [*cluster.inventory.failures.values(), *evidence.gaps.values()]
        if not cluster.inventory.has_every_pod:
            gaps.append("the GPU stack's Pods were not seen; ask your administrator to let you list all Pods")
        report: Json = {"nodes": nodes, "webhook": [], "test": [], "warnings": gaps}
        if args.test or not args.node:
            release = await read_release(client, installed)
            report["webhook"] = [each.report() for each in await check_release(client, release, installed)]
        if args.test:
            image = args.image or release.image or PLAIN_IMAGE
            checks = await _test(client, args, installed.policy, cluster, report, image)
            report["test"] = [each.report() for each in checks]
    failed = any(each["result"] == FAILED for each in report["webhook"] + report["test"])
    return {
        "healthy": bool(nodes) and not failed and all(each["state"] != "fault" for each in nodes),
        **report,
    }


def _line(result: str, text: str) -> None:
    mark, colour = _MARKS[result]
    print_field(mark, text, colour)


def _offers(verdict: Json) -> str:
    return ", ".join(
        f"{each['total']} {each['resource']}" + (f" ({each['product']})" if each["product"] else "")
        for each in verdict["offers"]
    )


def _print_nodes(nodes: list[Json]) -> None:
    """Like nodes share a line, and the faults come last."""
    groups: dict[tuple[object, ...], list[Json]] = {}
    for each in sorted(nodes, key=lambda each: each["state"] == "fault"):
        likeness = (each["reason"], each["link"], each["evidence"]) if each["reason"] else (_offers(each),)
        groups.setdefault((each["state"], *likeness), []).append(each)
    for first, *others in groups.values():
        who = listing(each["node"] for each in (first, *others))
        who = f"{counted(len(others) + 1, 'node')}, {who}" if others else who
        if first["state"] == "fault":
            _line(FAILED, f"{who}: {first['link']}")
            print_fields(
                [("  Cause", first["cause"]), ("  Seen", first["evidence"]), ("  Fix", first["fix"])]
            )
        elif first["state"] == "sound":
            _line(PASSED, f"{who}: {_offers(first)}{' each' * bool(others)}")
        else:
            _line(NOT_SHOWN, f"{who}: {_NOT_JUDGED[first['state']]}")


def _print(report: Json, node: str | None) -> None:
    print(styled("GPU nodes", BOLD))
    _print_nodes(report["nodes"])
    if not report["nodes"]:
        _line(FAILED, _NO_NODE.replace("No node shows a", f"Node {node} shows no") if node else _NO_NODE)
    for title, checks in (("gpu-warden", report["webhook"]), ("Isolation test", report["test"])):
        print(end=f"\n{styled(title, BOLD)}\n" if checks else "")
        fixes = set()
        for each in checks:
            _line(each["result"], f"{each['name']}: {each['detail']}")
            print_fields([("  Fix", None if each["fix"] in fixes else each["fix"])])
            fixes.add(each["fix"])


def run(args: argparse.Namespace) -> int:
    if args.image and not args.test:
        raise UserError("--image is for the Pods of --test; add --test, or drop --image")
    try:
        report = asyncio.run(_examine(args))
    except asyncio.CancelledError:
        return 128 + signal.SIGTERM
    if args.output == "text":
        for gap in report["warnings"]:
            warn(gap)
        _print(report, args.node)
    else:
        kubectl_style.print_data(report, args.output)
    return 0 if report["healthy"] else 1

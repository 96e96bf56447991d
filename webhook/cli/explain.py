"""`gpu-warden explain POD`: why a Pod is Pending now."""

import argparse
import asyncio
import re

from webhook.cli import kubectl_style
from webhook.cli.kubectl_style import printable, styled
from webhook.cli.options import chosen_policy
from webhook.cluster.client import Client
from webhook.cluster.survey import read_cluster
from webhook.errors import UserError
from webhook.explain import pending
from webhook.pod.model import Json

_MOST_HOLDERS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pod", metavar="POD", help="NAME or pod/NAME")
    kubectl_style.add_options(parser, "default: the context's namespace")


def _checked(name: str, what: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?", name):
        raise UserError(
            f'"{printable(name)}" is not the name of a {what}; `kubectl get {what.lower()}s` lists them'
        )
    return name


async def _explain(args: argparse.Namespace) -> Json:
    name = _checked(re.sub(r"^(po|pods?)/", "", args.pod), "Pod")
    policy = chosen_policy(args)
    async with await Client.connect(args.kubeconfig, args.context) as client:
        namespace = _checked(args.namespace or client.namespace, "namespace")
        pod = await client.get(f"/api/v1/namespaces/{namespace}/pods/{name}")
        if pod is None:
            raise UserError(f'there is no Pod "{name}" in the namespace {namespace}; name another with -n')
        return pending.from_status(pod) or pending.from_cluster(pod, await read_cluster(client, policy))


def _print_holders(holders: list[Json]) -> None:
    rows = [
        (
            holder["node"],
            holder["namespace"],
            holder["pod"] + (" (terminating)" if holder["terminating"] else ""),
            ", ".join(f"{name}: {amount}" for name, amount in holder["holds"].items()),
        )
        for holder in holders[:_MOST_HOLDERS]
    ]
    print()
    kubectl_style.print_table(("NODE", "NAMESPACE", "POD", "HOLDS"), rows)
    if len(holders) > _MOST_HOLDERS:
        print(f"and {len(holders) - _MOST_HOLDERS} more; -o json lists them all")


def _print(report: Json) -> None:
    colour = {"Pending": kubectl_style.YELLOW, "Failed": kubectl_style.RED}.get(
        report["phase"], kubectl_style.GREEN
    )
    print(f"Pod {report['namespace']}/{report['pod']} is {styled(report['phase'], colour)}")
    lines = [("Cause", report["cause"]), ("Fix", report["fix"]), ("Scheduler", report["scheduler"])]
    for each in report["migReconfigurations"]:
        state = "has failed" if each["state"] == "failed" else f"is {each['state']}"
        change = f"the reconfiguration of node {each['node']} to {each['config'] or 'a new layout'} {state}"
        lines.append(("MIG", f"{change}; see the log of its nvidia-mig-manager Pod"))
    for title, text in lines:
        if text:
            print(styled(f"{title}:".ljust(10), kubectl_style.BOLD), printable(text))
    if report["holders"]:
        _print_holders(report["holders"])


def run(args: argparse.Namespace) -> int:
    report = asyncio.run(_explain(args))
    if args.output == "text":
        _print(report)
    else:
        kubectl_style.print_data(report, args.output)
    return 0

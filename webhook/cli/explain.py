"""`gpu-warden explain`: why a GPU workload does not run, and what to do."""

import argparse
import asyncio
import re
from contextlib import suppress

from webhook.analysis.fleet.collections import list_path
from webhook.cli import kubectl_style
from webhook.cli.answers import print_fields
from webhook.kube.client import ApiError, Client
from webhook.kube.discovery import served_kinds
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.pod.status import phase, scheduler_message
from webhook.model.text.terminal import (
    GREEN,
    RED,
    YELLOW,
    print_table,
    styled,
    warn,
    wrapped,
)
from webhook.tools.explain.explainer import Explainer, Explanation

_MOST_HOLDERS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        nargs="*",
        metavar="[KIND/]NAME",
        help="a Pod, or any owner of Pods; default: every GPU workload of the namespace that is in trouble",
    )
    kubectl_style.add_options(parser, "default: the context's namespace")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="list those of every namespace")
    parser.add_argument(
        "--exec",
        action="store_true",
        help="also run a shell in running Pods, to compare the GPUs that they see with their grants",
    )


def _checked(name: str, kind: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?", name):
        raise UserError(f'"{name}" is not the name of a {kind}; `kubectl get {kind.lower()}` lists them')
    return name


async def _explain_one(client: Client, namespace: str, target: str, explainer: Explainer) -> Explanation:
    typed, _, name = target.rpartition("/")
    kinds = await served_kinds(client)
    served = next((each for each in kinds.values() if each.is_called(typed or "pod")), None)
    if served is None:
        raise UserError(f'"{typed}" is no kind of workload here; `kubectl api-resources` lists the kinds')
    raw = await client.get(f"{served.path(namespace)}/{_checked(name, served.kind)}")
    if raw is None:
        hint = (
            "name another with -n" if typed else f"name another with -n, or a kind, as in deployment/{name}"
        )
        raise UserError(f'there is no {served.kind} "{name}" in the namespace {namespace}; {hint}')
    if served.kind == "Pod":
        found = Explanation(raw, await explainer.of_pod(raw), raw)
        if found.answer.short_of:
            with suppress(ApiError):  # to get one Pod takes fewer rights than to list them
                explainer.add_holders(found, await explainer.owner_graph(namespace, kinds))
        return found
    return await explainer.of_workload(raw, await explainer.owner_graph(namespace, kinds))


async def _explain_all(client: Client, namespace: str, explainer: Explainer) -> list[Explanation]:
    """Of one namespace, or with an empty name of each."""
    kinds, found = await served_kinds(client), []
    names = (
        [namespace]
        if namespace
        else [each["metadata"]["name"] async for each in client.items(list_path("namespaces", ""))]
    )
    for name in names:
        graph = await explainer.owner_graph(name, kinds)
        heads = sorted(graph.roots(), key=lambda each: (each["kind"], each["metadata"]["name"]))
        if namespace and not heads:
            await client.require_namespace(namespace)
        found += [
            await explainer.of_workload(each, graph)
            for each in heads
            if await explainer.uses_gpus(each, graph)
        ]
    return [each for each in found if explainer.is_trouble(each)]


async def _explain(args: argparse.Namespace) -> tuple[str, list[Explanation]]:
    if args.all_namespaces and args.target:
        raise UserError("a name is looked up in one namespace; drop -A, and name that with -n")
    async with kubectl_style.connect(args) as (client, installed):
        namespace = "" if args.all_namespaces else _checked(args.namespace or client.namespace, "namespace")
        explainer = Explainer(client, namespace, installed.policy, looks_inside=args.exec)
        if args.target:
            found = [await _explain_one(client, namespace, "/".join(args.target), explainer)]
        else:
            found = await _explain_all(client, namespace, explainer)
    for gap in explainer.gaps.values():
        warn(gap)
    return namespace, found


def _report(explanation: Explanation) -> Json:
    subject, answer, pod = explanation.subject, explanation.answer, explanation.pod
    return {
        "kind": subject["kind"],
        "name": subject["metadata"]["name"],
        "namespace": subject["metadata"]["namespace"],
        "pod": pod and pod["metadata"]["name"],
        "phase": pod and phase(pod),
        "node": pod and pod["spec"].get("nodeName"),
        "reason": answer.reason,
        "cause": answer.cause,
        "fix": answer.fix or None,
        "evidence": answer.evidence or None,
        "scheduler": (pod and scheduler_message(pod)) or None,
        "holders": answer.holders,
        "migReconfigurations": answer.reconfigurations,
        "nodeFault": answer.node_fault(),
    }


def _print_holders(holders: list[Json]) -> None:
    rows = [
        {
            "NODE": holder["node"],
            "NAMESPACE": holder["namespace"],
            "POD": holder["pod"] + (" (terminating)" if holder["terminating"] else ""),
            "HOLDS": ", ".join(f"{name}: {amount}" for name, amount in holder["holds"].items()),
        }
        for holder in holders[:_MOST_HOLDERS]
    ]
    print()
    print_table(rows)
    if len(holders) > _MOST_HOLDERS:
        print(f"and {len(holders) - _MOST_HOLDERS} more; -o json lists them all")


def _print(report: Json, *, in_full: bool) -> None:
    title = f"{report['kind']} {report['namespace']}/{report['name']}"
    if report["pod"]:
        which = "" if report["kind"] == "Pod" else f": its Pod {report['pod']}"
        title += f"{which} is {report['phase']}"
    is_well = report["reason"] in ("Healthy", "NotPending")
    print(styled(wrapped(title), GREEN if is_well else YELLOW if report["phase"] == "Pending" else RED))
    lines = [("Cause", report["cause"]), ("Fix", report["fix"]), ("Seen", report["evidence"])]
    lines += [("Scheduler", report["scheduler"])] if in_full or report["reason"] == "OtherScheduler" else []
    blamed = report["nodeFault"] and report["nodeFault"]["node"]
    for each in (each for each in report["migReconfigurations"] if each["node"] != blamed):
        state = "has failed" if each["state"] == "failed" else f"is {each['state']}"
        change = f"the reconfiguration of node {each['node']} to {each['config'] or 'a new layout'} {state}"
        lines.append(("MIG", f"{change}; see the log of its nvidia-mig-manager Pod"))
    print_fields(lines)
    if in_full and report["holders"]:
        _print_holders(report["holders"])


def run(args: argparse.Namespace) -> int:
    namespace, found = asyncio.run(_explain(args))
    reports = list(map(_report, found))
    if args.output != "text":
        kubectl_style.print_data(reports[0] if args.target else {"items": reports}, args.output)
    elif not reports:
        where = f"the namespace {namespace}" if namespace else "any namespace"
        print(f"No GPU workload in {where} is in trouble.")
    else:
        for position, report in enumerate(reports):
            print(end="\n" if position else "")
            _print(report, in_full=bool(args.target))
    return 0

"""`gpu-warden top`: who holds which GPUs, and who waits."""

import argparse
import asyncio
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from webhook.analysis.fleet.collections import CLAIMS, DEVICE_CLASSES, NODES, QUOTAS, Collection, key_of
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory import holdings
from webhook.analysis.inventory.holdings import Grouping
from webhook.cli import kubectl_style
from webhook.cli.options import given_policy
from webhook.kube.client import ApiError, Client
from webhook.kube.installation import read_installation
from webhook.kube.listing import list_all
from webhook.kube.owners import Owners
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy
from webhook.model.text.terminal import print_table, printable
from webhook.tools.top import text
from webhook.tools.top.overview import Overview

_NOT_ENDED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


def configure(parser: argparse.ArgumentParser) -> None:
    kubectl_style.add_options(parser, "default: the context's")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="wins over -n, as in kubectl")
    parser.add_argument("--by", choices=list(map(str, Grouping)), default="pod", help="default: %(default)s")


class _Survey:
    """Only the Pods of the chosen namespace are required. Any other refusal costs its own detail."""

    def __init__(self, client: Client, namespace: str | None) -> None:
        self._client = client
        self._namespace = namespace
        self._scope = f"/namespaces/{namespace}" if namespace else ""
        self._warnings: list[str] = []

    async def read(self, policy: Policy, grouping: Grouping) -> Json:
        nodes = await self._list(NODES, None, "the agents' findings")
        classes = await self._list(DEVICE_CLASSES, None, "")
        claims = await self._list(CLAIMS, self._namespace, "GPUs from DRA")
        quotas = await self._list(QUOTAS, self._namespace, "quotas")
        fleet = Fleet.from_objects([*nodes, *classes], complete=True).with_policy(policy)
        overview = Overview(fleet, {key_of(claim): claim for claim in claims}, self._namespace)
        overview.add_nodes(nodes)
        saw_every_pod = await self._add_pods(overview)
        overview.apply_reports(saw_every_pod)
        if self._namespace and not overview.holdings:
            await self._client.require_namespace(self._namespace)
        notes = [
            f"node {node}: {note}" for node, notes in sorted(overview.node_notes.items()) for note in notes
        ]
        return {
            "namespace": self._namespace,
            "by": grouping.value,
            "items": holdings.rows(overview.holdings, grouping),
            "quotas": [row for quota in quotas for row in holdings.quota_rows(quota, fleet)],
            "nodes": overview.node_rows(saw_every_pod),
            "warnings": [*self._warnings, *notes],
        }

    async def _list(self, collection: Collection, namespace: str | None, loss: str) -> list[Json]:
        try:
            return await list_all(self._client, collection, namespace or "")
        except ApiError as error:
            if error.status != 403:
                raise
        if loss:
            self._warnings.append(f"{loss} are missing, as you may not list {collection.resource}")
        return []

    async def _add_pods(self, overview: Overview) -> bool:
        """Whether those of every namespace could be read, as the nodes' totals need."""
        owners = Owners()
        self._warnings += await owners.read(self._client, self._namespace)

        async def add(scope: str) -> None:
            async for page in self._client.pages(f"/api/v1{scope}/pods", _NOT_ENDED):
                for pod in page["items"]:
                    overview.add_pod(pod, owners.of(pod["metadata"]))

        try:
            await add("")
        except ApiError as error:
            if error.status != 403 or not self._scope:
                raise
            await add(self._scope)
            return False
        return True


async def _read(args: argparse.Namespace) -> Json:
    given = given_policy(args)
    async with await Client.connect(args.kubeconfig, args.context) as client:
        namespace = None if args.all_namespaces else args.namespace or client.namespace
        if namespace and not re.fullmatch(r"[a-z0-9-]{1,63}", namespace):
            raise UserError(f"{namespace!r} is not a namespace's name; `kubectl get namespaces` lists them")
        policy = (await read_installation(client, given)).policy
        return await _Survey(client, namespace).read(policy, Grouping(args.by))


def _tables(found: Json) -> Iterator[text.Table]:
    everywhere = found["namespace"] is None
    if found["items"]:
        yield text.holders_table(found["items"], Grouping(found["by"]), everywhere, datetime.now(UTC))
    if found["quotas"]:
        yield text.quota_table(found["quotas"], everywhere)
    if sys.stdout.isatty() and (known := [row for row in found["nodes"] if row["used"] is not None]):
        yield text.bars_table(known, can_draw_blocks=sys.stdout.encoding.lower().startswith("utf"))


def run(args: argparse.Namespace) -> int:
    found = asyncio.run(_read(args))
    if args.output != "text":
        kubectl_style.print_data(found, args.output)
        return 0
    if not found["items"]:
        where = f" in namespace {found['namespace']}; -A shows every namespace" if found["namespace"] else ""
        print(f"No Pod holds or waits for a GPU{where}.", file=sys.stderr)
    for position, table in enumerate(_tables(found)):
        if position:
            print()
        print_table(*table)
    for warning in found["warnings"]:
        print(printable(f"gpu-warden: {warning}"), file=sys.stderr)
    return 0

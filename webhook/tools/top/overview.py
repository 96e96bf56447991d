"""Joins the inventory, the Pods' owners and the agents' reports into what `top` shows."""

from webhook.analysis.fleet.collections import CLAIMS, NODES, QUOTAS
from webhook.analysis.inventory import capacity
from webhook.analysis.inventory.agent_report import USAGE, NodeReport, PodUse, UseState, read_report
from webhook.analysis.inventory.cluster import Inventory
from webhook.kube.client import Client
from webhook.kube.listing import add_pods, list_permitted, read_inventory
from webhook.kube.owners import Owners
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy
from webhook.tools.top.rows import Entry, Grouping, model_rows, quota_rows, rows


def _agent_report(inventory: Inventory, node: str) -> tuple[NodeReport | None, list[str]]:
    """What can be believed of it, and what the user should know besides."""
    if (annotation := inventory.annotations(node).get(USAGE)) is None:
        return None, []
    if not (report := read_report(annotation)):
        return None, [f"its annotation {USAGE} is malformed, or from a newer agent"]
    is_running = any(each.uid == report.agent and each.ready for each in inventory.on(node))
    if inventory.has_every_pod and report.agent and not is_running:
        return NodeReport(), ["its agent is not running, so the use of its GPUs is unknown"]
    notes = []
    if report.blind:
        notes.append(f"its agent cannot read the {' or the '.join(report.blind)}; the agent's log says why")
    if report.outside:
        notes.append(f"a process outside any Pod runs on {', '.join(report.outside)}")
    return report, notes


async def _entries(inventory: Inventory, owners: Owners, namespace: str) -> tuple[list[Entry], list[str]]:
    entries, warnings = [], []
    for node in sorted({*inventory.raw_nodes, *inventory.by_node}):
        report, notes = _agent_report(inventory, node)
        warnings += [f"node {node}: {note}" for note in notes]
        for holding in inventory.on(node):
            # A trespasser may hold nothing at all.
            is_shown = holding.portions or (report and holding.uid in report.pods)
            if is_shown and namespace in ("", holding.namespace):
                above = await owners.upwards_from(holding.owner)
                top = above[-1] if above else {"kind": "Pod", "name": holding.name}
                use = report.pods.get(holding.uid, PodUse(UseState.UNKNOWN)) if report else None
                entries.append(Entry(holding, f"{top['kind'].lower()}/{top['name']}", use))
    return entries, warnings


def _grouped(inventory: Inventory, entries: list[Entry], grouping: Grouping) -> Json:
    if grouping is not Grouping.MODEL:
        return {"items": rows(entries, grouping)}
    node_rows = capacity.rows(inventory)
    return {"items": model_rows(entries, node_rows), "models": capacity.by_model(node_rows)}


async def read_overview(client: Client, policy: Policy, namespace: str, grouping: Grouping) -> Json:
    """Only the Pods of the namespace (empty for all) are required. Any other refusal costs its own detail."""
    nodes = await list_permitted(client, NODES)
    inventory = await read_inventory(client, policy, nodes, namespace)
    if not inventory.has_every_pod:
        await add_pods(client, inventory, namespace)
    quotas = await list_permitted(client, QUOTAS, namespace)
    owners = Owners(client, namespace)
    entries, node_warnings = await _entries(inventory, owners, namespace)
    if namespace and not entries:
        await client.require_namespace(namespace)
    refusals = [
        f"{loss} are missing, as you may not list {collection.resource}"
        for collection, found, loss in (
            (NODES, nodes, "the agents' findings"),
            (CLAIMS, inventory.claims, "GPUs from DRA"),
            (QUOTAS, quotas, "quotas"),
        )
        if found is None and collection.resource not in inventory.failures
    ]
    return {
        "namespace": namespace or None,
        "by": grouping.value,
        **_grouped(inventory, entries, grouping),
        "quotas": [row for quota in quotas or () for row in quota_rows(quota, inventory.fleet)],
        "nodes": [
            {key: row[key] for key in ("node", "resource", "total", "used")}
            for row in capacity.device_plugin_rows(inventory)
        ],
        "warnings": [*refusals, *inventory.failures.values(), *owners.gaps, *node_warnings],
    }

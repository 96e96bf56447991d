"""Joins the Pods, the nodes and the agents' reports into what `top` shows."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory import usage
from webhook.analysis.inventory.agent_report import USAGE, NodeReport, PodUse, UseState, read_report
from webhook.analysis.inventory.holdings import Claims, Holding, read_holding
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects


@dataclass(slots=True)
class Overview:
    """Takes Pods one at a time, and keeps only what it needs of each."""

    fleet: Fleet
    claims: Claims
    namespace: str | None
    """None for all."""
    holdings: list[Holding] = field(default_factory=list)
    node_notes: dict[str, list[str]] = field(default_factory=dict)
    _reports: dict[str, NodeReport] = field(default_factory=dict)
    _holders: list[usage.Holder] = field(default_factory=list)
    _ready_agents: set[str] = field(default_factory=set)

    def add_nodes(self, nodes: Iterable[Json]) -> None:
        for node in nodes:
            name, annotations = node["metadata"]["name"], mapping(node, "metadata", "annotations")
            if USAGE not in annotations:
                continue
            if report := read_report(annotations[USAGE]):
                self._reports[name] = report
            else:
                self._note(name, f"its annotation {USAGE} is malformed, or from a newer agent")

    def add_pod(self, raw: Json, owner: Json) -> None:
        metadata, node = raw["metadata"], raw["spec"].get("nodeName") or ""
        report = self._reports.get(node)
        if report and report.agent == metadata["uid"] and _is_ready(raw):
            self._ready_agents.add(node)
        if self.fleet.nodes.named(node) & self.fleet.gpu_nodes:
            self._holders.append(usage.read_holder(raw, self.fleet))
        if self.namespace in (None, metadata["namespace"]):
            holding = read_holding(raw, owner, self.fleet, self.claims)
            # A trespasser may hold nothing at all.
            if holding.portions or (report and holding.uid in report.pods):
                self.holdings.append(holding)

    def apply_reports(self, saw_every_pod: bool) -> None:
        """Call it after the last Pod. Only then is it known which agents still run."""
        for node, report in self._reports.items():
            if saw_every_pod and report.agent and node not in self._ready_agents:
                self._note(node, "its agent is not running, so the use of its GPUs is unknown")
                report.pods = {}
                continue
            if report.blind:
                unread = " or the ".join(report.blind)
                self._note(node, f"its agent cannot read the {unread}; the agent's log says why")
            if report.outside:
                self._note(node, f"a process outside any Pod runs on {', '.join(report.outside)}")
        for holding in self.holdings:
            if found := self._reports.get(holding.node):
                holding.use = found.pods.get(holding.uid, PodUse(UseState.UNKNOWN))

    def node_rows(self, saw_every_pod: bool) -> list[Json]:
        holders = usage.by_node(self._holders) if saw_every_pod else None
        rows = usage.capacity(self.fleet, holders, None)
        return [{key: row[key] for key in ("node", "resource", "total", "used")} for row in rows]

    def _note(self, node: str, note: str) -> None:
        self.node_notes.setdefault(node, []).append(note)


def _is_ready(pod: Json) -> bool:
    conditions = objects(mapping(pod, "status").get("conditions"))
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

"""A cluster's nodes and claims, and the Pods that hold or wait for their GPUs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from webhook.analysis.fleet import hami
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.agent_report import USAGE
from webhook.analysis.inventory.holdings import Claims, Holding, read_holding
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, text


@dataclass
class Inventory:
    fleet: Fleet
    raw_nodes: Mapping[str, Json]
    claims: Claims | None
    """None if they were not listed."""
    by_node: dict[str, list[Holding]] = field(default_factory=dict)
    """The Pods that wait are under the empty name."""
    has_every_pod: bool = False
    failures: Mapping[str, str] = field(default_factory=dict)
    """By resource, why it was not listed, where that was not for lack of permission."""

    def add(self, pod: Json) -> None:
        """Of the Pods without a GPU it keeps those that take room beside one, or that an agent may name."""
        holding, fleet = read_holding(pod, self.fleet, self.claims or {}), self.fleet.healed
        on_gpu_node = fleet.nodes.named(holding.node) & fleet.gpu_nodes
        if holding.portions or on_gpu_node or USAGE in self.annotations(holding.node):
            self.by_node.setdefault(holding.node, []).append(holding)

    def on(self, node: str) -> Sequence[Holding]:
        return self.by_node.get(node, ())

    def annotations(self, node: str) -> Json:
        return mapping(self.raw_nodes.get(node), "metadata", "annotations")

    def card_loads(self, node: str) -> list[hami.Load]:
        """In the order of the node's HAMi cards."""
        loads = dict.fromkeys(hami.read_cards(text(self.annotations(node).get(hami.REGISTER))), hami.Load())
        for holding in self.on(node):
            for card, memory, cores in holding.shares:
                if load := loads.get(card):
                    loads[card] = hami.Load(load.slots + 1, load.memory + memory, load.cores + cores)
        return list(loads.values())

"""Says of an unmet need what the Pod asks for, what the cluster has, and what to change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from webhook.analysis.fit import needs
from webhook.analysis.fit.demand import Demand, share_phases
from webhook.analysis.fit.needs import NodeNeed
from webhook.analysis.fit.phrases import counted, listing, named, quantity, toleration
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.hardware import MEMORY_LABEL, STRATEGY_LABEL
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.node_index import LABEL, NodeSet
from webhook.analysis.fleet.selectors import CORDON, Requirement
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.pod.unvalidated import integer


@dataclass(frozen=True)
class Causes:
    demand: Demand
    fleet: Fleet
    candidates: NodeSet
    """The nodes with the right vendor's GPUs."""
    nearest: NodeSet
    """The candidates that miss by least, all on the same needs."""
    node: Node
    """The best of the nearest."""

    def cause(self, need: NodeNeed) -> str:
        return {
            needs.OFFER: self._not_offered,
            needs.ENOUGH: self._not_enough,
            needs.DISTINCT: self._time_sliced,
            needs.SHARES: self._cards_too_small,
            needs.SELECTOR: self._selector,
            needs.AFFINITY: self._affinity,
            needs.TOLERATION: self._tainted,
            needs.HEALTH: self._unwell,
            needs.NAME: self._misnamed,
        }[need.kind](need)

    def _scope(self, need: NodeNeed) -> tuple[str, NodeSet]:
        """The widest set of nodes that all miss this need, and a name for one of them."""
        if need.nodes & self.candidates:
            return "otherwise suitable node", self.nearest
        return "GPU node" if self.demand.allowed is None else "allowed GPU node", self.candidates

    def _not_offered(self, need: NodeNeed) -> str:
        scope, among = self._scope(need)
        nodes, resource = self.fleet.nodes, need.subject
        if resource in hami.RESOURCES:
            asked = listing(name for name in self.demand.totals() if name in hami.RESOURCES)
            return f"it asks for {asked} and no {scope} runs HAMi"
        cause = f"it asks for {resource}, which no {scope} offers"
        if not self.fleet.policy.resource(resource):
            return cause
        offered = listing(name for name in self.fleet.gpu_resources if nodes.offering(name) & among)
        strategies = nodes.values(LABEL, STRATEGY_LABEL, among)
        if resource.startswith(names.MIG_PREFIX) != ("mixed" in strategies) and len(strategies) == 1:
            return f"{cause} (under the MIG strategy {strategies[0]} they offer {offered})"
        return f"{cause} (they offer {offered})"

    def _not_enough(self, need: NodeNeed) -> str:
        resource = need.subject
        total = self.demand.totals()[resource]
        asking = [part.amounts[resource] for part in self.demand.parts if resource in part.amounts]
        summed = "" if total in asking or resource in self.demand.pod_level else " in all"
        most = self.fleet.nodes.most(resource, self._scope(need)[1])
        return (
            f"it asks for {resource}: {quantity(resource, total)}{summed} and the most on any "
            f"{self._scope(need)[0]} is {quantity(resource, most)}"
        )

    def _advertised(self, resource: str, physical: int) -> str:
        units = self.node.allocatable.get(resource, 0) // 1000
        noun = "MIG instance" if resource.startswith(names.MIG_PREFIX) else "card"
        return f"{named(self.node)} has {counted(physical, noun)}, though it advertises {units}"

    def _time_sliced(self, need: NodeNeed) -> str:
        resource = need.subject
        asked = needs.most_in_one_container(self.demand, resource)
        physical = self.node.devices[resource].physical or 0
        return f"a container asks for {resource}: {asked} and {self._advertised(resource, physical)}"

    def _cards_too_small(self, need: NodeNeed) -> str:
        node, demand = named(self.node), self.demand
        healthy = [card for card in self.node.cards or () if card.healthy]
        cards = list(filter(demand.usable, healthy))
        if not healthy:
            return f"HAMi reports no healthy card on {node}"
        if not cards:
            products = listing(card.product for card in healthy)
            return f"its annotation {listing(demand.card_types)} rules out every card of {node} ({products})"
        shares = [share for phase in share_phases(demand.parts) for share in phase]
        asked, memory = max(share.cards for share in shares), max(share.memory for share in shares)
        sizes = f"{listing(sorted({card.memory for card in cards}))} MiB"
        if asked > len(cards) and not any(card.mig for card in cards):
            if len(cards) < len(self.node.cards or ()):
                return f"it asks for {asked} distinct cards and can use only {len(cards)} on {node}"
            return f"it asks for {asked} distinct cards and {self._advertised(names.GPU, len(cards))}"
        if memory > (largest := max(card.memory for card in cards)):
            return f"it asks for {memory} MiB on a card and the largest on {node} has {largest} MiB"
        return f"its memory and core shares exceed the {counted(len(cards), 'card')} of {node} ({sizes})"

    def _label_values(self, need: NodeNeed, key: str) -> str:
        scope, among = self._scope(need)
        values = sorted(self.fleet.nodes.values(LABEL, key, among))
        if not values:
            return f"no {scope} has that label"
        return f"""{scope}s have {listing(f'"{value}"' for value in values)}"""

    def _selector(self, need: NodeNeed) -> str:
        key = need.subject
        who = self.demand.imposed.get(key, "it")
        return f'{who} selects {key}: "{self.demand.selector[key]}" and {self._label_values(need, key)}'

    def _affinity(self, need: NodeNeed) -> str:
        if need.subject is None:
            return "its node affinity has an empty term, which matches no node"
        key, operator, values, on_name = need.subject
        scope, among = self._scope(need)
        cause = f'its affinity requires "{need.subject}"'
        if on_name:
            return f"{cause}, which no {scope} meets"
        if operator in ("Gt", "Lt") and integer("".join(values)) is None:
            return f"{cause}, but {operator} takes a plain whole number"
        sizes = list(filter(None, map(integer, self.fleet.nodes.values(LABEL, key, among))))
        if key == MEMORY_LABEL and operator == "Gt" and sizes:
            largest = "GPU" if among == self.candidates else f"GPU on an {scope}"
            asked = f"it asks for over {values[0]} MiB of GPU memory"
            return f"{asked} and the largest {largest} has {max(sizes)} MiB"
        return f"{cause} and {self._label_values(need, key)}"

    def _tainted(self, need: NodeNeed) -> str:
        taints = [each for each in needs.untolerated(self.demand, self.node.taints) if not each.passing]
        return f"it does not tolerate the taint {listing(taints)} of {named(self.node)}"

    def _unwell(self, need: NodeNeed) -> str:
        taints = needs.untolerated(self.demand, self.node.taints)
        states = ("cordoned" if each == CORDON else f"marked {each.key}" for each in taints if each.passing)
        return f"{named(self.node)} is {listing(states)}"

    def _misnamed(self, need: NodeNeed) -> str:
        if not need.nodes:
            return f"it names node {need.subject}, which does not exist"
        fault = "does not suit it" if need.nodes & self.candidates else "has no such GPUs"
        return f"it names node {need.subject}, which {fault}"

    def orders(self, unmet: Sequence[NodeNeed], term: Sequence[Requirement]) -> Iterator[str]:
        """What to change about where the Pod may run. Its resources are a matter for `resize`."""
        node = self.node
        for need in unmet:
            if need.kind == needs.NAME:
                yield f"set nodeName: {node.name}"
            elif need.kind == needs.SELECTOR:
                yield self._selector_order(need.subject)
        if self.demand.terms:
            yield from self._affinity_orders(term)
        for taint in needs.untolerated(self.demand, node.taints):
            if taint == CORDON:
                yield f"run kubectl uncordon {node.name}"
            elif taint.passing:
                yield f"wait for {named(node)} to recover"
            else:
                yield f"add the toleration {toleration(taint)}"

    def _selector_order(self, key: str) -> str:
        if key in self.demand.imposed:
            return f"label {named(self.node)} with {key}={self.demand.selector[key]}"
        if key in self.node.labels:
            return f'set nodeSelector {key}: "{self.node.labels[key]}"'
        return f"remove nodeSelector {key}"

    def _value_for(self, requirement: Requirement) -> str | None:
        """The node's value, or the one it will get if the policy or the RuntimeClass selects that label."""
        if requirement.on_name:
            return self.node.name
        labels = self.demand.selector if requirement.key in self.demand.imposed else self.node.labels
        return labels.get(requirement.key)

    def _affinity_orders(self, term: Sequence[Requirement]) -> list[str]:
        changes = {old: self._met_instead(old) for old in term if not old.accepts(self._value_for(old))}
        # Removing every requirement would leave an empty term, and that matches no node.
        if len(changes) == len(set(term)) and not any(changes.values()):
            return ["remove the required node affinity"]
        return [
            f'change the affinity "{old}" to "{new}"' if new else f'remove the affinity "{old}"'
            for old, new in changes.items()
        ]

    def _met_instead(self, old: Requirement) -> Requirement | None:
        value = self._value_for(old)
        number = integer(value)
        if old.operator == "In" and value:
            return old._replace(values=(value,))
        if old.operator in ("Gt", "Lt") and number and number > 0:
            return old._replace(values=(str(number - 1 if old.operator == "Gt" else number + 1),))
        return None

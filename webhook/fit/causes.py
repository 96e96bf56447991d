"""Says of an unmet need what the Pod asks for, what the cluster has, and what to change."""

from collections.abc import Iterator, Sequence

from webhook.fit import needs
from webhook.fit.demand import Demand, share_phases
from webhook.fit.needs import Need
from webhook.fit.phrases import counted, listing, named, quantity
from webhook.fleet import hami
from webhook.fleet.hardware import MEMORY_LABEL, STRATEGY_LABEL
from webhook.fleet.node import Node
from webhook.fleet.node_index import LABEL, NodeSet
from webhook.fleet.selectors import CORDON, Requirement
from webhook.fleet.snapshot import Fleet
from webhook.gpu import names
from webhook.pod.unvalidated import integer


class Causes:
    """`node` is the best of `nearest`: the GPU nodes that miss by least, all on the same needs."""

    def __init__(
        self, demand: Demand, fleet: Fleet, candidates: NodeSet, nearest: NodeSet, node: Node
    ) -> None:
        self._demand = demand
        self._fleet = fleet
        self._candidates = candidates
        self._nearest = nearest
        self._node = node

    def cause(self, need: Need) -> str:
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

    def _scope(self, need: Need) -> tuple[str, NodeSet]:
        """The widest set of nodes that all miss this need, and a name for one of them."""
        if need.nodes & self._candidates:
            return "otherwise suitable node", self._nearest
        return "GPU node", self._candidates

    def _not_offered(self, need: Need) -> str:
        scope, among = self._scope(need)
        nodes, resource = self._fleet.nodes, need.subject
        if resource in hami.RESOURCES:
            asked = listing(name for name in self._demand.totals() if name in hami.RESOURCES)
            return f"it asks for {asked} and no {scope} runs HAMi"
        cause = f"it asks for {resource}, which no {scope} offers"
        if not self._fleet.kind_of(resource):
            return cause
        offered = listing(name for name in self._fleet.gpu_resources if nodes.offering(name) & among)
        strategies = nodes.values(LABEL, STRATEGY_LABEL, among)
        if resource.startswith(names.MIG_PREFIX) != ("mixed" in strategies) and len(strategies) == 1:
            return f"{cause} (under the MIG strategy {strategies[0]} they offer {offered})"
        return f"{cause} (they offer {offered})"

    def _not_enough(self, need: Need) -> str:
        resource = need.subject
        total = self._demand.totals()[resource]
        asking = [part.amounts[resource] for part in self._demand.parts if resource in part.amounts]
        summed = "" if total in asking or resource in self._demand.pod_level else " in all"
        most = self._fleet.nodes.most(resource, self._scope(need)[1])
        return (
            f"it asks for {resource}: {quantity(resource, total)}{summed} and the most on any "
            f"{self._scope(need)[0]} is {quantity(resource, most)}"
        )

    def _advertised(self, resource: str, physical: int) -> str:
        units = self._node.allocatable.get(resource, 0) // 1000
        noun = "MIG instance" if resource.startswith(names.MIG_PREFIX) else "card"
        return f"{named(self._node)} has {counted(physical, noun)}, though it advertises {units}"

    def _time_sliced(self, need: Need) -> str:
        resource = need.subject
        asked = needs.most_in_one_container(self._demand, resource)
        physical = self._node.devices[resource].physical or 0
        return f"a container asks for {resource}: {asked} and {self._advertised(resource, physical)}"

    def _cards_too_small(self, need: Need) -> str:
        node, demand = named(self._node), self._demand
        healthy = [card for card in self._node.cards or () if card.healthy]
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
            if len(cards) < len(self._node.cards or ()):
                return f"it asks for {asked} distinct cards and can use only {len(cards)} on {node}"
            return f"it asks for {asked} distinct cards and {self._advertised(names.GPU, len(cards))}"
        if memory > (largest := max(card.memory for card in cards)):
            return f"it asks for {memory} MiB on a card and the largest on {node} has {largest} MiB"
        return f"its memory and core shares exceed the {counted(len(cards), 'card')} of {node} ({sizes})"

    def _label_values(self, need: Need, key: str) -> str:
        scope, among = self._scope(need)
        values = sorted(self._fleet.nodes.values(LABEL, key, among))
        if not values:
            return f"no {scope} has that label"
        return f"""{scope}s have {listing(f'"{value}"' for value in values)}"""

    def _selector(self, need: Need) -> str:
        key = need.subject
        who = self._demand.imposed.get(key, "it")
        return f'{who} selects {key}: "{self._demand.selector[key]}" and {self._label_values(need, key)}'

    def _affinity(self, need: Need) -> str:
        if need.subject is None:
            return "its node affinity has an empty term, which matches no node"
        key, operator, values, on_name = need.subject
        scope, among = self._scope(need)
        cause = f'its affinity requires "{need.subject}"'
        if on_name:
            return f"{cause}, which no {scope} meets"
        if operator in ("Gt", "Lt") and integer("".join(values)) is None:
            return f"{cause}, but {operator} takes a plain whole number"
        sizes = list(filter(None, map(integer, self._fleet.nodes.values(LABEL, key, among))))
        if key == MEMORY_LABEL and operator == "Gt" and sizes:
            largest = "GPU" if among == self._candidates else f"GPU on an {scope}"
            asked = f"it asks for over {values[0]} MiB of GPU memory"
            return f"{asked} and the largest {largest} has {max(sizes)} MiB"
        return f"{cause} and {self._label_values(need, key)}"

    def _tainted(self, need: Need) -> str:
        taints = [each for each in needs.untolerated(self._demand, self._node.taints) if not each.passing]
        return f"it does not tolerate the taint {listing(taints)} of {named(self._node)}"

    def _unwell(self, need: Need) -> str:
        taints = needs.untolerated(self._demand, self._node.taints)
        states = ("cordoned" if each == CORDON else f"marked {each.key}" for each in taints if each.passing)
        return f"{named(self._node)} is {listing(states)}"

    def _misnamed(self, need: Need) -> str:
        if not need.nodes:
            return f"it names node {need.subject}, which does not exist"
        fault = "does not suit it" if need.nodes & self._candidates else "has no such GPUs"
        return f"it names node {need.subject}, which {fault}"

    def orders(self, unmet: Sequence[Need], term: Sequence[Requirement]) -> Iterator[str]:
        """What to change about where the Pod may run. Its resources are a matter for `resize`."""
        node = self._node
        for need in unmet:
            if need.kind == needs.NAME:
                yield f"set nodeName: {node.name}"
            elif need.kind == needs.SELECTOR:
                yield self._selector_order(need.subject)
        if self._demand.terms:
            yield from self._affinity_orders(term)
        for taint in needs.untolerated(self._demand, node.taints):
            if taint == CORDON:
                yield f"run kubectl uncordon {node.name}"
            elif taint.passing:
                yield f"wait for {named(node)} to recover"
            else:
                yield f"add the toleration {{key: {taint.key}, operator: Exists, effect: {taint.effect}}}"

    def _selector_order(self, key: str) -> str:
        if key in self._demand.imposed:
            return f"label {named(self._node)} with {key}={self._demand.selector[key]}"
        if key in self._node.labels:
            return f'set nodeSelector {key}: "{self._node.labels[key]}"'
        return f"remove nodeSelector {key}"

    def _value_for(self, requirement: Requirement) -> str | None:
        """On the node once it has the labels that the author cannot do without."""
        if requirement.on_name:
            return self._node.name
        labels = self._demand.selector if requirement.key in self._demand.imposed else self._node.labels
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

"""The least that a Pod's requests must change for one node to hold them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from webhook.analysis.fit.demand import HAMI_SHARES, Amounts, Demand, Part, fits_cards, peak, share_of
from webhook.analysis.fit.phrases import is_bytes, listing, named, quantity
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.hardware import REPLICATED
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import mig, names
from webhook.model.gpu.vendors import Unit
from webhook.model.pod.model import CONTAINER, INIT, SIDECAR

_BURSTABLE = ("cpu", "memory", "ephemeral-storage")


def _gigabytes(resource: str) -> int:
    """Of a MIG slice; 0 for any other resource."""
    return mig.size_of(mig.profile_of(resource))[1] if resource.startswith(names.MIG_PREFIX) else 0


def substitute(resource: str, offered: Collection[str], fleet: Fleet) -> str | None:
    """The offered GPU resource most like this one, at best with no less memory. None for a non-GPU."""
    kind = fleet.policy.resource(resource)
    if kind is None or kind.counted_by or kind.unit == Unit.SETTING:
        return None
    choices = sorted(name for name in offered if fleet.gpu_resources.get(name) == kind.vendor)
    base = resource.removesuffix(names.SHARED)
    slices = sorted(filter(_gigabytes, choices), key=_gigabytes)
    large_enough = [name for name in slices if 0 < _gigabytes(base) <= _gigabytes(name)]
    whole = (names.GPU, names.GPU + names.SHARED)
    preferred = (base, base + names.SHARED, *large_enough, *whole, *reversed(slices))
    return next((name for name in (*preferred, *choices) if name in choices), None)


def largest_accepted(accepts: Callable[[int], bool], highest: int) -> int:
    """The largest number up to `highest` that is accepted, else 0."""
    lowest = 0
    while lowest < highest:
        middle = (lowest + highest + 1) // 2
        lowest, highest = (middle, highest) if accepts(middle) else (lowest, middle - 1)
    return lowest


def _with(part: Part, changes: Amounts) -> Part:
    """An amount of 0 removes the resource."""
    amounts = {**part.amounts, **changes}
    return part._replace(
        amounts={name: each for name, each in amounts.items() if each or name not in changes}
    )


def _capped(parts: Sequence[Part], resource: str, cap: int) -> list[Part]:
    return [_with(part, {resource: cap}) if part.amounts.get(resource, 0) > cap else part for part in parts]


def _step(resource: str) -> int:
    return 2**20 * 1000 if is_bytes(resource) else 1 if resource == "cpu" else 1000


def _lowered(parts: Sequence[Part], resource: str, room: int) -> list[Part]:
    """Takes from the largest requests first."""

    def fit(candidate: Sequence[Part]) -> bool:
        return peak(candidate).get(resource, 0) <= room

    step = _step(resource)
    cap = step * largest_accepted(lambda steps: fit(_capped(parts, resource, steps * step)), room // step)
    lowered = _capped(parts, resource, cap)
    if step == 1000:
        # Devices do not divide evenly. Those left over go to the app before its helpers.
        raised = _capped(parts, resource, cap + step)
        for kind in (CONTAINER, SIDECAR, INIT):
            lowered = _raised_while(fit, lowered, raised, kind)
    return lowered


def _raised_while(
    fit: Callable[[Sequence[Part]], bool], lowered: Sequence[Part], raised: Sequence[Part], kind: str
) -> list[Part]:
    def first(count: int) -> list[Part]:
        return [raised[at] if at < count and part.kind == kind else part for at, part in enumerate(lowered)]

    return first(largest_accepted(lambda count: fit(first(count)), len(lowered)))


def _offered_only(part: Part, node: Node, fleet: Fleet) -> Part:
    asked = dict(part.amounts)
    if any(map(asked.get, HAMI_SHARES)):
        asked.setdefault(names.GPU, 1000)
    kept: dict[str, int] = {}
    for name, amount in asked.items():
        offered = name in node.allocatable or node.serves_by_hami(name)
        if instead := name if offered else substitute(name, node.allocatable, fleet):
            kept[instead] = kept.get(instead, 0) + amount
    return part._replace(amounts=kept)


def _onto_cards(parts: Sequence[Part], cards: Sequence[hami.Card]) -> list[Part]:
    """Lowers the number of cards, then memory, then cores, each only as far as it must."""
    largest = max(cards, key=lambda card: card.memory)

    def shrunk(count: int, memory: int, cores: int) -> list[Part]:
        result = []
        for part in _capped(_capped(parts, names.GPU, count * 1000), names.HAMI_CORES, cores * 1000):
            too_much = names.GPU in part.amounts and share_of(part.amounts).memory_on(largest) > memory
            changes = {names.HAMI_MEMORY: memory * 1000, names.HAMI_MEMORY_PERCENTAGE: 0}
            result.append(_with(part, changes) if too_much else part)
        return result

    count = largest_accepted(
        lambda each: fits_cards(shrunk(each, 1, 0), cards), sum(card.slots for card in cards)
    )
    memory = largest_accepted(lambda each: fits_cards(shrunk(count, each, 0), cards), largest.memory)
    cores = largest_accepted(lambda each: fits_cards(shrunk(count, memory, each), cards), 100)
    return shrunk(count, memory, cores)


def _one_part_of_a_card(old: Part, new: Part, node: Node) -> Part:
    """Several turns on a card, or several MIG slices, are not several cards, so they are never advised."""
    for name, devices in node.devices.items():
        if devices.are_parts_of_cards(name) and 1000 < new.amounts.get(name, 0) != old.amounts.get(name):
            new = _with(new, {name: 1000})
    return new


def _setting(resource: str, amount: int, where: str) -> str:
    subject = f"the {resource} request" if resource in _BURSTABLE else resource
    return f"set {subject} to {quantity(resource, amount)} in {where}"


def _differences(old: Part, new: Part) -> Iterator[str]:
    added = [name for name in new.amounts if name not in old.amounts]
    removed = [name for name in old.amounts if name not in new.amounts]
    if added and removed:
        written = listing(f"{name}: {quantity(name, new.amounts[name])}" for name in added)
        yield f"replace {listing(removed)} with {written} in {old.label}"
    elif removed:
        yield f"remove {listing(removed)} from {old.label}"
    for name, amount in new.amounts.items():
        if amount != old.amounts.get(name) and not (removed and name in added):
            yield _setting(name, amount, old.label)


class Resizing(NamedTuple):
    orders: list[str]
    """Empty if the Pod's resources fit already."""
    parts: list[Part]
    """As they are afterwards."""


def resize(demand: Demand, node: Node, fleet: Fleet) -> Resizing:
    """What makes the Pod's resources fit the node."""
    orders = []
    parts = [_offered_only(part, node, fleet) for part in demand.parts]
    for name, devices in node.devices.items():
        if devices.sharing in REPLICATED and devices.physical:
            parts = _capped(parts, name, devices.physical * 1000)
    totals = replace(demand, parts=parts).totals()
    for name, total in totals.items():
        if total > node.allocatable.get(name, 0) and not node.serves_by_hami(name):
            room = max(node.allocatable.get(name, 0) - demand.overhead.get(name, 0), 0)
            if name in demand.pod_level:
                room -= room % _step(name)
                orders.append(_setting(name, room, "the Pod's own resources"))
            parts = _lowered(parts, name, room)
    if node.cards and names.GPU in totals:
        healthy = [card for card in node.cards if card.healthy]
        cards = list(filter(demand.usable, healthy))
        if not healthy:
            orders.append(f"repair the GPUs of {named(node)}")
            cards = [card._replace(healthy=True) for card in node.cards]
        elif not cards:
            orders.append(f"remove the annotation {listing(demand.card_types)}")
            cards = healthy
        if not fits_cards(parts, cards):
            parts = _onto_cards(parts, cards)
    parts = [_one_part_of_a_card(old, new, node) for old, new in zip(demand.parts, parts, strict=True)]
    for old, new in zip(demand.parts, parts, strict=True):
        # HAMi would give a card back to a container that lost its count and kept its share.
        lost_card = names.GPU in old.amounts and names.GPU not in new.amounts
        orders += _differences(old, _with(new, dict.fromkeys(HAMI_SHARES, 0)) if lost_card else new)
    return Resizing(orders, parts)

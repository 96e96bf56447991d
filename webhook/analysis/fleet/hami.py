"""HAMi's cards, and how its scheduler shares them out."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from webhook.model.gpu import names
from webhook.model.pod.unvalidated import integer, objects, positive, text

REGISTER = "hami.io/node-nvidia-register"
# HAMi's scheduler answers for these, so a node need not advertise them.
RESOURCES = (names.HAMI_MEMORY, names.HAMI_MEMORY_PERCENTAGE, names.HAMI_CORES, names.HAMI_PRIORITY)
_MOST_SLOTS = 1000


class Card(NamedTuple):
    product: str
    slots: int
    memory: int
    cores: int
    healthy: bool
    mig: bool
    """HAMi cuts it into MIG instances on demand, so one container may take it several times."""


class Share(NamedTuple):
    """What one container asks for: `memory` MiB (else `percentage`) and `cores` on each of `cards`."""

    cards: int
    memory: int
    percentage: int
    cores: int

    def memory_on(self, card: Card) -> int:
        return self.memory or card.memory * self.percentage // 100


class Allocated(NamedTuple):
    """A share that HAMi gave a container."""

    card: str
    memory: int
    cores: int


class Load(NamedTuple):
    slots: int = 0
    memory: int = 0
    cores: int = 0


def read_cards(annotation: str) -> dict[str, Card]:
    """Cards by UUID, from either format. Empty if the annotation is malformed."""
    if annotation.lstrip().startswith("["):
        try:
            entries = objects(json.loads(annotation))
        except (ValueError, RecursionError):
            return {}
    else:
        fields = ("id", "count", "devmem", "devcore", "type", "numa", "health", "index", "mode")
        rows = [row.split(",") for row in annotation.split(":") if row.strip()]
        if any(len(row) not in (7, 9) for row in rows):
            return {}
        entries = [dict(zip(fields, row, strict=False)) for row in rows]
    cards = {}
    for entry in entries:
        slots, memory = positive(entry.get("count")), positive(entry.get("devmem"))
        if not slots or not memory:
            return {}
        cards[text(entry.get("id"))] = Card(
            text(entry.get("type")),
            min(slots, _MOST_SLOTS),
            memory,
            positive(entry.get("devcore")) or 0,
            text(entry.get("health")).lower() == "true",
            entry.get("mode") == "mig",
        )
    return cards


def read_allocation(annotation: str) -> list[list[Allocated]]:
    """From a Pod's annotation: each container's shares. A MIG instance follows its card in brackets."""
    containers = []
    for entry in annotation.split(";"):
        rows = (row.split(",") for row in entry.split(":"))
        containers.append(
            [
                Allocated(row[0].partition("[")[0], integer(row[2]) or 0, integer(row[3]) or 0)
                for row in rows
                if len(row) >= 4
            ]
        )
    return containers


def _has_room(card: Card, load: Load, share: Share) -> bool:
    if not card.healthy or load.slots >= card.slots or load.memory + share.memory_on(card) > card.memory:
        return False
    if card.mig or not card.cores:
        return True
    if card.cores == share.cores == 100 and load.slots:
        return False
    return load.cores < card.cores and load.cores + share.cores <= card.cores


def _place(
    cards: Sequence[Card], start: Sequence[Load], shares: Sequence[Share], spread: bool
) -> list[Load] | None:
    loads = list(start)
    for share in shares:
        taken: set[int] = set()
        for _ in range(share.cards):
            roomy = [
                (card.memory - loads[at].memory, -loads[at].slots, at)
                for at, card in enumerate(cards)
                if (card.mig or at not in taken) and _has_room(card, loads[at], share)
            ]
            if not roomy:
                return None
            at = (max if spread else min)(roomy)[-1]
            taken.add(at)
            slots, memory, cores = loads[at]
            loads[at] = Load(slots + 1, memory + share.memory_on(cards[at]), cores + share.cores)
    return loads


def place(cards: Sequence[Card], shares: Sequence[Share], loads: Sequence[Load] = ()) -> list[Load] | None:
    """Each card's load with these shares added, or None if neither spreading nor packing fits them."""
    loads = loads or [Load()] * len(cards)
    return _place(cards, loads, shares, spread=True) or _place(cards, loads, shares, spread=False)


def copies(cards: Sequence[Card], shares: Sequence[Share]) -> int:
    """How many times the shares fit on empty cards."""
    count = 0
    loads = place(cards, shares)
    while loads and shares:
        count += 1
        loads = place(cards, shares, loads)
    return count

"""Keeps one annotation on this Node equal to what the driver reports."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from webhook.agent.node.nvml import Inventory, NoDriverError, driver, read_inventory
from webhook.analysis.fleet.hardware import PROBE
from webhook.model.errors import UserError

PatchNode = Callable[[dict[str, Any]], Awaitable[object]]


async def publish_forever(patch_node: PatchNode, interval: float) -> NoReturn:
    """Outlasts a missing driver and an absent API server, and logs only when its news changes."""
    previous: list[str] = []
    while True:
        news = await _publish(patch_node)
        if news != previous:
            print(*news, sep="\n", file=sys.stderr, flush=True)
            previous = news
        await asyncio.sleep(interval)


async def _publish(patch_node: PatchNode) -> list[str]:
    value, news = _current_value()
    try:
        # The API server stores nothing for a patch that changes nothing, so this needs no read first.
        await patch_node({"metadata": {"annotations": {PROBE: value}}})
    except UserError as error:
        return [*news, f"cannot publish, and will try again: {error}"]
    return [*news, f"published {value}" if value else "no GPU to publish"]


def _current_value() -> tuple[str | None, list[str]]:
    try:
        with driver():
            inventory = read_inventory()
    except NoDriverError as error:
        return None, [str(error)]
    return annotation_of(inventory), [*inventory.failures, *inventory.gaps]


def annotation_of(inventory: Inventory) -> str | None:
    """None removes the annotation: a stale list would promise GPUs that are gone."""
    return json.dumps(inventory.document(), separators=(",", ":")) if inventory.gpus else None

"""Keeps one annotation on this Node equal to what the driver reports."""

import asyncio
import json
import sys
from typing import NoReturn

from webhook.agent.node.nvml import DetectedGpus, NoDriverError, detect_gpus, driver
from webhook.analysis.fleet.hardware import PROBE
from webhook.kube.client import MERGE_PATCH, ApiError, Client


async def annotate(client: Client, node: str, annotations: dict[str, str | None], timeout: float) -> None:
    patch = {"metadata": {"annotations": annotations}}
    await client.request("PATCH", f"/api/v1/nodes/{node}", patch, content_type=MERGE_PATCH, timeout=timeout)


async def publish_forever(client: Client, node: str, interval: float) -> NoReturn:
    """Outlasts a missing driver and an absent API server, and logs only when its news changes."""
    previous: list[str] = []
    while True:
        news = await _publish(client, node)
        if news != previous:
            print(*news, sep="\n", file=sys.stderr, flush=True)
            previous = news
        await asyncio.sleep(interval)


async def _publish(client: Client, node: str) -> list[str]:
    value, news = _current_value()
    try:
        # The API server stores nothing for a patch that changes nothing, so this needs no read first.
        await annotate(client, node, {PROBE: value}, timeout=30)
    except ApiError as error:
        return [*news, f"cannot publish, and will try again: {error}"]
    return [*news, f"published {value}" if value else "no GPU to publish"]


def _current_value() -> tuple[str | None, list[str]]:
    try:
        with driver():
            detected = detect_gpus()
    except NoDriverError as error:
        return None, [str(error)]
    return annotation_of(detected), [*detected.failures, *detected.gaps]


def annotation_of(detected: DetectedGpus) -> str | None:
    """None removes the annotation: a stale list would promise GPUs that are gone."""
    return json.dumps(detected.document(), separators=(",", ":")) if detected.gpus else None

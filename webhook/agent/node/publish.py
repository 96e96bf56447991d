"""Keeps one annotation on this Node equal to what the driver reports."""

import asyncio
import json
import sys
import time
from typing import NoReturn

from webhook.agent.node.nvml import DetectedGpus, NoDriverError, detect_gpus, driver
from webhook.agent.node.restart import RestartRule
from webhook.analysis.fleet.hardware import PROBE
from webhook.kube.client import MERGE_PATCH, ApiError, Client


async def annotate(client: Client, node: str, annotations: dict[str, str | None], timeout: float) -> None:
    patch = {"metadata": {"annotations": annotations}}
    await client.request("PATCH", f"/api/v1/nodes/{node}", patch, content_type=MERGE_PATCH, timeout=timeout)


async def publish_forever(client: Client, node: str, interval: float) -> NoReturn:
    """Outlasts a missing driver and an absent API server, and logs only when its news changes."""
    previous: list[str] = []
    restart = RestartRule()
    while True:
        try:
            with driver():
                detected, failure = detect_gpus(), None
        except NoDriverError as error:
            detected, failure = DetectedGpus([], [], [str(error)]), error
        news = [*detected.failures, *detected.gaps, await _publish(client, node, annotation_of(detected))]
        if news != previous:
            print(*news, sep="\n", file=sys.stderr, flush=True)
            previous = news
        restart.check(failure, time.monotonic())
        await asyncio.sleep(interval)


async def _publish(client: Client, node: str, value: str | None) -> str:
    try:
        # The API server stores nothing for a patch that changes nothing, so this needs no read first.
        await annotate(client, node, {PROBE: value}, timeout=30)
    except ApiError as error:
        return f"cannot publish, and will try again: {error}"
    return f"published {value}" if value else "no GPU to publish"


def annotation_of(detected: DetectedGpus) -> str | None:
    """None removes the annotation: a stale list would promise GPUs that are gone."""
    return json.dumps(detected.document(), separators=(",", ":")) if detected.gpus else None

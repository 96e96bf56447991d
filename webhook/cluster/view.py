"""The live view of the cluster: watches in the background, and a Fleet that reviews read for free."""

import asyncio
import logging
import time
from typing import Any

from webhook.cluster.client import Client
from webhook.cluster.survey import DEVICE_CLASSES, KARPENTER, NODES, RUNTIME_CLASSES, SYSTEM_CONFIG
from webhook.cluster.watch import Watch
from webhook.fleet.classes import read_device_class, read_runtime_class
from webhook.fleet.node import read_node
from webhook.fleet.node_index import NodeIndex
from webhook.fleet.snapshot import AUTOSCALER_STATUS, Fleet

log = logging.getLogger(__name__)

_KARPENTER_SECONDS = 30

_NODES_PER_STEP = 10
# Each snapshot starts with no remembered answers, so churn is gathered into a few a second.
_SECONDS_BETWEEN_SNAPSHOTS = 0.1


class ClusterView:
    def __init__(self, client: Client) -> None:
        self.fleet: Fleet | None = None
        """None until the nodes have been listed. After that it may grow stale, but it stays."""
        self.settled = asyncio.Event()
        """Set once every first list has been tried, and `fleet` shows the outcome."""
        self._client = client
        self._news = asyncio.Event()
        notify = self._news.set
        self._nodes = Watch(client, [NODES], read_node, notify)
        self._runtime_classes = Watch(client, [RUNTIME_CLASSES], read_runtime_class, notify)
        self._device_classes = Watch(client, DEVICE_CLASSES, read_device_class, notify)
        self._autoscaler = Watch(
            client, [SYSTEM_CONFIG], bool, notify, {"fieldSelector": f"metadata.name={AUTOSCALER_STATUS}"}
        )
        self._watches: dict[str, Watch[Any]] = {
            "nodes": self._nodes,
            "runtimeclasses": self._runtime_classes,
            "deviceclasses": self._device_classes,
            "configmaps": self._autoscaler,
        }
        self._karpenter: bool | None = None
        self._published_karpenter: bool | None = None
        self._reported: set[str] = set()

    @property
    def healthy(self) -> dict[str, bool]:
        return {name: watch.tried and not watch.error for name, watch in self._watches.items()}

    def age(self) -> float | None:
        """Seconds since the node watch last heard from the API server: under a minute while all is well."""
        return None if self._nodes.contact is None else time.monotonic() - self._nodes.contact

    async def run(self) -> None:
        """Runs until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for watch in self._watches.values():
                tasks.create_task(watch.run())
            tasks.create_task(self._look_for_karpenter())
            while True:
                await self._news.wait()
                self._news.clear()
                if self._karpenter is not None and all(watch.tried for watch in self._watches.values()):
                    await self._publish()
                    self._report()
                    self.settled.set()
                    await asyncio.sleep(_SECONDS_BETWEEN_SNAPSHOTS)

    async def _look_for_karpenter(self) -> None:
        while True:
            try:
                self._karpenter = await self._client.get(KARPENTER, timeout=10) is not None
                pause = _KARPENTER_SECONDS
            except Exception:  # the watches report an outage, and the last answer stands
                self._karpenter = bool(self._karpenter)
                pause = 2
            self._news.set()
            await asyncio.sleep(pause)

    async def _publish(self) -> None:
        changed = any(watch.changed for watch in self._watches.values())
        if self._nodes.contact is None:
            return
        if self.fleet and not changed and self._karpenter == self._published_karpenter:
            return
        nodes = [(name, self._nodes.items.get(name)) for name in sorted(self._nodes.changed)]
        for watch in self._watches.values():
            watch.changed.clear()
        index = self.fleet.nodes if self.fleet else NodeIndex()
        for start in range(0, len(nodes), _NODES_PER_STEP):
            index = index.changed(nodes[start : start + _NODES_PER_STEP])
            await asyncio.sleep(0)
        self._published_karpenter = self._karpenter
        self.fleet = Fleet(
            index,
            dict(self._runtime_classes.items),
            dict(self._device_classes.items),
            autoscaler_seen=bool(self._karpenter or self._autoscaler.items),
        )

    def _report(self) -> None:
        """One line when something can no longer be read, and one when all is well again."""
        errors = {name: watch.error for name, watch in self._watches.items() if watch.error}
        if errors.keys() - self._reported:
            error = next(errors[name] for name in errors if name not in self._reported)
            # With the API server away the other watches are about to fail too.
            self._reported.update(errors if error.status else self._watches)
            state = "with the last view of the cluster" if self.fleet else "without a view of the cluster"
            what = ", ".join(errors) if error.status else "the cluster"
            log.warning("cannot watch %s, so admission goes on %s: %s", what, state, error)
        elif self._reported and not errors:
            self._reported.clear()
            log.info("the view of the cluster is current again")

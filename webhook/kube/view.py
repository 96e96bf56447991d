"""The live view of the cluster: watches in the background, and a Fleet that reviews read for free."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from webhook.analysis import injection
from webhook.analysis.fleet.collections import (
    AUTOSCALER,
    COLLECTIONS,
    NODES,
    OPENSHIFT_AUTOSCALER,
    RUNTIME_CLASSES,
)
from webhook.analysis.fleet.node_index import NodeIndex
from webhook.analysis.fleet.snapshot import Fleet
from webhook.kube.client import ApiError, Client
from webhook.kube.listing import KARPENTER
from webhook.kube.watch import Watch
from webhook.model.policy.settings import Policy

log = logging.getLogger(__name__)

_KARPENTER_SECONDS = 30
# Without these a GPU Pod would be admitted with no class and no selector, and nobody would hear of it.
_REQUIRED = (NODES, RUNTIME_CLASSES)
# The others may fail for days, as NodePools do when Karpenter's conversion webhook is down.
_SECONDS_FOR_THE_OTHERS = 10

_NODES_PER_STEP = 10
# Each snapshot starts with no remembered answers, so churn is gathered into a few a second.
_SECONDS_BETWEEN_SNAPSHOTS = 0.1


class ClusterView:
    def __init__(self, client: Client, policy: Callable[[], Policy] = Policy) -> None:
        self.fleet: Fleet | None = None
        """None until the API server has answered. After that it may grow stale, but it stays."""
        self._settled = False
        self.class_obstacle = ""
        """Why some NVIDIA GPU Pods get no RuntimeClass; empty if nothing is in the way."""
        self._client = client
        self._policy = policy
        self._news = asyncio.Event()
        self._watches = {
            each: Watch(client, each.paths(), each.read, self._news.set, each.query)
            # A failure is told by the first of these, and a metric by the last of its name.
            for each in dict.fromkeys((NODES, OPENSHIFT_AUTOSCALER, *COLLECTIONS))
        }
        self._nodes = self._watches[NODES]
        self._karpenter: bool | None = None
        self._reported: set[str] = set()
        self._reported_unserved: set[str] = set()

    @property
    def healthy(self) -> dict[str, bool]:
        return {each.resource: watch.tried and not watch.error for each, watch in self._watches.items()}

    @property
    def unready(self) -> str | None:
        """What the first view still waits for. Once that is None it stays so, whatever fails later."""
        if self._settled:
            return None
        for each in _REQUIRED:
            if (watch := self._watches[each]).awaits_first_list:
                cause = f": {watch.error}" if watch.error else ""
                return f"waiting for the first list of {each.resource}{cause}"
        return "waiting for the first view of the cluster"

    def age(self) -> float | None:
        """Seconds since the node watch last heard from the API server: under a minute while all is well."""
        return None if self._nodes.contact is None else time.monotonic() - self._nodes.contact

    async def run(self) -> None:
        """Runs until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for watch in self._watches.values():
                tasks.create_task(watch.run())
            tasks.create_task(self._look_for_karpenter())
            await self._await_required_lists()
            await self._await_other_lists()
            while True:
                self._news.clear()
                try:
                    await self._publish()
                finally:  # a fault of our own must not keep every replica out of service
                    self._settled = True
                self._report_errors()
                self._report_absences()
                await asyncio.sleep(_SECONDS_BETWEEN_SNAPSHOTS)
                await self._news.wait()

    async def _await_required_lists(self) -> None:
        for each in _REQUIRED:
            watch, logged = self._watches[each], False
            while watch.awaits_first_list:
                if watch.error and watch.error.may_pass and not logged:
                    log.warning("not ready: %s", self.unready)
                    logged = True
                await self._next_news()

    async def _await_other_lists(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_THE_OTHERS):
                watches = self._watches.values()
                while self._karpenter is None or any(watch.awaits_first_list for watch in watches):
                    await self._next_news()

    async def _next_news(self) -> None:
        await self._news.wait()
        self._news.clear()

    async def _look_for_karpenter(self) -> None:
        while True:
            pause = 2
            try:
                self._karpenter = await self._client.get(KARPENTER, timeout=10) is not None
                pause = _KARPENTER_SECONDS
            except ApiError as error:  # the watches report an outage, and the last answer stands
                if not error.may_pass:
                    self._karpenter = bool(self._karpenter)
                if error.retry_after:
                    pause = min(error.retry_after, _KARPENTER_SECONDS)
            self._news.set()
            await asyncio.sleep(pause)

    async def _publish(self) -> None:
        unreadable = frozenset(each.kind for each, watch in self._watches.items() if watch.contact is None)
        if all(watch.contact is None for watch in self._watches.values()):
            return
        last = self.fleet or Fleet(NodeIndex(), {}, unreadable=unreadable)
        changed = {each: watch for each, watch in self._watches.items() if watch.changed}
        statuses = (self._watches[each].items for each in (AUTOSCALER, OPENSHIFT_AUTOSCALER))
        autoscaler = bool(self._karpenter) or any(statuses)
        if self.fleet and not changed and (autoscaler, unreadable) == (last.autoscaler_seen, last.unreadable):
            return
        nodes = [(name, self._nodes.items.get(name)) for name in sorted(self._nodes.changed)]
        fields = {each.fleet_field: each.gather(watch.items) for each, watch in changed.items()}
        for watch in changed.values():
            watch.changed.clear()
        index = last.nodes
        for start in range(0, len(nodes), _NODES_PER_STEP):
            index = index.changed(nodes[start : start + _NODES_PER_STEP])
            await asyncio.sleep(0)
        fields |= {NODES.fleet_field: index, AUTOSCALER.fleet_field: autoscaler}
        self.fleet = replace(last, **fields, unreadable=unreadable)

    def _report_absences(self) -> None:
        """One line for each API that the cluster does not serve, and one when no class can be injected."""
        unserved = {each.resource for each, watch in self._watches.items() if not watch.served}
        if new := unserved - self._reported_unserved:
            log.info("the cluster does not serve %s, so there is no advice on them", ", ".join(sorted(new)))
        self._reported_unserved = unserved
        obstacle = injection.class_obstacle(self.fleet.with_policy(self._policy())) if self.fleet else ""
        if obstacle and obstacle != self.class_obstacle:
            log.warning("%s", obstacle)
        self.class_obstacle = obstacle

    def _report_errors(self) -> None:
        """One line when something can no longer be read, and one when all is well again."""
        errors = {each.resource: watch.error for each, watch in self._watches.items() if watch.error}
        if errors.keys() - self._reported:
            error = next(errors[name] for name in errors if name not in self._reported)
            # With the API server away the other watches are about to fail too.
            self._reported.update(errors if error.status else self.healthy)
            state = (
                "with the last view of the cluster"
                if self._nodes.contact
                else "without a view of the cluster"
            )
            what = ", ".join(errors) if error.status else "the cluster"
            log.warning("cannot watch %s, so admission goes on %s: %s", what, state, error)
        elif self._reported and not errors:
            self._reported.clear()
            log.info("the view of the cluster is current again")

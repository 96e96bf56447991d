"""A replica's client, view, reads and Events. It has none of them when it runs without a cluster."""

import time
from collections.abc import Callable, Iterator
from typing import Self

from prometheus_client.core import Metric

from webhook.kube.client import Client, in_cluster
from webhook.kube.events import Recorder
from webhook.kube.reads import Reader
from webhook.kube.view import ClusterView
from webhook.model.policy.settings import Policy
from webhook.server.metrics import counter, gauge
from webhook.server.settings import Settings

_READ_SECONDS = 5


class ClusterAccess:
    def __init__(self, client: Client, settings: Settings, policy: Callable[[], Policy]) -> None:
        self.client = client
        self.view = ClusterView(client, policy)
        self.reader = Reader(client, settings.config_maps, deadline=_READ_SECONDS)
        self.recorder = Recorder(client) if settings.events else None
        self._started = time.monotonic()

    @classmethod
    async def connect(cls, settings: Settings, policy: Callable[[], Policy]) -> Self | None:
        """Ignores ~/.kube/config, so that a server started as a trial never writes to a real cluster."""
        if settings.kubeconfig:
            return cls(await Client.connect(settings.kubeconfig), settings, policy)
        return cls(await Client.in_pod(), settings, policy) if in_cluster() else None

    def metrics(self) -> Iterator[Metric]:
        age = self.view.age()
        age = time.monotonic() - self._started if age is None else age
        yield gauge(
            "cluster_view_age_seconds", "Since the view last heard from the API server.", "", [((), age)]
        )
        yield gauge("cluster_watch_healthy", "Whether a watch works.", "resource", self.view.healthy.items())
        yield gauge(
            "runtime_class_obstacle",
            "1 while a missing RuntimeClass or handler keeps the class from being injected.",
            "",
            [((), bool(self.view.class_obstacle))],
        )
        yield counter("cluster_reads", "Objects read for reviews.", "result", self.reader.outcomes.items())
        if self.recorder:
            yield counter("events", "Events made of findings.", "result", self.recorder.outcomes.items())

"""One replica's life: start, serve, drain."""

import asyncio
import logging
import resource
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, suppress

from prometheus_client.core import Metric

from certs.keeper import Keeper, PairFiles
from certs.managed import Managed
from certs.publish import Registrations
from certs.store import Store
from certs.tls import CertificateError
from webhook import __version__
from webhook.model.errors import UserError
from webhook.server import limits, memory
from webhook.server.cluster import ClusterAccess
from webhook.server.connection import Connections
from webhook.server.listener import Listener, bind
from webhook.server.logs import Log
from webhook.server.metrics import Metrics, counter, gauge
from webhook.server.policy_file import PolicyFile
from webhook.server.reviews import Reviewer
from webhook.server.routes import Routes
from webhook.server.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_METRICS_PORT = 8080


async def serve(settings: Settings) -> None:
    async with AsyncExitStack() as stack:
        lines = Log(settings.log_level)
        lines.start()
        stack.callback(lines.stop)
        policies = PolicyFile(settings.policy)
        cluster = await ClusterAccess.connect(settings, lambda: policies.policy)
        if cluster:
            stack.push_async_callback(cluster.client.close)
        await Replica(settings, policies, cluster, lines).run()


class Replica:
    def __init__(
        self, settings: Settings, policies: PolicyFile, cluster: ClusterAccess | None, lines: Log
    ) -> None:
        self._settings = settings
        self._policies = policies
        self._cluster = cluster
        self._lines = lines
        self._keeper = keeper = _keeper(settings, cluster)
        metrics = Metrics(self._state)
        self._connections = Connections(metrics.drops)
        routes = Routes(
            Reviewer(policies, cluster, metrics, lines),
            metrics,
            self._unready,
            settings.client_name if settings.client_ca else None,
        )
        listening = bind(settings.host, settings.port, "--port")
        self._ports = {"port": listening.getsockname()[1]}
        self._listeners = [
            Listener(
                listening, routes.webhook_port, self._connections, limits.CONNECTIONS, lambda: keeper.context
            )
        ]
        if plain := _bind_metrics(settings):
            self._ports["metrics_port"] = plain.getsockname()[1]
            self._listeners.append(
                Listener(plain, routes.metrics_port, Connections(metrics.drops), limits.METRICS_CONNECTIONS)
            )
        self._stopping = asyncio.Event()
        self._hurry = asyncio.Event()

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        jobs: list[Callable[[], Awaitable[None]]] = [self._keeper.run, self._policies.run]
        if self._cluster:
            jobs.append(self._cluster.view.run)
            if self._cluster.recorder:
                jobs.append(self._cluster.recorder.run)
        tasks = [asyncio.create_task(_keep_running(job)) for job in jobs]
        _allow_enough_files()
        memory.configure()
        # While a large review runs in its thread, the loop waits this long after each of its system calls.
        sys.setswitchinterval(0.0005)
        for listener in self._listeners:
            listener.start()
        fields = {
            "version": __version__,
            **self._ports,
            "cluster": self._cluster and self._cluster.client.host,
        }
        log.info("listening", extra={"fields": fields})

        await self._stopping.wait()
        await self._drain()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)
        log.info("stopped")

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGINT or self._stopping.is_set():
            self._hurry.set()
        self._stopping.set()

    async def _drain(self) -> None:
        """Calls keep coming until every node and API server has heard that this Pod is going."""
        log.info("draining")
        for listener in self._listeners:
            listener.draining = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._hurry.wait(), self._settings.drain_seconds)
        await asyncio.gather(*(listener.stop() for listener in self._listeners))

    def _unready(self) -> str | None:
        if self._stopping.is_set():
            return "shutting down"
        return self._keeper.unready or (self._cluster.view.unready if self._cluster else None)

    def _state(self) -> Iterator[Metric]:
        keeper, policies = self._keeper, self._policies
        for make, name, text, value in (
            (gauge, "ready", "Whether /readyz answers 200.", self._unready() is None),
            (gauge, "connections", "Open on the webhook's port.", len(self._connections)),
            (gauge, "certificate_sync_ok", "Whether the last certificate check worked.", not keeper.problem),
            (counter, "certificate_errors", "Certificate checks that failed.", keeper.errors),
            (gauge, "policy_load_ok", "Whether the policy file is the one in force.", policies.ok),
            (counter, "log_lines_dropped", "Log lines lost to a blocked output.", self._lines.dropped),
        ):
            yield make(name, text, "", [((), value)])
        ends = {"serving": keeper.expiry, "ca": keeper.ca_expiry}
        stamps = [(name, end.timestamp()) for name, end in ends.items() if end]
        yield gauge("certificate_expiry_timestamp_seconds", "When it expires.", "certificate", stamps)
        yield counter("policy_loads", "Loads of the policy file.", "result", policies.loads.items())
        yield gauge("build_info", "The running version.", "version", [(__version__, 1)])
        if self._cluster:
            yield from self._cluster.metrics()


def _keeper(settings: Settings, cluster: ClusterAccess | None) -> Keeper:
    registrations = None
    source: PairFiles | Managed = PairFiles(settings.tls_cert or "", settings.tls_key or "")
    if settings.service:
        if cluster is None:
            raise UserError(
                "--service and --tls-secret need a cluster; pass --kubeconfig FILE, or run in a Pod"
            )
        client = cluster.client
        namespace = settings.namespace or client.namespace
        registrations = Registrations(
            client, settings.service, namespace, settings.mutating_config, settings.validating_config
        )
        if settings.tls_secret:
            source = Managed(
                Store(client, namespace, settings.tls_secret), registrations, settings.rotation_pause
            )
    try:
        return Keeper(source, registrations, settings.client_ca)
    except CertificateError as error:
        raise UserError(str(error)) from error


def _bind_metrics(settings: Settings) -> socket.socket | None:
    if settings.metrics_port is not None:
        return bind(settings.host, settings.metrics_port, "--metrics-port")
    try:
        return bind(settings.host, DEFAULT_METRICS_PORT, "--metrics-port")
    except UserError as error:
        log.warning("serving no metrics: %s", error)
        return None


def _allow_enough_files() -> None:
    """The usual soft limit of 1,024 would let clients use up the descriptors that we need ourselves."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * limits.CONNECTIONS
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))


async def _keep_running(job: Callable[[], Awaitable[None]]) -> None:
    """Reviews go on whatever happens to a background job."""
    while True:
        try:
            return await job()
        except Exception:
            log.exception("%s crashed and will start again", job.__qualname__)
            await asyncio.sleep(5)

"""Two replicas of the chart behind a stand-in for kube-proxy, under steady Pod creation."""

import base64
import itertools
import selectors
import socket
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from certs.tls import read_certificates
from tests.support.chart import GPU, PRIVILEGED, Release, plain_pod
from webhook.tools.demo.processes import free_port, wait_until

SECRET = "/api/v1/namespaces/gpu-warden/secrets/gpu-warden-tls"
HOST = "gpu-warden.gpu-warden.svc"
_serial = itertools.count()


class Balancer(socketserver.ThreadingTCPServer):
    """Like kube-proxy, it picks an endpoint for each new connection, and neither checks nor retries."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), None)
        self.port = self.server_address[1]
        self.endpoints = []
        self._turn = itertools.count()
        self._clients = set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _address):
        if not (endpoints := list(self.endpoints)):
            return
        port = endpoints[next(self._turn) % len(endpoints)]
        self._clients.add(client)
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector = selectors.PollSelector()
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            while data := (ready := selector.select()[0][0]).fileobj.recv(65536):
                ready.data.sendall(data)
        self._clients.discard(client)

    def hang_up(self):
        """Between requests: returns once the API server has given up its connections."""
        clients = set(self._clients)
        for client in clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_WR)
        wait_until(lambda: not clients & self._clients, "the API server to hang up")


class Traffic:
    """Creates GPU Pods, for which the webhook fails closed, four at a time."""

    def __init__(self, plane, between_rounds):
        self.created = 0
        self.failures = []
        self.latest_spec = {}
        self._api = plane.api
        self._namespace = plane.create_namespace(f"traffic-{next(_serial)}", "enforce")
        self._between_rounds = between_rounds
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(5)

    def __enter__(self):
        self._running = self._threads.submit(self._run)
        self.wait_for(8)
        return self

    def __exit__(self, error, *_):
        try:
            if error is None:
                self.wait_for(8)
        finally:
            self._stop.set()
            self._running.result()
            self._threads.shutdown()
            self._api.delete(f"/api/v1/namespaces/{self._namespace}/pods")
        print(f"{self.created} Pods, {len(self.failures)} failures")
        assert not self.failures, self.failures

    def wait_for(self, more):
        goal = self.created + more
        wait_until(lambda: self.created >= goal or self._running.done(), f"{more} more Pods")

    def _run(self):
        while not self._stop.wait(0.1):
            self.failures += filter(
                None, self._threads.map(self._create, range(self.created, self.created + 4))
            )
            self.created += 4
            self._between_rounds()

    def _create(self, number):
        response = self._api.submit(
            plain_pod(GPU | PRIVILEGED, metadata={"name": f"p{number}"}), self._namespace
        )
        if not response.ok:
            return response.message
        self.latest_spec = response.body["spec"]
        context = response.body["spec"]["containers"][0].get("securityContext", {})
        return "admitted without a review" if context.get("privileged") else None


class Installation:
    def __init__(self, release, balancer):
        self.plane = release.plane
        self.release = release
        self.balancer = balancer

    def start(self, count, *flags, wait=True):
        """The replicas start together, and join the Service once they are ready."""
        replicas = [self.release.start_replica(*flags, port=free_port(), wait=False) for _ in range(count)]
        for replica in replicas if wait else ():
            self.join(replica)
        return replicas

    def join(self, replica):
        replica.wait_until_ready()
        self.balancer.endpoints.append(replica.port)

    def kill_all(self):
        self.balancer.endpoints.clear()
        self.release.stop_replicas()

    def traffic(self, *, new_connections=True):
        """A kept connection would hide an untrusted certificate, so by default none is kept."""
        return Traffic(self.plane, self.balancer.hang_up if new_connections else lambda: None)

    def secret(self):
        response = self.plane.api.request("GET", SECRET)
        data = response.body.get("data") or {}
        return {key: base64.b64decode(value) for key, value in data.items()}

    def write_secret(self, data):
        self.plane.api.patch(SECRET, {"data": {key: base64.b64encode(data[key]).decode() for key in data}})

    def renew(self, what):
        self.plane.kubectl(
            "-n", "gpu-warden", "annotate", "secret/gpu-warden-tls", f"gpu-warden.io/renew={what}"
        )

    def bundles(self):
        entries = [entry for found in self.release.configurations() for entry in found["webhooks"]]
        return {base64.b64decode(entry["clientConfig"].get("caBundle", "")) for entry in entries}

    def write_bundles(self, bundle):
        for found in self.release.configurations():
            value = base64.b64encode(bundle).decode() or None
            entries = [
                {"name": one["name"], "clientConfig": {"caBundle": value}} for one in found["webhooks"]
            ]
            path, kind = self.plane.api.path_of(found), "application/strategic-merge-patch+json"
            self.plane.api.request("PATCH", path, {"webhooks": entries}, kind).json()

    def served(self):
        """The certificates that the endpoints show."""
        return {ssl.get_server_certificate(("127.0.0.1", port)).encode() for port in self.balancer.endpoints}

    def wait_until_at_rest(self, **unlike):
        """One CA, published everywhere, and one certificate. `unlike`: ca or tls, and what it was before."""

        def at_rest():
            data = self.secret()
            return (
                len(read_certificates(data.get("ca.crt", b""))) == 1
                and all(data[f"{key}.crt"] != old[f"{key}.crt"] for key, old in unlike.items())
                and self.bundles() == {data["ca.crt"]}
                and self.served() == {data["tls.crt"]}
                and data
            )

        return wait_until(at_rest, "the certificates to come to rest", timeout=120)


@contextmanager
def installed(plane, values=None):
    with Balancer() as balancer, Release(plane, values, port=balancer.port) as release:
        yield Installation(release, balancer)

"""An HTTPS proxy on loopback that can answer a request itself, in front of a server that a test started."""

import json
import ssl
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Call(NamedTuple):
    method: str
    path: str
    query: dict
    time: float


class Fault(NamedTuple):
    """Status 0 hangs up without an answer."""

    status: int
    retry_after: object = None


class Proxy(ThreadingHTTPServer):
    """`route` is given each Call, and returns a Fault or the port to pass it to."""

    request_queue_size = 128

    def __init__(self, certificate, key, ca_file, route):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.route = route
        self.calls = []
        self.upstream_tls = ssl.create_default_context(cafile=ca_file)
        self.upstream_tls.check_hostname = False  # a replica's certificate names its Service
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ApiProxy(Proxy):
    """In front of the API server. `fault` is given each Call, and returns a Fault or None."""

    def __init__(self, plane):
        self.fault = lambda _: None
        self._plane = plane
        pair = plane.credentials.serving_pair("proxy")
        super().__init__(*pair, plane.ca_file, lambda call: self.fault(call) or plane.port)
        self.kubeconfig = self.in_place_of(plane.kubeconfig)

    def in_place_of(self, kubeconfig):
        """A kubeconfig for the same user that leads through the proxy."""
        path = kubeconfig.with_name(f"{self.port}-{kubeconfig.name}")
        path.write_text(kubeconfig.read_text().replace(self._plane.url, f"https://127.0.0.1:{self.port}"))
        return path


class _Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, where an answer ends with its connection, so a watch streams through."""

    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, HTTPException):  # either end may leave
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        call = Call(self.command, url.path, dict(parse_qsl(url.query)), time.monotonic())
        self.server.calls.append(call)
        target = self.server.route(call)
        if not isinstance(target, Fault):
            self._forward(target, body)
        elif target.status:
            self._refuse(target)

    do_POST = do_PATCH = do_GET  # noqa: N815

    def _refuse(self, fault):
        self.send_response(fault.status)
        if fault.retry_after is not None:
            self.send_header("Retry-After", str(fault.retry_after))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"kind": "Status", "code": fault.status, "message": "not now"}).encode())

    def _forward(self, port, body):
        with closing(HTTPSConnection("127.0.0.1", port, context=self.server.upstream_tls)) as upstream:
            upstream.request(self.command, self.path, body or None, dict(self.headers))
            with upstream.getresponse() as response:
                self.send_response(response.status)
                for name in ("Content-Type", "Content-Encoding", "Content-Length", "Retry-After"):
                    if name in response.headers:
                        self.send_header(name, response.headers[name])
                self.end_headers()
                while data := response.read1():
                    self.wfile.write(data)

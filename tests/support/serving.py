"""`gpu-warden serve` on its own, as a process on loopback."""

import json
import re
import resource
import signal
import socket
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from prometheus_client.parser import text_string_to_metric_families

from certs.issue import Issued, issue_ca, issue_serving
from webhook.tools.demo.processes import free_port, wait_until

JSON = {"Content-Type": "application/json"}
POLICY = "apiVersion: gpu-warden.io/v1\n"


def gpu_pod(**container):
    limits = {"nvidia.com/gpu": "1"}
    app = {"name": "app", "image": "app:1", "resources": {"limits": limits, "requests": dict(limits)}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "app", "namespace": "team"},
        "spec": {"containers": [app | container]},
    }


def admission_review(pod=None, **request):
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "uid-1",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "name": "app",
            "namespace": "team",
            "operation": "CREATE",
            "userInfo": {"username": "someone", "groups": ["system:authenticated"]},
            "object": pod or gpu_pod(),
            **request,
        },
    }


def head(length):
    return (
        b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        % length
    )


def with_extra(json_text):
    return json.dumps(admission_review(options="HERE")).replace('"HERE"', json_text).encode()


def allow_many_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def client_pem(ca, name):
    """A client certificate and its key."""
    key, now, hour = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), timedelta(hours=1)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(
        ca.certificate.subject, subject, key.public_key(), 1, now - hour, now + hour
    )
    pair = Issued(builder.sign(ca.key, hashes.SHA256()), key)
    return pair.certificate_pem + pair.key_pem


def sample(metrics, name, **labels):
    """The sum of the series that have these labels."""
    found = [
        one.value
        for family in text_string_to_metric_families(metrics)
        for one in family.samples
        if one.name == f"gpu_warden_{name}" and labels.items() <= one.labels.items()
    ]
    return sum(found)


class Answer(NamedTuple):
    status: int
    text: str
    headers: dict


class Server:
    def __init__(self, directory, *flags, policy=None, stdout=None):
        self.port, self.metrics_port = free_port(), free_port()
        self.ca = issue_ca()
        self.tls = ssl.create_default_context(cadata=self.ca.certificate_pem.decode())
        self.certificate_file, self.key_file = directory / "tls.crt", directory / "tls.key"
        self.policy_file, self.log_file = directory / "policy.yaml", directory / "log"
        self.pair = self.write_pair()
        self._stdout = stdout
        self._command = [
            *(sys.executable, "-m", "webhook", "serve", "--host=127.0.0.1"),
            *(f"--port={self.port}", f"--metrics-port={self.metrics_port}"),
            *(f"--tls-cert={self.certificate_file}", f"--tls-key={self.key_file}"),
            *flags,
        ]
        if policy is not None:
            self.policy_file.write_text(policy)
            self._command.append(f"--policy={self.policy_file}")

    def __enter__(self):
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(self._command, stdout=self._stdout or log, stderr=log)
        try:
            wait_until(lambda: self.process.poll() is not None or self._is_up(), "the server")
            assert self.process.poll() is None, self.log_file.read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _is_up(self):
        try:
            return self.plain("/readyz").status == 200
        except OSError:
            return False

    def write_pair(self, **options):
        pair = issue_serving(self.ca, ["127.0.0.1"], **options)
        self.certificate_file.write_bytes(pair.certificate_pem)
        self.key_file.write_bytes(pair.key_pem)
        return pair

    def socket(self):
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        return self.tls.wrap_socket(plain, server_hostname="127.0.0.1")

    def served_certificate(self):
        with self.socket() as connection:
            return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True)).encode()

    def connection(self, tls=None):
        return HTTPSConnection("127.0.0.1", self.port, context=tls or self.tls, timeout=60)

    def request(self, method, path, body=None, headers=JSON, tls=None):
        return _exchange(self.connection(tls), method, path, body, headers)

    def plain(self, path):
        return _exchange(HTTPConnection("127.0.0.1", self.metrics_port, timeout=60), "GET", path, None, {})

    def review(self, pod=None, path="/mutate", **request):
        answer = self.request("POST", path, json.dumps(admission_review(pod, **request)))
        assert answer.status == 200, answer.text
        return json.loads(answer.text)["response"]

    def metric(self, name, **labels):
        return sample(self.plain("/metrics").text, name, **labels)

    def log(self):
        """Every whole line must be JSON."""
        return [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]

    def logged(self, text):
        return wait_until(
            lambda: [line for line in self.log() if text in json.dumps(line)], f"{text} in the log"
        )[0]

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)


def peak_mib(pid):
    """The most memory that the process has ever had resident."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def _exchange(connection, method, path, body, headers):
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.read().decode(), dict(response.headers))
    finally:
        connection.close()

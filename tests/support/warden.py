"""The demo's webhook process, with what tests need to stop it and to look into it."""

from http.client import HTTPConnection

from webhook.tools.demo import registration, warden
from webhook.tools.demo.processes import wait_until

# No GPU has this profile, so a Pod that asks for it is valid exactly while some node offers it.
_MARKER_RESOURCE = "nvidia.com/mig-1g.999gb"
_MARKER_NODE = "sandbox-marker"


class Warden(warden.Warden):
    """As a context manager it is started and registered; the four steps can also be taken singly."""

    def __enter__(self):
        self.start()
        self.register()
        return self

    def __exit__(self, *_):
        self.stop()
        self.unregister()

    def stop(self):
        self.process.kill()

    def unregister(self):
        registration.unregister(self._plane)

    def log(self):
        return self.process.log()

    def metrics(self):
        connection = HTTPConnection("127.0.0.1", self.metrics_port, timeout=60)
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    def wait_for_nodes(self):
        """Returns once the webhook has seen every change to Nodes so far, as a watch keeps their order."""
        offer = {_MARKER_RESOURCE: "1", "pods": "1"}
        self._plane.add_node(
            {
                "metadata": {"name": _MARKER_NODE, "labels": {"nvidia.com/mig.strategy": "mixed"}},
                "status": {"capacity": offer, "allocatable": offer},
            }
        )
        try:
            wait_until(self._knows_marker, "the webhook to see a new node")
        finally:
            self._plane.api.delete(f"/api/v1/nodes/{_MARKER_NODE}")
        wait_until(lambda: not self._knows_marker(), "the webhook to see a node go")

    def _knows_marker(self):
        container = {"name": "marker", "image": "marker", "resources": {"limits": {_MARKER_RESOURCE: "1"}}}
        request = {
            "uid": "marker",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "namespace": "default",
            "operation": "CREATE",
            "userInfo": {"username": "sandbox"},
            "dryRun": True,
            "object": {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": "marker"},
                "spec": {"containers": [container]},
            },
        }
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        return bool(self.api.request("POST", "/mutate/enforce", review).json()["response"]["allowed"])

"""Pods that really run, and ways to look inside them."""

import warnings

from tests.kubelet.guest import PATIENCE
from tests.kubelet.images import APP_IMAGE
from tests.support.builders import pod
from webhook.tools.demo.processes import wait_until

ONE_GPU = {"limits": {"nvidia.com/gpu": "1"}}
# Idles until a test ends it with `touch /dev/shm/stop-NAME`.
_IDLE = "until rm /dev/shm/stop-$0 2>/dev/null; do sleep 3; done"
_STUCK = {"CreateContainerConfigError", "RunContainerError", "ImagePullBackOff", "ErrImageNeverPull"}


def container(name="app", **fields):
    return {"name": name, "image": APP_IMAGE, "command": ["sh", "-c", _IDLE, name], **fields}


def idle_pod(name, *containers, **fields):
    return pod(*containers, name=name, **{"terminationGracePeriodSeconds": 1, **fields})


def config_map(name, data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


class Namespace:
    def __init__(self, plane, name):
        self.plane = plane
        self.name = name

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl(f"--namespace={self.name}", *arguments, **options).stdout

    def apply(self, manifest):
        return self.plane.api.apply(manifest, self.name)

    def create_pod(self, manifest):
        """An emulated webhook can miss its deadline for a ConfigMap. It then asks the client to try again."""
        for _ in range(5):
            response = self.plane.api.submit(manifest, self.name)
            if response.status != 429:
                break
            warnings.warn(f"sending {manifest['metadata']['name']} again: {response.message}", stacklevel=2)
        response.json()

    def run(self, *manifests):
        for manifest in manifests:
            self.create_pod(manifest)
        for manifest in manifests:
            self.wait_until_ready(manifest["metadata"]["name"])

    def pods(self):
        return self.plane.api.get(f"/api/v1/namespaces/{self.name}/pods")["items"]

    def pods_of(self, kind):
        return [each for each in self.pods() if each["metadata"]["ownerReferences"][0]["kind"] == kind]

    def pod(self, name):
        return self.plane.api.get(f"/api/v1/namespaces/{self.name}/pods/{name}")

    def wait_until_ready(self, name):
        def is_ready():
            status = self.pod(name)["status"]
            steps = status.get("initContainerStatuses", [])
            failed = [each for each in steps if each["lastState"].get("terminated", {}).get("exitCode")]
            waits = {each["state"].get("waiting", {}).get("reason") for each in steps}
            waits |= {
                each["state"].get("waiting", {}).get("reason") for each in status.get("containerStatuses", [])
            }
            is_stuck = failed or waits & _STUCK or status["phase"] == "Failed"
            assert not is_stuck, self.report(name)
            return any(
                each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", [])
            )

        wait_until(is_ready, f"Pod {name} to be ready", PATIENCE)

    def shell(self, name, script, container="app"):
        return self.kubectl("exec", name, f"--container={container}", "--", "sh", "-c", script)

    def environment(self, name, container="app"):
        """Of the container's own first process."""
        entries = self.shell(name, r"tr '\0' '\n' < /proc/1/environ", container).splitlines()
        return dict(entry.split("=", 1) for entry in entries)

    def remove_pods(self):
        self.kubectl("delete", "pods", "--all", "--wait")

    def report(self, *names):
        text = self.kubectl("describe", "pods", *names)
        for name in names or [each["metadata"]["name"] for each in self.pods()]:
            logs = self.plane.kubectl(
                "logs", "-n", self.name, name, "--all-containers", "--ignore-errors", "--tail=30", check=False
            )
            text += f"\nLogs of {name}:\n{logs.stdout}{logs.stderr}"
        return text

"""A node for the agent to read: the stand-in driver, a real gRPC server as the kubelet, and a /proc."""

import asyncio
import hashlib
import itertools
import shutil
import tempfile
import threading
from pathlib import Path

from grpclib.const import Cardinality, Handler
from grpclib.encoding.base import CodecBase
from grpclib.server import Server

from tests.support.nvml.driver import loaded_driver

HOST_CGROUP = "0::/system.slice/transcoder.service\n"
POD_CGROUP = "0::/kubepods/burstable/pod{uid}/{id}\n"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def devices(*ids, resource="nvidia.com/gpu"):
    """A ContainerDevices, with the NUMA node that a real one has."""
    return field(2, field(1, resource), *(field(2, each) for each in ids), field(3, field(1, b"\x08\x01")))


def claimed(name, driver="gpu.nvidia.com", pool="own"):
    """A DynamicResource."""
    device = field(4, field(1, field(1, "a/b=c")), field(2, driver), field(3, pool), field(4, name))
    return field(5, field(2, "claim"), field(3, "team"), device)


def container_id(uid, name):
    return hashlib.sha256(f"{uid}/{name}".encode()).hexdigest()


def running_status(pod):
    uid = pod["metadata"]["uid"]
    statuses = [
        {
            "name": each["name"],
            "image": each["image"],
            "containerID": f"containerd://{container_id(uid, each['name'])}",
        }
        for each in pod["spec"]["containers"]
    ]
    return {
        "phase": "Running",
        "containerStatuses": statuses,
        "conditions": [{"type": "Ready", "status": "True"}],
    }


class _Bytes(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message, message_type):
        return message

    def decode(self, data, message_type):
        return data


class Kubelet:
    """Serves PodResources on a Unix socket under `root`, from a thread of its own."""

    def __init__(self, root):
        self.socket = root / "pod-resources/kubelet.sock"
        self.pods = {}
        self.answer = None
        """Bytes or a GRPCError, in place of the Pods."""
        self.calls = 0
        self._thread = None

    def __mapping__(self):
        return {"/v1.PodResourcesLister/List": Handler(self._list, Cardinality.UNARY_UNARY, None, None)}

    async def _list(self, stream):
        assert await stream.recv_message() == b""
        self.calls += 1
        if isinstance(self.answer, Exception):
            raise self.answer
        await stream.send_message(self.answer or b"".join(list(self.pods.values())))

    def grant(self, pod, *resources):
        """Lists the Pod, and gives these to its first container. That also has two CPUs, unpacked."""
        first, *others = (each["name"] for each in pod["spec"]["containers"])
        containers = [field(3, field(1, first), b"\x18\x02\x18\xac\x02", *resources)]
        containers += [field(3, field(1, name)) for name in others]
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        self.pods[namespace, name] = field(1, field(1, name), field(2, namespace), *containers)

    def start(self):
        self.socket.parent.mkdir(parents=True, exist_ok=True)
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)], daemon=True)
        self._thread.start()
        assert listening.wait(60)

    async def _serve(self, listening):
        server = Server([self], codec=_Bytes())
        await server.start(path=str(self.socket))
        self._loop, self._close = asyncio.get_running_loop(), server.close
        listening.set()
        await server.wait_closed()

    def stop(self):
        if self._thread:
            self._loop.call_soon_threadsafe(self._close)
            self._thread.join()
            self._thread = None


class GpuNode:
    def __init__(self, gpus="rr", kubelet_root="var/lib/kubelet"):
        self.root = Path(tempfile.mkdtemp())  # pytest's own folders are too long for a socket's path
        self.proc = self.root / "proc"
        self.driver = loaded_driver()
        self.kubelet = Kubelet(self.root / kubelet_root)
        self._gpus = gpus
        self._listed = []
        self._pids = itertools.count(1000)

    def __enter__(self):
        self.write_process(1, "0::/../../init.scope\n")
        self.write_process("self", "0::/\n")
        self.show(self._gpus)
        self.kubelet.start()
        return self

    def __exit__(self, *_):
        self.kubelet.stop()
        shutil.rmtree(self.root)

    def show(self, gpus):
        self._gpus = gpus
        self.driver.show(gpus, self._listed)

    def write_process(self, pid, cgroup, name="secret) (app", started=500):
        folder = self.proc / str(pid)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "cgroup").write_text(cgroup)
        (folder / "stat").write_text(f"{pid} ({name}) S {'0 ' * 18}{started} 0 0\n")

    def run(self, pod, gpu, instance=0, *, container="app", kind="c", cgroup=POD_CGROUP, **process):
        """Starts a process of that Pod, or with None of the host, on a GPU. Returns its pid."""
        pid = next(self._pids)
        if pod is None:
            self.write_process(pid, HOST_CGROUP if cgroup is POD_CGROUP else cgroup, **process)
        else:
            uid = pod["metadata"]["uid"]
            names = {"uid": uid, "systemd_uid": uid.replace("-", "_"), "id": container_id(uid, container)}
            self.write_process(pid, cgroup.format(**names), **process)
        self._listed.append((gpu, kind, pid, instance))
        self.show(self._gpus)
        return pid

    def end(self, pid):
        self._listed = [each for each in self._listed if each[2] != pid]
        self.show(self._gpus)

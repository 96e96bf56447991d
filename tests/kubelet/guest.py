"""A QEMU guest with a real kubelet, containerd and runc, as a node of the sandbox's control plane.

The guest has no network but two forwarded ports on this machine's loopback:

    guest -> 10.96.0.1:443 (the `kubernetes` Service) -> API server
    API server -> its egress socket -> a proxy in the guest -> Pods and the kubelet
"""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.kubelet import debian
from tests.kubelet.images import GUEST_FILES
from tests.support.control_plane import ControlPlane
from tests.support.nvml.driver import SimulatedDriver
from webhook.tools.demo.processes import free_port
from webhook.tools.demo.tools import tool

NODE = "guest"
PATIENCE = 1800  # seconds; software emulation on a busy machine is slow


@contextmanager
def cluster_with_guest(scratch, payload):
    """`payload` already holds the images. It becomes the guest's /mnt."""
    egress = scratch / "egress.sock"
    flags = [
        f"--egress-selector-config-file={_egress_configuration(scratch, egress)}",
        "--enable-aggregator-routing",  # a Service's ready endpoints, as there is no kube-proxy
        "--kubelet-preferred-address-types=InternalIP",
    ]
    with ControlPlane(controllers=True, scheduler=True, api_server_flags=flags) as plane:
        proxy_port = free_port()
        plane.supervisor.spawn(
            "egress", ["socat", f"UNIX-LISTEN:{egress},fork", f"TCP:127.0.0.1:{proxy_port}"]
        )
        shutil.copytree(GUEST_FILES, payload, dirs_exist_ok=True)
        shutil.copy(tool("kubelet"), payload)
        (payload / "nvml").mkdir()
        SimulatedDriver(payload / "nvml")
        (payload / "kubeconfig").write_text(
            plane.kubeconfig.read_text().replace(plane.url, "https://10.96.0.1")
        )
        disk = plane.directory / "payload.ext4"
        debian.make_disk(payload, disk, "2G")

        plane.processes["guest"] = guest = plane.supervisor.spawn(
            "guest", _qemu(disk, plane.port, proxy_port)
        )
        guest.wait_until(lambda: _is_ready(plane), PATIENCE)
        # GPU feature discovery's and the GPU Operator's part.
        plane.api.patch(f"/api/v1/nodes/{NODE}", {"metadata": {"labels": {"nvidia.com/gpu.present": "true"}}})
        plane.add_runtime_class("nvidia")
        plane.add_runtime_class("simulated-driver")
        yield plane


def _egress_configuration(scratch, socket):
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket)}}}
    configuration = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    path = scratch / "egress.json"
    path.write_text(json.dumps(configuration))
    return path


def _qemu(payload_disk, api_port, proxy_port):
    network = [
        "user,model=virtio-net-pci,restrict=on,ipv6=off,net=10.96.0.0/16,host=10.96.2.2,dns=10.96.2.3",
        f"hostfwd=tcp:127.0.0.1:{proxy_port}-10.96.2.15:8888",
        f"guestfwd=tcp:10.96.0.1:443-cmd:socat STDIO TCP:127.0.0.1:{api_port}",
    ]
    boot = (
        "console=ttyS0 quiet root=/dev/vda rw panic=-1 net.ifnames=0 mitigations=off gpu-warden-guest"
        ' init=/bin/sh -- -c "mount /dev/vdb /mnt && exec tini sh /mnt/init.sh"'
    )
    return [
        "qemu-system-x86_64",
        *_acceleration(),
        *("-smp", "2", "-m", "4G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", debian.KERNEL, "-initrd", debian.INITRD, "-append", boot),
        *("-drive", f"file={debian.DISK},format=raw,if=virtio,snapshot=on"),
        *("-drive", f"file={payload_disk},format=raw,if=virtio,cache=unsafe"),
        *("-device", "virtio-rng-pci", "-nic", ",".join(network)),
    ]


def _acceleration():
    # Some virtual machines have a /dev/kvm that cannot run an ordinary guest; their CPU lacks these flags.
    in_hardware = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if in_hardware and os.access("/dev/kvm", os.W_OK):
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg", "-cpu", "Westmere"]


def _is_ready(plane):
    response = plane.api.request("GET", f"/api/v1/nodes/{NODE}")
    status = response.body.get("status") if response.ok else {}
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", []))
    return ready and status["allocatable"].get("nvidia.com/gpu") == "2"

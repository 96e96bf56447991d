import pytest

from tests.unit.explain.test_on_node import answer, crashed
from webhook.tools.diagnosis.inside import read_sight
from webhook.tools.diagnosis.known_errors import recognise, telling_line

OF_NODES = {
    "nvml error: driver not loaded: unknown": "DriverNotLoaded",
    "driver is pre-installed on host": "HostDriver",
    "failed to create NVIDIA device nodes: no such file": "DeviceFiles",
    "unable to get device link information: GPU is lost": "GpuLost",
    "Failed to allocate device vector A (error code system not yet initialized)!": "FabricManager",
    "Failed to allocate device vector A (error code no CUDA-capable device is detected)!": "CudaValidation",
    "Error while dialing dial unix /run/containerd/containerd.sock: refused": "RuntimeDown",
    'path "/run/x" is mounted on "/run" but it is not a shared mount': "MountPropagation",
    "failed to find runtime handler nvidia from runtime list": "MissingHandler",
    "nvidia-container-cli: device error: GPU-1: unknown device": "UnknownDevice",
    "more than one MIG device type present on node": "MigLayout",
    "error getting parent memory info: Insufficient Permissions": "MigPermissions",
    "failed to create FS watcher for /var/lib/kubelet/device-plugins/: too many open files": "WatchLimit",
    "failed to create FS watcher: no such file or directory": "PluginFolder",
    "CUDA unknown error - this may be due to an incorrectly set up environment": "CudaUnknownError",
}


def test_each_error_of_a_node_has_its_entry():
    assert {line: recognise(f"start\n{line}\nend", of_node=True)[0].reason for line in OF_NODES} == OF_NODES


@pytest.mark.parametrize(
    ("log", "reason", "link"),
    [
        ("device error: no-gpu-has-128MiB-to-run: unknown device", "ShareNotAssigned", None),
        ("ray::train() (pid=7)\nRuntimeError: No CUDA GPUs are available", "HiddenByRay", "cards"),
        ("ray::train() (pid=7)\nRuntimeError: Found no NVIDIA driver", "NoCudaDevice", "cards"),
    ],
)
def test_a_like_text_with_another_cause(log, reason, link):
    found = answer(crashed(), log)

    assert (found.reason, found.link and found.link.word) == (reason, link)


def test_an_unknown_error_is_quoted_and_not_the_clean_up_after_it():
    output = "Starting\nERROR: something new\nUnloading..."

    assert (recognise(output), telling_line(output)) == (None, "ERROR: something new")


def test_cards_are_named_by_uuid_unless_more_of_them_open():
    listed = "GPU 0: NVIDIA A30 (UUID: GPU-a1)\n  MIG 1g.6gb Device 0: (UUID: MIG-b2)\nlooked\n"

    assert read_sight(f"opens /dev/nvidia3\n{listed}").cards == ("GPU-a1",)
    assert read_sight(f"opens /dev/nvidia0\nopens /dev/nvidia3\n{listed}").cards == (
        "/dev/nvidia0",
        "/dev/nvidia3",
    )
    assert read_sight("opens /dev/nvidia3\n") is None

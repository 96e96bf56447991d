"""One guest for the whole run, with the chart installed in it. docs/development.md has the command."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from tests.kubelet import debian, images
from tests.kubelet.guest import PATIENCE, cluster_with_guest
from tests.kubelet.workloads import Namespace

PROGRAMS = ["qemu-system-x86_64", "debootstrap", "buildah", "mke2fs", "socat", "cc"]
OWN_NAMESPACES = ("gpu-warden", "gpu-warden-agent")
GPU_NODES = {"nvidia.com/gpu.present": "true"}

if not os.environ.get("GPU_WARDEN_KUBELET_TEST"):
    collect_ignore_glob = ["test_*.py"]


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.timeout(4 * PATIENCE))


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or os.geteuid():
        pytest.exit("this test needs Linux on x86-64, and root for debootstrap", 2)
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.exit(f"install {', '.join(missing)}; docs/development.md names the packages", 2)

    scratch = tmp_path_factory.mktemp("guest")
    debian.build()
    builder = images.Builder(scratch / "buildah", scratch / "payload/images")
    try:
        builder.build_workloads()
        builder.build_warden()
    finally:
        shutil.rmtree(scratch / "buildah")
    with cluster_with_guest(scratch, scratch / "payload") as control_plane:
        shutil.rmtree(scratch / "payload")
        yield control_plane


@pytest.fixture(scope="session")
def release(plane):
    """The chart, with the probe and the agent. Its namespace enforces Pod Security `restricted`."""
    plane.create_namespace("gpu-warden", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    repository, _, tag = images.WARDEN_IMAGE.partition(":")
    values = {
        "image": {"repository": repository, "tag": tag},
        "probe": {"enabled": True, "nodeSelector": GPU_NODES},
        "agent": {
            "enabled": True,
            "nodeSelector": GPU_NODES,
            "runtimeClassName": "simulated-driver",
            # Emulation keeps both CPUs busy, and the default request would then get almost no share.
            "resources": {"requests": {"cpu": "200m"}},
        },
    }
    chart = images.REPOSITORY / "deploy/chart"
    options = ["--namespace=gpu-warden", "--values=-", "--wait", f"--timeout={PATIENCE}s"]
    result = plane.helm("install", "gpu-warden", chart, *options, stdin=values, check=False)
    if result.returncode:
        pytest.exit(result.stderr + "".join(Namespace(plane, name).report() for name in OWN_NAMESPACES), 1)
    return Namespace(plane, "gpu-warden")


def _namespaces(plane):
    made = []

    def create(name, mode, labels=None):
        made.append(Namespace(plane, plane.create_namespace(name, mode, labels)))
        return made[-1]

    yield create
    for each in made:
        each.remove_pods()


@pytest.fixture
def namespace(plane, release):
    """Makes namespaces. Their Pods, and so the two GPUs, are gone before the next test."""
    yield from _namespaces(plane)


@pytest.fixture(scope="module")
def module_namespace(plane, release):
    yield from _namespaces(plane)

"""Each form of a grant and of a cgroup: the Pod is at home on its device, and trespasses on another."""

import pytest

from tests.support.builders import GPU
from tests.support.gpu_node import claimed, devices
from tests.support.nvml.driver import gpu_uuid, mig_uuid
from webhook.model.policy.settings import Policy

GPU_0, GPU_1, MIG = gpu_uuid(0), gpu_uuid(1), mig_uuid(2, 3)
HAMI = "hami.io/vgpu-devices-allocated"
SLICE = {
    "spec": {
        "driver": "gpu.nvidia.com",
        "pool": {"name": "own"},
        "devices": [
            {"name": "gpu-7", "attributes": {"uuid": {"string": GPU_0}}},
            {"name": "beta", "basic": {"attributes": {"uuid": {"string": GPU_0}}}},
            {"name": "mig", "attributes": {"uuid": {"string": MIG}, "parentUUID": {"string": gpu_uuid(2)}}},
            {"name": "mig-on-demand", "attributes": {"parentUUID": {"string": gpu_uuid(2)}}},
        ],
    }
}
CARD, INSTANCE = (0, 0), (2, 3)


def home_then_away(bench, node, pod, home=CARD, **process):
    node.run(pod, *home, **process)
    at_home = bench.read()[pod["metadata"]["name"]], len(bench.events)
    node.run(pod, 1, **process)
    return at_home, bench.read()[pod["metadata"]["name"]]


@pytest.mark.parametrize(
    ("granted", "allocation", "home"),
    [
        pytest.param(devices(GPU_0), "", CARD, id="uuid"),
        pytest.param(devices(f"{GPU_0}::12", resource="nvidia.com/gpu.shared"), "", CARD, id="replica"),
        pytest.param(devices(GPU_0, resource="example.com/a100"), "", CARD, id="renamed"),
        pytest.param(devices(GPU_0) + devices("mlx5_0", resource="rdma/hca"), "", CARD, id="with a NIC"),
        pytest.param(devices(MIG, resource="nvidia.com/mig-1g.6gb"), "", INSTANCE, id="mig"),
        pytest.param(devices(f"{MIG}::1"), "", INSTANCE, id="mig replica"),
        pytest.param(devices("nvidia7"), "", CARD, id="gke"),
        pytest.param(devices("nvidia7/vgpu2"), "", CARD, id="gke shared"),
        pytest.param(devices("nvidia5/gi3"), "", INSTANCE, id="gke mig"),
        pytest.param(devices("nvidia5/gi3/vgpu0"), "", INSTANCE, id="gke mig shared"),
        pytest.param(claimed("gpu-7"), "", CARD, id="dra"),
        pytest.param(claimed("beta"), "", CARD, id="dra v1beta1"),
        pytest.param(claimed("mig"), "", INSTANCE, id="dra mig"),
        pytest.param(claimed("mig-on-demand"), "", INSTANCE, id="dra mig on demand"),
        pytest.param(claimed("gpu-7") + claimed("nic", driver="dra.net"), "", CARD, id="dra with a NIC"),
        pytest.param(devices(f"{GPU_1}-4"), f"{GPU_0},NVIDIA,3000,30:;", CARD, id="hami"),
        pytest.param(devices(f"{GPU_1}-4"), f"{gpu_uuid(2)}[1-2],NVIDIA,3000,0:;", INSTANCE, id="hami mig"),
        pytest.param(devices(GPU_0), f"{GPU_1},NVIDIA,3000,30:;", CARD, id="hami's annotation without hami"),
    ],
)
def test_device_ids(bench, node, granted, allocation, home):
    node.show("rra")
    bench.slices = [SLICE]
    pod = bench.pod("p", granted, app={"limits": GPU}, metadata={"annotations": {HAMI: allocation}})

    assert home_then_away(bench, node, pod, home) == (("in-use", 0), "trespassing")


@pytest.mark.parametrize("label", ["runai-gpu-group", "runai-gpu-group/a"])
def test_kai_members_hold_the_card_of_their_reservation_pod(bench, node, label):
    bench.pod("gpu-reservation-1f", devices(GPU_0), metadata={"labels": {"runai-gpu-group": "a"}})
    pod = bench.pod("p", metadata={"labels": {label: "a"}})

    assert home_then_away(bench, node, pod) == (("in-use", 0), "trespassing")
    assert "gpu-reservation-1f" not in bench.read(8)


def test_kais_label_grants_nothing_where_the_policy_distrusts_it(bench_with, node):
    bench = bench_with(Policy(trust_kai=False))
    group = {"labels": {"runai-gpu-group": "a"}}
    bench.pod("gpu-reservation-1f", devices(GPU_0), metadata=group)
    node.run(bench.pod("p", metadata=group), 0)

    assert bench.read() == {"p": "trespassing"}


@pytest.mark.parametrize(
    "cgroup",
    [
        "0::/kubepods/pod{uid}/{id}",
        "0::/kubepods/besteffort/pod{uid}/{id}",
        "0::/kubepods.slice/kubepods-pod{systemd_uid}.slice/cri-containerd-{id}.scope",
        "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{systemd_uid}.slice/crio-{id}.scope",
        "0::/kubepods.slice/kubepods-pod{systemd_uid}.slice/crio-{id}.scope/container",
        "0::/kubepods.slice/kubepods-pod{systemd_uid}.slice/docker-{id}.scope",
        "0::/system.slice/containerd.service/kubepods-burstable-pod{systemd_uid}.slice:cri-containerd:{id}",
        "0::/../../pod{uid}/{id}",
        "0::/../../../kubepods-besteffort.slice/kubepods-besteffort-pod{systemd_uid}.slice/crio-{id}.scope",
        "12:rdma:/\n11:devices:/kubepods/burstable/pod{uid}/{id}\n0::/system.slice/containerd.service",
        f"0::/docker/{'d' * 64}/kubepods/pod{{uid}}/{{id}}",
        f"0::/kubepods/pod{{uid}}/{{id}}/kubepods/pod{'e' * 32}/{'f' * 64}",
    ],
)
def test_cgroups(bench, node, cgroup):
    pod = bench.pod("p", devices(GPU_0))

    assert home_then_away(bench, node, pod, cgroup=f"{cgroup}\n") == (("in-use", 0), "trespassing")
    assert bench.events[0]["message"].startswith('Container "app"')


def test_a_static_pod_is_known_by_its_hash(bench, node):
    mirror = {"annotations": {"kubernetes.io/config.mirror": "5e" * 16}}
    pod = bench.pod("p", devices(GPU_0), metadata=mirror)
    cgroup = f"0::/kubepods/pod{'5e' * 16}/{{id}}\n"

    assert home_then_away(bench, node, pod, cgroup=cgroup) == (("in-use", 0), "trespassing")

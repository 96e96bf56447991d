import pytest

from tests.support.fleets import GPU, PRESENT, gpu_node, node, pod_asking, resource_slice, said
from webhook.analysis.fleet.snapshot import Fleet

DISCOVERY = "feature.node.kubernetes.io"


def idle(*objects):
    fleet = Fleet.from_objects(objects)
    return [each.name for each in fleet.nodes.members(fleet.idle_gpu_nodes)]


@pytest.mark.parametrize(
    "lost",
    [
        node("lost", labels=PRESENT),
        node("lost", labels={"cloud.google.com/gke-accelerator": "nvidia-l4"}),
        node("lost", labels={f"{DISCOVERY}/pci-10de.present": "true"}),
        node("lost", labels={f"{DISCOVERY}/pci-0302_10de.present": "true"}),
        node("lost", labels={"nvidia.com/gpu.deploy.driver": "paused-for-driver-upgrade"}),
        node("lost", annotations={"hami.io/node-nvidia-register": "[]"}),
        node("lost", annotations={"gpu-warden.io/gpus": '{"gpus": [{"product": "T4"}]}'}),
        node("lost", {GPU: 0}),
    ],
)
def test_a_node_that_shows_a_gpu_and_offers_none_leads_to_doctor(lost):
    warning = said("gpu-fit", pod_asking(), [node("cpu"), lost])

    assert idle(node("cpu"), gpu_node(), lost) == ["lost"]
    assert "(node lost has " in warning
    assert warning.endswith("run gpu-warden doctor, which says why")


def test_a_node_that_works_or_has_no_card_is_not_idle():
    assert not idle(
        node("no", labels={"nvidia.com/gpu.present": "false", "nvidia.com/gpu.deploy.operands": "false"}),
        node("bridge", labels={f"{DISCOVERY}/pci-0604_10de.present": "true"}),
        node("tpu", labels={"cloud.google.com/gke-accelerator": "tpu-v5"}),
        node("renamed", {"nvidia.com/vgpu": 10}, PRESENT),
        node("dra", labels=PRESENT),
        resource_slice("dra", 2),
    )


def test_another_vendors_idle_node_is_not_blamed():
    amd = node("amd", labels={f"{DISCOVERY}/amd-gpu": "true"})

    assert "doctor" not in said("gpu-fit", pod_asking(), [amd])
    assert "doctor" in said("gpu-fit", pod_asking({"amd.com/gpu": 1}), [amd])


def test_a_pod_that_selects_the_idle_node_hears_of_it():
    chooser = pod_asking(nodeSelector={"kubernetes.io/hostname": "lost"})

    warning = said("gpu-fit", chooser, [gpu_node(), node("lost", labels=PRESENT)])

    assert "Node lost has the label nvidia.com/gpu.present=true, yet offers no GPU: ask" in warning


def test_gpus_under_another_name_or_under_dra_are_not_called_absent():
    renamed = said("gpu-fit", pod_asking(), [node("a", {"nvidia.com/vgpu": 10})])
    by_dra = said("gpu-fit", pod_asking(), [node("a"), resource_slice("a", 2)])

    assert "(they offer nvidia.com/vgpu); ask for nvidia.com/vgpu instead" in renamed
    assert "served by DRA); ask for the GPU with a ResourceClaim" in by_dra

import json

import pytest

from tests.support.fleets import GPU, discovered, hami_node, node, node_pool
from webhook.analysis.fleet.gpu_models import GpuModel, model_of, pool_models
from webhook.analysis.fleet.hardware import PROBE, PRODUCT_LABEL
from webhook.analysis.fleet.node import read_node
from webhook.analysis.fleet.node_pools import read_node_pool

GKE, KARPENTER = "cloud.google.com/gke-accelerator", "karpenter.k8s.aws/instance-gpu-name"
MIG = "nvidia.com/mig-1g.6gb"


@pytest.mark.parametrize(
    ("resource", "labels", "label"),
    [
        (GPU, {PRODUCT_LABEL: "Tesla-T4", GKE: "nvidia-tesla-t4"}, PRODUCT_LABEL),
        (f"{GPU}.shared", {PRODUCT_LABEL: "Tesla-T4"}, PRODUCT_LABEL),
        (GPU, {PRODUCT_LABEL: "Tesla-T4-SHARED"}, PRODUCT_LABEL),
        (MIG, {PRODUCT_LABEL: "NVIDIA-A30", f"{MIG}.product": "NVIDIA-A30-MIG-1g.6gb"}, f"{MIG}.product"),
        (MIG, {PRODUCT_LABEL: "NVIDIA-A30"}, PRODUCT_LABEL),
        (GPU, {GKE: "nvidia-l4"}, GKE),
        (GPU, {KARPENTER: "h100"}, KARPENTER),
        (GPU, {"k8s.amazonaws.com/accelerator": "true"}, ""),
        ("amd.com/gpu", {"amd.com/gpu.product-name": "AMD_Instinct_MI300X"}, "amd.com/gpu.product-name"),
        ("amd.com/gpu", {PRODUCT_LABEL: "Tesla-T4"}, ""),
    ],
)
def test_the_most_exact_label_names_the_model(resource, labels, label):
    value = labels.get(label, "")

    assert model_of(read_node(node("n", {resource: 1}, labels)), resource) == (value, label, value)


def test_no_label_selects_a_node_with_two_models():
    probe = json.dumps({"gpus": [{"product": "Tesla T4"}, {"product": "NVIDIA H100"}]})
    mixed = node("n", {GPU: 2}, discovered(), annotations={PROBE: probe})

    assert model_of(read_node(mixed), GPU) == GpuModel("NVIDIA H100, Tesla T4")


def test_hami_names_the_model_of_its_memory_too_and_a_label_selects_it():
    shared = hami_node(type="NVIDIA-Tesla T4")
    shared["metadata"]["labels"][PRODUCT_LABEL] = "Tesla-T4"

    assert model_of(read_node(shared), "nvidia.com/gpumem") == ("NVIDIA-Tesla T4", PRODUCT_LABEL, "Tesla-T4")


@pytest.mark.parametrize(
    ("requirements", "products"),
    [(["In t4,l4"], ["l4", "t4"]), (["In t4,l4", "NotIn l4"], ["t4"]), (["NotIn h100"], [])],
)
def test_a_node_pool_has_the_models_that_it_lists(requirements, products):
    pool = read_node_pool(node_pool(*(f"{KARPENTER} {each}" for each in requirements)))

    assert pool_models(pool) == [(each, KARPENTER, each) for each in products]

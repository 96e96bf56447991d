"""The old NVIDIA fork's fields are denied, with today's form."""

import re

import pytest
import yaml

from tests.support.fleets import GPU, affinity, discovered, gpu_node, judged, pod_asking, said

MEMORY = {"required": [{"key": "nvidia.com/gpu-memory", "operator": "Gt", "values": [8000]}]}


def forked(definition, requests=("card",)):
    container = {"name": "app", "image": "app", "extendedResourceRequests": list(requests)}
    return pod_asking(containers=[container], extendedResources=[{"name": "card", **definition}])


@pytest.mark.parametrize(
    "definition",
    [
        {"resources": {"limits": {GPU: 2}}, "affinity": MEMORY},
        {"resources": {"limits": {GPU: "2"}, "affinity": MEMORY}},
    ],
)
def test_what_it_prints_can_be_pasted(definition):
    verdict, _ = judged(forked(definition), None)

    assert not verdict.allowed
    printed = dict(re.findall(r"with (resources|affinity): (\{.*\})", verdict.denial))
    assert yaml.safe_load(printed["resources"]) == {"limits": {GPU: 2}}
    assert yaml.safe_load(printed["affinity"]) == affinity([f"{GPU}.memory Gt 8000"])


def test_with_nodes_it_says_whether_todays_form_would_fit():
    manifest = forked({"affinity": MEMORY})

    assert "Even then" not in said("fork-fields", manifest, [gpu_node()])
    assert "the largest GPU has 4096 MiB" in said(
        "fork-fields", manifest, [gpu_node(labels=discovered(memory=4096))]
    )


def test_an_attribute_without_a_label_is_named():
    manifest = forked({"affinity": {"required": [{"key": "nvidia.com/gpu-ecc", "operator": "Exists"}]}})

    assert said("fork-fields", manifest, None).endswith("No node label stands for nvidia.com/gpu-ecc.")


@pytest.mark.parametrize("odd", [None, 7, "card", [None], [{"resources": []}], {"name": "card"}])
def test_odd_values_are_denied_all_the_same(odd):
    container = {"name": "app", "image": "app", "extendedResourceRequests": odd}

    assert said("fork-fields", pod_asking(containers=[container]), [gpu_node()])
    assert said("fork-fields", pod_asking(extendedResources=odd), [gpu_node()])

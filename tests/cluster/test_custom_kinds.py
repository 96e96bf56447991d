"""Well-known custom kinds and DRA claims at apply, on the real API server."""

import json

import pytest

from tests.support import needless
from tests.support.custom_kinds import crd, custom, needing, template, training_runtime
from tests.support.fleets import (
    GPU,
    claim_template,
    claiming_pod,
    device_class,
    gpu_node,
    node,
    resource_slice,
    with_unhealthy,
)
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until

NOTEBOOK = custom("kubeflow.org/v1", "Notebook", template=template())


@pytest.fixture(scope="module")
def definitions(plane):
    samples = [*needing(1), NOTEBOOK, training_runtime(template()), needless.MPI_JOB]
    created = [plane.api.create(crd(each)) for each in samples]
    for sample, definition in zip(samples, created, strict=True):
        root, plural = f"/apis/{sample['apiVersion']}", definition["spec"]["names"]["plural"]
        wait_until(
            lambda root=root, plural=plural: f"'{plural}'" in str(plane.api.request("GET", root).body), plural
        )
    yield
    for definition in created:
        plane.api.delete(plane.api.path_of(definition))


@pytest.mark.usefixtures("definitions", "webhook")
def test_each_kind_is_counted_and_left_unchanged(plane, fleet, namespace):
    fleet([gpu_node("a"), gpu_node("b")])
    team = namespace()

    for fitting, too_large in zip(needing(4), needing(5), strict=True):
        assert plane.api.submit(fitting, team, dry_run=True).warnings == []
        answer = plane.api.submit(too_large, team)
        labelled = {"metadata": {"labels": {"edited": "yes"}}}
        edit = plane.api.request(
            "PATCH", plane.api.path_of(answer.json()), labelled, "application/merge-patch+json"
        )

        assert [each.split()[0] for each in answer.warnings] == ["[replica-fit]"], too_large["kind"]
        assert answer.json()["spec"] == too_large["spec"]
        assert (edit.ok, edit.warnings) == (True, [])


@pytest.mark.usefixtures("definitions", "webhook")
def test_a_fault_in_a_custom_kind_is_denied_and_a_garbled_one_is_let_through(plane, namespace):
    team, unequal = namespace(), template(2)
    unequal["spec"]["containers"][0]["resources"]["requests"] = {GPU: 1}
    garbled = custom("ray.io/v1", "RayCluster", workerGroupSpecs={"replicas": "all", "template": template()})

    assert GPU in plane.api.submit({**NOTEBOOK, "spec": {"template": unequal}}, team).message
    assert GPU in plane.api.submit(training_runtime(unequal), team).message
    assert plane.api.submit(training_runtime(template()), team, dry_run=True).ok
    assert plane.api.submit(garbled, team, dry_run=True).ok


@pytest.mark.usefixtures("definitions", "webhook")
def test_launchers_and_what_a_runtime_completes_hear_nothing(plane, fleet, namespace):
    fleet([gpu_node()])
    team = namespace()

    for sound in needless.CUSTOM:
        answer = plane.api.submit(sound, team, dry_run=True)

        assert (answer.ok, answer.warnings) == (True, []), sound["kind"]


@pytest.fixture
def dra(plane):
    if not plane.api.answers("/apis/resource.k8s.io/v1"):
        pytest.skip("this Kubernetes has no stable DRA API")
    yield
    for resource in ("deviceclasses", "resourceslices"):
        plane.api.delete(f"/apis/resource.k8s.io/v1/{resource}")


@pytest.mark.usefixtures("dra", "webhook")
def test_claims_are_judged_by_the_classes_and_slices(plane, fleet, namespace):
    fleet([node("dra")])
    team = namespace()
    plane.api.create(claim_template({"deviceClassName": "gpu.nvidia.com", "count": 2}), team)

    def heard():
        return " ".join(plane.api.submit(claiming_pod(), team, dry_run=True).warnings)

    assert "DeviceClass gpu.nvidia.com, which does not exist" in heard()
    plane.api.create(device_class())
    plane.api.create(resource_slice("dra", 1))
    wait_until(lambda: "the most on any node is 1" in heard(), "the slice to show")
    plane.api.create(resource_slice("dra", 2, generation=2))
    wait_until(lambda: not heard(), "the larger slice to show")


@pytest.mark.usefixtures("dra", "webhook")
def test_a_claim_for_a_network_card_is_no_use_for_a_gpu(plane, namespace):
    team, sent = namespace(), claiming_pod()
    sent["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    plane.api.create(claim_template({"deviceClassName": "nic"}), team)

    def heard():
        return " ".join(plane.api.submit(sent, team, dry_run=True).warnings)

    assert "[privileged]" in heard()  # the class could still be created as a GPU's
    selectors = [{"cel": {"expression": 'device.driver == "dra.net"'}}]
    plane.api.create({**device_class("nic"), "spec": {"selectors": selectors}})
    wait_until(lambda: "[privileged]" not in heard(), "the webhook to see the class")


@pytest.mark.usefixtures("dra")
def test_capacity_lists_dra_devices_and_unhealthy_cards(plane, fleet, namespace, capsys):
    fleet([node("dra"), with_unhealthy(gpu_node("dead", 8), 8), with_unhealthy(gpu_node("sick", 8), 1)])
    team, hostile = namespace(None), resource_slice("dra", 2)
    hostile["spec"]["devices"][0]["attributes"]["productName"]["string"] = "L4\x1b[2J\n::error::"
    plane.api.create(device_class())
    plane.api.create(hostile)
    template = claim_template({"deviceClassName": "gpu.nvidia.com"})
    claim = plane.api.create({**template, "kind": "ResourceClaim", "spec": template["spec"]["spec"]}, team)
    result = {"request": "r0", "driver": "gpu.nvidia.com", "pool": "dra", "device": "gpu-1"}
    plane.api.patch(
        f"{plane.api.path_of(claim)}/status", {"status": {"allocation": {"devices": {"results": [result]}}}}
    )

    def capacity(*options):
        assert main(["capacity", "--kubeconfig", str(plane.kubeconfig), *options]) == 0
        return capsys.readouterr().out

    rows, table = json.loads(capacity("-o", "json", "-n", team))["items"], capacity()

    keys = ("node", "resource", "total", "unhealthy", "free", "usedInNamespace", "notes")
    assert [tuple(map(row.get, keys)) for row in rows] == [
        ("dead", GPU, 0, 8, 0, 0, ["8 unhealthy"]),
        ("dra", "gpu.nvidia.com", 2, 0, 1, 1, ["dra"]),
        ("sick", GPU, 7, 1, 7, 0, ["1 unhealthy"]),
    ]
    assert r"L4\x1b[2J\n::error::" in table
    plane.api.delete(plane.api.path_of(claim))

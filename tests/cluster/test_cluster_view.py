"""The view follows the cluster, outlives its API server, and is not needed for admission.

With -s, the first test prints how long each change took to show.
"""

import os
import time

from tests.support.custom_kinds import crd
from tests.support.fleets import GPU, PRESENT, gpu_node, node_pool, pod_asking
from tests.support.warden import Warden
from webhook.tools.demo.processes import wait_until
from webhook.tools.demo.tools import DEFAULT_VERSION, VERSION_VARIABLE

DRA_SERVES_RESOURCES = (os.environ.get(VERSION_VARIABLE) or DEFAULT_VERSION).removeprefix("v") >= "1.34"
REVIEW = {
    "apiVersion": "admission.k8s.io/v1",
    "kind": "AdmissionReview",
    "request": {
        "uid": "view",
        "operation": "CREATE",
        "namespace": "default",
        "dryRun": True,
        "object": pod_asking({GPU: 4}, nodeSelector={"zone": "a"}),
    },
}


def warnings(warden):
    response = warden.api.request("POST", "/mutate/enforce", REVIEW).json()["response"]
    assert response["allowed"]
    return " ".join(response.get("warnings", []))


def nodes_watched(warden):
    return 'cluster_watch_healthy{resource="nodes"} 1' in warden.metrics()


def change_nodes(plane, warden):
    def shows(what, condition):
        started = time.monotonic()
        wait_until(lambda: condition(warnings(warden)), f"a node that was {what} to show")
        print(f"{what}: {time.monotonic() - started:.2f} s")

    plane.add_node(gpu_node("large", 4, {"zone": "b"}))
    shows("added", lambda said: 'nodes have "b"' in said)
    plane.api.patch("/api/v1/nodes/large", {"metadata": {"labels": {"zone": "a"}}})
    shows("relabelled", lambda said: "[gpu-fit]" not in said)
    plane.api.delete("/api/v1/nodes/large")
    shows("removed", lambda said: "the most on any GPU node is 1" in said)


def test_changes_show_before_and_after_an_api_server_restart(private_plane):
    plane = private_plane()
    plane.add_node(gpu_node("small", 1, {"zone": "b"}))
    warden = Warden(plane)
    warden.start()
    change_nodes(plane, warden)
    before = warnings(warden)

    plane.stop_api_server()
    wait_until(lambda: "cannot watch" in warden.log(), "the outage to be logged")

    assert not nodes_watched(warden)
    assert warnings(warden) == before

    plane.start_api_server()
    change_nodes(plane, warden)
    wait_until(lambda: "current again" in warden.log(), "the recovery to be logged")

    assert nodes_watched(warden)
    assert warden.log().count("cannot watch") == 1


def test_without_rbac_admission_goes_on_and_the_view_comes_with_the_permission(
    plane, webhook_with, fleet, namespace
):
    team = namespace()
    fleet([gpu_node()])
    warden = webhook_with(kubeconfig=plane.kubeconfig_for(team, "default"))

    def admitted():
        return plane.api.submit(pod_asking(), team, dry_run=True).json()["spec"]

    assert not {"runtimeClassName", "nodeSelector"} & admitted().keys()
    assert not nodes_watched(warden)
    wait_until(lambda: "cannot watch nodes" in warden.log(), "the refusal to be logged")

    plane.kubectl("create", "clusterrole", team, "--verb=list,watch", "--resource=nodes")
    plane.kubectl(
        "create", "clusterrolebinding", team, f"--clusterrole={team}", f"--serviceaccount={team}:default"
    )
    try:
        wait_until(lambda: admitted().get("nodeSelector") == PRESENT, "the view to come")
        assert "runtimeClassName" not in admitted()
        assert warden.log().count("cannot watch") == 1
    finally:
        plane.kubectl("delete", "clusterrole,clusterrolebinding", team)


def test_it_notices_karpenter_without_a_node_of_its_own_and_follows_the_classes(private_plane):
    plane = private_plane(
        api_server_flags=["--feature-gates=DRAExtendedResource=true"] if DRA_SERVES_RESOURCES else []
    )
    plane.add_node(gpu_node("small", 1, {"zone": "a"}))
    plane.api.create(crd(node_pool()))
    wait_until(lambda: plane.api.answers("/apis/karpenter.sh"), "the API to be served")
    warden = Warden(plane)
    warden.start()

    warden.register()
    team = plane.create_namespace("team", "enforce")

    def admitted():
        return plane.api.submit(pod_asking(), team, dry_run=True).json()["spec"]

    wait_until(lambda: "An autoscaler may yet add" in warnings(warden), "the first view")
    assert not {"nodeSelector", "runtimeClassName"} & admitted().keys()
    wait_until(lambda: "there is none named nvidia" in warden.log(), "the missing class to be logged")

    plane.add_runtime_class("nvidia")
    wait_until(lambda: "runtimeClassName" in admitted(), "the RuntimeClass to show")

    plane.api.create(node_pool(limit=2, labels={"zone": "a"}))
    wait_until(lambda: "NodePool gpus is limited to" in warnings(warden), "the NodePool to show")

    if DRA_SERVES_RESOURCES:
        served = {"metadata": {"name": "gpu.nvidia.com"}, "spec": {"extendedResourceName": GPU}}
        plane.api.create({"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", **served})
        wait_until(lambda: "[gpu-fit]" not in warnings(warden), "fit to step aside for DRA")

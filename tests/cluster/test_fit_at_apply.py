"""What an author hears from kubectl, and what the stored Pods get."""

import pytest

from tests.support import needless
from tests.support.fleets import (
    GPU,
    PRESENT,
    affinity,
    deployment,
    discovered,
    gpu_node,
    hami_node,
    mig_node,
    node,
    pod_asking,
)
from webhook.tools.demo.processes import wait_until

MKE = {"com.docker.ucp.gpu.nvidia": "true"}
TWO_GPUS = [node(name, {GPU: 1}, MKE) for name in ("a", "b")]


@pytest.mark.parametrize(
    ("nodes", "manifest", "expected"),
    [
        ([hami_node()], pod_asking({GPU: 2, f"{GPU}mem": 3000}), "has 1 card, though it advertises 10"),
        (
            [mig_node()],
            pod_asking({"nvidia.com/mig-4g.24gb": 1}),
            "nvidia.com/mig-1g.6gb and nvidia.com/mig-2g.12gb",
        ),
        (
            [gpu_node(labels=discovered(memory=4096, count=2))],
            pod_asking(affinity=affinity([f"{GPU}.memory Gt 8000"])),
            "over 8000 MiB of GPU memory and the largest GPU has 4096 MiB",
        ),
    ],
)
def test_a_pod_that_cannot_fit_is_admitted_with_one_warning(
    plane, webhook, fleet, namespace, nodes, manifest, expected
):
    fleet(nodes)

    applied = plane.kubectl("apply", "-n", namespace(), "-f", "-", stdin=manifest)

    (warning,) = [line for line in applied.stderr.splitlines() if "[gpu-fit]" in line]
    assert expected in warning


def test_a_pod_gets_the_clusters_own_label_and_class_and_can_be_applied_twice(
    plane, webhook, fleet, namespace
):
    fleet([gpu_node(taints=[f"{GPU}=present:NoSchedule"])])
    team = namespace()

    for _ in range(2):
        plane.kubectl(
            "apply", "-n", team, "-f", "-", stdin=pod_asking(nodeSelector={"kubernetes.io/hostname": "gpu"})
        )

    spec = plane.api.get(plane.api.path_of(pod_asking(), team))["spec"]
    assert (spec["runtimeClassName"], spec["nodeSelector"]) == (
        "nvidia",
        {"kubernetes.io/hostname": "gpu", **PRESENT},
    )
    assert [each["key"] for each in spec["tolerations"]].count(GPU) == 1


def test_replicas_are_counted_at_apply_and_on_scale(plane, webhook, fleet, namespace):
    fleet(TWO_GPUS)
    team = namespace()

    applied = plane.kubectl("apply", "-n", team, "-f", "-", stdin=deployment(3))
    down, up = (
        plane.kubectl("scale", "-n", team, "deployment/app", f"--replicas={count}") for count in (2, 5)
    )

    assert "only 2 of 3 replicas will run" in applied.stderr
    assert down.stderr == ""
    assert "only 2 of 5 replicas will run" in up.stderr


def test_the_policy_can_deny_and_can_declare_a_pool(plane, webhook_with, fleet, namespace):
    policy = {
        "apiVersion": "gpu-warden.io/v1",
        "fit": {"pools": [{"name": "large", "allocatable": {GPU: 8}}]},
        "severities": [{"rule": "gpu-fit", "severity": "deny"}],
    }
    webhook_with(policy)
    fleet(TWO_GPUS, wait=False)
    team = namespace()

    assert "nodeSelector" not in plane.api.create(pod_asking({GPU: 8}), team)["spec"]
    assert "the most on any GPU node is 8" in plane.api.submit(pod_asking({GPU: 9}), team).message


@pytest.mark.parametrize("home", ["kube-system", "openshift-machine-api"])
def test_an_autoscaler_stops_the_selector_while_it_is_there(plane, webhook, fleet, namespace, home):
    if not plane.api.answers(f"/api/v1/namespaces/{home}"):
        plane.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}})
    fleet(TWO_GPUS)
    team = namespace()
    status = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}}

    def selector():
        return plane.api.submit(pod_asking(), team, dry_run=True).json()["spec"].get("nodeSelector")

    assert selector() == MKE
    plane.api.create(status, home)
    try:
        wait_until(lambda: selector() is None, "the autoscaler to be noticed")
    finally:
        plane.api.delete(plane.api.path_of(status, home))
    wait_until(lambda: selector() == MKE, "the selector to return")


def test_the_forks_fields_draw_a_warning_when_the_api_server_drops_them(plane, webhook, namespace):
    manifest = pod_asking(containers=[{"name": "app", "image": "app", "extendedResourceRequests": ["card"]}])

    applied = plane.kubectl("apply", "--validate=false", "-n", namespace(), "-f", "-", stdin=manifest)

    assert "[fork-fields] the API server dropped extendedResourceRequests" in applied.stderr


def test_sound_pods_hear_nothing_and_near_misses_get_advice_that_holds(plane, webhook, fleet, namespace):
    fleet([gpu_node(count=4), node("hami", {"nvidia.com/vgpu": 10})])
    team = namespace()

    def submit(manifest):
        return plane.api.submit(manifest, team, dry_run=True)

    for sound in (*needless.PODS, pod_asking({"nvidia.com/vgpu": 1, f"{GPU}mem": 2000})):
        answer = submit(sound)
        assert (answer.ok, answer.warnings) == (True, [])
    for shared in needless.SHARED_BY_OTHERS:
        assert "env" not in submit(shared).json()["spec"]["containers"][0]
    (wanted,) = submit(needless.running("vllm serve m -tp 4")).warnings
    (misspelt,) = submit(pod_asking(tolerations=[{"key": "nvidia/gpu", "operator": "Exists"}])).warnings
    assert f"{GPU}: 4" in wanted
    assert misspelt.startswith("[toleration-key]")


def test_a_node_that_lost_its_plugin_leads_to_doctor(plane, webhook, fleet, namespace):
    fleet([node("lost", {GPU: 0}, PRESENT)])

    (warning,) = plane.api.submit(pod_asking(), namespace(), dry_run=True).warnings

    assert "node lost has the label" in warning
    assert "gpu-warden doctor" in warning

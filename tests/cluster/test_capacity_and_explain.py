"""`capacity` and `explain` against a real API server and scheduler."""

import json
import os
import sys

import pytest

from tests.support.fleets import GPU, container, gpu_node, hami_node, mig_node, node, pod_asking
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("scheduler")


@pytest.fixture
def run(plane, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))

    def command(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "json" in arguments else printed.out + printed.err

    return command


@pytest.fixture
def team(namespace):
    return namespace(None)


def refused(plane, manifest, team):
    path = plane.api.path_of(plane.api.create(manifest, team))
    wait_until(lambda: plane.api.get(path)["status"].get("conditions"), "the scheduler's refusal")


def hami_holder(memory):
    annotations = {"hami.io/vgpu-devices-allocated": f"GPU-hami-0,NVIDIA,{memory},30:;"}
    return pod_asking(
        {GPU: 1, f"{GPU}mem": memory}, "sharer", metadata={"annotations": annotations}, nodeName="hami"
    )


def test_capacity_counts_what_running_pods_hold(plane, fleet, team, run):
    fleet([node("cpu"), gpu_node("t4", 4, unschedulable=True), mig_node(), hami_node()])
    sidecar = container({GPU: 1}, "side", restartPolicy="Always")
    plane.api.create(pod_asking({GPU: 2}, "train", nodeName="t4", initContainers=[sidecar]), team)
    plane.api.create(pod_asking({"nvidia.com/mig-1g.6gb": 1}, "slice", nodeName="mig"), team)
    plane.api.create(hami_holder(3000), team)
    ended = plane.api.create(pod_asking(name="ended", nodeName="t4"), team)
    plane.api.patch(f"{plane.api.path_of(ended)}/status", {"status": {"phase": "Succeeded"}})

    report = run("capacity", "-o", "json", "-n", "default")

    assert [
        (row["node"], row["resource"], row["total"], row["used"], row["free"]) for row in report["items"]
    ] == [
        ("hami", GPU, 10, 1, 9),
        ("hami", f"{GPU}mem", 16000, 3000, 13000),
        ("hami", f"{GPU}cores", 100, 30, 70),
        ("mig", "nvidia.com/mig-1g.6gb", 2, 1, 1),
        ("mig", "nvidia.com/mig-2g.12gb", 1, 0, 1),
        ("t4", GPU, 4, 3, 1),
    ]
    assert report["totals"][0] == {"resource": GPU, "total": 14, "used": 4, "free": 10, "usedInNamespace": 0}
    table = [" ".join(line.split()) for line in run("capacity").splitlines()]
    assert table[0] == "NODE RESOURCE TOTAL USED FREE PHYSICAL SHARING MEMORY(MiB) PRODUCT NOTES"
    assert "t4 nvidia.com/gpu 4 3 1 4 - 15360 Tesla-T4 cordoned" in table


def test_explain_names_who_holds_the_gpus(plane, fleet, team, run):
    fleet([gpu_node()])
    plane.api.create(pod_asking({GPU: 2}, "holder", nodeName="gpu"), team)
    plane.api.create(pod_asking({"cpu": 1}, "bystander", nodeName="gpu"), team)
    refused(plane, pod_asking(), team)

    report = run("explain", "pod/app", "-n", team, "-o", "json")

    assert report["reason"] == "Busy"
    assert [(each["pod"], each["holds"]) for each in report["holders"]] == [("holder", {GPU: "2"})]
    assert report["scheduler"].startswith(("0/", "no nodes"))
    assert f"gpu {team} holder nvidia.com/gpu: 2" in " ".join(run("explain", "app", "-n", team).split())


def test_explain_counts_memory_on_hami_cards(plane, fleet, team, run):
    fleet([hami_node()])
    plane.api.create(hami_holder(14000), team)
    for name, memory in (("large", 3000), ("small", 2000)):
        plane.api.create(
            pod_asking({GPU: 1, f"{GPU}mem": memory}, name, schedulerName="hami-scheduler"), team
        )

    large, small = (run("explain", name, "-n", team, "-o", "json") for name in ("large", "small"))

    assert (large["reason"], large["holders"][0]["holds"][f"{GPU}mem"]) == ("Busy", "14000")
    assert small["reason"] == "HasRoom"


@pytest.mark.parametrize(("state", "words"), [("pending", "is pending"), ("failed", "has failed")])
def test_explain_tells_of_a_mig_reconfiguration(plane, fleet, team, run, state, words):
    fleet([mig_node(labels={"nvidia.com/mig.config": "all-4g.24gb", "nvidia.com/mig.config.state": state})])
    plane.api.create(pod_asking({"nvidia.com/mig-4g.24gb": 1}), team)

    text = run("explain", "app", "-n", team)

    assert "ask for" not in text
    assert f"the MIG reconfiguration of node mig to all-4g.24gb {words}" in text


def test_explain_has_an_answer_for_every_other_state(plane, fleet, team, run):
    fleet([gpu_node()])
    manifests = {
        "Gated": pod_asking(schedulingGates=[{"name": "example.com/queue"}]),
        "Starting": pod_asking(nodeName="gpu"),
        "NotPending": pod_asking(nodeName="gpu"),
        "OtherScheduler": pod_asking(schedulerName="volcano"),
        "NoGpu": pod_asking({"cpu": 99}),
        "CannotFit": pod_asking({"nvidia.com/GPU": 1}),
        "Claims": pod_asking({"cpu": 1}, resourceClaims=[{"name": "gpu", "resourceClaimName": "absent"}]),
    }
    if not plane.api.answers("/apis/resource.k8s.io"):
        del manifests["Claims"]  # without DRA, the API server drops the field
    for reason, manifest in manifests.items():
        plane.api.create({**manifest, "metadata": {"name": reason.lower()}}, team)
    plane.api.patch(f"/api/v1/namespaces/{team}/pods/notpending/status", {"status": {"phase": "Running"}})

    assert [run("explain", each.lower(), "-n", team, "-o", "json")["reason"] for each in manifests] == list(
        manifests
    )


def test_a_user_who_may_not_list_pods_still_learns_what_fits(plane, fleet, team, run):
    fleet([gpu_node()])
    plane.api.create(pod_asking({GPU: 3}), team)
    plane.kubectl("create", "clusterrole", team, "--verb=get", "--resource=pods")
    rule = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}
    plane.kubectl(
        "patch",
        "clusterrole",
        team,
        "--type=json",
        "-p",
        json.dumps([{"op": "add", "path": "/rules/-", "value": rule}]),
    )
    plane.kubectl(
        "create", "clusterrolebinding", team, f"--clusterrole={team}", f"--serviceaccount={team}:default"
    )
    own = ("--kubeconfig", plane.kubeconfig_for(team, "default"))
    try:
        wait_until(lambda: plane.kubectl(*own, "get", "nodes", check=False).returncode == 0, "the binding")

        assert "the most on any GPU node is 2" in run("explain", "app", *own)
        assert "use is unknown" in run("capacity", *own)
    finally:
        plane.kubectl("delete", "clusterrole,clusterrolebinding", team)


def test_mistakes_get_a_plain_message(run):
    assert 'there is no Pod "absent" in the namespace default' in run("explain", "absent", status=2)
    assert "is not the name of a Pod" in run("explain", "App?", status=2)
    assert 'there is no Deployment "app"' in run("explain", "deploy/app", status=2)
    assert '"thing" is no kind of workload' in run("explain", "thing/app", status=2)
    assert 'there is no namespace "absent"' in run("explain", "-n", "absent", status=2)
    assert "get-contexts" in run("capacity", "--context", "absent", status=2)
    assert "No node offers a GPU" in run("capacity", "--context", "sandbox")


def test_colour_needs_a_terminal_and_no_no_color(fleet, run, monkeypatch):
    fleet([gpu_node()])
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)

    assert "\x1b" not in run("capacity")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[1mNODE" in run("capacity")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in run("capacity")


def test_it_works_as_a_kubectl_plugin(plane, fleet, monkeypatch):
    fleet([gpu_node()])
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)

    assert "Tesla-T4" in plane.kubectl("gpu-warden", "capacity").stdout

import json

import pytest
import yaml

from tests.support.builders import GPU, PRIVILEGED, container, gpu_pod, node, pod, workload
from webhook.cli.main import main
from webhook.sandbox.processes import wait_until


@pytest.fixture
def audit(plane, capsys):
    def run(*arguments, kubeconfig=plane.kubeconfig):
        status = main(["audit", "--kubeconfig", str(kubeconfig), *arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def team(plane, namespace, controllers, fleet):
    fleet([node(offers={"nvidia.com/gpu": "4"})])
    name = namespace(None)
    plane.api.create(workload(gpu_pod(securityContext=PRIVILEGED), name="streams", replicas=2), name)
    plane.api.create(pod(container(limits={"nvidia.com/GPU": "1"}), name="typo"), name)
    plane.api.create(pod(container(limits=GPU), name="placed", nodeName="n1"), name)
    plane.api.create(pod(container(), name="plain"), name)
    wait_until(lambda: len(plane.api.get(f"/api/v1/namespaces/{name}/pods")["items"]) == 5, "the replicas")
    return name


def test_findings_are_grouped_by_workload_in_every_format(plane, audit, team):
    before = plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"]

    status, out, _ = audit("-n", team, "-o", "json", "--mode", "strict")
    table = audit("-n", team)[1]
    report = yaml.safe_load(audit("-n", team, "-o", "PolicyReport")[1])

    found = {(each["kind"], each["name"]): each for each in json.loads(out)["workloads"]}
    assert status == 1
    assert [name for (_, name), each in found.items() if not each["allowed"]] == ["typo"]
    assert found["Deployment", "streams"]["pods"] == 2
    assert [each["rule"] for each in found["Deployment", "streams"]["findings"]].count("privileged") == 1
    assert "of 4 workloads (5 Pods): 1 denied, 2 changed, 0 warned, 1 fine." in table
    assert any("Deployment/streams" in line and "[privileged]" in line for line in table.splitlines())
    assert (report["metadata"]["namespace"], report["summary"]["fail"], report["summary"]["pass"]) == (
        team,
        1,
        1,
    )
    assert plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"] == before


def test_every_page_is_read(plane, audit, namespace):
    name = namespace(None)
    for index in range(260):
        plane.api.create(pod(container(), name=f"p{index}"), name)

    status, out, _ = audit("-n", name, "-o", "json")

    assert (status, json.loads(out)["summary"]["pods"]) == (0, 260)


def test_someone_who_may_only_list_pods_gets_an_answer_and_its_gaps(plane, audit, team):
    plane.kubectl("create", "role", "pods", "-n", team, "--verb=list", "--resource=pods")
    plane.kubectl(
        "create", "rolebinding", "pods", "-n", team, "--role=pods", f"--serviceaccount={team}:default"
    )
    kubeconfig = plane.kubeconfig_for(team, "default")

    status, out, err = audit("-n", team, kubeconfig=kubeconfig)

    assert (status, "ReplicaSet/streams-" in out) == (1, True)
    assert "placement and fit were not judged" in err
    assert audit(kubeconfig=kubeconfig)[0] == 2


def test_a_wrong_namespace_or_kubeconfig_is_named(audit, tmp_path):
    (tmp_path / "broken").write_text("clusters: 5")

    assert 'there is no namespace "nope"' in audit("-n", "nope")[2]
    assert "no kubeconfig at" in audit(kubeconfig=tmp_path / "absent")[2]
    assert "cannot use the kubeconfig" in audit(kubeconfig=tmp_path / "broken")[2]


def test_one_pod_is_counted_in_the_singular(plane, audit):
    name = plane.create_namespace("audit-one", None)
    plane.api.create(pod(container(), name="plain"), name)

    assert "of 1 workload (1 Pod):" in audit("-n", name)[1]

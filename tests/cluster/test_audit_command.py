import json
import re

import pytest
import yaml

from tests.support.builders import GPU, PRIVILEGED, container, gpu_pod, node, pod, workload
from tests.support.chart import CHART
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until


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
    assert "of 4 workloads (5 Pods): 1 denied, 1 changed, 0 warned, 2 fine." in table
    assert any("Deployment/streams" in line and "[privileged]" in line for line in table.splitlines())
    assert (report["metadata"]["namespace"], report["summary"]["fail"], report["summary"]["pass"]) == (
        team,
        1,
        2,
    )
    assert plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"] == before


def test_the_totals_match_the_rows(plane, audit, team):
    plane.api.create(pod(container(env={"NVIDIA_VISIBLE_DEVICES": "void"}), name="sound"), team)

    text, report = audit("-n", team, "-v")[1], json.loads(audit("-n", team, "-o", "json")[1])

    rows = dict(re.findall(rf"^{team} (\S+) \((\d+) Pods?\)", text, re.MULTILINE))
    assert (len(rows), sum(map(int, rows.values()))) == (5, 6)
    assert "of 5 workloads (6 Pods): 1 denied, 1 changed, 0 warned, 3 fine." in text
    assert "In Pods, by their workload's outcome: 1 denied, 2 changed, 0 warned, 3 fine." in text
    assert [each["name"] for each in report["sound"]] == ["sound"]
    listed = sum(each["pods"] for each in report["workloads"] + report["sound"])
    assert listed == sum(report["podsByOutcome"].values()) == report["summary"]["pods"] == 6


def test_an_empty_namespace_is_named_with_its_own_mode(audit, namespace):
    assert "In warn mode, of 0 workloads" in audit("-n", namespace("warn"))[1]


def outcomes(output):
    return {each["name"]: (each["mode"], each["outcome"]) for each in json.loads(output)["workloads"]}


def test_each_namespace_has_its_own_mode_unless_one_is_given(plane, audit, namespace):
    labels = {"none": None, "warn": "warn", "strict": "Strict", "off": "off", "typo": "strcit"}
    names = {pod_name: namespace(label) for pod_name, label in labels.items()}
    for pod_name, name in names.items():
        plane.api.create(
            pod(container(limits=GPU, securityContext=PRIVILEGED), name=pod_name, hostPID=True), name
        )

    own, given = outcomes(audit("-o", "json")[1]), outcomes(audit("-o", "json", "--mode", "warn")[1])

    assert {name: own.get(name) for name in labels} == {
        "none": ("enforce", "changed"),
        "warn": ("warn", "warned"),
        "strict": ("strict", "denied"),
        "off": None,
        "typo": ("enforce", "changed"),
    }
    assert {given[name] for name in labels} == {("warn", "warned")}
    assert f"Namespace/{names['typo']}: warn [mode-label]" in audit("-n", names["typo"])[1]
    assert f"does not see {names['off']} (labelled off)" in audit("-n", names["off"])[1]


def test_the_installed_policy_and_its_exclusions_count(plane, audit, namespace, tmp_path):
    exempt, excluded, home = namespace(None), namespace("strict"), namespace(None)
    for name in (exempt, excluded, home):
        plane.api.create(gpu_pod(securityContext=PRIVILEGED), name)
    values = {
        "policy": {"exemptions": [{"namespaces": [exempt]}]},
        "webhooks": {"excludeNamespaces": [excluded]},
    }
    rendered = plane.helm("template", "gpu-warden", CHART, "-n", home, "-f", "-", stdin=values).stdout
    by_kind = {each["kind"]: each for each in yaml.safe_load_all(rendered)}
    configuration = by_kind["MutatingWebhookConfiguration"]
    for entry in configuration["webhooks"]:
        entry["objectSelector"] = {"matchLabels": {"never": "called"}}
    plane.api.create(by_kind["ConfigMap"])
    plane.api.create(configuration)
    (tmp_path / "bare").write_text("apiVersion: gpu-warden.io/v1")
    try:
        text = audit("-n", exempt)[1]

        assert ("[privileged]" in text, f"installed one, {home}/gpu-warden" in text) == (False, True)
        assert "[privileged]" in audit("-n", exempt, "--policy", str(tmp_path / "bare"))[1]
        for name in (excluded, home, "kube-system"):
            report = json.loads(audit("-n", name, "--mode", "strict", "-o", "json")[1])
            assert (report["workloads"], report["passedOver"]) == ([], {name: "never checked"})
    finally:
        plane.api.delete(plane.api.path_of(configuration))
        plane.api.delete(plane.api.path_of(by_kind["ConfigMap"], home))


def test_a_repaired_pod_is_told_from_a_sound_one(plane, audit, namespace, webhook, fleet):
    fleet([node(offers={"nvidia.com/gpu": "4"})])
    name = namespace("enforce")
    plane.api.create(pod(container(limits=GPU, securityContext=PRIVILEGED), name="mended"), name)
    plane.api.create(pod(container(limits=GPU), name="sound"), name)

    text = audit("-n", name)[1]

    assert "Pod/mended (1 Pod): repaired [privileged]" in text
    assert "sound" not in text
    assert "0 changed, 0 warned, 1 repaired, 1 fine." in text


def test_each_workload_that_would_lose_a_gpu_is_named_even_with_no_pod(plane, audit, namespace):
    name = namespace(None)
    server = pod(container(image="vllm/vllm-openai:latest"), name="llm", runtimeClassName="nvidia")
    plane.api.create(server, name)
    plane.api.create(workload(server, "CronJob", "nightly"), name)
    plane.api.create(pod(container(), name="plain"), name)

    text = audit("-n", name)[1]

    assert text.endswith(f"never asked for:\n    {name} CronJob/nightly\n    {name} Pod/llm\n")
    assert ("Pod/plain" in text, "Pod/plain" in audit("-n", name, "-v")[1]) == (False, True)


def test_quotas_are_judged(plane, audit, namespace, fleet):
    fleet([node(offers={"nvidia.com/gpu": "4"})])
    name = namespace(None)
    plane.api.create(workload(gpu_pod(), replicas=3), name)
    for quota, key in (("idle", "limits.nvidia.com/gpu"), ("tight", "requests.nvidia.com/gpu")):
        plane.kubectl("create", "quota", quota, f"--hard={key}=2", "-n", name)

    found = json.loads(audit("-n", name, "-o", "json")[1])["workloads"]

    named = [each["name"] for each in found if any(one["rule"] == "gpu-quota" for one in each["findings"])]
    assert named == ["w", "idle"]


def test_an_owner_s_name_stays_text_and_every_line_fits(plane, audit, namespace):
    name = namespace(None)
    for index, owner in enumerate(("[/x]", "\x1b[2J\n::error::x", "word " * 40)):
        reference = {
            "apiVersion": "a.io/v1",
            "kind": "[red]",
            "name": owner,
            "uid": str(index),
            "controller": True,
        }
        sent = pod(container(limits=GPU, securityContext=PRIVILEGED), name=f"p{index}")
        sent["metadata"]["ownerReferences"] = [reference]
        plane.api.create(sent, name)

    status, text, _ = audit("-n", name)

    assert (status, "[red]/[/x]" in text, r"\x1b[2J\n::error::x" in text) == (0, True, True)
    assert all(line.isprintable() and len(line) <= 120 for line in text.split("\n"))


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


def test_a_pod_that_has_nothing_to_do_with_gpus_is_listed_only_with_v(plane, audit, namespace):
    name = namespace(None)
    plane.api.create(pod(container(securityContext=PRIVILEGED), name="vpn"), name)

    plain, verbose = audit("-n", name)[1], audit("-n", name, "-v")[1]

    assert ("vpn" in plain, "1 fine" in plain) == (False, True)
    assert "Pod/vpn (1 Pod): warn [privileged]" in verbose

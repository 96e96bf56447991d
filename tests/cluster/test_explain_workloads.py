"""`explain` against the real controllers and scheduler. The tests write what a kubelet would report."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.builders import workload
from tests.support.fleets import GPU, gpu_node, node, pod_asking
from tests.support.kubelet_api import KubeletApi
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("scheduler", "controllers")
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Team:
    """A namespace, as its administrator and a user with the `edit` role see it."""

    def __init__(self, plane, name, capsys):
        self.api, self.name, self._capsys = plane.api, name, capsys
        self.admin, self.editor = plane.kubeconfig, plane.kubeconfig_for(name, "default")
        role = {"kind": "ClusterRole", "name": "edit"}
        subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": name}]
        self.create("rbac.authorization.k8s.io/v1", "RoleBinding", "edit", roleRef=role, subjects=subjects)
        wait_until(lambda: main(["explain", f"--kubeconfig={self.editor}"]) == 0, "the role")

    def create(self, version, kind, name, **fields):
        return self.add({"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields})

    def add(self, manifest):
        return self.api.create(manifest, self.name)

    def pods(self):
        return self.api.get(f"/api/v1/namespaces/{self.name}/pods")["items"]

    def report(self, placed, status):
        self.api.patch(
            f"/api/v1/namespaces/{self.name}/pods/{placed['metadata']['name']}/status", {"status": status}
        )

    def run_placed(self, count):
        placed = wait_until(
            lambda: (
                len(found := [each for each in self.pods() if "nodeName" in each["spec"]]) == count and found
            ),
            "the scheduler",
        )
        for each in placed:
            self.report(each, READY)
        return placed

    def text(self, *arguments, user=None):
        self._capsys.readouterr()
        assert main(["explain", *arguments, "-n", self.name, f"--kubeconfig={user or self.admin}"]) == 0
        return self._capsys.readouterr().out

    def explain(self, *arguments, user=None):
        return json.loads(self.text(*arguments, "-o", "json", user=user))

    def comes_to(self, reason, *arguments, user=None):
        """The controllers take their time."""

        def report():
            found = self.explain(*arguments, user=user)
            return (
                found["reason"] == reason
                and (found["scheduler"] or found["node"] or not found["pod"])
                and found
            )

        return wait_until(report, f"{reason} for {arguments}")


@pytest.fixture
def team(plane, namespace, capsys, fleet):
    fleet([node("cpu"), gpu_node()])
    return Team(plane, namespace(None), capsys)


def limit_gpus(team, most):
    quota = team.create("v1", "ResourceQuota", "gpus", spec={"hard": {f"requests.{GPU}": str(most)}})
    wait_until(lambda: team.api.get(team.api.path_of(quota))["status"].get("used"), "the quota's count")


def test_pods_that_a_quota_refuses(team):
    limit_gpus(team, 1)
    team.add(workload(pod_asking(), replicas=2))
    team.run_placed(1)
    team.add(workload(pod_asking(), "Job", "batch"))
    team.add(workload(pod_asking(), "StatefulSet", "set"))

    for target in ("deploy/w", "jobs.batch/batch", "sts/set"):
        report = team.comes_to("Quota", target, user=team.editor)
        assert f'the quota "gpus" allows requests.{GPU}=1' in report["cause"]
        assert [each["holds"] for each in report["holders"]] == [{GPU: "1"}]


def test_pods_that_we_deny(plane, team, webhook):
    team.add(workload(pod_asking({"nvidia.com/GPU": 1}), replicas=0))
    plane.create_namespace(team.name, "enforce")
    wait_until(
        lambda: not team.api.submit(pod_asking({"nvidia.com/GPU": 1}), team.name, dry_run=True).ok,
        "the label",
    )
    team.api.patch(f"/apis/apps/v1/namespaces/{team.name}/deployments/w/scale", {"spec": {"replicas": 1}})

    wait_until(lambda: "gpu-warden denies" in team.text("deployment", "w", user=team.editor), "the refusal")
    (report,) = team.explain(user=team.editor)["items"]

    assert (report["reason"], report["pod"]) == ("Denied", None)
    assert "nvidia.com/GPU" in report["cause"]
    assert GPU in report["fix"]


@pytest.mark.parametrize("quota", [False, True])
def test_a_stuck_rollout_and_its_cure(team, quota):
    if quota:
        limit_gpus(team, 2)
    path = team.api.path_of(team.add(workload(pod_asking({GPU: 2}))))
    (old,) = team.run_placed(1)
    team.comes_to("Healthy", "deployment/w")
    team.api.patch(path, {"spec": {"template": {"metadata": {"annotations": {"revision": "2"}}}}})

    for user in (team.editor, team.admin):
        report = team.comes_to("StuckRollout", "deployment/w", user=user)
        assert [each["pod"] for each in report["holders"]] == [old["metadata"]["name"]]
    assert quota or team.explain(report["pod"])["reason"] == "StuckRollout"
    assert "{maxSurge: 0, maxUnavailable: 1}" in report["fix"]

    team.api.patch(path, {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}})
    wait_until(
        lambda: "deletionTimestamp" in team.api.get(team.api.path_of({**pod_asking(), **old}))["metadata"],
        "its end",
    )


def test_the_scheduler_s_own_reason_is_preferred(team):
    ports = [{"containerPort": 80, "hostPort": 80}]
    first, same_port = (
        pod_asking(name=name, metadata={"labels": {"app": name}}) for name in ("first", "port")
    )
    for each in (first, same_port):
        each["spec"]["containers"][0]["ports"] = ports
    team.add(first)
    team.run_placed(1)
    apart = {"labelSelector": {"matchLabels": {"app": "first"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    team.add(same_port)
    team.add(pod_asking(name="apart", affinity=affinity))
    team.add(
        pod_asking(name="volume", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "absent"}}])
    )
    team.add(pod_asking({GPU: 1, "cpu": 99}, "large"))
    team.add(pod_asking({GPU: 2}, "busy"))
    team.add(pod_asking(name="elsewhere", nodeSelector={"pool": "none"}))

    for name, words in (("port", "free ports"), ("apart", "anti-affinity"), ("volume", '"absent" not found')):
        assert words in team.comes_to("HasRoom", name)["cause"]
    causes = {
        "apart": "anti-affinity",
        "volume": "absent",
        "large": "Insufficient cpu",
        "elsewhere": "selector",
    }
    for name, words in causes.items():
        assert words in team.comes_to("Unschedulable", name, user=team.editor)["cause"]
    assert team.comes_to("Insufficient", "busy", user=team.editor)["holders"][0]["pod"] == "first"


def test_a_claim_that_cannot_be_created(plane, team):
    if not plane.api.answers("/apis/resource.k8s.io"):
        pytest.skip("this Kubernetes has no DRA")
    team.add(pod_asking({"cpu": 1}, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "absent"}]))

    assert '"absent"' in wait_until(lambda: team.explain("app", user=team.editor)["evidence"], "the Event")


@pytest.fixture
def logs(plane, team):
    with KubeletApi(plane) as kubelet:
        plane.api.patch("/api/v1/nodes/gpu/status", {"status": kubelet.node_status})
        yield kubelet.logs


def crash_loop(**ended):
    state = {"waiting": {"reason": "CrashLoopBackOff"}}
    status = {
        "name": "app",
        "image": "app",
        "state": state,
        "lastState": {"terminated": {"exitCode": 1, **ended}},
    }
    return {"phase": "Running", "containerStatuses": [status | {"restartCount": 4}]}


def test_a_crash_is_explained_from_its_log_and_the_log_stays_text(team, logs):
    team.add(workload(pod_asking()))
    (placed,) = team.run_placed(1)
    team.report(placed, crash_loop())
    logs[placed["metadata"]["name"], "app", True] = (
        "\x1b[31m\udcff" + "x " * 60 + "::error::RuntimeError: CUDA error: invalid device ordinal\nbye\n"
    )

    report, text = team.explain("deployment/w", user=team.editor), team.text(user=team.editor)

    assert (report["reason"], report["pod"]) == ("InvalidDevice", placed["metadata"]["name"])
    assert "invalid device ordinal" in " ".join(text.split())
    assert all(line.isprintable() and len(line) <= 120 for line in text.split("\n"))


def test_the_list_has_only_gpu_workloads_that_are_in_trouble(team):
    team.add(workload(pod_asking(), name="sound"))
    (replaced,) = team.run_placed(1)
    rejection = {
        "phase": "Failed",
        "reason": "UnexpectedAdmissionError",
        "message": "no healthy devices present",
    }
    team.report(replaced, rejection)
    wait_until(lambda: sum("nodeName" in each["spec"] for each in team.pods()) == 2, "its replacement")
    team.report(next(each for each in team.pods() if each["status"]["phase"] == "Pending"), READY)
    team.add(pod_asking({"cpu": 99}, "no-gpu"))
    team.add(pod_asking(name="starting", nodeName="gpu"))
    team.add(workload(pod_asking(), "CronJob", "nightly"))
    team.add(workload(pod_asking(), "Job", "paused", suspend=True))
    team.report(team.add(pod_asking(name="rejected", nodeName="gpu")), rejection)
    team.report(team.add(pod_asking(name="done", nodeName="gpu")), {"phase": "Succeeded"})
    team.report(
        team.add(pod_asking({"cpu": 1}, "blind", nodeName="cpu", runtimeClassName="nvidia")),
        crash_loop(message="No CUDA GPUs are available"),
    )
    no_handler = team.add(pod_asking(name="handler", nodeName="gpu", runtimeClassName="nvidia"))
    team.create(
        "v1",
        "Event",
        "sandbox",
        involvedObject={
            "kind": "Pod",
            **{key: no_handler["metadata"][key] for key in ("name", "namespace", "uid")},
        },
        type="Warning",
        reason="FailedCreatePodSandBox",
        message='failed to get sandbox runtime: no runtime for "nvidia" is configured',
        lastTimestamp=f"{datetime.now(UTC):%FT%TZ}",
    )

    for user in (team.admin, team.editor):
        assert {each["name"]: each["reason"] for each in team.explain(user=user)["items"]} == {
            "blind": "NoCudaDevice",
            "handler": "MissingHandler",
            "rejected": "UnexpectedAdmissionError",
        }
    assert team.explain("job/paused")["reason"] == "Suspended"


def test_any_owner_can_be_named_even_one_that_the_user_may_not_read(plane, team):
    names = {"plural": "trainings", "kind": "Training", "shortNames": ["tr"]}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v2", "served": True, "storage": True, "schema": schema}]
    spec = {"group": "explain.example.com", "scope": "Namespaced", "names": names, "versions": versions}
    definition = team.create(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "trainings.explain.example.com", spec=spec
    )
    try:
        wait_until(lambda: plane.api.answers("/apis/explain.example.com/v2"), "the kind")
        owner = team.create("explain.example.com/v2", "Training", "llm")
        job = workload(pod_asking({GPU: 3}), "Job", "worker")
        reference = {"apiVersion": owner["apiVersion"], "kind": "Training", "name": "llm", "controller": True}
        job["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
        team.add(job)

        assert "the most on any GPU node is 2" in team.comes_to("CannotFit", "tr/llm")["cause"]
        (listed,) = team.explain(user=team.editor)["items"]
        assert (listed["kind"], listed["name"], listed["reason"]) == ("Training", "llm", "Insufficient")
    finally:
        plane.api.delete(plane.api.path_of(definition))

"""The commands, the quota rule and the real scheduler agree on who holds how many GPUs."""

import json
import re
from random import Random

import pytest

from tests.support.builders import workload
from tests.support.custom_kinds import crd, custom
from tests.support.fleets import GPU, container, node, pod_asking, quota
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("scheduler")
SEEDS = 20
PER_NODE = 32


@pytest.fixture
def run(plane, capsys):
    def command(*arguments):
        main([*arguments, "-o", "json", f"--kubeconfig={plane.kubeconfig}"])
        return json.loads(capsys.readouterr().out)

    return command


def random_spec(random, resource):
    def some(prefix, counts):
        return [container({resource: count}, f"{prefix}{at}") for at, count in enumerate(counts)]

    first = some("init", random.choices(range(7), k=random.randint(0, 3)))
    for each in first:
        if random.random() < 0.4:
            each["restartPolicy"] = "Always"
    counts = [random.randint(1, 3), *random.choices(range(3), k=random.randint(0, 2))]
    return {"initContainers": first, "containers": some("app", counts)}


def gets_a_node(api, created, expected):
    def outcome():
        stored = api.get(api.path_of(created))
        if stored["spec"].get("nodeName"):
            return "scheduled"
        return "refused" if stored["status"].get("conditions") and not expected else None

    return wait_until(outcome, f"the scheduler to judge {created['metadata']['name']}") == "scheduled"


def test_every_pod_is_counted_alike_and_as_the_scheduler_counts_it(plane, webhook, fleet, namespace, run):
    api, team, limited = plane.api, namespace(None), namespace()
    resources = (GPU, "nvidia.com/mig-1g.6gb", "amd.com/gpu")
    cases = {"warm": (GPU, {"initContainers": [container({GPU: 4}, "warm")]})}
    for seed in range(SEEDS):
        resource = resources[seed % len(resources)]
        cases[f"seed-{seed}"] = resource, random_spec(Random(seed), resource)
    nothing = quota({f"requests.{each}": "0" for each in resources})
    api.create({**nothing, "metadata": {"name": "gpus"}}, limited)
    fleet([node(name, {resource: PER_NODE}) for name, (resource, _) in cases.items()])

    def by_quota_rule(manifest):
        said = " ".join(api.submit(manifest, limited, dry_run=True).warnings)
        return re.search(r"\[gpu-quota\].* asks for \S+: (\d+)", said)

    def place(name, on, expected=True, **spec):
        created = api.create(pod_asking(name=name, nodeSelector={"kubernetes.io/hostname": on}, **spec), team)
        assert gets_a_node(api, created, expected) == expected, name

    wait_until(lambda: by_quota_rule(pod_asking()), "the webhook to see the quota")
    for name, (_, spec) in cases.items():
        place(name, name, **spec)
    by_top = {row["name"]: row["holds"] for row in run("top", "-n", team)["items"]}
    by_capacity = {row["node"]: row["used"] for row in run("capacity")["items"]}

    assert by_top["warm"] == {GPU: 4}
    for name, (resource, spec) in cases.items():
        count = by_top[name][resource]
        # The scheduler's own count: the rest of the node can be had, and not one more.
        place(f"{name}-rest", name, limits={resource: PER_NODE - count})
        place(f"{name}-more", name, expected=False, limits={resource: 1})
        by_explain = {
            each["pod"]: each["holds"] for each in run("explain", f"{name}-more", "-n", team)["holders"]
        }

        assert by_explain[name] == {resource: str(count)}, name
        assert (by_capacity[name], int(by_quota_rule(pod_asking(**spec))[1])) == (count, count), name
    api.delete(f"/api/v1/namespaces/{limited}/resourcequotas")


def test_a_tenant_who_sees_no_nodes_gets_the_same_count(plane, fleet, namespace, capsys):
    team = namespace(None)
    fleet([node("gpu", {GPU: 4, f"{GPU}.shared": 4})])
    plane.api.create(
        pod_asking(name="warm", nodeName="gpu", initContainers=[container({GPU: 4}, "warm")]), team
    )
    plane.api.create(pod_asking({f"{GPU}.shared": 1}, "bystander", nodeName="gpu"), team)
    plane.api.create(pod_asking({GPU: 5}), team)
    plane.kubectl("create", "role", "pods", "-n", team, "--verb=get,list", "--resource=pods")
    plane.kubectl(
        "create", "rolebinding", "pods", "-n", team, "--role=pods", f"--serviceaccount={team}:default"
    )
    command = ["explain", "app", "-o", "json", f"--kubeconfig={plane.kubeconfig_for(team, 'default')}"]

    def holders():
        return main(command) == 0 and json.loads(capsys.readouterr().out)["holders"]

    found = wait_until(holders, "the role, and the scheduler's tally")

    assert [(each["pod"], each["holds"]) for each in found] == [("warm", {GPU: "4"})]


def test_a_resource_that_only_the_installed_policy_lists(plane, fleet, namespace, run):
    api, home, card = plane.api, namespace(None), "example.com/card"
    fleet([node("gpu", {card: 2})])
    api.create(pod_asking({card: 1}, nodeName="gpu"), home)
    policy = json.dumps({"apiVersion": "gpu-warden.io/v1", "resources": [{"name": card}]})
    metadata = {"name": "gpu-warden", "labels": {"app.kubernetes.io/name": "gpu-warden"}}
    api.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"policy.yaml": policy}}, home
    )
    never_called = {
        "name": "pods.gpu-warden.io",
        "clientConfig": {"service": {"namespace": home, "name": "gpu-warden"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    assert run("capacity")["items"] == []
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    configuration = api.create({**kind, "metadata": metadata, "webhooks": [never_called]})
    try:
        assert run("capacity")["totals"] == [{"resource": card, "total": 2, "used": 1, "free": 1}]
        assert [row["holds"] for row in run("top", "-n", home)["items"]] == [{card: 1}]
    finally:
        api.delete(api.path_of(configuration))


def test_every_command_names_the_same_owner(plane, fleet, namespace, run):
    api, team = plane.api, namespace(None)
    fleet([node("gpu", {GPU: 1})])
    service = custom("serving.kserve.io/v1beta1", "InferenceService")
    definition = api.create(crd(service))
    try:
        wait_until(lambda: api.answers("/apis/serving.kserve.io/v1beta1"), "the kind")
        owner, large = api.create(service, team), pod_asking({GPU: 2})
        for manifest in (workload(large), workload(large, "ReplicaSet"), large):
            reference = {**{key: owner[key] for key in ("apiVersion", "kind")}, "controller": True}
            reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
            owner = api.create(
                {**manifest, "metadata": {"name": "predictor", "ownerReferences": [reference]}}, team
            )

        explained = wait_until(lambda: run("explain", "-n", team)["items"], "discovery")
        audited = run("audit", "-n", team)["workloads"]

        assert [row["workload"] for row in run("top", "-n", team)["items"]] == ["inferenceservice/job"]
        assert [(each["kind"], each["name"]) for each in explained + audited] == [
            ("InferenceService", "job")
        ] * 2
    finally:
        api.delete(api.path_of(definition))

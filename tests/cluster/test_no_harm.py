"""Pods that enforce once broke, robbed or nagged, each on a real API server."""

import json
import os
import random

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, container, env_of, gpu_pod, node, pod, workload
from tests.support.random_pods import random_pod
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("webhook")
VLLM = "vllm/vllm-openai:v0.10.0"


def about(rule, messages):
    (message,) = [each for each in messages if f"[{rule}]" in each]
    return message


def mounting(path, **fields):
    app = container(volumeMounts=[{"name": "v", "mountPath": "/mnt"}], **fields)
    return pod(app, volumes=[{"name": "v", "hostPath": {"path": path}}])


def is_privileged(answer):
    return answer.json()["spec"]["containers"][0].get("securityContext") == PRIVILEGED


@pytest.fixture
def submit(plane, namespace):
    teams = {}

    def send(sent, mode="enforce"):
        if mode not in teams:
            teams[mode] = namespace(mode)
        return plane.api.submit(sent, teams[mode], dry_run=True)

    return send


def test_whoever_loses_a_gpu_hears_what_to_write(submit, fleet):
    fleet([node()])
    limit = 'add "nvidia.com/gpu: 1" under resources.limits'
    exporter = pod(container(image="nvcr.io/nvidia/k8s/dcgm-exporter:4"), runtimeClassName="nvidia")
    cases = [
        (pod(container(image=VLLM, args=["--model", "m"])), limit),
        (pod(container(image="ghcr.io/huggingface/text-generation-inference:3.0")), limit),
        (workload(pod(container(), runtimeClassName="nvidia")), limit),
        (pod(container("main", GPU), container(command=["nvidia-smi", "-l"])), "one DRA claim"),
        (workload(exporter, "DaemonSet"), 'images: [nvcr.io/nvidia/k8s/dcgm-exporter]}" to exemptions'),
    ]
    for sent, words in cases:
        for mode in ("warn", "enforce"):
            (warning,) = submit(sent, mode).warnings

            assert warning.startswith('[gpu-wanted] container "app"')
            assert words in warning


def of_a_daemon_set(sent):
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "1", "controller": True}
    return {**sent, "metadata": {**sent["metadata"], "ownerReferences": [owner]}}


EVERY_GPU = {NVD: "all", "NVIDIA_MIG_MONITOR_DEVICES": "all"}
ON_THE_NODE = {
    "a fabric probe": mounting("/dev/infiniband", securityContext=PRIVILEGED, env=EVERY_GPU),
    "a power limit": pod(container(securityContext=PRIVILEGED, command=["nvidia-smi", "-pl", "250"])),
    "a GPU monitor": pod(container(securityContext=PRIVILEGED, image="example.com/dcgm-exporter:4")),
    "a CI runner": pod(container(securityContext=PRIVILEGED, image="docker:27-dind", env=EVERY_GPU)),
    "a job on every card": mounting(
        "/dev/infiniband",
        securityContext=PRIVILEGED,
        image="example.com/cuda:12",
        command=["torchrun", "a.py"],
    ),
    "a DaemonSet's script": of_a_daemon_set(
        pod(container(securityContext=PRIVILEGED, image="example.com/cuda:12"))
    ),
    "a MIG agent": of_a_daemon_set(mounting("/run/nvidia", securityContext=PRIVILEGED)),
}


@pytest.mark.parametrize("sent", ON_THE_NODE.values(), ids=ON_THE_NODE)
def test_what_is_privileged_to_work_on_the_nodes_gpus_keeps_their_driver(submit, sent):
    admitted = submit(sent)

    assert admitted.json()["spec"]["containers"][0].get("env") == sent["spec"]["containers"][0].get("env")
    (warning,) = admitted.warnings
    assert "may use other Pods' cards" in about("privileged", [warning])
    assert "to exemptions in the policy" in warning
    assert "[privileged]" in submit(sent, "strict").message


@pytest.mark.parametrize(
    "sent",
    [
        pod(container(securityContext=PRIVILEGED, env=EVERY_GPU)),
        mounting("/dev/infiniband", env=EVERY_GPU),
        mounting("/dev/infiniband", securityContext=PRIVILEGED, image="example.com/cuda:12"),
    ],
    ids=["no use for privileged", "not privileged", "no use for a GPU"],
)
def test_any_other_container_without_a_grant_gets_void(submit, sent):
    assert submit(sent).json()["spec"]["containers"][0]["env"] == [{"name": NVD, "value": "void"}]


PLUGIN_IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.17.0"
SYS_ADMIN = {"capabilities": {"add": ["SYS_ADMIN"]}}


@pytest.mark.parametrize(
    ("sent", "told"),
    [
        (mounting("/var/lib/kubelet/device-plugins", image=PLUGIN_IMAGE), []),
        (mounting("/var/lib/kubelet/device-plugins", image="mirror.example/nvidia/plugin:1"), []),
        (pod(container(image="example.com/dcgm-exporter:4", securityContext=SYS_ADMIN)), ["[capabilities]"]),
        (
            pod(
                container(image=PLUGIN_IMAGE, securityContext=SYS_ADMIN, env=EVERY_GPU),
                container("config", image=PLUGIN_IMAGE),
            ),
            ["[capabilities]"],
        ),
    ],
    ids=["a device plugin", "one from a mirror", "an exporter", "a plugin for MIG, with its sidecar"],
)
def test_the_gpu_stack_goes_on_working_in_a_namespace_that_was_labelled(submit, sent, told):
    admitted, by_itself = submit(of_a_daemon_set(sent)), submit(sent)

    for before, after in zip(sent["spec"]["containers"], admitted.json()["spec"]["containers"], strict=True):
        assert after.get("env") == before.get("env")
    assert [each.split()[0] for each in admitted.warnings] == told
    assert env_of(by_itself.json()) == {NVD: "void"}


def test_a_monitor_is_known_by_the_kubelets_socket_whatever_its_image(submit):
    admitted = submit(mounting("/var/lib/kubelet/pod-resources", limits=GPU, securityContext=PRIVILEGED))

    assert is_privileged(admitted)
    assert "is a GPU monitor" in about("privileged-needed", admitted.warnings)


def test_nvidias_devices_draw_one_warning_between_them(submit):
    names = ("nvidia0", "nvidiactl", "nvidia-uvm")
    app = container(volumeMounts=[{"name": each, "mountPath": f"/dev/{each}"} for each in names])
    sent = pod(app, volumes=[{"name": each, "hostPath": {"path": f"/dev/{each}"}} for each in names])

    assert about("host-path", submit(sent).warnings).endswith(
        'replace that volume with "nvidia.com/gpu: 1" under resources.limits. '
        "Remove its other /dev/nvidia* volumes too."
    )
    assert submit(sent, "strict").message.count("[host-path]") == len(names)


def test_the_tools_of_nvidias_network_cards_hear_nothing(submit):
    tuner = container(securityContext=PRIVILEGED, image="nvcr.io/nvidia/mellanox/mofed:24.10")

    admitted = submit(of_a_daemon_set(pod(tuner)))

    assert admitted.warnings == []
    assert admitted.json()["spec"]["containers"][0]["env"] == [{"name": NVD, "value": "void"}]


def test_a_privileged_launcher_with_its_workers_image_hears_nothing(submit):
    def running(*command):
        return pod(container(securityContext=PRIVILEGED, image="example.com/rocm-tests:6", command=command))

    assert submit(running("mpirun", "--hostfile", "/etc/mpi/hostfile", "bench")).warnings == []
    assert about("privileged", submit(running("bench")).warnings)


def test_a_mig_device_that_run_ai_hands_out_is_a_grant(submit):
    delivered = {"name": NVD, "valueFrom": {"configMapKeyRef": {"name": "job-gpu", "key": "DEVICES"}}}
    app, asked = container() | {"env": [delivered]}, {"nvidia.com/mig-1g.5gb": "1"}

    granted = submit(pod(app, annotations=asked, schedulerName="runai-scheduler"))
    idle = submit(pod(app, annotations=asked))

    assert (granted.json()["spec"]["containers"][0]["env"], granted.warnings) == ([delivered], [])
    assert idle.json()["spec"]["containers"][0]["env"] == [{"name": NVD, "value": "void"}]
    assert "schedulerName" in about("annotation-grant", idle.warnings)


def test_a_policy_can_insist_on_a_grant(submit, webhook_with):
    webhook_with(
        {"apiVersion": "gpu-warden.io/v1", "severities": [{"rule": "gpu-wanted", "severity": "deny"}]}
    )

    for name in ("a fabric probe", "a power limit", "a GPU monitor"):
        assert "[gpu-wanted]" in submit(ON_THE_NODE[name]).message


def test_a_bare_pod_that_loses_its_gpu_gets_an_event(plane, namespace):
    team = namespace()

    created = plane.api.create(pod(container(image=VLLM)), team)

    assert env_of(created) == {NVD: "void"}
    wait_until(lambda: any("[gpu-wanted]" in each for each in events(plane, team)), "the Event")


def test_unknown_gpu_resources(submit, fleet):
    fleet([node(offers={"example.com/vgpu": "20"})])
    for name in ("nvidia.com/gpu-5gb", "example.com/vgpu"):
        sent = gpu_pod(limits={name: "1"})

        enforced, strict = submit(sent).json(), submit(sent, "strict")

        assert (env_of(enforced), enforced["spec"].get("runtimeClassName")) == ({}, None)
        assert env_of(strict.json())[NVD] == "void"
        assert f'"{{name: {name}}}" to resources' in about("gpu-wanted", strict.warnings)


def test_what_a_repair_leaves_behind_still_works(submit):
    referring = gpu_pod(env={NVD: "0", "CUDA_VISIBLE_DEVICES": f"$({NVD})"})
    beside = submit(pod(container(env={NVD: "none"}), container("main", GPU))).json()

    assert env_of(submit(referring).json()) == {}
    assert (beside["spec"]["runtimeClassName"], env_of(beside)) == ("nvidia", {NVD: "void"})


def test_a_pod_with_a_dangling_reference_can_be_applied_twice(plane, namespace):
    sent = gpu_pod(
        env={NVD: "2", "CUDA_VISIBLE_DEVICES": f"$({NVD})", "ON": f"gpu$({NVD})"}, args=[f"$({NVD})"]
    )
    team = namespace()

    for _ in range(2):
        plane.kubectl("apply", "-n", team, "-f", "-", stdin=sent)

    assert env_of(plane.api.get(plane.api.path_of(sent, team))) == {"ON": "gpu0"}


def test_advice_fits_the_pod(submit, fleet):
    fleet([node(offers={"gpu.intel.com/i915": "1"})])

    assert "granted" not in about("host-path", submit(mounting("/", image="cuda")).warnings)
    assert '"gpu.intel.com/i915: 1"' in about("host-path", submit(mounting("/dev/dri/renderD128")).warnings)


def test_the_newest_mig_profiles_are_admitted(submit):
    for profile in ("1g.12gb.gfx", "1g.12gb-me", "4g.48gb.gfx"):
        assert submit(gpu_pod(limits={f"nvidia.com/mig-{profile}": "1"})).ok


def test_a_typo_is_no_surprise(plane, namespace, submit):
    misspelt = pod(container(limits=GPU), annotations={"gpu-warden.io/config-file": "/a.txt"})

    labelled = plane.kubectl("label", "namespace", namespace(None), "gpu-warden.io/mode=strikt")

    assert 'did you mean "strict"?' in about("mode-label", labelled.stderr.splitlines())
    assert "gpu-warden.io/config-files?" in about("unknown-annotation", submit(misspelt).warnings)
    assert is_privileged(submit(gpu_pod(securityContext=PRIVILEGED), "off"))
    assert not submit(pod(container(securityContext=PRIVILEGED)), "Strict").ok


def events(plane, team):
    found = plane.api.get(f"/api/v1/namespaces/{team}/events")["items"]
    return [each["message"] for each in found if each["message"].startswith("[")]


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_a_correct_deployment_draws_no_warning_and_no_event(plane, namespace, controllers, fleet, mode):
    fleet(
        [
            node(offers={"nvidia.com/gpu": "8"})
            | {"spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}}
        ]
    )
    team = namespace(mode)

    for version, pods in (("1", 2), ("2", 3)):
        sent = workload(pod(container(limits=GPU, env={"VERSION": version}), container("proxy")), replicas=2)
        assert plane.kubectl("apply", "-n", team, "-f", "-", stdin=sent).stderr == ""
        wait_until(
            lambda pods=pods: len(plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"]) >= pods,
            "the Pods",
        )

    # Events are written in order, so once a faulty Pod's is there, no other is on its way.
    plane.api.create(pod(container("faulty", GPU, securityContext=PRIVILEGED)), team)
    wait_until(lambda: events(plane, team), "the faulty Pod's Event")
    assert ['"faulty"' in each for each in events(plane, team)] == [True]


def containers_of(held):
    return {
        each["name"]: each for each in held["spec"]["containers"] + held["spec"].get("initContainers", [])
    }


def losses(before, after):
    """What enforce took from each container that showed a use for it, as the rules that must say so."""
    repaired = containers_of(after)
    for name, old in containers_of(before).items():
        new = repaired[name]
        old_env, new_env = ({each["name"]: each for each in one.get("env", [])} for one in (old, new))
        if old.get("securityContext", {}).get("privileged") != new.get("securityContext", {}).get(
            "privileged"
        ):
            yield name, {"privileged"}
        for variable, entry in old_env.items():
            is_idle = "valueFrom" not in entry and entry.get("value", "") in ("", "void")
            if variable.endswith("_VISIBLE_DEVICES") and variable != "CUDA_VISIBLE_DEVICES":
                rules = {"visible-devices"}
            else:
                rules = {"visible-devices", "runtime-variables", "hami-variables", "gpu-indices"}
            if new_env.get(variable) != entry and not is_idle:
                yield name, rules
        is_blinded = NVD not in old_env and NVD in new_env
        holds_another = "claims" in old.get("resources", {}) or "amd.com/gpu" in old.get("resources", {}).get(
            "limits", {}
        )
        if is_blinded and "--device=cuda:3" in old.get("args", []) and not holds_another:
            yield name, {"gpu-wanted", "annotation-grant"}


def test_warn_mode_and_audit_announce_whatever_enforce_takes(plane, namespace, capsys):
    rng, warning, enforcing = random.Random(12), namespace("warn"), namespace()
    for team in (warning, enforcing):  # or each review would wait for it
        plane.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "tenant"}}, team)
    taken = {}
    for number in range(int(os.environ.get("GPU_WARDEN_SEEDED_PODS", "80"))):
        sent = random_pod(rng)
        sent["metadata"]["name"] = f"p{number}"
        sent["spec"].pop("nodeName", None)  # the controller manager deletes a Pod whose node is absent
        warned, enforced = plane.api.submit(sent, warning), plane.api.submit(sent, enforcing, dry_run=True)
        if warned.ok and enforced.ok:
            taken[f"p{number}"] = warned.warnings, list(losses(warned.body, enforced.body))

    main(["audit", "--kubeconfig", str(plane.kubeconfig), "-n", warning, "--mode", "enforce", "-o", "json"])

    audited = {each["name"]: each["findings"] for each in json.loads(capsys.readouterr().out)["workloads"]}
    assert sum(len(lost) for _, lost in taken.values()) > 30
    for name, (warnings, lost) in taken.items():
        for loser, rules in lost:
            for said in (warnings, [each["message"] for each in audited.get(name, ())]):
                assert any(f'"{loser}"' in line and line[1:].partition("]")[0] in rules for line in said), (
                    name,
                    loser,
                    rules,
                    said,
                )
